"""The gradient of a stack of matrices. Rows of one category are gathered, and go through one product."""

from typing import Any

from ..program import padded
from .compiling import helper
from .memory import at, stack_integers, vector_length
from .product import product
from .rows import copy

MOST_ROWS = 512
_GROUP_ROWS = 128


def scratch_size(height: int, width: int, count: int) -> int:
    return _GROUP_ROWS * (padded(height, 2 * count) + count + padded(width, 2 * count))


@helper
def _gather(out: Any, stride: int, rows: Any, rows_stride: int, group: Any, size: int, width: int) -> None:
    for k in range(size):
        copy(at(out, k * stride), at(rows, group[k] * rows_stride), width)


@helper
def add_outer(
    term: Any, weight: Any, categories: Any, node: Any, rows: int, height: int, a: Any, b: Any, out: Any, scratch: Any
) -> None:
    """Add a bᵀ to `height` rows of the layer of each row's category, for at most MOST_ROWS rows."""
    waiting, group, count = stack_integers(MOST_ROWS), stack_integers(MOST_ROWS), vector_length(a)
    width, panel, left = weight.columns, 2 * count, 0
    a_stride, stride = padded(height, panel) + count, padded(width, count)  # odd in vectors, to spread over the cache
    panels = at(scratch, _GROUP_ROWS * a_stride)
    for row in range(rows):
        waiting[left], left = row, left + (categories[node[row]] >= 0)
    while left:
        category, size, unseen, left = categories[node[waiting[0]]], 0, left, 0
        for i in range(unseen):  # each row is written to both lists, and stays in one
            row = group[size] = waiting[left] = waiting[i]
            joins = (categories[node[row]] == category) & (size < _GROUP_ROWS)
            size, left = size + joins, left + 1 - joins
        _gather(scratch, a_stride, a, term.a.stride, group, size, height)
        for i in range(0, width, panel):
            _gather(at(panels, i * size), panel, at(b, i), term.b.stride, group, size, min(panel, width - i))
        sums = at(out, category * weight.rows * stride)
        product(
            height, width, size, scratch, 1, a_stride, panels, size * panel, panel, True, sums, stride, sums, stride
        )
