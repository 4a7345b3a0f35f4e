"""Products with a weight that all rows share, and the general matrix product."""

from dataclasses import dataclass

import numpy as np

from . import reductions
from .arrays import Array
from .tape import Op
from .tensor import Operand, Tensor, as_tensors


class Weighted(Op):
    """Its first input is one weight for all rows of the others."""


class SummedOverRows(Op):
    """Its result is a weight's gradient: one sum over all leading axes."""


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _squares(x: Array) -> Array:
    return (x[..., :, None] * x[..., None, :]).reshape(*x.shape[:-1], x.shape[-1] ** 2)


@dataclass
class Linear(Weighted):
    """W x, or Wᵀ x."""

    transposed: bool = False

    def forward(self, weight: Array, x: Array) -> Array:
        return x @ (weight if self.transposed else weight.T)

    def backward(self, grad: Tensor, out: Tensor, weight: Tensor, x: Tensor) -> list[Tensor]:
        return [Outer()(x, grad) if self.transposed else Outer()(grad, x), Linear(not self.transposed)(weight, grad)]


class Outer(SummedOverRows):
    """Σ a bᵀ."""

    def forward(self, a: Array, b: Array) -> Array:
        return _rows(a).T @ _rows(b)


class Quadratic(Weighted):
    """xᵀ V_k x for each k."""

    def forward(self, tensor: Array, x: Array) -> Array:
        return _squares(x) @ tensor.reshape(len(tensor), -1).T

    def backward(self, grad: Tensor, out: Tensor, tensor: Tensor, x: Tensor) -> list[Tensor]:
        return [QuadraticOuter()(grad, x), QuadraticSlope()(tensor, x, grad)]


class QuadraticOuter(SummedOverRows):
    """Σ δ_k x xᵀ for each k."""

    def forward(self, grad: Array, x: Array) -> Array:
        return (_rows(grad).T @ _rows(_squares(x))).reshape(-1, x.shape[-1], x.shape[-1])


class QuadraticSlope(Weighted):
    """Σ_k δ_k (V_k + V_kᵀ) x."""

    def forward(self, tensor: Array, x: Array, grad: Array) -> Array:
        mixed = (grad @ tensor.reshape(len(tensor), -1)).reshape(*x.shape, x.shape[-1])
        return ((mixed + mixed.swapaxes(-1, -2)) * x[..., None, :]).sum(-1)


class MatMul(Op):
    forward = staticmethod(np.matmul)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        return [MatMul()(grad, b.T), MatMul()(a.T, grad)]


def linear(weight: Operand, x: Operand) -> Tensor:
    """W x for W of shape (m, n) and x of shape (..., n)."""
    weight, x = as_tensors(weight, x)
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ValueError(f"cannot multiply a matrix of shape {weight.shape} with vectors of shape {x.shape}")
    return matmul(x, weight.T) if weight.per_node else Linear()(weight, x)


def quadratic(tensor: Operand, x: Operand) -> Tensor:
    """xᵀ V_k x for each k, with V of shape (d, m, m) and x of shape (..., m)."""
    tensor, x = as_tensors(tensor, x)
    if x.ndim == 0 or tensor.shape[1:] != x.shape[-1:] * 2:
        raise ValueError(f"quadratic needs shapes (d, m, m) and (..., m), not {tensor.shape} and {x.shape}")
    if tensor.per_node:
        return (tensor * (x[..., None, :, None] * x[..., None, None, :])).sum(-1).sum(-1)
    return Quadratic()(tensor, x)


def dot(a: Operand, b: Operand) -> Tensor:
    """The inner product along the last axis."""
    a, b = as_tensors(a, b)
    return (a * b).sum(-1)


def matmul(left: Operand, right: Operand) -> Tensor:
    """`@`, by NumPy's rules."""
    a, b = as_tensors(left, right)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}")
    if b.ndim == 1:
        if a.ndim != 2:
            return dot(a, b)
        return MatMul()(a, b[:, None])[:, 0] if a.per_node else Linear()(a, b)
    if b.ndim == 2 and not b.per_node:
        return Linear(transposed=True)(b, a)
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return MatMul()(*(reductions.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b)))
