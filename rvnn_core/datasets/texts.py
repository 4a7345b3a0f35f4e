"""Raw texts in a table, with or without their labels."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import InputError
from ..trees import Label
from ..trees.textfile import FilePath, each_line
from .table import Table

TEXT_COLUMNS = ("text", "sentence", "review", "review_text", "comment", "phrase")
LABEL_COLUMNS = ("label", "sentiment", "rating", "stars", "class", "target", "score", "category")
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]")  # 1.10 may be a code that differs from 1.1


class Texts(tuple[str, ...]):
    """Strings that know where they came from, so that a model's errors can say."""

    origins: tuple[str, ...]
    read_from: tuple[str, str]  # the names of the columns of the texts and of the labels


class LabelledTexts(NamedTuple):
    """What `read_texts` returns: the arguments of `fit` and `evaluate`."""

    texts: Texts
    labels: list[Label]


def read_texts(
    path: FilePath,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str = "utf-8-sig",
    *,
    numeric: bool = False,
) -> LabelledTexts:
    """The texts and labels of a CSV or TSV table. A column that is not named is the first with a usual name.

    Labels are numbers if all of them are, as 4 and 4.5, and otherwise text. With `numeric` they are floats.
    """
    wanted = text_column or TEXT_COLUMNS, label_column or LABEL_COLUMNS
    table = Table(path, wanted, encoding, strip=False)
    text, label = map(table.index, wanted)
    if text == label:
        raise InputError(f"{table.name}: the texts and the labels cannot both be the column {table.header[text]}")
    rows = [(cells[text], cells[label].strip(), table.place(line)) for line, cells in table]
    if not rows:
        raise InputError(f"{table.name} has a header and no rows")
    texts, cells, places = zip(*rows, strict=True)
    if not any(map(str.strip, texts)):
        raise InputError(f"{table.name}: the column {table.header[text]} is empty; name the one that holds the texts")
    if not all(cells):
        raise InputError(f"{places[cells.index('')]} has no {table.header[label]}; fill it in, or remove the row")
    labels = list(map(_number, cells, places)) if numeric else _classes(cells, places)
    located = Texts(texts)
    located.origins, located.read_from = places, (table.header[text], table.header[label])
    return LabelledTexts(located, labels)


def stream_texts(path: FilePath, text_column: str | None = None, encoding: str = "utf-8-sig") -> Iterator[str]:
    """A table's texts, one row at a time. An empty row gives an empty text, so results stay aligned with the rows."""
    table = Table(path, [text_column or TEXT_COLUMNS], encoding, keep_blank=True, strip=False)
    column = table.index(text_column or TEXT_COLUMNS)
    return (cells[column] for _, cells in table)


def stream_lines(path: FilePath, encoding: str = "utf-8-sig") -> Iterator[str]:
    """Every line of a file, blank or not, one at a time. The path "-" is standard input."""
    return (line for _, line in each_line(path, encoding))


def _number(cell: str, place: str) -> Label:
    try:
        if math.isfinite(number := float(cell)):
            return number
    except ValueError:
        pass
    raise InputError(f"{place}: the label {cell!r} is not a finite number, written as in 1234.5")


def _classes(cells: tuple[str, ...], places: tuple[str, ...]) -> list[Label]:
    names = dict.fromkeys(cells)
    if all(_WHOLE_NUMBER.fullmatch(name) or _FRACTION.fullmatch(name) for name in names):
        return [float(cell) if _FRACTION.fullmatch(cell) else int(cell.partition(".")[0]) for cell in cells]
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            raise InputError(
                f"{places[cells.index(name)]} has the label {name!r}, and {places[cells.index(first)]} has {first!r}; "
                "write one class in one way"
            )
    return list(cells)
