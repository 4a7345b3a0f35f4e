"""The rows of CoNLL files, read a column at a time: a treebank has ten cells for each word, and few are wanted."""

import re
import reprlib
from collections.abc import Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.names import encode
from rvnn_core.trees.textfile import Text

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
ID, FORM, HEAD, MISC = map(COLUMNS.index, ("id", "form", "head", "misc"))
NONE = "_"
_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")
_PLAIN_ID = re.compile(r"[1-9][0-9]{0,17}")
_TAB, _NEWLINE, _SPACE, _HASH = b"\t\n #"


class ConllTable:
    """A row for each word. A sentence starts at the ID 1, so neither a lost blank line nor a spare one matters.

    Attributes:
        offsets: Sentence s is the rows ``offsets[s]:offsets[s + 1]``.
    """

    _lines: np.ndarray  # of each row, counted from 0 through all the texts

    def __init__(self, texts: Sequence[Text]) -> None:
        self._texts, self._first_lines = texts, np.cumsum([0, *(text.content.count("\n") + 1 for text in texts)])
        content = "\n".join(text.content for text in texts)
        if untidy := self._scan(content):
            lines = content.split("\n")
            for line in untidy:
                lines[line] = self._tidied(lines[line], line)
            self._scan("\n".join(lines))
        codes, names = self.column(ID)
        numbers = np.array([_id_number(name) for name in names], np.int64)[codes]
        self._lines, codes, numbers = (column[numbers >= 0] for column in (self._lines, codes, numbers))
        follows = np.diff(numbers, prepend=-1) == 1
        follows[1:] &= np.diff(self._text_of(self._lines)) == 0
        for row in np.flatnonzero((numbers != 1) & ~(follows & (numbers > 0)))[:1]:
            raise InputError(
                f"{self.place(row)}: the ID {reprlib.repr(names[codes[row]])} breaks the sequence 1, 2, 3, ..."
            )
        self.offsets = np.append(np.flatnonzero(numbers == 1), len(numbers))

    def _scan(self, content: str) -> list[int]:
        """Returns the lines that are not empty, a comment, or ten filled cells with no spaces around them."""
        self._bytes = data = np.frombuffer(f"\n{content}\n".encode(errors="surrogatepass"), np.uint8)
        self._borders = borders = np.flatnonzero(data - np.uint8(_TAB) <= _NEWLINE - _TAB)
        self._line_borders = lines = np.flatnonzero(data.take(borders) == _NEWLINE)
        first, after = data.take(borders[lines[:-1]] + 1), data.take(borders[:-1] + 1)
        is_odd = (after == _SPACE) | (after == _TAB) | (after == _NEWLINE)
        is_odd |= data.take(borders[1:] - 1) == _SPACE
        is_row = (first != _HASH) & (first != _NEWLINE)
        self._lines, self._comments = np.flatnonzero(is_row), np.flatnonzero(first == _HASH)
        is_untidy = np.diff(lines) != len(COLUMNS)
        is_untidy[lines.searchsorted(np.flatnonzero(is_odd), "right") - 1] = True
        return np.flatnonzero(is_row & is_untidy).tolist()

    def _tidied(self, line: str, number: int) -> str:
        if not (line := line.strip(" \t")) or line.startswith("#"):
            return line
        row = [cell.strip(" ") or NONE for cell in (line.split("\t") if "\t" in line else re.split(" +", line))]
        if _RANGE_OR_EMPTY_NODE.fullmatch(row[ID]):
            return ""
        if not HEAD < len(row) <= len(COLUMNS):
            raise InputError(
                f"{self._places(np.array([number]))[0]} has {len(row)} column{'s' * (len(row) > 1)}; "
                f"CoNLL has {len(COLUMNS)}, separated by tabs, of which the last three may be left out"
            )
        return "\t".join(row + [NONE] * (len(COLUMNS) - len(row)))

    def text(self, column: int) -> str:
        """The column's cells, each on a line of its own."""
        before = self._line_borders.take(self._lines) + column
        return self._between(before, before + 1)

    def column(self, column: int) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each row's index into the column's distinct cells, and those."""
        return encode(self.text(column).split("\n")[:-1])

    def _between(self, first: np.ndarray, last: np.ndarray) -> str:
        """A line for each run of bytes between two borders."""
        starts = self._borders.take(first) + 1
        sizes = self._borders.take(last) + 1 - starts
        found = self._bytes.take(shape.ranges(starts, sizes))
        found[sizes.cumsum() - 1] = _NEWLINE
        return found.tobytes().decode(errors="surrogatepass")

    def comments(self, *keys: str) -> list[dict[int, str]]:
        """For each of these keys in lower case: by sentence, the value in its comment "# key = value"."""
        found: dict[str, dict[int, str]] = {key: {} for key in keys}
        text = self._between(self._line_borders[self._comments], self._line_borders[self._comments + 1])
        starts, lowered = self._lines[self.offsets[:-1]], text.lower()
        if any(key in lowered for key in keys):
            sentences = starts.searchsorted(self._comments)
            in_its_file = self._text_of(self._comments) == np.append(self._text_of(starts), -1)[sentences]
            for line, sentence, counts in zip(text.split("\n"), sentences.tolist(), in_its_file.tolist(), strict=False):
                key, _, value = line[1:].partition("=")
                if counts and (key := key.strip().lower()) in found:
                    found[key][sentence] = value.strip(" \t")
        return [found[key] for key in keys]

    def place(self, row: int) -> str:
        return self._places(self._lines[[row]])[0]

    def origins(self) -> list[str]:
        return self._places(self._lines[self.offsets[:-1]])

    def _text_of(self, lines: np.ndarray) -> np.ndarray:
        return self._first_lines.searchsorted(lines, "right") - 1

    def _places(self, lines: np.ndarray) -> list[str]:
        texts = self._text_of(lines)
        numbers = lines - self._first_lines[texts] + 1
        return [self._texts[text].place(number) for text, number in zip(texts.tolist(), numbers.tolist(), strict=True)]


def _id_number(cell: str) -> int:
    """0 for a faulty ID, and -1 for that of a row which is no word."""
    return int(cell) if _PLAIN_ID.fullmatch(cell) else -1 if _RANGE_OR_EMPTY_NODE.fullmatch(cell) else 0
