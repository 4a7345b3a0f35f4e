"""Compile a kernel when it is first needed, say so, and keep it on disk."""

import hashlib
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, event

from .disk_cache import disk_cache
from .vectors import VECTOR_BYTES, intrinsic_like

# Kernels check no bounds and count no references; NaN and infinity keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
helper = numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


@cache
def _source_digest(folder: Path) -> str:
    """Of all that a kernel in this folder may call: its own folder, this one and the one above."""
    digest, here = hashlib.sha256(bytes([VECTOR_BYTES])), Path(__file__).parent
    for path in sorted({path for place in (folder, here, here.parent) for path in place.glob("*.py")}):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


class _Announcer(event.Listener):
    """Numba runs a compiler pass only when its cache has missed."""

    def __init__(self, what: str, kept: bool) -> None:
        self.what, self.thread = what, threading.get_ident()
        self.when = "first use only" if kept else "on every run; set NUMBA_CACHE_DIR to a folder that you can write"

    def on_start(self, _: event.Event) -> None:
        if self.what and threading.get_ident() == self.thread:
            print(f"rvnn: compiling {self.what} for this machine ({self.when})", file=sys.stderr, flush=True)
            self.what = ""

    def on_end(self, _: event.Event) -> None:
        pass


def _build(compiler: Callable[..., Any], function: Any, signature: Any, what: str, **options: Any) -> Any:
    # Numba names its cache file after the function, and would miss edits to helpers in other files.
    variant = hashlib.sha256(what.encode()).hexdigest()[:6]
    function.__qualname__ = (
        f"{function.__name__}_{variant}_{_source_digest(Path(function.__code__.co_filename).parent)}"
    )
    with disk_cache(function) as kept, event.install_listener("numba:run_pass", _Announcer(what, kept)):
        return compiler(signature, cache=kept, **_OPTIONS, **options)(function)


def given(kind: Any, ndim: int = 1) -> Any:
    """The type of a contiguous array that a function only reads."""
    return numba.types.Array(kind, ndim, "C", readonly=True)


def compile_function(function: Any, signature: Any, what: str) -> Any:
    """A function for Python to call. It releases the GIL."""
    return _build(numba.njit, function, signature, what, nogil=True)


def compile_kernel(function: Any, what: str) -> Any:
    """A function of (job address, phase, lane) for `threads.launch` to call."""
    return _build(numba.cfunc, function, numba.void(numba.int64, numba.int64, numba.int64), what)


class Linked:
    """A large function that kernels call by name. Numba would compile a helper again inside each of its callers.

    `parameters` has an "i" for each integer and a "p" for each pointer to floats.
    """

    def __init__(self, function: Any, parameters: str, what: str) -> None:
        self.function, self.parameters, self.what = function, parameters, what
        self.compiled: dict[np.dtype, Any] = {}
        self.call = intrinsic_like(function, self._generate)

    def link(self, dtype: np.dtype) -> None:
        """Call this before compiling or loading a kernel that uses `call`."""
        floats = numba.from_dtype(dtype)
        kinds = [numba.int64 if kind == "i" else numba.types.CPointer(floats) for kind in self.parameters]
        compiled = _build(numba.cfunc, self.function, numba.void(*kinds), f"{self.what} in {dtype}")
        binding.add_symbol(self._symbol(floats), self.compiled.setdefault(dtype, compiled).address)

    def _symbol(self, floats: Any) -> str:
        return f"rvnn{self.function.__name__}_{floats}"

    def _generate(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = self._symbol(signature.args[self.parameters.index("p")].dtype)
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
        return context.get_dummy_value()
