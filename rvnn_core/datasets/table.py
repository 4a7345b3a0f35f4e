"""CSV and TSV tables whose header names the columns, as spreadsheets and people save them.

The csv module reads neither long cells without a process-wide setting, nor quotation marks that belong to the text.
"""

import csv
import re
import reprlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..errors import InputError
from ..trees import textfile
from ..trees.textfile import FilePath

Column = str | Sequence[str]  # a name, or several of which the first that the header has counts

MAX_LINES_ABOVE_HEADER = 100
_SEPARATORS = "\t,;|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_ONE_COLUMN = "\n"  # as a separator: no line holds it
_OPENING_QUOTE = re.compile(r' *"')
_UNTIL_CLOSING_QUOTE = re.compile(r'(?:[^"]++|"")*+')
_SPACES = re.compile(" *")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


class Row(NamedTuple):
    """The line on which a row starts, and a cell for each column of the header."""

    line: int
    cells: list[str]


class Table:
    """The rows of a CSV or TSV file, read once, as they are asked for. The path "-" is standard input.

    The header is the first line that has the `required` columns, whatever their letter case and spacing, and it
    decides the separator. Cells are always text. Empty rows are skipped, unless `keep_blank`. With `strip`, cells lose
    the white space around them. With `literal_quotes`, quotation marks between tabs are text, even around a whole
    cell, unless the header has any.
    """

    def __init__(
        self,
        path: FilePath,
        required: Sequence[Column] = (),
        encoding: str = "utf-8-sig",
        *,
        member: str | None = None,
        keep_blank: bool = False,
        strip: bool = True,
        literal_quotes: bool = False,
    ) -> None:
        self.name, self._keep_blank, self._strip = textfile.name_of(path), keep_blank, strip
        self._lines = textfile.each_line(path, encoding, member)
        self._ahead: deque[tuple[int, str]] = deque()  # lines read in search of a closing quotation mark
        self.header: list[str] = []
        self._separator, self._literal = _ONE_COLUMN, False
        top = self._find_header([required] if isinstance(required, str) else required)
        self._literal = literal_quotes and self._separator == "\t" and '"' not in top
        self._indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.header):
            self._indices.setdefault(_key(name), []).append(index)

    def find(self, column: Column) -> int | None:
        """The index of a column in each row's cells, or None."""
        for name in _names(column):
            if indices := self._indices.get(_key(name)):
                if len(indices) > 1:
                    raise InputError(f"{self.name}: the header has the column {name} twice")
                return indices[0]
        return None

    def index(self, column: Column) -> int:
        """The index of a column that must be there."""
        if (found := self.find(column)) is None:
            raise InputError(f"{self.name} has no column {_listed([column])}; it has {reprlib.repr(self.header)}")
        return found

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def __iter__(self) -> Iterator[Row]:
        width = len(self.header)
        n_named = max(index for index, name in enumerate(self.header, 1) if name)
        while numbered := self._next_line():
            number, line = numbered
            cells = self._cells(line)
            if not any(map(str.strip, cells)):
                if self._keep_blank:
                    yield Row(number, [""] * width)
                continue
            if len(cells) != width:
                if len(cells) < n_named or any(map(str.strip, cells[width:])):
                    advice = f"; put a cell that holds {self._separator!r} in quotation marks" * (len(cells) > width)
                    raise InputError(
                        f"{self.place(number)} has {len(cells)} fields, but the header has {width}{advice}"
                    )
                cells = (cells + [""] * width)[:width]
            yield Row(number, list(map(str.strip, cells)) if self._strip else cells)

    def _find_header(self, required: Sequence[Column]) -> str:
        """Sets the header and the separator, and returns the header's line."""
        wanted = [set(map(_key, _names(column))) for column in required]
        separators, declared = _SEPARATORS, False
        above: list[str] = []
        for _, line in self._lines:
            if not line.strip(_SEPARATORS + ' "'):
                continue
            if not above and (declaration := _DECLARED_SEPARATOR.fullmatch(line)):
                separators, declared = declaration[1], True
                continue
            for self._separator in sorted(separators, key=line.count, reverse=True):
                header = [cell.strip() for cell in self._cells(line, may_continue=False)]
                if any(header) and all(names & set(map(_key, header)) for names in wanted):
                    if len(required) == 1 and len(wanted[0]) > 1:
                        self._check_is_no_row(header, above, required)
                    self.header = header
                    if len(header) == 1 and not declared:
                        self._separator = _ONE_COLUMN
                    return line
            above.append(line)
            if len(above) > MAX_LINES_ABOVE_HEADER:
                break
        self._lines.close()
        if not above:
            raise InputError(f"{self.name} is empty; expected a table with a header")
        raise InputError(
            f"{self.name} has no header with the column{'s' * (len(required) > 1)} {_listed(required)}; "
            f"its first line is {above[0][:200]!r}"
        )

    def _check_is_no_row(self, header: list[str], above: list[str], required: Sequence[Column]) -> None:
        """One of many usual names, such as comment, may well be a value in a row below the true header."""
        for line in above:
            cells = self._cells(line, may_continue=False)
            if len(cells) == len(header) and sum(bool(cell.strip()) for cell in cells) > 1:
                self._lines.close()
                raise InputError(
                    f"{self.name}: the header seems to be {line[:200]!r}, which has no column {_listed(required)}; "
                    "name the column"
                )

    def _next_line(self) -> tuple[int, str] | None:
        return self._ahead.popleft() if self._ahead else next(self._lines, None)

    def _cells(self, line: str, may_continue: bool = True) -> list[str]:
        """The cells of the row that starts with this line."""
        if self._literal or '"' not in line:
            return line.split(self._separator)
        cells, start = [], 0
        while start <= len(line):
            opening = _OPENING_QUOTE.match(line, start)
            if opening and (quoted := self._quoted(line, opening.end(), may_continue)):
                cell, line, end = quoted
            else:
                end = line.find(self._separator, start)
                end = len(line) if end < 0 else end
                cell = line[start:end]
            cells.append(cell)
            start = end + 1
        return cells

    def _quoted(self, first: str, start: int, may_continue: bool) -> tuple[str, str, int] | None:
        """A cell from after its opening quotation mark, and the line and place where it ends.

        None if the mark is text: because it is never closed, or the cell goes on after its closing.
        """
        line, further, length = first, [], 0
        end = _end_of(_UNTIL_CLOSING_QUOTE, line, start)
        pieces = [line[start:end]]
        while end == len(line) and may_continue and length < textfile.MAX_LINE_LENGTH:
            if not (numbered := self._next_line()):
                break
            further.append(numbered)
            line = numbered[1]
            end = _end_of(_UNTIL_CLOSING_QUOTE, line, 0)
            pieces.append(line[:end])
            length += end + 1
        if end < len(line) and not (further and self._are_whole_rows([first, *(text for _, text in further)])):
            end = end + 1 if self._separator == " " else _end_of(_SPACES, line, end + 1)
            if line[end : end + 1] in ("", self._separator):
                return "\n".join(pieces).replace('""', '"'), line, end
        self._ahead.extendleft(reversed(further))
        return None

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Many TSV files quote nothing, and there one text may start with a mark and a later one end with it."""
        return self._separator == "\t" and all(line.count("\t") == len(self.header) - 1 for line in lines if line)


def _end_of(pattern: re.Pattern[str], line: str, start: int) -> int:
    found = pattern.match(line, start)
    return found.end() if found else start


def _key(name: str) -> str:
    return "_".join(name.lower().split())


def _names(column: Column) -> Sequence[str]:
    return [column] if isinstance(column, str) else column


def _listed(columns: Sequence[Column]) -> str:
    return " and ".join(" or ".join(_names(column)) for column in columns)


def read_table(
    path: FilePath, encoding: str, member: str | None, required: Sequence[Column], *, literal_quotes: bool = False
) -> tuple[dict[str, list[str]], list[str]]:
    """A whole `Table`: the columns by their names, in lower case with _ for spaces, and where each row is."""
    table = Table(path, required, encoding, member=member, literal_quotes=literal_quotes)
    indices = {_key(name): table.index(name) for name in table.header if name}
    if not (rows := list(table)):
        raise InputError(f"{table.name} has a header and no rows")
    columns = {name: [row.cells[index] for row in rows] for name, index in indices.items()}
    return columns, [table.place(row.line) for row in rows]


def write_table(path: FilePath, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Writes CSV, row by row, that a spreadsheet can open safely. The path "-" is standard output.

    Text that would run as a formula gets an apostrophe in front. A file starts with a byte-order mark, by which Excel
    knows UTF-8, and replaces an older one only when it is complete.
    """
    with textfile.writing(path, "utf-8-sig") as file:
        # With all text quoted, no cell splits into a formula where the spreadsheet expects another separator.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return "'" + cell if is_formula else cell
