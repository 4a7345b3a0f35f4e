"""The one place where files become text and text becomes files: plain, gzip or zip, in a stated encoding."""

import gzip
import io
import lzma
import os
import shutil
import sys
import uuid
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from rvnn_core.errors import InputError
from rvnn_core.trees.names import describe

FilePath = str | os.PathLike[str]

STANDARD_STREAM = "-"
MAX_LINE_LENGTH = 1 << 28
_BLOCK_LENGTH = 1 << 20
_DAMAGED_ARCHIVE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class Text(NamedTuple):
    """A whole file, or with no name a string."""

    name: str | None
    content: str

    def place(self, line: int) -> str:
        return f"line {line}" if self.name is None else f"{self.name}, line {line}"

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.content.split("\n"), 1)


def names_of(texts: Sequence[Text]) -> str:
    """What a message calls these texts together."""
    return (texts[0].name or "the text") + ", like the other files," * (len(texts) > 1)


def name_of(path: FilePath) -> str:
    """What a message calls a file that is read."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def read_blocks(
    path: FilePath, encoding: str, member: str | None, advice: str = ""
) -> Generator[tuple[int, str], None, None]:
    """Yields a file as blocks of whole lines, each after the number of its first line. Lines end in "\\n".

    The path "-" is standard input. `member` picks a file from a zip archive. `advice` is added to the message for a
    file that is not text.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, not {describe(path)}")
    name = name_of(path)
    not_text = (
        f"is not {encoding} text. If it has another encoding, name that with the encoding option, "
        f"such as encoding='cp1252' (Excel's plain CSV), 'latin-1' or 'utf-16'.{advice}"
    )
    try:
        with ExitStack() as stack:
            text = _decoded(_open_bytes(path, member, stack), encoding)
            stack.callback(text.detach)
            line = 1
            while block := text.read(_BLOCK_LENGTH):
                rest_of_line = text.readline(MAX_LINE_LENGTH)
                block += rest_of_line
                if (position := _first_binary(block)) >= 0:
                    line += block.count("\n", 0, position)
                    found = "has a NUL character, so it " * (block[position] == "\0")
                    raise InputError(f"{name}, line {line}: the file {found}{not_text}")
                next_line = line + block.count("\n")
                if len(rest_of_line) == MAX_LINE_LENGTH:
                    raise InputError(f"{name}, line {next_line}: the line is over {MAX_LINE_LENGTH:,} characters long")
                yield line, block.removeprefix("\N{BYTE ORDER MARK}") if line == 1 else block
                line = next_line
    except UnicodeError as error:
        raise InputError(f"{name} {not_text}") from error
    except _DAMAGED_ARCHIVE as error:
        raise InputError(f"{name}: the archive is truncated or damaged ({error}); fetch it again") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error


def read_text(path: FilePath, encoding: str, member: str | None = None) -> Text:
    return Text(name_of(path), "".join(block for _, block in read_blocks(path, encoding, member)))


def each_line(path: FilePath, encoding: str, member: str | None = None) -> Generator[tuple[int, str], None, None]:
    """Yields every line, blank or not, after its number and without its ending. It holds one block at a time."""
    for first, block in read_blocks(path, encoding, member):
        yield from enumerate(block.removesuffix("\n").split("\n"), first)


def read_lines(path: FilePath, encoding: str, member: str | None = None) -> list[tuple[int, str]]:
    """The lines that are not blank, each after its number."""
    return [(number, line) for number, line in each_line(path, encoding, member) if line.strip()]


@contextmanager
def replacing_path(path: FilePath) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` once it is complete. A failure leaves an older one whole.

    It lies in a private folder, so the writer may make temporary files of its own beside it.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be replaced")
    temporary = target.with_name(f"{_temporary_prefix(target)}{uuid.uuid4().hex}.tmp") / "new"
    try:
        temporary.parent.mkdir(0o700)
        temporary.touch()
        mode = (target if target.exists() else temporary).stat().st_mode
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if temporary.stat().st_mode != mode:  # some file systems have no modes, and refuse to set one
            temporary.chmod(mode)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        shutil.rmtree(temporary.parent, ignore_errors=True)


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """The same as an open file."""
    with replacing_path(path) as temporary, temporary.open("wb") as file:
        yield file


def remove_leftovers(path: FilePath) -> None:
    """Delete the unfinished files of `replacing` this path, which a killed process leaves."""
    target = Path(os.path.realpath(path))
    for leftover in target.parent.glob(f"{_temporary_prefix(target)}*.tmp"):
        shutil.rmtree(leftover, ignore_errors=True)


def _temporary_prefix(target: Path) -> str:
    return f".rvnn-{zlib.crc32(os.fsencode(target.name)):08x}-"


@contextmanager
def writing(path: FilePath, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """A text file for `replacing` the path, gzipped if its name ends in .gz. The path "-" is standard output."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file to write, not {describe(path)}")
    try:
        if path == STANDARD_STREAM:
            yield sys.stdout
            return
        with ExitStack() as stack:
            file: Any = stack.enter_context(replacing(path))
            if os.fspath(path).lower().endswith(".gz"):
                file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
            text = io.TextIOWrapper(file, encoding, newline="")
            stack.callback(text.detach)
            yield text
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise InputError(f"cannot write {path}: {character!a} has no form in {error.encoding}") from None


def _open_bytes(path: FilePath, member: str | None, stack: ExitStack) -> Any:
    if path == STANDARD_STREAM:
        file: Any = io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer))
        stack.callback(file.detach)  # It is not ours to close.
    else:
        file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    magic, name = file.peek(4), name_of(path)
    if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if not file.seekable():
            raise InputError(f"{name} is a zip archive, which cannot be read from a pipe; give its path")
        return stack.enter_context(_open_member(stack.enter_context(zipfile.ZipFile(file)), name, member))
    if member is not None:
        raise InputError(f"{name} is not a zip archive, so it has no member {member!r}; leave the member option out")
    return gzip.GzipFile(fileobj=file) if magic.startswith(b"\x1f\x8b") else file


def _open_member(archive: zipfile.ZipFile, path: FilePath, member: str | None) -> IO[bytes]:
    # macOS adds a shadow of each file to the archives that it makes.
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if not names:
        raise InputError(f"{path}: the archive is empty")
    if member is None and {"[Content_Types].xml", "mimetype"} & set(names):
        raise InputError(f"{path} is a workbook or another office document; save it as CSV or plain text")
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
