"""Where compiled kernels are kept: in Numba's usual places, or failing those in a private temporary folder."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import Cache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

_CAN_LOAD_QUICKLY = hasattr(Cache, "_load_overload") and hasattr(Cache, "_guard_against_spurious_io_errors")

if hasattr(os, "register_at_fork"):  # a child would wait for ever on a lock that another thread held at the fork
    _release = global_compiler_lock.release
    os.register_at_fork(before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release)


@contextmanager
def disk_cache(function: Any) -> Iterator[bool]:
    """Yields whether `function` can be compiled with cache=True inside the block."""
    with global_compiler_lock:
        usual, usual_load = numba.config.CACHE_DIR, Cache.load_overload
        try:
            Cache.load_overload = _load_quickly if _CAN_LOAD_QUICKLY else usual_load
            if not _has_place(function) and (folder := private_folder()):
                numba.config.CACHE_DIR = str(folder)
            yield _has_place(function)
        finally:
            numba.config.CACHE_DIR, Cache.load_overload = usual, usual_load


def _load_quickly(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's own method first imports all that compiling needs, which takes about a second."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def private_folder() -> Path | None:
    """None if another user could put files in it, since loading a cached kernel runs code."""
    try:
        user, parent = os.geteuid(), Path(tempfile.gettempdir()).resolve()
        for above in map(os.stat, (parent, *parent.parents)):
            if above.st_uid not in (0, user) or (above.st_mode & 0o022 and not above.st_mode & stat.S_ISVTX):
                return None
        folder = parent / f"rvnn-kernels-{user}"
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
    except (OSError, AttributeError):  # Windows has no geteuid
        return None
    return folder if stat.S_ISDIR(found.st_mode) and found.st_uid == user and not found.st_mode & 0o077 else None


def _has_place(function: Any) -> bool:
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return False
    return True
