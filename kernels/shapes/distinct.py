"""Number the distinct rows of a table that a batch uses, and sum by them, whatever the size of the table."""

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types

from ..cpu.compiling import compile_function, given
from ..cpu.sharing import number_words


def _number(ids: Any, worded: Any, words: Any, places: Any, table: Any) -> int:
    count = 0
    for i in range(len(ids)):
        places[i], worded[count], count = -1, i, count + (ids[i] >= 0)
    return number_words(ids, worded, count, count, words, places, table)


@cache
def _numberer() -> Any:
    signature = types.int64(given(types.int32), *[types.int32[::1]] * 4)
    return compile_function(_number, signature, "the search for distinct rows")


def distinct_rows(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in the order of their first use, and each id's place among them, or -1 for -1. All are int32."""
    (worded, words, places), table = np.empty((3, len(ids) + 1), np.int32), np.empty(8 * len(ids) + 16, np.int32)
    return words[: _numberer()(ids, worded, words, places, table)], places[:-1]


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


def add_at(total: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """`np.add.at` for contiguous matrices of floats and int32 places that are in range."""
    _adder(total.dtype)(total, places, values)
