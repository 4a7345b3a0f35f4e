"""Run a routine's instructions on one block of rows."""

from typing import Any

import numpy as np

from ..noise import noise, row_key
from ..program import Form, Opcode, padded
from . import matrices
from .compiling import helper
from .frame import locate
from .job import MEMORY_CALL, instruction_at, place_at, schedule_at, section, weight_at
from .memory import address_at, at, call_kernel, pointer, stack_integers, vector_length
from .rows import add_into, clear, collapse, copy, copy_exactly, elementwise, max_into, prefetch, repeat
from .weighted import run_weighted

_PREFETCH_ROWS = 8
_CALL_SIZE = MEMORY_CALL.itemsize // 8


@helper
def sum_listed(out: Any, table: Any, stride: int, listed: Any, first: int, end: int, width: int) -> None:
    """Add up the rows listed[first:end] of a table, always in that order."""
    if first == end:
        clear(out, width)
        return
    copy(out, at(table, listed[first] * stride), width)
    for k in range(first + 1, end):
        add_into(out, at(table, listed[k] * stride), width)


@helper
def _read(job: Any, step: Any, first: int, rows: int, out: Any) -> None:
    plan = schedule_at(job.schedule, 0)
    opcode, width, stride = step.opcode, step.width, step.out.stride
    if opcode == Opcode.READ_CHILD:
        states, source = at(pointer(job.states, out), step.depth), section(job, plan.source)
        read_start = at(section(job, plan.read_start), first)
        for r in range(rows):
            read = read_start[0] + r if step.per_child else read_start[r] + step.index
            copy(at(out, r * stride), at(states, source[read] * job.state_stride), width)
    elif opcode == Opcode.READ_TABLE:
        table, node = at(pointer(job.packed, out), weight_at(job.weights, step.index).shift), section(job, plan.node)
        for r in range(rows):
            category = pointer(job.categories, node)[node[first + r]]
            if category < 0:
                clear(at(out, r * stride), width)
            else:
                copy(at(out, r * stride), at(table, category * padded(width, vector_length(out))), width)
    elif opcode == Opcode.READ_MESSAGES:
        messages, listed = at(pointer(job.messages, out), step.depth), section(job, plan.messages)
        start = at(section(job, plan.message_start), first)
        heard = plan.reads - step.index * plan.head_rows  # the head's reads come last
        for r in range(rows):
            end = start[r + 1]
            while end > start[r] and listed[end - 1] >= heard:
                end -= 1
            sum_listed(at(out, r * stride), messages, job.state_stride, listed, start[r], end, width)
    else:
        address, table_stride = job.inputs, job.input_width
        if opcode != Opcode.READ_INPUT:
            targets = opcode == Opcode.READ_TARGET
            address, table_stride = (
                (job.targets, job.target_width) if targets else (job.output_errors, job.output_width)
            )
        table, chosen = at(pointer(address, out), step.depth), at(section(job, plan.input), first)
        for r in range(rows):
            if opcode == Opcode.READ_INPUT and first + r + _PREFETCH_ROWS < plan.rows:
                prefetch(at(table, chosen[r + _PREFETCH_ROWS] * table_stride), width)
            if chosen[r] < 0:
                clear(at(out, r * stride), width)
            else:
                copy_exactly(at(out, r * stride), at(table, chosen[r] * table_stride), width)


@helper
def _write_output(job: Any, step: Any, chosen: Any, rows: int, a: Any) -> None:
    for r in range(rows):
        out, result = at(pointer(job.output, a), chosen[r] * job.output_width), at(a, r * step.a.stride)
        for column in range(step.width):
            out[column] = result[column]


@helper
def _between_node_and_children(step: Any, read_start: Any, nodes: int, out: Any, a: Any) -> None:
    for r in range(nodes):
        first, end = read_start[r] - read_start[0], read_start[r + 1] - read_start[0]
        if step.opcode == Opcode.SPREAD:
            for child in range(first, end):
                copy(at(out, child * step.out.stride), at(a, r * step.a.stride), step.width)
            continue
        total = at(out, r * step.out.stride)
        copy(total, at(a, first * step.a.stride), step.width)  # childless nodes have a routine of their own
        for child in range(first + 1, end):
            if step.opcode == Opcode.SUM_CHILDREN:
                add_into(total, at(a, child * step.a.stride), step.width)
            else:
                max_into(total, at(a, child * step.a.stride), step.width)


