"""The one place where files become text: plain, gzip or zip, in a stated encoding."""

import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from rvnn_core.errors import InputError
from rvnn_core.trees.names import describe

FilePath = str | os.PathLike[str]

MAX_LINE_LENGTH = 1 << 28
_BLOCK_LENGTH = 1 << 20
_DAMAGED_ARCHIVE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_blocks(path: FilePath, encoding: str, member: str | None, advice: str = "") -> Iterator[tuple[int, str]]:
    """Yields a file as blocks of whole lines, each after the number of its first line. Lines end in "\\n".

    `member` picks a file from a zip archive. `advice` is added to the message for a file that is not text.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not {describe(path)}")
    not_text = (
        f"is not {encoding} text. If it has another encoding, name that with the encoding option, "
        f"such as encoding='latin-1' or 'utf-16'.{advice}"
    )
    try:
        with ExitStack() as stack:
            text = stack.enter_context(_decoded(_open_bytes(path, member, stack), encoding))
            line = 1
            while block := text.read(_BLOCK_LENGTH):
                rest_of_line = text.readline(MAX_LINE_LENGTH)
                block += rest_of_line
                if (position := _first_binary(block)) >= 0:
                    line += block.count("\n", 0, position)
                    raise InputError(f"{path}, line {line}: the file {not_text}")
                next_line = line + block.count("\n")
                if len(rest_of_line) == MAX_LINE_LENGTH:
                    raise InputError(f"{path}, line {next_line}: the line is over {MAX_LINE_LENGTH:,} characters long")
                yield line, block
                line = next_line
    except UnicodeError as error:
        raise InputError(f"{path} {not_text}") from error
    except _DAMAGED_ARCHIVE as error:
        raise InputError(f"{path}: the archive is truncated or damaged ({error}); fetch it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def read_lines(path: FilePath, encoding: str, member: str | None = None) -> list[tuple[int, str]]:
    """The lines that are not blank, each after its number."""
    blocks = read_blocks(path, encoding, member)
    return [(n, line) for first, block in blocks for n, line in enumerate(block.split("\n"), first) if line.strip()]


def _open_bytes(path: FilePath, member: str | None, stack: ExitStack) -> Any:
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    magic = file.peek(4)
    if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _open_member(stack.enter_context(zipfile.ZipFile(file)), path, member)
    if member is not None:
        raise InputError(f"{path} is not a zip archive, so it has no member {member!r}; leave the member option out")
    return gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file


def _open_member(archive: zipfile.ZipFile, path: FilePath, member: str | None) -> IO[bytes]:
    # macOS adds a shadow of each file to the archives that it makes.
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if not names:
        raise InputError(f"{path}: the archive is empty")
    if member is None and len(names) == 1:
        member = names[0]
    if member is None or member not in names:
        problem = "holds several files" if member is None else f"has no member {member!r}"
        raise InputError(f"{path} {problem}; unzip it, or set the member option to one of: {', '.join(names)}")
    try:
        return archive.open(member)
    except RuntimeError as error:  # A password, or a compression method that Python lacks.
        raise InputError(f"{path}: {error}; unzip it first") from error


def _decoded(file: IO[bytes], encoding: str) -> io.TextIOWrapper:
    try:
        # Undecodable bytes come through as surrogates, so that their line can be named.
        return io.TextIOWrapper(file, encoding, errors="surrogateescape")
    except (LookupError, TypeError) as error:
        raise InputError(f"the encoding option must name a text encoding such as 'utf-8', not {encoding!r}") from error


def _first_binary(block: str) -> int:
    """The position of an undecodable byte or a NUL, or -1."""
    try:
        block.encode()
    except UnicodeEncodeError as error:
        return error.start
    return block.find("\0")
