"""The instructions that multiply by a weight.

Lanes own whole trees, which leaves threads idle on a lone tree and has each stream a large weight past a few rows.
There, one lane runs the pass with a *crew*: every thread takes its part of each large weight, and keeps it in cache.
"""

from functools import cache
from typing import Any

import numpy as np

from ..program import Opcode, Space, integers, padded
from . import quadratic
from .compiling import compile_kernel, helper
from .job import instruction_at, job_at, place_at, share
from .memory import address_at, at, pointer, record_reader, stack_integers, vector_length
from .product import link_product, product
from .rows import add_into
from .threads import run_phases

_CALL = integers("job instruction rows crew out a b c scratch layer")
_CALL_SIZE, _call_at = _CALL.itemsize // 8, record_reader(_CALL)


@helper
def _spare_rows(job: Any, scratch: Any, member: int) -> Any:
    """Where a member of the crew puts its term of a quadratic form."""
    return at(scratch, member * job.lane_scratch + job.spare_scratch - job.spare_rows)


@helper
def run_weighted(job: Any, number: int, node: Any, rows: int, out: Any, a: Any, b: Any, c: Any, scratch: Any) -> None:
    step, call = instruction_at(job.instructions, number), _call_at(address_at(stack_integers(_CALL_SIZE)), 0)
    place, categories = place_at(job.places, step.index), pointer(job.categories, node)
    crew = job.crew if job.crew > 1 and place.crewed else 1
    is_linear, stride = step.opcode <= Opcode.LINEAR_TRANSPOSED, padded(step.width, vector_length(out))
    call.job, call.instruction, call.crew, call.scratch, call.layer = (
        address_at(job),
        number,
        crew,
        address_at(scratch),
        0,
    )
    row = 0
    while row < rows:
        count = rows - row if is_linear else min(quadratic.ROWS_AT_ONCE, rows - row)
        if place.layer_size:  # the schedule has put rows of one category side by side
            category, count = categories[node[row]], 1
            while row + count < rows and categories[node[row + count]] == category:
                count += 1
            call.layer = (category + 1) * place.layer_size
        total = at(out, row * step.out.stride)
        call.rows, call.out, call.a = count, address_at(total), address_at(at(a, row * step.a.stride))
        call.b, call.c = address_at(at(b, row * step.b.stride)), address_at(at(c, row * step.c.stride))
        run_phases(job.board if crew > 1 else 0, job.weighted, address_at(call), 0, 1, crew)
        for member in range(1, 1 if is_linear else crew):
            for r in range(count):
                add_into(at(total, r * step.out.stride), at(_spare_rows(job, scratch, member), r * stride), step.width)
        row += count


@cache
def weighted_kernel(dtype: np.dtype) -> Any:
    zero = dtype.type(0)

    def weighted(address: int, phase: int, member: int) -> None:
        call = _call_at(address, 0)
        job = job_at(call.job, 0)
        step = instruction_at(job.instructions, call.instruction)
        out, a, b, c = pointer(call.out, zero), pointer(call.a, zero), pointer(call.b, zero), pointer(call.c, zero)
        place, count = place_at(job.places, step.index), vector_length(out)
        opcode, rows, width, depth, adds = step.opcode, call.rows, step.width, step.depth, step.c.space != Space.NONE
        a_stride, c_stride, out_stride = step.a.stride, step.c.stride, step.out.stride
        offset = place.panels if opcode in (Opcode.LINEAR, Opcode.QUADRATIC) else place.transposed_panels
        panels, panel = at(pointer(job.packed, zero), offset + call.layer), 2 * count
        if opcode <= Opcode.LINEAR_TRANSPOSED:
            first, end = share(width, panel, member, call.crew)
            stride, c, out = padded(depth, panel) * panel, at(c, first), at(out, first)
            panels = at(panels, first // panel * stride)
            product(rows, end - first, depth, a, a_stride, 1, panels, stride, panel, adds, c, c_stride, out, out_stride)
            return
        if member:
            out, out_stride, adds = _spare_rows(job, pointer(call.scratch, zero), member), padded(width, count), False
        scratch = at(pointer(call.scratch, zero), member * job.lane_scratch)
        strips = quadratic.strips_of(depth if opcode == Opcode.QUADRATIC else width, count, member, call.crew)
        if opcode == Opcode.QUADRATIC:
            quadratic.apply(
                rows, width, depth, strips, a, a_stride, panels, adds, c, c_stride, out, out_stride, scratch
            )
        else:
            quadratic.slope(
                rows,
                depth,
                width,
                strips,
                a,
                a_stride,
                b,
                step.b.stride,
                panels,
                adds,
                c,
                c_stride,
                out,
                out_stride,
                scratch,
            )

    link_product(dtype)
    return compile_kernel(weighted, f"the products with weights in {dtype}")