@helper
def _dropout(job: Any, step: Any, node: Any, read_start: Any, nodes: int, out: Any, a: Any) -> None:
    threshold = np.int32(step.depth)
    for r in range(nodes):
        for child in range(read_start[r + 1] - read_start[r] if step.per_child else 1):
            key = row_key(job.seed, step.index, node[r], child)
            for column in range(padded(step.width, vector_length(out))):
                value = a[column]
                out[column] = value if noise(key, column) >= threshold else np.float32(0)
            out, a = at(out, step.out.stride), at(a, step.a.stride)


@helper
def _on_matrices(step: Any, rows: int, out: Any, a: Any, b: Any, scratch: Any) -> None:
    height, turned = step.width // step.index, step.opcode == Opcode.MATMUL_TRANSPOSED
    for _ in range(rows):
        if step.opcode == Opcode.TRANSPOSE:
            matrices.transpose(out, a, height, step.index)
        else:
            matrices.multiply(out, a, b, turned, height, step.index, step.depth, scratch)
        out, a, b = at(out, step.out.stride), at(a, step.a.stride), at(b, step.b.stride)


@helper
def add_rows(job: Any, w: int, lane: int, node: Any, rows: int, b: Any, b_stride: int) -> None:
    """Add rows to the lane's part of the gradient of a ROW or, by category, of a TABLE."""
    weight = weight_at(job.weights, w)
    total = at(pointer(job.partials, b), lane * job.partial_size + place_at(job.places, w).partial)
    for r in range(rows):
        category = pointer(job.categories, node)[node[r]] if weight.form == Form.TABLE else 0
        if category >= 0:
            add_into(
                at(total, category * padded(weight.columns, vector_length(b))), at(b, r * b_stride), weight.columns
            )


@helper
def run_block(job: Any, frame: Any, start: int, stop: int, first: int, nodes: int, lane: int, scratch: Any) -> None:
    """Instructions start:stop on rows first:first + nodes."""
    plan = schedule_at(job.schedule, 0)
    read_start, node = at(section(job, plan.read_start), first), at(section(job, plan.node), first)
    for number in range(start, stop):
        step = instruction_at(job.instructions, number)
        opcode, width = step.opcode, step.width
        rows = read_start[nodes] - read_start[0] if step.per_child else nodes
        out, a = locate(frame, step.out, scratch), locate(frame, step.a, scratch)
        b, c = locate(frame, step.b, scratch), locate(frame, step.c, scratch)
        if opcode <= Opcode.LOG:
            elementwise(opcode, rows, width, out, step.out.stride, a, step.a.stride, b, step.b.stride, c, step.c.stride)
        elif opcode == Opcode.REPEAT:
            repeat(rows, width, out, step.out.stride, a, step.a.stride)
        elif opcode <= Opcode.MAX:
            collapse(opcode == Opcode.MAX, rows, step.depth, out, step.out.stride, a, step.a.stride)
        elif opcode == Opcode.WRITE_OUTPUT:
            _write_output(job, step, at(section(job, plan.input), first), rows, a)
        elif opcode <= Opcode.READ_MESSAGES:
            _read(job, step, first, rows, out)
        elif opcode == Opcode.DROPOUT:
            _dropout(job, step, node, read_start, nodes, out, a)
        elif opcode <= Opcode.MAX_CHILDREN:
            _between_node_and_children(step, read_start, nodes, out, a)
        elif opcode >= Opcode.MEMORY_PRESENT:
            call = stack_integers(_CALL_SIZE)
            call[0], call[1], call[2] = address_at(job), number, address_at(node)
            call[3], call[4], call[5], call[6] = address_at(out), address_at(a), address_at(b), address_at(c)
            call_kernel(pointer(job.memory, number)[0], address_at(call), rows, lane)
        elif opcode <= Opcode.TRANSPOSE:
            _on_matrices(step, rows, out, a, b, scratch)
        elif opcode == Opcode.ACCUMULATE:
            add_rows(job, step.index, lane, node, rows, b, step.b.stride)
        else:
            run_weighted(job, number, node, rows, out, a, b, c, scratch)
