"""Files of trees in any format."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rvnn_core.errors import InputError
from rvnn_core.trees.brackets import parse_brackets
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import as_list, describe
from rvnn_core.trees.textfile import STANDARD_STREAM, FilePath, read_text

_NOT_DATA = re.compile(r"\..*|__MACOSX|(readme|licen[cs]e|copying)\b.*|.*\.md|thumbs\.db|desktop\.ini", re.IGNORECASE)


def read_trees(
    path: FilePath | Iterable[FilePath], encoding: str = "utf-8-sig", *, member: str | None = None, **options: Any
) -> Forest:
    """Reads a file, a list of files or a folder."""
    return parse_brackets([read_text(file, encoding, member) for file in _files(path)], **options)


def _files(given: FilePath | Iterable[FilePath]) -> list[FilePath]:
    if isinstance(given, bytes) or not isinstance(given, os.PathLike | Iterable) or hasattr(given, "read"):
        raise InputError(f"expected the path of a file or folder, or a list of them, not {describe(given)}")
    files: list[FilePath] = []
    for path in [given] if isinstance(given, str | os.PathLike) else as_list(given, "the paths"):
        if isinstance(path, str | os.PathLike) and path != STANDARD_STREAM and os.path.isdir(path):
            below = (file for file in sorted(Path(path).rglob("*")) if file.is_file())
            found = [file for file in below if not any(map(_NOT_DATA.fullmatch, file.relative_to(path).parts))]
            if not found:
                raise InputError(f"the folder {path} has no files of trees")
            files += found
        else:
            files.append(path)
    if not files:
        raise InputError("the list of files is empty")
    return files
