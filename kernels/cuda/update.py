"""The optimiser's step and gradient clipping on the GPU, each a fixed number of launches. `Rule` gives the formula."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..rule import Rule, Update
from .records import BATCH, ENTRIES, NORM_BLOCKS, THREADS
from .runtime import allocate, empty, kernel, upload

_DOUBLE = np.dtype(np.float64)
_SUMS_BYTES = NORM_BLOCKS * 2 * _DOUBLE.itemsize  # for one gradient
_pack_clip = struct.Struct("4q2d").pack


@cache
def _packer(count: int) -> struct.Struct:
    layout = f"2q{len(Rule._fields)}d" + "8q2d" * count
    return struct.Struct(f"{layout}{BATCH.itemsize - struct.calcsize(layout)}x")


def _split_scale(scale: Any) -> tuple[float, int]:
    """A scale is a number, or a float64 array on the card as `clip_factor` gives. The kernels take one of each."""
    if not hasattr(scale, "__cuda_array_interface__"):
        return scale, 0
    if scale.dtype != _DOUBLE or scale.size != 1:
        raise ValueError(f"a scale on the GPU must be one float64, not {scale.dtype} of shape {scale.shape}")
    return 1.0, scale.data.ptr


def _extent(gradient: Any, by_rows: bool) -> tuple[int, int, int, int]:
    """An entry's columns, gradient, stride and rows. The gradient's rows are contiguous."""
    if gradient.ndim < 2 and not by_rows:
        return gradient.size, gradient.data.ptr, 0, 1
    rows = len(gradient)
    return gradient.size // max(1, rows), gradient.data.ptr, gradient.strides[0] // gradient.itemsize, rows


def place(weight: Any, mean: Any, square: Any) -> tuple[int, ...]:
    """What `update` needs of a weight and its moments. They must stay alive and in place."""
    return tuple(0 if array is None else array.data.ptr for array in (weight, mean, square))


def update(dtype: np.dtype, rule: Rule, updates: Sequence[Update]) -> None:
    """Apply updates of one dtype, whose shapes have been checked. Their rows may be on the host."""
    launch, (scale, extra_scale) = kernel("update", dtype), _split_scale(rule.scale)
    for first in range(0, len(updates), ENTRIES):
        batch, largest = updates[first : first + ENTRIES], 0
        entries: list[float] = []
        held = []
        for addresses, gradient, rows, rate, l2 in batch:
            if rows is not None:
                held.append(upload([rows])[0] if isinstance(rows, np.ndarray) else rows.data)
            entries += *addresses, *_extent(gradient, rows is not None), 0 if rows is None else held[-1].ptr, rate, l2
            largest = max(largest, gradient.size)
        record = _packer(len(batch)).pack(extra_scale, 0, rule.rate, scale, *rule[2:], *entries)
        launch((min(launch.resident, largest // THREADS + 1), len(batch)), record)


def clip_factor(gradients: Sequence[Any], limit: float, scale: Any) -> Any:
    """The lesser of `scale` and `limit` over the contiguous gradients' norm. It stays on the card, as one float64."""
    sums, factor, done = allocate(len(gradients) * _SUMS_BYTES), empty((), _DOUBLE), 0
    for dtype in dict.fromkeys(array.dtype for array in gradients):
        alike = [array for array in gradients if array.dtype == dtype]
        for first in range(0, len(alike), ENTRIES):
            batch = alike[first : first + ENTRIES]
            entries = [field for array in batch for field in (0, 0, 0, array.size, array.data.ptr, 0, 1, 0, 0, 0)]
            record = _packer(len(batch)).pack(0, sums.ptr + done * _SUMS_BYTES, *Rule(0, 0), *entries)
            kernel("sum_squares", dtype)((NORM_BLOCKS, len(batch)), record)
            done += len(batch)
    number, extra_scale = _split_scale(scale)
    record = _pack_clip(sums.ptr, done * NORM_BLOCKS, extra_scale, factor.data.ptr, number, limit)
    kernel("clip", gradients[0].dtype)((1,), record)
    return factor
