"""Products of vectors with a matrix that each node's category picks. Rows of one category go through it together."""

from typing import Any

from ..program import padded
from .compiling import helper
from .memory import at, stack_integers, vector_length
from .product import product
from .rows import clear, copy, transpose_block

MOST_ROWS = 128
LEAST_SIZE = 4096  # of a matrix; with a smaller one, moving the rows costs what it saves


def scratch_size(height: int, depth: int, count: int) -> int:
    return MOST_ROWS * (padded(height, 2 * count) + padded(depth, 2 * count))


@helper
def _next_group(waiting: Any, rows: int, most: int, group: Any) -> tuple[int, int]:
    """Move up to `most` rows of the first waiting category to `group`. Returns it and their number, or 0 at the end."""
    category, size = -1, 0
    for row in range(rows):
        if waiting[row] >= 0 and size < most and (size == 0 or waiting[row] == category):
            category, waiting[row], group[size], size = waiting[row], -1, row, size + 1
    return category, size


@helper
def _gather(out: Any, stride: int, rows: Any, rows_stride: int, group: Any, size: int, width: int) -> None:
    for k in range(size):
        copy(at(out, k * stride), at(rows, group[k] * rows_stride), width)


@helper
def _turn(out: Any, out_stride: int, rows: Any, stride: int, height: int, width: int) -> None:
    for i in range(0, height, vector_length(out)):
        for j in range(0, width, vector_length(out)):
            transpose_block(at(out, j * out_stride + i), out_stride, at(rows, i * stride + j), stride)


@helper
def multiply(
    step: Any, turned: bool, categories: Any, node: Any, rows: int, out: Any, x: Any, table: Any, scratch: Any
) -> None:
    """out = W x, or Wᵀ x if `turned`, for at most MOST_ROWS rows."""
    waiting, group, panel = stack_integers(MOST_ROWS), stack_integers(MOST_ROWS), 2 * vector_length(out)
    width, depth, stride = step.width, step.depth, padded(max(step.width, step.depth), panel)
    for row in range(rows):
        waiting[row] = categories[node[row]]
        if waiting[row] < 0:
            clear(at(out, row * step.out.stride), width)
    given, results, columns, sums = (
        scratch,
        at(scratch, panel * stride),
        at(scratch, 2 * panel * stride),
        at(scratch, 3 * panel * stride),
    )
    category, size = _next_group(waiting, rows, panel, group)
    while size:
        matrix = at(table, category * step.c.stride)
        _gather(given, stride, x, step.b.stride, group, size, depth)
        if turned:
            product(size, width, depth, given, stride, 1, matrix, panel, width, False, results, 0, results, stride)
        else:  # W is not packed, so the rows become the panel
            _turn(columns, panel, given, stride, size, depth)
            product(width, size, depth, matrix, depth, 1, columns, 0, panel, False, sums, 0, sums, panel)
            _turn(results, stride, sums, panel, width, size)
        for k in range(size):
            copy(at(out, group[k] * step.out.stride), at(results, k * stride), width)
        category, size = _next_group(waiting, rows, panel, group)


@helper
def add_outer(term: Any, categories: Any, node: Any, rows: int, a: Any, b: Any, table: Any, scratch: Any) -> None:
    """Add a bᵀ to each row's matrix, which is `term.width` by `term.depth`: whole vectors wide."""
    waiting, group, panel = stack_integers(MOST_ROWS), stack_integers(MOST_ROWS), 2 * vector_length(a)
    height, width = term.width, term.depth
    a_stride, b_stride = padded(height, panel), padded(width, panel)
    for row in range(rows):
        waiting[row] = categories[node[row]]
    category, size = _next_group(waiting, rows, MOST_ROWS, group)
    while size:
        panels, total = at(scratch, MOST_ROWS * a_stride), at(table, category * height * width)
        _gather(scratch, a_stride, a, term.a.stride, group, size, height)
        for left in range(0, b_stride, panel):
            _gather(at(panels, left * size), panel, at(b, left), term.b.stride, group, size, min(panel, width - left))
        product(
            height, width, size, scratch, 1, a_stride, panels, size * panel, panel, True, total, width, total, width
        )
        category, size = _next_group(waiting, rows, MOST_ROWS, group)
