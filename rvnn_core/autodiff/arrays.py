"""What the library needs to know about the arrays under its tensors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rvnn_kernels.cpu.memory import aligned_zeros

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def aligned_copy(array: Array, dtype: DTypeLike) -> Array:
    """A C-contiguous copy that starts on a cache line, so that a table's rows span few of them."""
    copy = aligned_zeros(array.size, np.dtype(dtype)).reshape(array.shape)
    copy[...] = array
    return copy


def zeros_like(array: Array) -> Array:
    """Aligned likewise. Its pages take no memory until they are written."""
    return aligned_zeros(array.size, array.dtype).reshape(array.shape)


def sum_rows(values: Array, rows: Array, count: int) -> Array:
    """Add `values[i]` into row `rows[i]` of `count` rows of zeros."""
    total = np.zeros_like(values, shape=(count, *values.shape[1:]))
    np.add.at(total, rows, values)
    return total
