"""Combine rows that share a destination, in a fixed order. CuPy's scatter uses atomics, so its sums do not repeat."""

import struct
from typing import Any

import numpy as np

from .records import SEGMENTS, THREADS
from .runtime import kernel, upload

_pack = struct.Struct(f"{SEGMENTS.itemsize // 8}q").pack


def combine_rows(out: Any, rows: np.ndarray, values: Any, largest: bool) -> None:
    """Add `values[i]` into `out[rows[i]]`, or keep the larger. Both are contiguous; `rows` are in range."""
    if not values.size:
        return
    listed = np.argsort(rows, kind="stable")
    targets, starts = np.unique(rows[listed], return_index=True)
    memory, offsets = upload([part.astype(np.int32) for part in (targets, np.append(starts, len(rows)), listed)])
    width, launch = values.size // len(rows), kernel("combine_rows", out.dtype)
    record = _pack(out.data.ptr, values.data.ptr, width, len(targets), *[memory.ptr + at for at in offsets], largest)
    launch((min(launch.resident, len(targets) * width // THREADS + 1),), record)
