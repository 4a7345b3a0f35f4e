"""Pretrained word vectors, and the text format that GloVe, word2vec and fastText share."""

import re
import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees.names import as_list, as_word
from rvnn_core.trees.textfile import FilePath, name_of, read_blocks

_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_UNESCAPED = _BRACKETS | {"\\/": "/", "\\*": "*", "``": '"', "''": '"'}
_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPED)), re.IGNORECASE | re.ASCII)

# Only spaces and tabs separate: real vocabularies have words that are other kinds of white space.
_FIELD = re.compile(r"[^ \t]+")
_HEADER = re.compile(r"([0-9]{1,18})[ \t]+([0-9]{1,18})")
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_LAYOUT_LINES = 3
_BINARY_ADVICE = " If it is a binary word2vec or fastText file, use or export its text form (.txt or .vec)."


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[0].lower()], text)


def spellings(word: str) -> Iterator[str]:
    """The forms under which to look a word up, best first: as written, without treebank escapes, lower-cased.

    >>> list(spellings("-LRB-"))
    ['-LRB-', '(', '-lrb-']
    """
    yield word
    plain = unescaped(word)
    yield from (form for form in dict.fromkeys([plain, word.lower(), plain.lower()]) if form != word)


class Vectors:
    """One float32 vector for each of some words. Of a repeated word, the first vector is kept.

    `in` and indexing take a word exactly as stored; `find` also tries its other `spellings`.
    With ``copy=False``, a float32 matrix is used in place, and must not be changed afterwards.

    >>> vectors = Vectors(["good", "("], [[1, 2], [3, 4]])
    >>> vectors["good"].tolist(), vectors.find("-LRB-"), vectors.find("bad")
    ([1.0, 2.0], 1, -1)
    """

    def __init__(self, words: Iterable[str], matrix: ArrayLike, *, copy: bool = True) -> None:
        listed = [as_word(word) for word in as_list(words, "words")]
        table = _checked_matrix(matrix, listed, copy)
        self._rows: dict[str, int] = {}
        is_first = _number_new_words(listed, self._rows)
        self._words = tuple(self._rows)
        self._matrix = table.view() if is_first.all() else table[is_first]
        self._matrix.setflags(write=False)

    @property
    def words(self) -> tuple[str, ...]:
        return self._words

    @property
    def matrix(self) -> np.ndarray:
        """float32 (words, dim), read-only."""
        return self._matrix

    @property
    def dim(self) -> int:
        return self._matrix.shape[1]

    def find(self, word: str) -> int:
        """The row of the first of the word's `spellings` that has one, or -1."""
        return next((self._rows[form] for form in spellings(word) if form in self._rows), -1)

    def __len__(self) -> int:
        return len(self._words)

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def __getitem__(self, word: str) -> np.ndarray:
        return self._matrix[self._rows[word]]

    def __repr__(self) -> str:
        return f"<Vectors of {len(self):,} words, {self.dim} wide>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vectors, (self._words, self._matrix)


def _checked_matrix(matrix: ArrayLike, words: list[str], copy: bool) -> np.ndarray:
    try:
        given = np.asarray(matrix)
    except ValueError as error:
        raise InputError("the rows of the matrix must all have the same length") from error
    if given.dtype.kind not in "fiu":
        raise InputError(f"the matrix must hold real numbers, not {given.dtype}")
    if given.ndim != 2 or len(given) != len(words) or given.size == 0:
        raise InputError(f"the matrix must have one non-empty row for each of {len(words)} words, not {given.shape}")
    with np.errstate(over="ignore"):
        table = given.astype(np.float32, order="C", copy=copy)
    if not np.isfinite([table.min(), table.max()]).all():  # Unlike isfinite(table), needs no second matrix.
        row = np.isfinite(table).all(axis=1).argmin()
        raise InputError(f"the vector of {words[row]!r} (row {row}) has a value that is not finite in float32")
    return table


def _number_new_words(words: list[str], rows: dict[str, int]) -> np.ndarray:
    """Gives the next rows to the words that have none yet, and returns a mask of those."""
    is_new = np.zeros(len(words), bool)
    for index, word in enumerate(words):
        if word not in rows:
            rows[word] = len(rows)
            is_new[index] = True
    return is_new


def read_vectors(path: FilePath, encoding: str = "utf-8-sig", *, member: str | None = None) -> Vectors:
    """Reads GloVe, word2vec or fastText text: plain, gzip, or zip, where `member` picks one of several files.

    Each line is a word and its numbers. A first line of two integers gives the number of rows and their width.
    """
    name = name_of(path)
    rows: dict[str, int] = {}
    values = bytearray()  # Grows in place, where joining blocks at the end would need the memory twice.
    promised = None
    n_read = dim = dim_line = 0
    for lines in _batches(path, encoding, member):
        if not dim_line:
            promised, dim, dim_line = _read_layout(lines, name)
            if promised is not None:
                del lines[dim_line]
        if lines:
            words, table = _read_plain_rows(lines.values(), dim) or _read_each_row(lines, dim, dim_line, name)
            values += table[_number_new_words(words, rows)].tobytes()
            n_read += len(words)
    if promised not in (None, n_read):
        raise InputError(
            f"{name}, line {dim_line}: the header promises {promised:,} vectors, but the file has {n_read:,}; "
            "if it is not truncated, correct or remove the header"
        )
    if not rows:
        raise InputError(f"{name} is empty; expected a word and its numbers on each line")
    words = list(rows)
    rows.clear()
    return Vectors(words, np.frombuffer(values, np.float32).reshape(-1, dim), copy=False)


