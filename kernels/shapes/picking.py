"""Look integers up where -1 stands for none. NumPy's `take` branches on each sign, which trees make unpredictable."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from ..cpu.compiling import compile_function, given


def _pick(values: Any, places: Any, out: Any) -> None:
    for i in range(len(places)):
        out[i] = values[np.uint32(max(places[i], 0))] | (places[i] >> 31)  # -1 sets every bit


@cache
def _picker() -> Any:
    return compile_function(_pick, types.void(given(types.int32), given(types.int32), types.int32[::1]), "lookups")


def picked(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values[places]`, or -1 for a place of -1. Both are int32, the places are in range, and `values` is not empty."""
    out = np.empty(len(places), np.int32)
    _picker()(values, places, out)
    return out
