"""The best continuations within each group of hypotheses."""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function, given


def _select(totals: Any, owners: Any, width: int, rows: Any, choices: Any, scores: Any) -> int:
    first = end = 0  # the current example's best so far, in descending order
    for row in range(len(totals)):
        if row and owners[row] != owners[row - 1]:
            first = end
        for choice in range(totals.shape[1]):
            score = totals[row, choice]
            if not score > (scores[end - 1] if end - first == width else -np.inf):
                continue
            end = min(end + 1, first + width)
            place = end - 1
            while place > first and scores[place - 1] < score:
                rows[place], choices[place], scores[place] = rows[place - 1], choices[place - 1], scores[place - 1]
                place -= 1
            rows[place], choices[place], scores[place] = row, choice, score
    return end


@cache
def _kernel() -> Any:
    whole, real = numba.int64, numba.float64
    inputs = given(real, 2), given(whole)
    return compile_function(_select, whole(*inputs, whole, whole[::1], whole[::1], real[::1]), "the beam search")


def best_continuations(totals: np.ndarray, owners: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of the `width` largest totals above -inf within each run of equal owners."""
    room = len(totals) * min(width, totals.shape[1])
    rows, choices, scores = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    count = _kernel()(totals, owners, width, rows, choices, scores)
    return rows[:count], choices[:count], scores[:count]
