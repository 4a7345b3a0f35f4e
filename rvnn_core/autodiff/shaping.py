"""Ops that move numbers without changing them. Axes count from the right, as in reductions."""

from dataclasses import dataclass
from itertools import accumulate
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..errors import RecordingError
from .arrays import Array, Shape
from .sparse import RowGradient
from .tape import Op, active_tape
from .tensor import Operand, Tensor, as_tensors

_NO_BYTES = np.dtype([])


@dataclass
class Reshape(Op):
    old: Shape
    new: Shape

    def forward(self, x: Array) -> Array:
        return x.reshape(x.shape[: x.ndim - len(self.old)] + self.new)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [Reshape(self.new, self.old)(grad)]


class Transpose(Op):
    """Swap the last two axes."""

    def forward(self, x: Array) -> Array:
        return x.swapaxes(-1, -2)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad.T]


@dataclass
class Slice(Op):
    axis: int
    start: int
    stop: int

    def forward(self, x: Array) -> Array:
        return x[(..., slice(self.start, self.stop)) + (slice(None),) * (-1 - self.axis)]

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [Assemble(self.axis, x.shape[self.axis], (self.start,))(grad)]


@dataclass
class Assemble(Op):
    """Lay pieces along an axis of zeros, at `starts`, which ascend. The pieces do not overlap."""

    axis: int
    length: int
    starts: tuple[int, ...]

    def places(self, pieces: Any) -> list[Slice]:
        ends = (start + piece.shape[self.axis] for start, piece in zip(self.starts, pieces, strict=True))
        return [Slice(self.axis, start, end) for start, end in zip(self.starts, ends, strict=True)]

    def forward(self, *pieces: Array) -> Array:
        shape = list(pieces[0].shape)
        shape[self.axis] = self.length
        whole = np.zeros_like(pieces[0], shape=tuple(shape), order="C")
        for place, piece in zip(self.places(pieces), pieces, strict=True):
            place.forward(whole)[...] = piece
        return whole

    def backward(self, grad: Tensor, out: Tensor, *pieces: Tensor) -> list[Tensor]:
        return [place(grad) for place in self.places(pieces)]


@dataclass
class TakeRows(Op):
    rows: np.ndarray

    def forward(self, table: Array) -> Array:
        return table[self.rows]

    def backward(self, grad: Tensor, out: Tensor, table: Tensor) -> list[RowGradient]:
        values = grad.data.reshape(self.rows.size, *table.shape[1:])
        return [RowGradient(self.rows.ravel(), values, table.shape)]


class Selector:
    """An index whose value is not known yet, such as a category while a cell is recorded."""

    def select(self, table: Tensor) -> Tensor:
        raise NotImplementedError


def reshape(x: Tensor, shape: Shape) -> Tensor:
    shape = np.empty(x.shape, _NO_BYTES).reshape(shape).shape  # NumPy checks the sizes and fills in -1
    return x if shape == x.shape else Reshape(x.shape, shape)(x)


def concat(*pieces: Operand, axis: int = -1) -> Tensor:
    """Join tensors along an axis: `concat(left, right)`."""
    if len(pieces) == 1 and isinstance(pieces[0], list | tuple):
        pieces = tuple(pieces[0])
    tensors = as_tensors(*pieces)
    whole = np.concatenate([np.empty(tensor.shape, _NO_BYTES) for tensor in tensors], axis)  # NumPy checks the shapes
    axis = normalize_axis_index(axis, whole.ndim) - whole.ndim
    *starts, length = accumulate((tensor.shape[axis] for tensor in tensors), initial=0)
    return Assemble(axis, length, tuple(starts))(*tensors)


def split(x: Tensor, parts: int, axis: int = -1) -> list[Tensor]:
    """Cut an axis into equal parts: `i, o, u = split(z, 3)`."""
    axis = normalize_axis_index(axis, x.ndim) - x.ndim
    if parts < 1 or x.shape[axis] % parts:
        raise ValueError(f"an axis of length {x.shape[axis]} does not split into {parts} equal parts")
    length = x.shape[axis] // parts
    return [Slice(axis, k * length, (k + 1) * length)(x) for k in range(parts)]


def index(x: Tensor, key: Any) -> Tensor:
    """Integers, slices without a step, None and ..., or one array that picks rows."""
    if isinstance(key, Selector):
        return key.select(x)
    if isinstance(key, list | np.ndarray):
        return _take_rows(x, np.asarray(key))
    keys = key if isinstance(key, tuple) else (key,)
    if any(isinstance(k, bool) or not isinstance(k, int | np.integer | slice | EllipsisType | None) for k in keys):
        raise TypeError("index a tensor with integers, slices, None and ..., or with one array of row numbers")
    shape = np.empty(x.shape, _NO_BYTES)[(*keys, ...) if ... not in keys else keys].shape
    keys = tuple(k for k in keys if k is not None)
    gap = keys.index(...) if ... in keys else len(keys)
    axes = [*range(-x.ndim, gap - x.ndim), *range(gap + 1 - len(keys), 0)]
    for axis, part in zip(axes, keys[:gap] + keys[gap + 1 :], strict=True):
        chosen = range(x.shape[axis])[part]
        chosen = chosen if isinstance(chosen, range) else range(chosen, chosen + 1)
        if chosen.step != 1:
            raise ValueError("slices of a tensor take no step; reshape it and slice the new axis")
        if len(chosen) != x.shape[axis]:
            x = Slice(axis, chosen.start, chosen.start + len(chosen))(x)
    return reshape(x, shape)


def _take_rows(table: Tensor, rows: np.ndarray) -> Tensor:
    if active_tape().symbolic:
        raise RecordingError("a cell cannot index with an array; use slices, or pass the table to fold with ids=")
    if rows.dtype == bool:
        rows = np.arange(len(table))[rows]
    if rows.size and (rows.dtype.kind not in "iu" or rows.min() < -len(table) or rows.max() >= len(table)):
        raise IndexError(f"row numbers must be integers below {len(table)}")
    rows = rows.astype(np.intp)
    return TakeRows(np.where(rows < 0, rows + len(table), rows))(table)
