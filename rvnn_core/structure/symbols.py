"""Symbols stand in for tensors while a cell is recorded: they know their shape and origin, but hold no numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import NoReturn

import numpy as np

from ..autodiff.arrays import Array, Shape
from ..autodiff.tape import Op
from ..autodiff.tensor import Tensor, refuse_to_freeze


class Scope(IntEnum):
    """What a value varies with."""

    SHARED = 0
    NODE = 1
    CHILD = 2


class Symbol(Tensor):
    __slots__ = ("inputs", "op", "scope", "serial")
    _serials = count()

    def __init__(
        self, op: Op, inputs: Sequence["Symbol"], shape: Shape, dtype: np.dtype, scope: Scope, requires_grad: bool
    ) -> None:
        super().__init__(np.broadcast_to(np.zeros((), dtype), shape), requires_grad)
        self.op, self.inputs, self.scope, self.serial = op, tuple(inputs), scope, next(self._serials)

    @property
    def per_node(self) -> bool:  # type: ignore[override]
        return self.scope != Scope.SHARED

    def _lend(self) -> NoReturn:
        refuse_to_freeze()

    def __repr__(self) -> str:
        return f"<{type(self.op).__name__} of shape {self.shape}, per {self.scope.name.lower()}>"


def ancestry(results: Iterable[Symbol]) -> list[Symbol]:
    """All that is needed to compute `results`, in the order it was recorded."""
    found: set[Symbol] = set()
    waiting = list(results)
    while waiting:
        symbol = waiting.pop()
        if symbol not in found:
            found.add(symbol)
            waiting.extend(symbol.inputs)
    return sorted(found, key=lambda symbol: symbol.serial)


# Sources: the ops with no inputs, through which numbers enter a routine.


@dataclass
class Constant(Op):
    array: Array


@dataclass
class Weight(Op):
    tensor: Tensor


class Input(Op):
    """The node's row of the input."""


class Target(Op):
    """What the head's output is judged against."""


@dataclass
class ChildState(Op):
    position: int | None  # None for each child
    part: int


@dataclass
class Error(Op):
    """The gradient of one part of the routine's result."""

    part: int
