"""Trees or raw texts, from the arguments of `rvnn predict`, a file or standard input."""

import os
import re
import reprlib
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import rvnn_core as rv
from rvnn_core.datasets.texts import TEXT_COLUMNS

from .task import Request

_TABLE = re.compile(r".*\.[ct]sv(\.gz|\.zip)?", re.IGNORECASE | re.DOTALL)
_TREEBANK = re.compile(r".*\.(ptb|mrg|conll[ux]?|jsonl?)(\.gz|\.zip)?", re.IGNORECASE | re.DOTALL)
_FILE_NAME = re.compile(r"\.\w+\Z|/")
_HEADER_SEPARATOR = re.compile(r"\t|[,;|](?! )")


def is_table(path: str, *columns: str | None) -> bool:
    return any(columns) or _TABLE.fullmatch(path) is not None


def requested_trees(request: Request, categories: bool | None = None, **reading: Any) -> rv.Forest:
    """`reading` has further options of `rv.read_trees`."""
    reading["categories"] = categories
    if request.path is not None:
        return rv.read_trees(request.path, request.encoding, **reading)
    for name in reading.keys() & {"format", "labels", "fields"}:
        raise rv.InputError(f"typed trees are in brackets, so the option for their {name} needs --input")
    return rv.Forest([_typed(text, number, reading) for number, text in enumerate(request.typed, 1)])


def requested_texts_or_trees(
    request: Request, expects_text: bool, text_column: str | None, lines: bool, reading: dict[str, Any]
) -> Iterable[str] | rv.Forest:
    """Texts from a file come lazily. With `lines`, nothing is taken for a tree or a table."""
    path = request.path
    if text_column and (lines or path is None):
        raise rv.InputError("--text-column names a column of a table, which --input gives, without --lines")
    if path is None:
        for text in request.typed:
            if not lines and _FILE_NAME.search(text) and os.path.isfile(text):
                raise rv.InputError(f"{text} is a file; pass it with --input or --model, or as a text with --lines")
        trees = [rv.looks_like_a_tree(text) if expects_text else text.lstrip()[:1] == "(" for text in request.typed]
        return request.typed if lines or not any(trees) else requested_trees(request, **reading)
    if lines:
        return rv.datasets.stream_lines(path, request.encoding)
    if is_table(path, text_column):
        return rv.datasets.stream_texts(path, text_column, request.encoding)
    if not expects_text or "format" in reading or os.path.isdir(path) or _TREEBANK.fullmatch(path):
        try:
            return requested_trees(request, **reading)
        except rv.InputError as error:
            advice = "; for raw text, one a line, pass --lines" * ("outside any brackets" in str(error))
            raise rv.InputError(f"{error}{advice}") from None
    return _lines_or_trees(path, request.encoding, reading)


def _lines_or_trees(path: str, encoding: str, reading: dict[str, Any]) -> Iterable[str] | rv.Forest:
    """The first line that is not blank tells. A pipe can be read only once."""
    rest, blanks = rv.datasets.stream_lines(path, encoding), 0
    while (first := next(rest, None)) is not None and not first.strip():
        blanks += 1
    lines = chain(repeat("", blanks), [] if first is None else [first], rest)
    name, cells = "standard input" if path == "-" else path, _HEADER_SEPARATOR.split(first or "")
    if len(cells) > 1 and {"_".join(cell.strip('"').lower().split()) for cell in cells} & set(TEXT_COLUMNS):
        raise rv.InputError(f"{name} starts like a table; name its --text-column, or pass --lines for a text a line")
    if not rv.looks_like_a_tree(first or ""):
        return lines
    try:
        return rv.parse_trees("\n".join(lines), **reading)
    except rv.InputError as error:
        raise rv.InputError(f"{name}: {error}; if it is raw text, pass --lines") from None


def _typed(text: str, number: int, reading: dict[str, Any]) -> rv.Tree:
    if not text.lstrip().startswith("("):
        raise rv.InputError(
            f"{reprlib.repr(text)} is raw text, where a bracketed tree is needed. "
            "Give a tree in quotes, such as '((-1 not) (-1 good))', or a file of trees with --input"
        )
    try:
        return rv.Tree.parse(text, **reading)
    except rv.InputError as error:
        raise rv.InputError(f"argument {number}: {error}") from None
