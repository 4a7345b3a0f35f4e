"""Sum each tree's rows of a table, with no regard for its shape."""

import struct
from functools import cache
from typing import Any

import numpy as np

from ..cpu.compiling import compile_kernel
from ..cpu.memory import address_of, at, pointer, record_reader, stack_integers, warm_empty
from ..cpu.rows import clear
from ..cpu.threads import get_threads, launch
from ..cpu.vectors import VECTOR_BYTES, Pointer, Value, emitted, vectors
from ..program import integers, padded

_BAGS = integers("refused lanes trees offsets ids table table_rows width out stride")
_bags_at, _pack = record_reader(_BAGS), struct.Struct(f"{_BAGS.itemsize // 8}q").pack
_NODES_AT_ONCE, _NUMBERS_PER_LANE = 512, 50_000


@emitted
def _add_exactly(out: Pointer, row: Pointer, width: Value) -> None:
    for i, mask in vectors(out, width):
        out[i] += row.load(i, mask)


@cache
def _kernel(dtype: np.dtype) -> Any:
    zero = dtype.type(0)

    def sum_bags(address: int, phase: int, lane: int) -> None:
        job, rows = _bags_at(address, 0), stack_integers(_NODES_AT_ONCE)
        offsets, ids, table = pointer(job.offsets, address), pointer(job.ids, np.int32(0)), pointer(job.table, zero)
        width, stride, table_rows = job.width, job.stride, job.table_rows
        for tree in range(job.trees * lane // job.lanes, job.trees * (lane + 1) // job.lanes):
            total, filled = at(pointer(job.out, zero), tree * stride), 0
            clear(total, width)
            for first in range(offsets[tree], offsets[tree + 1], _NODES_AT_ONCE):
                count, outside = 0, False
                for node in range(first, min(offsets[tree + 1], first + _NODES_AT_ONCE)):
                    rows[count], count = ids[node], count + (ids[node] >= 0)
                    outside |= (ids[node] < -1) | (ids[node] >= table_rows)
                if outside:
                    job.refused = 1
                    return
                for k in range(count):
                    row, column = at(table, rows[k] * width), 0
                    _add_exactly(total, row, width)
                    while column < width and row[column] == 0:
                        column += 1
                    filled += column < width
            total[stride - 1] = filled

    return compile_kernel(sum_bags, f"sums of words in {dtype}")


def bag_sums(offsets: np.ndarray, ids: np.ndarray, table: np.ndarray) -> np.ndarray | None:
    """For each tree: the sum, some padding, and last the number of rows that are not all zeros. None for a bad id."""
    trees, width = len(offsets) - 1, table.shape[1]
    out = warm_empty((trees, padded(width, VECTOR_BYTES // table.itemsize) + 1), table.dtype)
    lanes = max(1, min(get_threads(), len(ids) * width // _NUMBERS_PER_LANE))
    arrays = address_of(offsets), address_of(ids), address_of(table)
    job = bytearray(_pack(0, lanes, trees, *arrays, *table.shape, address_of(out), out.shape[1]))
    launch(_kernel(table.dtype).address, job, 0, 1, lanes)
    return None if job[0] else out
