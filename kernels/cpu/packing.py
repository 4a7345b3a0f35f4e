"""Copy weights from the form in the paper into the panels that `product` reads."""

from functools import cache
from typing import Any

import numpy as np

from ..program import Form, padded
from .compiling import compile_kernel, helper
from .job import job_at, place_at, share, weight_at
from .memory import at, pointer, vector_length
from .rows import clear, copy_exactly, store, transpose_block
from .symmetry import fold_symmetric, pair_count

_LEAST_STREAMED = 16_384


@helper
def _pack_matrix(weight: Any, place: Any, source: Any, packed: Any, scratch: Any, lane: int, lanes: int) -> None:
    count = vector_length(packed)
    panel, m = 2 * count, weight.columns
    columns = pair_count(m, count) if weight.form == Form.QUADRATIC else m
    square, turned = scratch, at(scratch, panel * panel)
    # Taking lines back from the other cores' caches can cost more than writing past them.
    past_caches = lanes > 1 and weight.rows * columns >= _LEAST_STREAMED
    first, end = share(weight.rows, panel, lane, lanes)
    for top in range(first, end, panel):
        height, band = min(panel, end - top), at(source, top * m)
        if weight.form == Form.QUADRATIC:
            band = at(turned, panel * panel)
            for k in range(height):
                fold_symmetric(at(band, k * columns), at(source, (top + k) * m * m), m)
        clear(square, panel * panel)
        for left in range(0, columns, panel):
            for k in range(height):
                copy_exactly(at(square, k * panel), at(band, k * columns + left), min(panel, columns - left))
            for i in range(0, panel, count):
                for j in range(0, panel, count):
                    transpose_block(at(turned, j * panel + i), panel, at(square, i * panel + j), panel)
            plain = place.transposed_panels + left * padded(weight.rows, panel) + top * panel
            store(past_caches, at(packed, plain), square, panel * panel)
            store(
                past_caches,
                at(packed, place.panels + top * padded(columns, panel) + left * panel),
                turned,
                panel * panel,
            )


@cache
def pack_kernel(dtype: np.dtype) -> Any:
    zero = dtype.type(0)

    def pack(address: int, phase: int, lane: int) -> None:
        job = job_at(address, 0)
        packed = pointer(job.packed, zero)
        scratch = at(pointer(job.scratch, zero), lane * job.lane_scratch)
        for w in range(job.weight_count):
            weight, place = weight_at(job.weights, w), place_at(job.places, w)
            source, is_stack = pointer(place.source, zero), weight.layers > 0
            if weight.form in (Form.MATRIX, Form.QUADRATIC):
                # Lanes take whole layers if there are many, and else a part of each.
                many = weight.layers >= 8 * job.lanes
                first, end = share(weight.layers, 1, lane, job.lanes) if many else (0, max(1, weight.layers))
                for k in range(first, end):
                    layer, out = (
                        at(source, k * weight.rows * weight.columns),
                        at(packed, (k + is_stack) * place.layer_size),
                    )
                    _pack_matrix(weight, place, layer, out, scratch, 0 if many else lane, 1 if many else job.lanes)
                continue
            first, end = share(weight.rows, 2 * vector_length(packed), lane, job.lanes)
            for k in range(first, end):
                out = at(packed, weight.shift + k * padded(weight.columns, vector_length(packed)))
                copy_exactly(out, at(source, k * weight.columns), weight.columns)

    return compile_kernel(pack, f"weight packing in {dtype}")
