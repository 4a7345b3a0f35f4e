"""Each node's first child, in a forest in post-order."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from ..cpu.compiling import compile_function, given


def _find(arity: Any, stack: Any, first: Any) -> None:
    top = 0
    for node in range(len(arity)):
        stack[top] = node  # which a leaf then finds
        top -= arity[node]
        first[node], stack[top] = stack[top], node
        top += 1


@cache
def _finder() -> Any:
    signature = types.void(given(types.int32), types.intp[::1], types.intp[::1])
    return compile_function(_find, signature, "the search for first children")


def first_children(arity: np.ndarray) -> np.ndarray:
    """A leaf gets itself."""
    first = np.empty(len(arity), np.intp)
    _finder()(arity, np.empty_like(first), first)
    return first
