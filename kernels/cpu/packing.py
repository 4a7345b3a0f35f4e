"""Copy weights from the form in the paper into the panels that `product` reads."""

from functools import cache
from typing import Any

import numpy as np

from ..program import Form, padded
from .compiling import compile_kernel, helper
from .job import job_at, place_at, share, weight_at
from .memory import at, pointer, vector_length
from .quadratic import fold_symmetric, pair_count
from .rows import copy_exactly
from .vectors import Pointer, Value, emitted


@emitted
def transpose_block(out: Pointer, out_stride: Value, source: Pointer, source_stride: Value) -> None:
    """A square, one vector wide."""
    n = out.count
    rows = [source[source_stride * i] for i in range(n)]
    for bit in (1 << k for k in range(n.bit_length() - 1)):
        for i in (i for i in range(n) if not i & bit):
            low, high = rows[i], rows[i | bit]
            rows[i] = low.shuffle(high, [n + j - bit if j & bit else j for j in range(n)])
            rows[i | bit] = low.shuffle(high, [n + j if j & bit else j + bit for j in range(n)])
    for i, row in enumerate(rows):
        out[out_stride * i] = row


@helper
def _pack_matrix(weight: Any, place: Any, packed: Any, scratch: Any, lane: int, lanes: int) -> None:
    count = vector_length(packed)
    panel, m = 2 * count, weight.columns
    columns = pair_count(m, count) if weight.form == Form.QUADRATIC else m
    source = pointer(place.source, packed)
    plain, plain_stride = at(packed, place.transposed_panels), padded(weight.rows, panel) * panel
    turned, turned_stride = at(packed, place.panels), padded(columns, panel) * panel
    first, end = share(weight.rows, count, lane, lanes)
    for top in range(first, end, count):
        for k in range(top, min(top + count, end)):
            row = at(source, k * m)
            if weight.form == Form.QUADRATIC:
                row = scratch
                fold_symmetric(row, at(source, k * m * m), m)
            for p in range(padded(columns, panel) // panel):
                copy_exactly(
                    at(plain, p * plain_stride + k * panel), at(row, p * panel), min(panel, columns - p * panel)
                )
        for left in range(0, columns, count):
            out = at(turned, top // panel * turned_stride + left * panel + top % panel)
            transpose_block(out, panel, at(plain, left // panel * plain_stride + top * panel + left % panel), panel)


@cache
def pack_kernel(dtype: np.dtype) -> Any:
    zero = dtype.type(0)

    def pack(address: int, phase: int, lane: int) -> None:
        job = job_at(address, 0)
        packed = pointer(job.packed, zero)
        scratch = at(pointer(job.scratch, zero), lane * job.lane_scratch)
        for w in range(job.weight_count):
            weight, place = weight_at(job.weights, w), place_at(job.places, w)
            if weight.form != Form.ROW:
                _pack_matrix(weight, place, packed, scratch, lane, job.lanes)
            elif lane == 0:
                copy_exactly(at(packed, weight.shift), pointer(place.source, zero), weight.columns)

    return compile_kernel(pack, f"weight packing in {dtype}")
