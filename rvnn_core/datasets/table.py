"""Text tables whose header names the columns."""

import csv
from collections.abc import Sequence

from ..errors import InputError
from ..trees.textfile import FilePath, read_lines

_SEPARATORS = "\t,;"


def read_table(
    path: FilePath, encoding: str, member: str | None, required: Sequence[str], *, literal_quotes: bool = False
) -> tuple[dict[str, list[str]], list[str]]:
    """The columns by their names in lower case, and where each row is. Lines above the header are skipped.

    With `literal_quotes`, quotation marks between tabs are text, even around a whole field, unless the header has any.
    """
    lines, wanted = iter(read_lines(path, encoding, member)), {_name(name) for name in required}
    headers = ((line, mark, list(map(_name, _fields(line, mark)))) for _, line in lines for mark in _SEPARATORS)
    top, separator, header = next((found for found in headers if wanted <= set(found[2])), ("", "", []))
    literal_quotes = literal_quotes and separator == "\t" and '"' not in top
    if not header:
        raise InputError(f"{path} has no header with the columns {' and '.join(required)}, separated by tabs")
    for name in {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path}: the header has the column {name} twice")
    rows, origins = [], []
    for number, line in lines:
        if any(fields := _fields(line, separator, literal_quotes)):
            origins.append(f"{path}, line {number}")
            if any(header[len(fields) :]) or any(fields[len(header) :]):
                raise InputError(f"{origins[-1]} has {len(fields)} fields, but the header has {len(header)}")
            rows.append(fields)
    if not rows:
        raise InputError(f"{path} has a header and no rows")
    return {name: [row[column] for row in rows] for column, name in enumerate(header) if name}, origins


def _name(field: str) -> str:
    return "_".join(field.lower().split())


def _fields(line: str, separator: str, literal_quotes: bool = False) -> list[str]:
    try:
        fields = line.split(separator) if literal_quotes else next(csv.reader([line], delimiter=separator, strict=True))
    except csv.Error:  # the quotation marks belong to the text
        fields = line.split(separator)
    return [field.strip() for field in fields]
