"""The matrix product. Levels of a forest are thin, where BLAS is slow, so this is a register tile on packed weights.

The right-hand matrix is packed in *panels* two vectors wide: all of a panel's rows, one after another.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .compiling import Linked, helper
from .memory import at, vector_length
from .vectors import REGISTERS, VECTOR_BYTES, Pointer, Value, Variable, cases, emitted, loop

Rows = Callable[[Value | int], Pointer]

TILE_ROWS = 6 if REGISTERS == 16 else 8  # two sums a row, two registers for a panel's row, one for a number
_MAX_DEPTH = 1024
_PANEL_ROWS_IN_CACHE = 128 * 1024 // (2 * VECTOR_BYTES)


def _tile(
    rows: int,
    vectors: int,
    depth: Value,
    a: Rows,
    a_step: Value,
    panel: Pointer,
    panel_step: Value,
    adds: Value,
    start: Rows,
    out: Rows,
) -> None:
    """out = a · panel, plus `start` if `adds`, with every sum in a register."""
    zero, count = out(0).zero, out(0).count
    places = [(row, i * count) for row in range(rows) for i in range(vectors)]
    # A multiply-add takes several cycles, so a small tile keeps several sets of sums in flight.
    sets = [{place: Variable(zero) for place in places} for _ in range(min(4, 2 * TILE_ROWS // len(places)))]
    turn = 4 if rows >= TILE_ROWS - 1 else max(2, len(sets))
    whole = depth // turn * turn
    # One offset serves all rows. Left alone, LLVM derives each address from the one before, and waits for that.
    starts, column, line = [a(row) for row in range(rows)], Variable(depth.like(0)), Variable(depth.like(0))
    for first, end, step in (0, whole, turn), (whole, depth, 1):
        for _ in loop(first, end, step):
            for ahead in range(step):
                weights = {i * count: (panel + line.value)[i * count] for i in range(vectors)}
                for (row, i), total in sets[ahead % len(sets)].items():
                    total.value = starts[row].repeated(column.value).fma(weights[i], total.value)
                column.value, line.value = (column.value + a_step).opaque(), (line.value + panel_step).opaque()
    for other in sets[1:]:
        for place, total in sets[0].items():
            total.value += other[place].value
    for _ in cases(adds, [1]):  # last, so that nothing waits for these loads
        for (row, i), total in sets[0].items():
            total.value += start(row)[i]
    for (row, i), total in sets[0].items():
        out(row)[i] = total.value


@emitted
def _strip(
    height: Value,
    width: Value,
    depth: Value,
    a: Pointer,
    a_stride: Value,
    a_step: Value,
    panels: Pointer,
    panel_stride: Value,
    panel_step: Value,
    adds: Value,
    start: Pointer,
    start_stride: Value,
    out: Pointer,
    out_stride: Value,
) -> None:
    """One row of tiles. The last may take half a panel."""
    count = out.count
    whole, total = (width + (count - 1)) // (2 * count), (width + (2 * count - 1)) // (2 * count)
    for rows in cases(height, range(1, TILE_ROWS + 1)):
        for vectors, first, end in (2, 0, whole), (1, whole, total):
            for p in loop(first, end):
                panel, left = panels + p * panel_stride, p * (2 * count)
                before, after = _rows(start + left, start_stride), _rows(out + left, out_stride)
                _tile(rows, vectors, depth, _rows(a, a_stride), a_step, panel, panel_step, adds, before, after)


def _rows(first: Pointer, stride: Value) -> Rows:
    return lambda row: first + stride * row


@helper
def tile_height(rows: int) -> Any:
    """The height of the next tile, when `rows` remain. 7 rows run faster as 4 + 3 than as 6 + 1."""
    tiles = np.uint32(rows + TILE_ROWS - 1) // np.uint32(TILE_ROWS)
    return np.int64(np.uint32(rows + tiles - 1) // np.uint32(tiles))


def _product(
    rows: int,
    width: int,
    depth: int,
    a: Any,
    a_stride: int,
    a_step: int,
    panels: Any,
    panel_stride: int,
    panel_step: int,
    adds: int,
    start: Any,
    start_stride: int,
    out: Any,
    out_stride: int,
) -> None:
    """out = A · panels, plus `start` if `adds`, where A[r, k] is a[r * a_stride + k * a_step].

    Row k of panel p starts at p * panel_stride + k * panel_step, so a plain matrix also serves as panels.
    """
    count = vector_length(out)
    while depth > 0:
        part = depth if depth <= _MAX_DEPTH else _MAX_DEPTH * 2 // 3
        # Some panels stay in cache while every tile of rows passes over them.
        group = (
            width if part * width <= _PANEL_ROWS_IN_CACHE * 2 * count else 2 * count * (_PANEL_ROWS_IN_CACHE // part)
        )
        left = 0
        while left < width:
            row = 0
            while row < rows:
                height = tile_height(rows - row)
                _strip(
                    height,
                    min(group, width - left),
                    part,
                    at(a, row * a_stride),
                    a_stride,
                    a_step,
                    at(panels, left // (2 * count) * panel_stride),
                    panel_stride,
                    panel_step,
                    adds,
                    at(start, row * start_stride + left),
                    start_stride,
                    at(out, row * out_stride + left),
                    out_stride,
                )
                row += height
            left += group
        a, panels, depth = at(a, part * a_step), at(panels, part * panel_step), depth - part
        adds, start, start_stride = 1, out, out_stride


_linked = Linked(_product, "iiipiipiiipipi", "the matrix product")
product, link_product = _linked.call, _linked.link
