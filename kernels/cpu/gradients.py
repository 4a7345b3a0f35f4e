"""Weight gradients, after the traversal: one product of saved errors and saved inputs over all rows.

Lanes split each weight, not the rows, so there is one copy of a gradient and one order of summing.
"""

from typing import Any

from ..program import Form, padded
from . import quadratic
from .compiling import helper
from .frame import locate, set_frame
from .interpreter import sum_listed
from .job import instruction_at, place_at, schedule_at, section, share, weight_at
from .memory import at, pointer, vector_length
from .product import TILE_ROWS, product
from .rows import clear, copy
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
def _sum_terms(job: Any, frame: Any, w: int, lane: int, scratch: Any) -> None:
    plan, weight, place = schedule_at(job.schedule, 0), weight_at(job.weights, w), place_at(job.places, w)
    count, m, symmetric = vector_length(scratch), weight.columns, weight.form == Form.QUADRATIC
    stride = pair_count(m, count) if symmetric else padded(m, count)
    top, bottom, left, right = 0, weight.rows, 0, stride
    if symmetric or weight.rows < 8 * TILE_ROWS * job.lanes:
        left, right = share(stride, 2 * count, (lane + w) % job.lanes, job.lanes)
    else:
        top, bottom = share(weight.rows, count, lane, job.lanes)
    out = at(pointer(job.gradients, scratch), place.gradient + top * stride)
    if symmetric:
        out = at(pointer(job.pair_gradients, scratch), place.pair_gradient)
    adds = False
    for number in range(weight.terms, weight.end):
        term = instruction_at(job.instructions, number)
        starts = section(job, plan.routine_reads if term.per_child else plan.routine_start)
        rows = starts[term.index + 1] - starts[term.index]
        set_frame(frame, job, term.index, section(job, plan.routine_start)[term.index], lane)
        a, b = at(locate(frame, term.a, out), top), locate(frame, term.b, out)
        a_stride, b_stride = term.a.stride, term.b.stride
        while rows > 0 and left < right:
            most = quadratic.ROWS_AT_ONCE if symmetric else _ROWS_AT_ONCE
            n = most if rows >= 2 * most else rows if rows <= most else rows // 2
            if symmetric:
                quadratic.add_gradient(n, weight.rows, m, b, b_stride, a, a_stride, left, right, adds, out, scratch)
            else:
                _add_outer(
                    n,
                    bottom - top,
                    right - left,
                    a,
                    a_stride,
                    at(b, left),
                    b_stride,
                    adds,
                    at(out, left),
                    stride,
                    scratch,
                )
            a, b, rows, adds = at(a, n * a_stride), at(b, n * b_stride), rows - n, True
    if not adds:
        for row in range(bottom - top):
            clear(at(out, row * stride + left), right - left)


@helper
def sum_gradients(job: Any, frame: Any, lane: int, scratch: Any) -> None:
    for w in range(job.weight_count):
        if weight_at(job.weights, w).terms < weight_at(job.weights, w).end:
            _sum_terms(job, frame, w, lane, scratch)
    if job.input_stride:
        plan, stride = schedule_at(job.schedule, 0), job.input_stride
        out, errors = pointer(job.row_gradients, scratch), pointer(job.input_errors, scratch)
        start, users = section(job, plan.user_start), section(job, plan.users)
        first, end = share(plan.touched, 1, lane, job.lanes)
        for k in range(first, end):
            sum_listed(at(out, k * stride), errors, stride, users, start[k], start[k + 1], job.input_width)


@helper
def unfold_gradients(job: Any, lane: int, like: Any) -> None:
    """Give each QUADRATIC weight its gradient in the paper's form."""
    for w in range(job.weight_count):
        weight, place = weight_at(job.weights, w), place_at(job.places, w)
        if weight.form == Form.QUADRATIC and weight.terms < weight.end:
            m = weight.columns
            out = at(pointer(job.gradients, like), place.gradient)
            pairs = at(pointer(job.pair_gradients, like), place.pair_gradient)
            first, end = share(weight.rows, 1, lane, job.lanes)
            for k in range(first, end):
                unfold_symmetric(
                    at(out, k * m * m), at(pairs, k * pair_count(m, vector_length(like))), m
                )
