"""The opcodes on a memory. The interpreter calls this kernel by its address, so only cells that attend compile it.

A memory is the caller's own array, whose rows are not padded, so the last vector of a row is read under a mask.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from ..cpu.compiling import compile_kernel
from ..cpu.formulas import tanh
from ..cpu.job import MEMORY_CALL, instruction_at, job_at
from ..cpu.memory import address_of, at, pick, pointer, record_reader
from ..cpu.rows import clear, prefetch
from ..cpu.vectors import Pointer, Value, Variable, cases, emitted, loop, transposed, vectors
from ..program import Opcode, integers

# spans holds each node's first row and number of rows; links is (links, rows); errors is (lanes, rows, columns).
_RECORD = integers("kernel table rows columns spans links errors")
_record_at, _call_at = record_reader(_RECORD), record_reader(MEMORY_CALL)
_PREFETCH_ROWS = 32
_BAND = 4  # vectors that stay in registers while a loop runs down the rows


def _bands(like: Pointer, depth: Value) -> Iterator[list[tuple[Value, Value | None]]]:
    """The same, several at a time where there is room."""
    step = _BAND * like.count
    banded = depth // step * step
    for i in loop(0, banded, step):
        yield [(i + k * like.count, None) for k in range(_BAND)]
    for place in vectors(like, depth, banded):
        yield [place]


@emitted
def _dot(out: Pointer, table: Pointer, stride: Value, count: Value, depth: Value, query: Pointer) -> None:
    for top in loop(0, count, out.count):  # a vector's length of rows at a time; past the end, the last again
        rows = [table + (top + k < count).choose(top + k, count - 1) * stride for k in range(out.count)]
        totals = [Variable(out.zero) for _ in rows]
        for i, mask in vectors(out, depth):
            factor = query.load(i, mask)
            for row, total in zip(rows, totals, strict=True):
                total.value = row.load(i, mask).fma(factor, total.value)
        first, *others = transposed([total.value for total in totals])
        out[top] = out.below(count - top).choose(sum(others, first), 0)


@emitted
def _mix(out: Pointer, table: Pointer, stride: Value, count: Value, depth: Value, weights: Pointer) -> None:
    paired = count // 2 * 2
    for band in _bands(out, depth):
        even, odd = ([Variable(out.zero) for _ in band] for _ in range(2))  # more sums in flight
        for first, end, sets in (0, paired, (even, odd)), (paired, count, (even,)):
            for j in loop(first, end, len(sets)):
                for ahead, totals in enumerate(sets):
                    row, weight = table + (j + ahead) * stride, weights.repeated(j + ahead)
                    for (i, mask), total in zip(band, totals, strict=True):
                        total.value = row.load(i, mask).fma(weight, total.value)
        for (i, _), one, other in zip(band, even, odd, strict=True):
            out[i] = one.value + other.value


@emitted
def _outer(errors: Pointer, stride: Value, count: Value, depth: Value, weights: Pointer, vector: Pointer) -> None:
    for band in _bands(errors, depth):
        factors = [vector[i] for i, _ in band]
        for j in loop(0, count):
            row, weight = errors + j * stride, weights.repeated(j)
            for (i, mask), factor in zip(band, factors, strict=True):
                row.store(i, mask, factor.fma(weight, row.load(i, mask)))


@emitted
def _additive(
    out: Pointer, table: Pointer, stride: Value, count: Value, depth: Value, query: Pointer, v: Pointer
) -> None:
    for j in loop(0, count):
        row, total = table + j * stride, Variable(out.zero)
        for i, mask in vectors(out, depth):
            total.value = tanh(row.load(i, mask) + query.load(i, mask)).fma(v.load(i, mask), total.value)
        out.put(j, total.value.across(Value.__add__))


@emitted
def _slope(
    out: Pointer,
    table: Pointer,
    stride: Value,
    count: Value,
    depth: Value,
    query: Pointer,
    v: Pointer,
    grad: Pointer,
    adds: Value,
    errors: Pointer,
) -> None:
    for i, mask in vectors(out, depth):
        shift, factor, of_query, of_v = query.load(i, mask), v.load(i, mask), Variable(out.zero), Variable(out.zero)
        for j in loop(0, count):
            hidden, error = tanh((table + j * stride).load(i, mask) + shift), grad.repeated(j)
            inner = (-hidden).fma(hidden, 1) * (error * factor)
            of_query.value, of_v.value = of_query.value + inner, hidden.fma(error, of_v.value)
            for _ in cases(adds, [1]):
                row = errors + j * stride
                row.store(i, mask, row.load(i, mask) + inner)
        out.store(i, mask, of_query.value)
        (out + depth).store(i, mask, of_v.value)


@emitted
def _ones(out: Pointer, count: Value) -> None:
    for i in loop(0, count, out.count):
        out[i] = out.below(count - i).choose(out.zero.like(1), 0)


@cache
def _kernel(dtype: np.dtype) -> Any:
    zero, small = dtype.type(0), np.int32(0)

    def attend(address: int, rows: int, lane: int) -> None:
        call = _call_at(address, 0)
        job = job_at(call.job, 0)
        step, memory = instruction_at(job.instructions, call.instruction), _record_at(job.memory, 0)
        opcode, depth, stride = step.opcode, step.depth, memory.columns
        for r in range(rows):
            span = at(pointer(memory.spans, small), 2 * pointer(call.nodes, small)[r])
            first, count = span[0], span[1]
            out, a = at(pointer(call.out, zero), r * step.out.stride), at(pointer(call.a, zero), r * step.a.stride)
            b, c = at(pointer(call.b, zero), r * step.b.stride), at(pointer(call.c, zero), r * step.c.stride)
            table = at(pointer(memory.table, zero), first * stride + step.index)
            errors = at(pointer(memory.errors, zero), (lane * memory.rows + first) * stride + step.index)
            ends = at(pointer(memory.links, small), step.index * memory.rows + first)
            clear(out, step.width)
            if opcode == Opcode.MEMORY_PRESENT:
                _ones(out, count)
            elif opcode == Opcode.MEMORY_DOT:
                ahead = at(pointer(memory.spans, small), 2 * pointer(call.nodes, small)[min(r + 1, rows - 1)])
                for j in range(min(ahead[1], _PREFETCH_ROWS) if ahead[0] != first else 0):
                    prefetch(at(table, (ahead[0] - first + j) * stride), depth)
                _dot(out, table, stride, count, depth, a)
            elif opcode == Opcode.MEMORY_MIX:
                _mix(out, table, stride, count, depth, a)
            elif opcode == Opcode.MEMORY_ADDITIVE:
                _additive(out, table, stride, count, depth, a, b)
            elif opcode == Opcode.MEMORY_SLOPE:
                _slope(out, table, stride, count, depth, a, b, c, memory.errors != 0, errors)
            elif opcode == Opcode.MEMORY_OUTER:
                _outer(errors, stride, count, depth, a, b)
            elif opcode == Opcode.MEMORY_MOVE:
                for j in range(count):  # links follow no pattern, so adding a zero is cheaper than a branch
                    weight = a[j]
                    out[pick(ends[j] < 0, j, ends[j])] += weight if ends[j] >= 0 else zero
            else:
                for j in range(count):
                    weight = a[max(ends[j], 0)]
                    out[j] = weight if ends[j] >= 0 else zero

    return compile_kernel(attend, f"attention in {dtype}")


class MemoryRecord:
    """Tells the kernel where a memory's arrays are. They are contiguous, checked, and kept alive by the caller."""

    def __init__(self, table: np.ndarray, spans: np.ndarray, links: np.ndarray) -> None:
        kernel = _kernel(table.dtype).address
        self.fields = np.array(
            [kernel, address_of(table), *table.shape, address_of(spans), address_of(links), 0], np.int64
        )
        self.address = address_of(self.fields)

    def add_errors_to(self, errors: np.ndarray) -> None:
        self.fields[-1] = address_of(errors)
