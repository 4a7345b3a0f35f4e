"""Attention over a memory, as a cell writes it: the ops, each beside its derivative.

A score or a weight is an ordinary vector of the node, with one entry for each row of its memory and zeros up to
the memory's `width`. So masks, softmax and losses need no ops of their own.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from rvnn_kernels.program import Opcode

from ..autodiff import Op, Tensor, softmax
from ..autodiff.arrays import Array, Shape
from ..autodiff.tensor import Operand, as_tensors
from ..errors import RecordingError

if TYPE_CHECKING:
    from .memory import Window


class MemoryShape(NamedTuple):
    """All of a memory that a recording depends on."""

    columns: int
    width: int
    links: int
    requires_grad: bool


class Rows(Op):
    """A source that stands for the node's rows of the memory. Its gradient is the ops that add to theirs."""


@dataclass
class Attending(Op):
    """An op on columns first:first + count of the memory. Its first input is `Rows`."""

    opcode: ClassVar[Opcode]
    first: int
    count: int
    shape: Shape

    def run(self, window: "Window", *arrays: Any) -> Array:
        raise NotImplementedError

    def on_same_columns(self, kind: type["Attending"], size: int, *inputs: Tensor) -> Tensor:
        return kind(self.first, self.count, (size,))(*inputs)


class Present(Attending):
    opcode = Opcode.MEMORY_PRESENT

    def run(self, window: "Window", *arrays: Array) -> Array:
        return window.present

    def backward(self, grad: Tensor, out: Tensor, rows: Tensor) -> list[None]:
        return [None]


class Dot(Attending):
    opcode = Opcode.MEMORY_DOT

    def run(self, window: "Window", *arrays: Array) -> Array:
        return (window.columns(self.first, self.count) @ arrays[0][:, :, None])[:, :, 0]

    def backward(self, grad: Tensor, out: Tensor, rows: Tensor, query: Tensor) -> list[Tensor]:
        return [self.on_same_columns(Outer, 1, rows, grad, query), self.on_same_columns(Mix, self.count, rows, grad)]


class Mix(Attending):
    opcode = Opcode.MEMORY_MIX

    def run(self, window: "Window", *arrays: Array) -> Array:
        return (window.own(arrays[0])[:, None, :] @ window.columns(self.first, self.count))[:, 0]

    def backward(self, grad: Tensor, out: Tensor, rows: Tensor, weights: Tensor) -> list[Tensor]:
        return [
            self.on_same_columns(Outer, 1, rows, weights, grad),
            self.on_same_columns(Dot, weights.size, rows, grad),
        ]


class Outer(Attending):
    """Add weight times vector to the gradient of each row."""

    opcode = Opcode.MEMORY_OUTER

    def run(self, window: "Window", *arrays: Array) -> Array:
        weights, vector = arrays
        window.add_errors(self.first, window.own(weights)[:, :, None] * vector[:, None, :])
        return np.zeros_like(vector[:, :1])


class Additive(Attending):
    opcode = Opcode.MEMORY_ADDITIVE

    def run(self, window: "Window", *arrays: Array) -> Array:
        query, v = arrays
        hidden = np.tanh(window.columns(self.first, self.count) + query[:, None])
        return window.own((hidden * v[:, None]).sum(-1))

    def backward(self, grad: Tensor, out: Tensor, rows: Tensor, query: Tensor, v: Tensor) -> list[Tensor]:
        both = self.on_same_columns(Slope, 2 * self.count, rows, query, v, grad)
        return [both[:1], both[: self.count], both[self.count :]]


class Slope(Attending):
    """The errors of an additive score's query and of its v, side by side. It adds those of the rows too."""

    opcode = Opcode.MEMORY_SLOPE

    def run(self, window: "Window", *arrays: Array) -> Array:
        query, v, grad = arrays
        hidden, grad = np.tanh(window.columns(self.first, self.count) + query[:, None]), window.own(grad)[:, :, None]
        errors = grad * v[:, None] * (1 - hidden * hidden)
        window.add_errors(self.first, errors)
        return np.concatenate([errors.sum(1), (grad * hidden).sum(1)], 1)


class Move(Attending):
    """Here and in Fetch, `first` is the number of a link."""

    opcode = Opcode.MEMORY_MOVE

    def run(self, window: "Window", *arrays: Array) -> Array:
        return window.moved(self.first, arrays[0])

    def backward(self, grad: Tensor, out: Tensor, rows: Tensor, weights: Tensor) -> list[Tensor | None]:
        return [None, self.on_same_columns(Fetch, grad.size, rows, grad)]


class Fetch(Attending):
    opcode = Opcode.MEMORY_FETCH

    def run(self, window: "Window", *arrays: Array) -> Array:
        return window.fetched(self.first, arrays[0])


class MemoryView:
    """What a method or a head gets for its parameter `memory`: its tree's rows. `memory[a:b]` takes some columns."""

    def __init__(self, rows: Tensor, shape: MemoryShape, columns: range) -> None:
        self._rows, self._shape, self._columns = rows, shape, columns
        self.width = shape.width

    def __getitem__(self, columns: slice) -> "MemoryView":
        chosen = self._columns[columns] if isinstance(columns, slice) else range(0)
        if not chosen or chosen.step != 1:
            raise RecordingError(f"index a memory with a slice of its {len(self._columns)} columns, not {columns!r}")
        return MemoryView(self._rows, self._shape, chosen)

    @property
    def present(self) -> Tensor:
        """A mask: 1 for each row that the tree has, then 0 up to `width`."""
        return self._apply(Present, self.width)

    def dot(self, query: Operand) -> Tensor:
        """The score row · query of each row."""
        return self._apply(Dot, self.width, self._vector(query, "query", len(self._columns)))

    def additive(self, query: Operand, v: Operand) -> Tensor:
        """The score v · tanh(row + query) of each row (Bahdanau, Cho and Bengio, 2015)."""
        count = len(self._columns)
        return self._apply(Additive, self.width, self._vector(query, "query", count), self._vector(v, "v", count))

    def softmax(self, scores: Tensor) -> Tensor:
        """Weights that sum to one over the rows that the tree has."""
        return softmax(scores, mask=self.present)

    def mix(self, weights: Operand) -> Tensor:
        """The sum of the rows, each times its weight."""
        return self._apply(Mix, len(self._columns), self._vector(weights, "weights", self.width))

    def move(self, weights: Operand, link: int) -> Tensor:
        """Hand each row's weight on to the row that this link leads to."""
        if not (isinstance(link, int | np.integer) and 0 <= link < self._shape.links):
            raise RecordingError(f"the memory has {self._shape.links} links, so there is no link {link!r}")
        return Move(int(link), 0, (self.width,))(self._rows, self._vector(weights, "weights", self.width))

    def _vector(self, operand: Operand, name: str, size: int) -> Tensor:
        vector = as_tensors(self._rows, operand)[1]
        if vector.shape != (size,):
            raise RecordingError(f"this memory needs {name} of shape ({size},), not {vector.shape}")
        return vector

    def _apply(self, kind: type[Attending], size: int, *inputs: Tensor) -> Tensor:
        return kind(self._columns.start, len(self._columns), (size,))(self._rows, *inputs)
