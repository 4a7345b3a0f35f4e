"""Ops that collapse or repeat one axis. Axes count from the right, so a leading axis of nodes changes nothing."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import elementwise
from .arrays import Array, Shape
from .tape import Op
from .tensor import Operand, Tensor


@dataclass
class Repeat(Op):
    """Stretch an axis of length one."""

    axis: int
    length: int

    def forward(self, x: Array) -> Array:
        shape = list(x.shape)
        shape[self.axis] = self.length
        return np.broadcast_to(x, tuple(shape))

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [Sum(self.axis)(grad)]


@dataclass
class Sum(Op):
    axis: int

    def forward(self, x: Array) -> Array:
        return x.sum(self.axis, keepdims=True)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [broadcast_to(grad, x.shape)]


@dataclass
class Max(Op):
    axis: int

    def forward(self, x: Array) -> Array:
        return x.max(self.axis, keepdims=True)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        winners = x == out
        return [winners * (grad / Sum(self.axis)(winners))]


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    if x.size == 1:
        return Repeat(-1, math.prod(shape))(x.reshape(1)).reshape(shape)
    x = x.reshape((1,) * (len(shape) - x.ndim) + x.shape)
    for axis in range(-len(shape), 0):
        if x.shape[axis] != shape[axis]:
            x = Repeat(axis, shape[axis])(x)
    return x


def reduce(op: type[Sum | Max], x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    if axis is None:
        return op(-1)(x.reshape(x.size)).reshape((1,) * x.ndim if keepdims else ())
    axis = normalize_axis_index(axis, x.ndim)
    kept = op(axis - x.ndim)(x)
    return kept if keepdims else kept.reshape(x.shape[:axis] + x.shape[axis + 1 :])


def _shifted(x: Tensor, axis: int, mask: "Operand | None") -> Tensor:
    if mask is None:
        return x - elementwise.stop_gradient(x.max(axis, keepdims=True))
    largest = elementwise.where(mask, elementwise.stop_gradient(x), -np.inf).max(axis, keepdims=True)
    return elementwise.where(mask, x - largest, -np.inf)


def _total(weights: Tensor, axis: int, mask: "Operand | None") -> Tensor:
    total = weights.sum(axis, keepdims=True)
    return total if mask is None else total + (total == 0)


def softmax(x: Tensor, axis: int = -1, mask: "Operand | None" = None) -> Tensor:
    """exp(x) over its sum along an axis. Entries where `mask` is 0 get a weight of 0, even if all are."""
    weights = elementwise.exp(_shifted(x, axis, mask))
    return weights / _total(weights, axis, mask)


def log_softmax(x: Tensor, axis: int = -1, mask: "Operand | None" = None) -> Tensor:
    """The logarithm of `softmax`.

    Entries where `mask` is 0 get minus infinity. Pick from the result with `where`, as 0 times that is NaN.
    """
    x = _shifted(x, axis, mask)
    return x - elementwise.log(_total(elementwise.exp(x), axis, mask))
