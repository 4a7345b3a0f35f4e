"""Integer arrays that are checked once and cannot change afterwards, as kernels check no bounds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees.names import describe

Selection = slice | Sequence[int] | np.ndarray
INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)


def frozen(array: np.ndarray, dtype: np.dtype = INT32) -> np.ndarray:
    """A copy backed by `bytes`, which no flag can make writable again."""
    return np.frombuffer(array.astype(dtype, copy=False).tobytes(), dtype)


def integers(values: ArrayLike, what: str, kinds: str = "iu") -> np.ndarray:
    """A private copy, so that nothing can change between its check and its use."""
    try:
        array = np.array(values)
    except ValueError:
        array = np.array(None)  # Ragged lists.
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise InputError(f"{what} must be a one-dimensional array of integers, not {describe(values)}")
    return array if array.size else np.empty(0, np.int64)


def checked_integers(values: ArrayLike, what: str, lowest: int, highest: int, dtype: np.dtype = INT32) -> np.ndarray:
    """A read-only copy of integers that all lie in this range."""
    array = integers(values, what)
    outside = (array < lowest) | (array > highest)
    if outside.any():
        index = outside.argmax()
        raise InputError(f"{what}[{index}] is {array[index]}, but must be from {lowest} to {highest}")
    return frozen(array, dtype)


def selected_trees(key: Selection, count: int) -> np.ndarray:
    """The numbers that a slice, a mask or a list picks among `count` trees."""
    if isinstance(key, slice):
        return np.arange(*key.indices(count))
    trees = integers(key, "a selection of trees", kinds="iub")
    if trees.dtype == bool:
        if len(trees) != count:
            raise InputError(f"the mask has {len(trees)} entries for {count} trees; give one per tree")
        return np.flatnonzero(trees)
    outside = trees[(trees < -count) | (trees >= count)]
    if len(outside):
        raise IndexError(f"tree {outside[0]} is out of range for a forest of {count} trees")
    return trees
