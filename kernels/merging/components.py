"""Connected components, by union and find."""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function


def _join(pairs: Any, first: Any) -> None:
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        while first[a] != first[b]:  # Rem's splicing: both paths shorten on the way
            if first[a] < first[b]:
                a, b = b, a
            above = first[a]
            first[a] = first[b]
            a = above
    for node in range(len(first)):
        first[node] = first[first[node]]


@cache
def _joiner() -> Any:
    return compile_function(_join, numba.void(numba.int64[:, ::1], numba.int64[::1]), "connected components")


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each node, the lowest one that the pairs connect it to."""
    first = np.arange(count)
    _joiner()(np.array(pairs, np.int64, order="C"), first)
    return first
