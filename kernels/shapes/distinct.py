"""Number the distinct rows of a table that a batch uses, and sum by them, whatever the size of the table."""

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types

from ..cpu.compiling import compile_function, given


def _number(ids: Any, slots: Any, found: Any, places: Any) -> int:
    count, mask = 0, len(slots) - 1
    for i in range(len(ids)):
        row, slot = ids[i], (ids[i] * 0x9E3779B1 >> 15) & mask
        found[count] = row
        while slots[slot] >= 0 and found[slots[slot]] != row:
            slot = (slot + 1) & mask
        number = slots[slot] = count if slots[slot] < 0 else slots[slot]
        places[i], count = number, count + (number == count)
    return count


@cache
def _numberer() -> Any:
    signature = types.int64(given(types.int32), *[types.int32[::1]] * 3)
    return compile_function(_number, signature, "the search for distinct rows")


def distinct_rows(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in the order of their first use, and each id's place among them. All are int32."""
    slots, (found, places) = np.full(2 << len(ids).bit_length(), -1, np.int32), np.empty((2, len(ids)), np.int32)
    return found[: _numberer()(ids, slots, found, places)], places


def _add(total: Any, places: Any, values: Any) -> None:
    for i in range(len(places)):
        row, value = total[places[i]], values[i]
        for column in range(len(row)):
            row[column] += value[column]


@cache
def _adder(dtype: np.dtype) -> Any:
    real = from_dtype(dtype)
    return compile_function(
        _add, types.void(real[:, ::1], given(types.int32), given(real, 2)), f"sums of rows in {dtype}"
    )


def add_rows(total: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """`np.add.at` for contiguous matrices of floats and int32 places that are in range."""
    _adder(total.dtype)(total, places, values)
