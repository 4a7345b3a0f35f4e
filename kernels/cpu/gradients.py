"""Weight gradients, after the traversal: one product of saved errors and saved inputs over all rows.

Each lane sums over its own rows, which are in its cache. Then the lanes' parts are added in a fixed order.
For a large weight that would cost too much traffic, so it is *divided*: each thread does its part of it for all rows.
"""

from typing import Any

from ..program import Form, Opcode, padded
from . import categories, quadratic
from .compiling import helper
from .frame import locate, set_frame
from .interpreter import add_rows, sum_listed
from .job import instruction_at, place_at, schedule_at, section, share, weight_at
from .memory import at, pointer, vector_length
from .product import TILE_ROWS, product
from .rows import add_into, clear, copy, store_exactly
from .symmetry import pair_count, unfold_symmetric

_ROWS_AT_ONCE = 128
_COLUMNS_AT_ONCE = 320
SCRATCH_SIZE = _ROWS_AT_ONCE * _COLUMNS_AT_ONCE


@helper
def _add_outer(
    rows: int,
    height: int,
    width: int,
    a: Any,
    a_stride: int,
    b: Any,
    b_stride: int,
    adds: bool,
    out: Any,
    out_stride: int,
    scratch: Any,
) -> None:
    panel = 2 * vector_length(out)
    for left in range(0, width, _COLUMNS_AT_ONCE):
        columns, total = min(_COLUMNS_AT_ONCE, width - left), at(out, left)
        panels, stride, step = at(b, left), panel, b_stride
        if height > 2 * TILE_ROWS and b_stride > 4 * panel:  # read often and from far apart: worth packing
            for p in range(padded(columns, panel) // panel):
                for r in range(rows):
                    copy(at(scratch, (p * rows + r) * panel), at(panels, r * b_stride + p * panel), panel)
            panels, stride, step = scratch, rows * panel, panel
        product(height, columns, rows, a, 1, a_stride, panels, stride, step, adds, total, out_stride, total, out_stride)


@helper
def clear_rows(job: Any, lane: int, like: Any) -> None:
    """ROW and TABLE gradients start at zero, since the backward pass may add to them as it goes."""
    for w in range(job.weight_count):
        weight = weight_at(job.weights, w)
        if weight.form in (Form.ROW, Form.TABLE) and weight.terms < weight.end:
            out = at(pointer(job.partials, like), lane * job.partial_size + place_at(job.places, w).partial)
            clear(out, weight.rows * padded(weight.columns, vector_length(like)))


@helper
def _partial_stride(weight: Any, count: int) -> int:
    if weight.form == Form.QUADRATIC:
        return padded(pair_count(weight.columns, count), 2 * count)
    return padded(weight.columns, count)


@helper
def sum_own_rows(job: Any, frame: Any, thread: int, scratch: Any) -> None:
    plan, count = schedule_at(job.schedule, 0), vector_length(scratch)
    for w in range(job.weight_count):
        weight, place = weight_at(job.weights, w), place_at(job.places, w)
        if weight.terms == weight.end or (thread >= job.lanes and not place.divided):
            continue
        # Either the batch's rows are cut, or the weight.
        lane, lanes = (0, 1) if place.divided else (thread, job.lanes)
        part, parts = (thread, job.lanes * job.crew) if place.divided else (0, 1)
        adds, is_quadratic = weight.form in (Form.ROW, Form.TABLE) or weight.layers > 0, weight.form == Form.QUADRATIC
        d, m, stride = weight.rows, weight.columns, _partial_stride(weight, count)
        most = quadratic.ROWS_AT_ONCE if is_quadratic else categories.MOST_ROWS if weight.layers else _ROWS_AT_ONCE
        out = at(pointer(job.partials, scratch), lane * job.partial_size + place.partial)
        if place.divided and not is_quadratic:
            out = at(pointer(job.gradients, scratch), place.gradient)
        own = share(stride, 2 * count, part, parts) if is_quadratic else share(d, TILE_ROWS, part, parts)
        top, size = own[0], own[1] - own[0]
        for layer in range(weight.layers):
            clear(at(out, (layer * d + top) * stride), size * stride)
        for number in range(weight.terms, weight.end):
            term = instruction_at(job.instructions, number)
            starts = section(job, plan.routine_reads if term.per_child else plan.routine_start)
            row, end = share(starts[term.index + 1] - starts[term.index], 1, lane, lanes)
            set_frame(frame, job, term.index, section(job, plan.routine_start)[term.index], thread)
            a_stride, b_stride = term.a.stride, term.b.stride
            while row < end and term.opcode != Opcode.ACCUMULATE:
                n = (end - row) // (padded(end - row, most) // most)
                a, b = at(locate(frame, term.a, out), row * a_stride), at(locate(frame, term.b, out), row * b_stride)
                node, own_rows = at(section(job, plan.node), starts[term.index] + row), at(out, top * stride)
                if is_quadratic:
                    quadratic.add_gradient(n, d, m, own, b, b_stride, a, a_stride, adds, out, scratch)
                elif weight.form == Form.TABLE:
                    add_rows(job, w, lane, node, n, b, b_stride)
                elif weight.layers:
                    chosen = pointer(job.categories, node)
                    categories.add_outer(term, weight, chosen, node, n, size, at(a, top), b, own_rows, scratch)
                else:
                    _add_outer(n, size, m, at(a, top), a_stride, b, b_stride, adds, own_rows, stride, scratch)
                row, adds = row + n, True
        if not adds:
            across = d if is_quadratic else stride
            clear(at(out, top * across), size * across)


@helper
def _sum_parts(out: Any, parts: Any, width: int, lanes: int, job: Any) -> None:
    copy(out, parts, width)
    for other in range(1, lanes):
        add_into(out, at(parts, other * job.partial_size), width)


@helper
def _sum_pairs(out: Any, parts: Any, d: int, m: int, top: int, height: int, lanes: int, job: Any, scratch: Any) -> None:
    """Slices top:top + height of a QUADRATIC weight's gradient, whose parts are in panels."""
    panel, pairs = 2 * vector_length(out), pair_count(m, vector_length(out))
    square, band, stride = scratch, at(scratch, panel * panel), padded(pairs, panel)
    for left in range(0, pairs, panel):
        first = at(parts, left * d + top * panel)
        _sum_parts(square, first, height * panel, lanes, job)
        for k in range(height):
            copy(at(band, k * stride + left), at(square, k * panel), panel)
    for k in range(height):
        unfold_symmetric(at(out, (top + k) * m * m), at(band, k * stride), m)


@helper
def sum_lanes(job: Any, thread: int, scratch: Any) -> None:
    """Total the gradient of each weight, in the paper's form, and of each input row."""
    count, threads = vector_length(scratch), job.lanes * job.crew
    for w in range(job.weight_count):
        weight, place = weight_at(job.weights, w), place_at(job.places, w)
        m, stride = weight.columns, _partial_stride(weight, count)
        out, parts = (
            at(pointer(job.gradients, scratch), place.gradient),
            at(pointer(job.partials, scratch), place.partial),
        )
        first, end = share(
            weight.rows * max(1, weight.layers) * (weight.terms < weight.end), 2 * count, thread, threads
        )
        for top in range(first, end, 2 * count):
            height = min(2 * count, end - top)
            if weight.form == Form.QUADRATIC:
                _sum_pairs(out, parts, weight.rows, m, top, height, 1 if place.divided else job.lanes, job, scratch)
            elif not place.divided:
                _sum_parts(at(out, top * stride), at(parts, top * stride), height * stride, job.lanes, job)
    if job.input_stride:
        plan, stride, width = schedule_at(job.schedule, 0), job.input_stride, job.input_width
        out, errors = pointer(job.row_gradients, scratch), pointer(job.input_errors, scratch)
        start, users = section(job, plan.user_start), section(job, plan.users)
        first, end = share(plan.touched, 1, thread, threads)
        for k in range(first, end):
            # The result's rows are not padded, and whole vectors must not run over into another thread's.
            row, near_end = at(out, k * width), (end - k) * width < stride
            sum_listed(scratch if near_end else row, errors, stride, users, start[k], start[k + 1], width)
            if near_end:
                store_exactly(row, scratch, width)
