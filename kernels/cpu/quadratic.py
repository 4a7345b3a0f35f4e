"""xᵀVx as a matrix product. It sees only V's symmetric part, which halves the work.

For x of length m, *pair* (s, i) is x[i] · x[(i + s) mod m], for shifts s = 0 .. m/2. Each shift fills whole
vectors. The pairs of a node are too many to keep, so each product makes them again, a cacheful at a time.
"""

from typing import Any

from ..program import padded
from .compiling import helper
from .memory import at, vector_length
from .product import TILE_ROWS, product, tile_height
from .rows import clear, copy
from .symmetry import pair_count
from .vectors import Pointer, Value, Variable, emitted, loop

ROWS_AT_ONCE = 96
_PAIRS_AT_ONCE = 768


def scratch_size(m: int, count: int) -> int:
    ring, chunk = 2 * padded(m, count) + count, max(_PAIRS_AT_ONCE, 2 * padded(m, count))
    return ROWS_AT_ONCE * (ring + 2 * count) + (TILE_ROWS + 1) * chunk + 2 * count


@helper
def _shifts_at_once(span: int) -> int:
    return max(2, _PAIRS_AT_ONCE // span // 2 * 2)  # even, so that each chunk starts on a panel


@helper
def _make_rings(rings: Any, rows: int, x: Any, x_stride: int, m: int) -> int:
    """Write each x out twice, so that a shift is an offset. Returns the rings' stride."""
    count = vector_length(x)
    length = m + padded(m, count)
    stride = padded(length, count) + count
    for row in range(rows):
        done = 0
        while done < length:
            copy(at(rings, row * stride + done), at(x, row * x_stride), min(m, length - done))
            done += m
    return stride


def _both(first: Pointer, stride: Value, row: Value, rows: Value) -> list[Pointer]:
    """Two rows at once give the core independent work. An odd last row is simply done twice."""
    return [first + row * stride, first + (row + 1 < rows).choose(row + 1, row) * stride]


@emitted
def _pairs(out: Pointer, rings: Pointer, ring_stride: Value, rows: Value, span: Value, first: Value, shifts: Value) -> None:
    for row in loop(0, rows, 2):
        pairs, ring = _both(out, shifts * span, row, rows), _both(rings, ring_stride, row, rows)
        for i in loop(0, span, out.count):
            own = [x[i] for x in ring]
            for s in loop(0, shifts):
                for k in range(2):
                    pairs[k][s * span + i] = own[k] * ring[k][i + first + s]


@emitted
def _pull_back(
    out: Pointer, errors: Pointer, ring: Pointer, m: Value, span: Value, first: Value, shifts: Value
) -> None:
    """x[i] is in two pairs of each shift: (s, i) and (s, i - s)."""
    for i in loop(0, span, out.count):
        ahead, behind = Variable(out[i]), Variable(out.zero)
        # i - s wraps around in none of the vector's elements, then in some, then in all.
        bounds = [first, *(_within(i + past, first, first + shifts) for past in (1, out.count)), first + shifts]
        for wrapped in range(3):
            for s in loop(bounds[wrapped], bounds[wrapped + 1]):
                row = errors + ((s - first) * span + i)
                error = row[m - s] if wrapped else row[0 - s]
                error = out.below(s - i).choose(error, row[0 - s]) if wrapped == 1 else error
                ahead.value = row[0].fma(ring[i + s], ahead.value)
                behind.value = error.fma(ring[i + m - s], behind.value)
        out[i] = ahead.value + behind.value


def _within(value: Value, low: Value, high: Value) -> Value:
    return (value < low).choose(low, (value > high).choose(high, value))


@emitted
def _pair_panel(out: Pointer, rows: Value, rings: Pointer, stride: Value, span: Value, column: Value) -> None:
    """Two vectors of pairs, from `column` on, for each row."""
    starts = [column + half for half in (0, out.count)]
    places = [(start - start / span * span, start / span) for start in starts]
    for row in loop(0, rows):
        ring = rings + row * stride
        for half, (i, s) in enumerate(places):
            out[(2 * row + half) * out.count] = ring[i] * ring[i + s]


@helper
def apply(
    rows: int,
    d: int,
    m: int,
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
    """out = xᵀVx, plus `start` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    span, panel = padded(m, count), 2 * count
    ring = _make_rings(scratch, rows, x, x_stride, m)
    pairs, stride = at(scratch, rows * ring), padded(pair_count(m, count), panel) * panel
    for first in range(0, m // 2 + 1, _shifts_at_once(span)):
        shifts = min(_shifts_at_once(span), m // 2 + 1 - first)
        depth, row = shifts * span, 0
        while row < rows:
            height = tile_height(rows - row)
            _pairs(pairs, at(scratch, row * ring), ring, height, span, first, shifts)
            weights, before, after = (
                at(panels, first * span * panel),
                at(start, row * start_stride),
                at(out, row * out_stride),
            )
            product(
                height, d, depth, pairs, depth, 1, weights, stride, panel, adds, before, start_stride, after, out_stride
            )
            row += height
        adds, start, start_stride = True, out, out_stride


@helper
def slope(
    rows: int,
    d: int,
    m: int,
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
    """out = Σ_k grad_k (V_k + V_kᵀ) x, plus `start` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    span, panel = padded(m, count), 2 * count
    ring = _make_rings(scratch, rows, x, x_stride, m)
    errors, stride = at(scratch, rows * ring + span), padded(d, panel) * panel
    for row in range(rows):
        if adds:
            copy(at(out, row * out_stride), at(start, row * start_stride), m)
        else:
            clear(at(out, row * out_stride), m)
    for first in range(0, m // 2 + 1, _shifts_at_once(span)):
        shifts = min(_shifts_at_once(span), m // 2 + 1 - first)
        width, row = shifts * span, 0
        while row < rows:
            height = tile_height(rows - row)
            weights, delta = at(panels, first * span // panel * stride), at(grad, row * grad_stride)
            product(height, width, d, delta, grad_stride, 1, weights, stride, panel, False, errors, 0, errors, width)
            for r in range(row, row + height):
                own = at(errors, (r - row) * width)
                _pull_back(at(out, r * out_stride), own, at(scratch, r * ring), m, span, first, shifts)
            row += height


@helper
def add_gradient(
    rows: int,
    d: int,
    m: int,
    x: Any,
    x_stride: int,
    grad: Any,
    grad_stride: int,
    adds: bool,
    out: Any,
    scratch: Any,
) -> None:
    """gradᵀ · pairs(x), added to `out` if `adds`, for at most ROWS_AT_ONCE rows."""
    count = vector_length(x)
    span, panel, stride = padded(m, count), 2 * count, pair_count(m, count)
    ring = _make_rings(scratch, rows, x, x_stride, m)
    pairs = at(scratch, rows * ring)
    # Panels a span apart read the same parts of the rings, so taking them in turn keeps those in cache.
    leap = span if span % panel == 0 else 2 * span
    for first in range(0, leap, panel):
        for column in range(first, stride, leap):
            _pair_panel(pairs, rows, scratch, ring, span, column)
            width, total = min(panel, stride - column), at(out, column)
            product(d, width, rows, grad, 1, grad_stride, pairs, 0, panel, adds, total, stride, total, stride)
