"""Number the distinct rows of a table that a batch uses, in time that does not depend on the table."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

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
