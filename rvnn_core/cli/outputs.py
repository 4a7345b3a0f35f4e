"""Check a file that a command is to write, before the work is done."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import rvnn_core as rv

_DATA_SUFFIXES = (".txt", ".gz", ".zip", ".toks", ".parents", ".cparents")  # of what is read from an input folder


def check_output(name: str, force: bool, inputs: Iterable[str | None]) -> None:
    """Even with `force`, --out is never one of the inputs."""
    path = Path(os.path.realpath(name))
    if path.is_dir() or name.endswith(("/", os.sep)):
        raise rv.InputError(f"--out {name} is a folder; name a file, such as model.safetensors")
    if path.exists():
        if not path.is_file():
            raise rv.InputError(f"--out {name} is not a regular file")
        if any(source and _is_read_from(path, source) for source in inputs):
            raise rv.InputError(f"--out {name} is one of the input files; choose another name")
        if not force:
            raise rv.InputError(f"--out {name} exists; choose another name, or pass --force to replace it")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise rv.InputError(f"--out {name}: cannot write in {path.parent}: {error.strerror}") from error


def _is_read_from(path: Path, source: str) -> bool:
    if not os.path.isdir(source):
        return os.path.exists(source) and path.samefile(source)
    return path.suffix in _DATA_SUFFIXES and path.is_relative_to(os.path.realpath(source))