def as_vectors(given: Vectors | FilePath) -> Vectors:
    return given if isinstance(given, Vectors) else read_vectors(given)


def _batches(path: FilePath, encoding: str, member: str | None) -> Iterator[dict[int, str]]:
    """The lines that are not blank, by their numbers. The first batch has enough of them to tell the layout."""
    lines: dict[int, str] = {}
    for first_line, block in read_blocks(path, encoding, member, _BINARY_ADVICE):
        stripped = (line.strip(" \t") for line in block.split("\n"))
        lines |= {number: line for number, line in enumerate(stripped, first_line) if line}
        if len(lines) >= _LAYOUT_LINES:
            yield lines
            lines = {}
    if lines:
        yield lines


def _read_layout(lines: dict[int, str], name: str) -> tuple[int | None, int, int]:
    """The number of rows if there is a header, their width, and the line that sets it."""
    numbers = list(islice(lines, _LAYOUT_LINES))
    if header := _HEADER.fullmatch(lines[numbers[0]]):
        promised, dim, number = int(header[1]), int(header[2]), numbers[0]
    else:
        rows = [_FIELD.findall(lines[number]) for number in numbers]
        widths = list(map(_n_values, rows))  # too great where a word ends in a number

        def support(dim: int) -> tuple[int, int]:
            return widths.count(dim), sum(dim > 0 and len(row) - _word_length(row, dim) == dim for row in rows)

        dim = max(widths, key=support) if widths[0] else 0
        promised, number = None, numbers[widths.index(dim)]
    if dim == 0:
        raise InputError(
            f"{name}, line {number}: expected a word and numbers such as 0.25 between spaces, "
            f"not {reprlib.repr(lines[number])}"
        )
    return promised, dim, number


def _n_values(fields: list[str]) -> int:
    """How many fields there are from the first number after the start of the word."""
    return len(fields) - next((at for at in range(1, len(fields)) if _NUMBER.fullmatch(fields[at])), len(fields))


def _word_length(fields: list[str], dim: int) -> int:
    """A word is all but the last `dim` fields, unless the row looks too long or too short."""
    length, before_numbers = len(fields) - dim, len(fields) - _n_values(fields)
    if length < 1 or not _NUMBER.fullmatch(fields[length]):
        return before_numbers
    like_a_value = min(2, max(map(_decimals, fields[length:])))
    has_value = any(_NUMBER.fullmatch(part) and _decimals(part) >= like_a_value for part in fields[1:length])
    return before_numbers if has_value else length


def _decimals(number: str) -> int:
    return len(number.partition(".")[2])


def _read_plain_rows(lines: Iterable[str], dim: int) -> tuple[list[str], np.ndarray] | None:
    """The fast path: NumPy's parser on a whole block. None if any row is faulty or has spaces in its word."""
    words, numbers = [], []
    for line in lines:
        word, _, rest = line.replace("\t", " ").partition(" ")
        if not rest or rest.isspace():  # The parser would skip the row.
            return None
        words.append(word)
        numbers.append(rest)
    try:
        table = np.loadtxt(numbers, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return (words, table) if table.shape == (len(words), dim) and np.isfinite(table).all() else None


def _read_each_row(lines: dict[int, str], dim: int, dim_line: int, name: str) -> tuple[list[str], np.ndarray]:
    words, tables = [], []
    for number, line in lines.items():
        row = _read_plain_rows([line], dim) or _read_odd_row(line, dim, dim_line, f"{name}, line {number}")
        words += row[0]
        tables.append(row[1])
    return words, np.concatenate(tables)


def _read_odd_row(line: str, dim: int, dim_line: int, place: str) -> tuple[list[str], np.ndarray]:
    """Reads a row whose word has spaces in it, or says what is wrong with the row."""
    fields = _FIELD.findall(line)
    start = 1 if len(fields) == 1 + dim else _word_length(fields, dim)
    word, numbers = " ".join(fields[:start]), fields[start:]
    for number in numbers:
        if not _NUMBER.fullmatch(number):
            raise InputError(f"{place}: {reprlib.repr(number)} is not a number")
    if len(numbers) != dim:
        raise InputError(
            f"{place}: {reprlib.repr(word)} has {len(numbers)} numbers, but line {dim_line} sets the width to {dim}"
        )
    table = np.loadtxt([" ".join(numbers)], np.float32, ndmin=2)
    if not np.isfinite(table).all():
        raise InputError(f"{place}: {reprlib.repr(numbers[np.isfinite(table).argmin()])} is not finite in float32")
    return [word], table
