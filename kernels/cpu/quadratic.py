"""xᵀVx as a matrix product of x's pairs with their weights. symmetry.py gives the pairs' order.

A node has too many pairs to keep, so each product makes them again, a cacheful at a time.
"""

from typing import Any

from ..program import padded
from .compiling import helper
from .memory import at, vector_length
from .product import TILE_ROWS, product, tile_height
from .rows import clear, copy
from .symmetry import pair_count, strip_start
from .vectors import Pointer, Value, Variable, emitted, loop

ROWS_AT_ONCE = 120
_PAIRS_AT_ONCE = 1024


def scratch_size(m: int, count: int) -> int:
    """Room for the rings and some pairs of each row, or for a panel's height of whole rows of pairs."""
    return ROWS_AT_ONCE * (2 * padded(m, count) + 4 * count) + max(TILE_ROWS, 2 * count) * (
        pair_count(m, count) + 6 * count
    )


@helper
def _chunk_end(first: int, blocks: int, count: int) -> int:
    """Strips go two at a time, so that each chunk starts on a panel."""
    end = first + 2
    while strip_start(min(end + 2, blocks), count) - strip_start(first, count) <= _PAIRS_AT_ONCE and end < blocks:
        end += 2
    return min(end, blocks)


@helper
def strips_of(m: int, count: int, member: int, crew: int) -> tuple[int, int]:
    """A member's strips: about its share of the pairs, in twos. It may have none."""
    blocks, first, end = padded(m, count) // count, 0, 0
    while end < blocks and crew * strip_start(end + 1, count) <= (member + 1) * strip_start(blocks, count):
        end += 2
    while first < end and crew * strip_start(first + 1, count) <= member * strip_start(blocks, count):
        first += 2
    return first, min(end, blocks)


@helper
def _begin(rows: int, width: int, adds: bool, start: Any, start_stride: int, out: Any, out_stride: int) -> None:
    for row in range(rows):
        if adds:
            copy(at(out, row * out_stride), at(start, row * start_stride), width)
        else:
            clear(at(out, row * out_stride), width)


@emitted
def _fill_rings(rings: Pointer, stride: Value, rows: Value, x: Pointer, x_stride: Value, m: Value) -> None:
    for i in loop(0, m, x.count):
        inside = x.below(m - i)
        for row in loop(0, rows):
            ring = rings + (row * stride + 2 * i)
            ring[0] = ring[x.count] = inside.choose(x[row * x_stride + i], 0)


@helper
def _make_rings(rings: Any, rows: int, x: Any, x_stride: int, m: int) -> int:
    """Write each block of x out twice, so that rolling it is an offset. Returns the rings' stride."""
    stride = 2 * padded(m, vector_length(x)) | 2 * vector_length(x)  # odd in panels, to spread over the cache
    _fill_rings(rings, stride, rows, x, x_stride, m)
    return stride


