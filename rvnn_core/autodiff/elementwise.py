"""Ops on single numbers, each beside its derivative."""

from dataclasses import dataclass

import numpy as np

from . import reductions
from .arrays import Array
from .tape import Op
from .tensor import Operand, Tensor, as_tensors


class Elementwise(Op):
    """Its inputs share one shape: broadcasting is an op of its own, so no derivative here has to undo it."""

    def broadcasting(self, *operands: Operand) -> Tensor:
        tensors = as_tensors(*operands)
        shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
        return self(*(reductions.broadcast_to(tensor, shape) for tensor in tensors))


class Add(Elementwise):
    forward = staticmethod(np.add)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        return [grad, grad]


class Subtract(Elementwise):
    forward = staticmethod(np.subtract)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        return [grad, -grad]


class Multiply(Elementwise):
    forward = staticmethod(np.multiply)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        return [grad * b, grad * a]


class Divide(Elementwise):
    forward = staticmethod(np.divide)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        share = grad / b
        return [share, -(share * out)]


class Negate(Elementwise):
    forward = staticmethod(np.negative)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [-grad]


class Tanh(Elementwise):
    """The hyperbolic tangent."""

    forward = staticmethod(np.tanh)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad * (1 - out * out)]


class Sigmoid(Elementwise):
    """1 / (1 + exp(-x))."""

    def forward(self, x: Array) -> Array:
        small = np.exp(-np.abs(x))  # cannot overflow
        return np.where(x < 0, small, 1) / (1 + small)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad * (out - out * out)]


class Exp(Elementwise):
    """The exponential."""

    forward = staticmethod(np.exp)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad * out]


class Log(Elementwise):
    """The natural logarithm."""

    forward = staticmethod(np.log)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad / x]


class Sqrt(Elementwise):
    """The square root."""

    forward = staticmethod(np.sqrt)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad / (out + out)]


@dataclass
class Power(Elementwise):
    exponent: float

    def forward(self, x: Array) -> Array:
        return x**self.exponent

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad * self.exponent * x ** (self.exponent - 1)]


class Absolute(Elementwise):
    """The absolute value."""

    forward = staticmethod(np.abs)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [grad * ((x > 0) - (x < 0))]


class Maximum(Elementwise):
    """The larger of two, number by number."""

    forward = staticmethod(np.maximum)

    def backward(self, grad: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        share = grad * (a > b)
        return [share, grad - share]


class Where(Elementwise):
    """`a` where `mask` is not 0, and `b` elsewhere."""

    def forward(self, mask: Array, a: Array, b: Array) -> Array:
        return np.where(mask != 0, a, b)

    def backward(self, grad: Tensor, out: Tensor, mask: Tensor, a: Tensor, b: Tensor) -> list[Tensor | None]:
        return [None, where(mask, grad, 0), where(mask, 0, grad)]


class Flat(Elementwise):
    """No gradient passes through."""

    def backward(self, grad: Tensor, out: Tensor, *inputs: Tensor) -> list[None]:
        return [None] * len(inputs)


class Greater(Flat):
    def forward(self, a: Array, b: Array) -> Array:
        return (a > b).astype(a.dtype)


class Equal(Flat):
    def forward(self, a: Array, b: Array) -> Array:
        return (a == b).astype(a.dtype)


class StopGradient(Flat):
    """The same numbers, through which no gradient passes."""

    def forward(self, x: Array) -> Array:
        return x


tanh = Tanh().broadcasting
sigmoid = Sigmoid().broadcasting
exp = Exp().broadcasting
log = Log().broadcasting
sqrt = Sqrt().broadcasting
absolute = Absolute().broadcasting
maximum = Maximum().broadcasting
where = Where().broadcasting
stop_gradient = StopGradient().broadcasting


def minimum(a: Operand, b: Operand) -> Tensor:
    """The smaller of two, number by number."""
    return -maximum(-a, -b)


def relu(x: Operand) -> Tensor:
    """max(x, 0)."""
    return maximum(x, 0)


def power(x: Tensor, exponent: float) -> Tensor:
    """Whole and half powers are spelled in ops that the kernels have."""
    if isinstance(exponent, Tensor):
        raise TypeError("the exponent must be a number; for a tensor, write rv.exp(exponent * rv.log(x))")
    if exponent < 0:
        return 1 / power(x, -exponent)
    if exponent == 0.5:
        return sqrt(x)
    if exponent == 0:
        return where(0, x, 1)
    if exponent == 1:
        return x
    if exponent % 1 == 0:
        half = power(x, exponent // 2)
        return half * half * x if exponent % 2 else half * half
    return Power(float(exponent))(x)
