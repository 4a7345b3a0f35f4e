"""Ops between the values of a weight, of a node, and of each of its children."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..autodiff import exp, maximum, stop_gradient
from ..autodiff.arrays import Array, Shape, combine_at, contiguous, sum_rows
from ..autodiff.linalg import SummedOverRows
from ..autodiff.tape import Op, active_tape
from ..autodiff.tensor import Operand, Tensor, as_tensors
from ..errors import RecordingError
from ..trees.schedule import Level
from .symbols import Scope, Symbol


class Context(NamedTuple):
    level: Level
    seed: int
    categories: Array


class Structural(Op):
    """An op of one input that needs to know the rows it runs on."""

    def shape(self, given: Shape) -> Shape:
        return given

    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        """The scope that its input is raised to, and the scope of its result."""
        raise NotImplementedError

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        """`forward`, for an input of that scope."""
        raise NotImplementedError


@dataclass
class Spread(Structural):
    """Repeat a value for each node, or for each child."""

    to: Scope

    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return given, self.to

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        if scope == Scope.NODE:
            return x[context.level.parents]
        return np.broadcast_to(
            x, (len(context.level.nodes if self.to == Scope.NODE else context.level.children), *x.shape)
        )

    def backward(self, grad: Tensor, out: Tensor, x: Symbol) -> list[Tensor]:
        return [SumChildren()(grad) if x.per_node else SumRows()(grad)]


class SumRows(Structural, SummedOverRows):
    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return given, Scope.SHARED

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        return x.sum(0)


class OverChildren(Structural):
    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return Scope.CHILD, Scope.NODE


class SumChildren(OverChildren):
    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        return sum_rows(x, context.level.parents, len(context.level.nodes))

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [Spread(Scope.CHILD)(grad)]


class MaxChildren(OverChildren):
    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        largest = contiguous(x[context.level.starts])
        combine_at(np.maximum, largest, context.level.parents, x)
        return largest

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        winners = x == out
        return [winners * (grad / SumChildren()(winners))]


def _over_children(op: OverChildren, x: Any) -> Tensor:
    if not active_tape().symbolic:
        raise RecordingError("sums and maxima over children exist only inside a cell's `node` method, run by rv.fold")
    return op(*as_tensors(x))


def sum_children(x: Operand) -> Tensor:
    """The sum of `x` over a node's children; zero at a leaf."""
    return _over_children(SumChildren(), x)


def max_children(x: Operand) -> Tensor:
    """The largest `x` among a node's children, number by number; zero at a leaf."""
    return _over_children(MaxChildren(), x)


def mean_children(x: Operand) -> Tensor:
    """The mean of `x` over a node's children; zero at a leaf."""
    return sum_children(x) / maximum(sum_children(1.0), 1)


def softmax_children(scores: Tensor) -> Tensor:
    """A weight for each child; the weights of a node's children sum to one."""
    weights = exp(scores - stop_gradient(max_children(scores)))
    return weights / sum_children(weights)