@emitted
def _pairs(
    out: Pointer, stride: Value, rings: Pointer, ring_stride: Value, rows: Value, first: Value, end: Value
) -> None:
    """Strips first:end for each row."""
    n = out.count
    for b in loop(first, end):
        for row in loop(0, rows):
            ring, strip = rings + row * ring_stride, out + (row * stride + strip_start(b, n) - strip_start(first, n))
            rolled = [ring[b * (2 * n) + r] for r in range(n)]
            for a in loop(0, b):
                own = ring[a * (2 * n)]
                for r in range(n):
                    strip[(a * n + r) * n] = own * rolled[r]
            for r in range(n // 2 + 1):
                strip[(b * n + r) * n] = rolled[0] * rolled[r]


@emitted
def _pull_back(
    out: Pointer,
    out_stride: Value,
    errors: Pointer,
    stride: Value,
    rings: Pointer,
    ring_stride: Value,
    rows: Value,
    first: Value,
    end: Value,
) -> None:
    """Add to `out` the errors of x, from those of its pairs in strips first:end."""
    n = out.count

    def visit(block: Pointer, own: Value, rolled: Pointer, rolled_errors: list[Variable]) -> Value:
        sums = [out.zero, out.zero]
        for r, total in enumerate(rolled_errors):
            error = block[r * n]
            sums[r % 2], total.value = error.fma(rolled[r], sums[r % 2]), error.fma(own, total.value)
        return sums[0] + sums[1]

    for b in loop(first, end):
        for row in loop(0, rows):
            ring, strip = rings + row * ring_stride, errors + (row * stride + strip_start(b, n) - strip_start(first, n))
            result, rolled, totals = out + row * out_stride, ring + b * (2 * n), [Variable(out.zero) for _ in range(n)]
            for a in loop(0, b):
                result[a * n] += visit(strip + a * (n * n), ring[a * (2 * n)], rolled, totals)
            parts = [result[b * n], visit(strip + b * (n * n), rolled[0], rolled, totals[: n // 2 + 1])]
            parts += [t.value.shuffle(t.value, [(j - r) % n for j in range(n)]) for r, t in enumerate(totals)]
            while len(parts) > 1:
                parts = [*parts[2:], parts[0] + parts[1]]
            result[b * n] = parts[0]


@emitted
def _pair_panel(
    out: Pointer, rows: Value, rings: Pointer, stride: Value, p: Value, q: Value, s: Value, t: Value
) -> None:
    """For each row, the two vectors ring[p] * ring[q] and ring[s] * ring[t]."""
    for row in loop(0, rows):
        ring = rings + row * stride
        out[2 * row * out.count], out[(2 * row + 1) * out.count] = ring[p] * ring[q], ring[s] * ring[t]


@helper
def _next_pair(own: int, rolled: int, count: int) -> tuple[int, int]:
    """The offsets in a ring of the next vector of pairs."""
    if rolled == own + count // 2:
        return 0, own + 2 * count
    return (own + 2 * count, rolled + 1 - count) if (rolled + 1) % count == 0 else (own, rolled + 1)


@helper
def apply(
    rows: int,
    d: int,
    m: int,
    strips: tuple[int, int],
    x: Any,
    x_stride: int,
    panels: Any,
    adds: bool,
    start: Any,
    start_stride: int,
    out: Any,
    out_stride: int,
    scratch: Any,
) -> None:
    """out = these strips' part of xᵀVx, plus `start` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    (first, blocks), panel = strips, 2 * count
    ring = _make_rings(scratch, rows, x, x_stride, m)
    pairs, stride = at(scratch, rows * ring), padded(pair_count(m, count), panel) * panel
    if first >= blocks:
        _begin(rows, d, adds, start, start_stride, out, out_stride)
    while first < blocks:
        end, row = _chunk_end(first, blocks, count), 0
        depth, weights = (
            strip_start(end, count) - strip_start(first, count),
            at(panels, strip_start(first, count) * panel),
        )
        while row < rows:
            height = tile_height(rows - row)
            _pairs(pairs, depth, at(scratch, row * ring), ring, height, first, end)
            before, after = at(start, row * start_stride), at(out, row * out_stride)
            product(
                height, d, depth, pairs, depth, 1, weights, stride, panel, adds, before, start_stride, after, out_stride
            )
            row += height
        first, adds, start, start_stride = end, True, out, out_stride


@helper
def slope(
    rows: int,
    d: int,
    m: int,
    strips: tuple[int, int],
    x: Any,
    x_stride: int,
    grad: Any,
    grad_stride: int,
    panels: Any,
    adds: bool,
    start: Any,
    start_stride: int,
    out: Any,
    out_stride: int,
    scratch: Any,
) -> None:
    """out = these strips' part of Σ_k grad_k (V_k + V_kᵀ) x, plus `start` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    (first, blocks), panel = strips, 2 * count
    ring = _make_rings(scratch, rows, x, x_stride, m)
    errors, stride = at(scratch, rows * ring), padded(d, panel) * panel
    _begin(rows, m, adds, start, start_stride, out, out_stride)
    while first < blocks:
        end, row = _chunk_end(first, blocks, count), 0
        width, weights = (
            strip_start(end, count) - strip_start(first, count),
            at(panels, strip_start(first, count) // panel * stride),
        )
        while row < rows:
            height, delta = tile_height(rows - row), at(grad, row * grad_stride)
            product(height, width, d, delta, grad_stride, 1, weights, stride, panel, False, errors, 0, errors, width)
            _pull_back(
                at(out, row * out_stride), out_stride, errors, width, at(scratch, row * ring), ring, height, first, end
            )
            row += height
        first = end


@helper
def add_gradient(
    rows: int,
    d: int,
    m: int,
    columns: tuple[int, int],
    x: Any,
    x_stride: int,
    grad: Any,
    grad_stride: int,
    adds: bool,
    out: Any,
    scratch: Any,
) -> None:
    """These columns of gradᵀ · pairs(x), in panels, added to `out` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    panel, stride, own, rolled = 2 * count, pair_count(m, count), 0, 0
    ring = _make_rings(scratch, rows, x, x_stride, m)
    pairs = at(scratch, rows * ring)
    for column in range(0, columns[1], panel):
        second = _next_pair(own, rolled, count)
        if column >= columns[0]:
            _pair_panel(pairs, rows, scratch, ring, own, rolled, second[0], second[1])
            width, total = min(panel, stride - column), at(out, column * d)
            product(d, width, rows, grad, 1, grad_stride, pairs, 0, panel, adds, total, panel, total, panel)
        own, rolled = _next_pair(second[0], second[1], count)
