"""The optimiser's step, fused into one pass over each weight. `Rule` gives the formula."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..program import integers
from ..rule import Rule, Update
from .compiling import compile_kernel
from .job import share
from .memory import address_of, at, pointer, record_reader, vector_length
from .rows import prefetch
from .threads import get_threads, launch
from .vectors import Pointer, Value, cases, emitted, loop

_NUMBERS_PER_LANE = 16_384
_PREFETCH_ROWS = 4
_PLACES = integers("count lanes weight mean square gradient stride rows columns chosen")  # a Rule follows them
_entry_at = record_reader(_PLACES)


def _entry(dtype: np.dtype) -> np.dtype:
    return np.dtype(_PLACES.descr + [(name, dtype) for name in Rule._fields], align=True)


@emitted
def _update_row(
    moments: Value, width: Value, weight: Pointer, mean: Pointer, square: Pointer, gradient: Pointer, factors: Pointer
) -> None:
    rate, scale, l2, mean_keep, mean_take, square_keep, square_take, epsilon = map(factors.repeated, range(8))
    whole = width / weight.count * weight.count
    rest = weight.below(width - whole)
    for key in cases(moments, range(4)):
        for first, end, mask in (0, whole, None), (whole, width, rest):
            for i in loop(first, end, weight.count):
                old = weight.load(i, mask)
                move = g = old.fma(l2, gradient.load(i, mask) * scale)
                if key & 1:
                    move = mean.load(i, mask).fma(mean_keep, g * mean_take)
                    mean.store(i, mask, move)
                if key & 2:
                    total = square.load(i, mask).fma(square_keep, g * g * square_take)
                    square.store(i, mask, total)
                    move = move / (total.call("sqrt") + epsilon)
                weight.store(i, mask, (-rate).fma(move, old))


@cache
def _kernel(dtype: np.dtype) -> tuple[Any, np.dtype]:
    zero, size, factors = dtype.type(0), _entry(dtype).itemsize, _PLACES.itemsize

    def update(address: int, phase: int, lane: int) -> None:
        for e in range(_entry_at(address, 0).count):
            entry = _entry_at(address + e * size, 0)
            width, chosen = entry.columns, pointer(entry.chosen, np.int32(0))
            weight, mean, square = pointer(entry.weight, zero), pointer(entry.mean, zero), pointer(entry.square, zero)
            gradient, moments = pointer(entry.gradient, zero), (entry.mean != 0) + 2 * (entry.square != 0)
            first, end = share(entry.rows, vector_length(weight), lane, entry.lanes)
            for r in range(first, end):
                row = (chosen[r] if entry.chosen else r) * width
                if entry.chosen and r + _PREFETCH_ROWS < end:
                    prefetch(at(weight, chosen[r + _PREFETCH_ROWS] * width), width)
                    prefetch(at(square if entry.square else weight, chosen[r + _PREFETCH_ROWS] * width), width)
                own = at(weight, row), at(mean, row), at(square, row), at(gradient, r * entry.stride)
                _update_row(moments, width, own[0], own[1], own[2], own[3], pointer(address + e * size + factors, zero))

    return compile_kernel(update, f"the optimiser in {dtype}"), _entry(dtype)


def update(updates: Sequence[Update]) -> None:
    """Apply updates whose arrays have one dtype and have been checked against each other."""
    dtype = updates[0].weight.dtype
    kernel, entry = _kernel(dtype)
    lanes = max(1, min(get_threads(), sum([one.gradient.size for one in updates]) // _NUMBERS_PER_LANE))
    entries = [
        (
            len(updates),
            lanes,
            address_of(weight),
            0 if mean is None else address_of(mean),
            0 if square is None else address_of(square),
            address_of(gradient),
            gradient.strides[0] // dtype.itemsize,
            *gradient.shape,
            0 if rows is None else address_of(rows),
            *rule,
        )
        for weight, mean, square, gradient, rows, rule in updates
    ]
    launch(kernel.address, np.array(entries, entry).view(np.int64), 0, 1, lanes)
