"""The encoder and the decoder of tree-to-tree translation (Chen, Liu and Song, 2018)."""

from typing import Any

import numpy as np

from ..autodiff import Module, Tensor, concat, dot, sigmoid, softmax, split, tanh
from ..structure import Cell, is_training
from ..structure.cell import Seed

Pair = tuple[Tensor, Tensor]
_JUMP = 1 / 32  # each row's weight when attention jumps, as if there were that many
_FLOOR = 1e-12  # so that the weights never all vanish
_FIRMNESS_COST = 1e-3


class LSTMGates(Module):
    """One step of an LSTM, as a part of a cell."""

    def __init__(self, cell: Cell, inputs: int) -> None:
        self.W, self.U = cell.weight(4 * cell.dim, inputs), cell.weight(4 * cell.dim, cell.dim)
        self.b = cell.weight(4 * cell.dim)
        self.b.data[: cell.dim] = 1  # start by remembering

    def __call__(self, x: Tensor, h: Any, c: Any) -> Pair:
        return self.given(self.of_input(x), h, c)

    def of_input(self, x: Tensor) -> Tensor:
        return self.W @ x + self.b

    def given(self, of_input: Tensor, h: Any, c: Any) -> Pair:
        f, i, o, u = split(self.U @ h + of_input, 4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(u)
        return sigmoid(o) * tanh(c), c


class SiblingLSTM(Cell):
    """A binary Tree-LSTM with an input at every node, for `fold` with `sides=`. The state is (h, c)."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.b = self.weight(5 * dim, self.input_dim), self.weight(5 * dim)
        self.U_left, self.U_right = self.weight(5 * dim, dim), self.weight(5 * dim, dim)

    def leaf(self, x: Tensor) -> Pair:
        missing: Any = (np.zeros(self.dim),) * 2
        return self.binary(missing, missing, x)

    def binary(self, left: Pair, right: Pair, x: Tensor) -> Pair:
        i, o, u, f_left, f_right = split(self.W @ x + self.b + self.U_left @ left[0] + self.U_right @ right[0], 5)
        c = sigmoid(i) * tanh(u) + sigmoid(f_left) * left[1] + sigmoid(f_right) * right[1]
        return sigmoid(o) * tanh(c), c


class AttentiveDecoder(Cell):
    """An LSTM for each child position, with attention and parent attention feeding, for `unfold`.

    The state is (h, c, e, a): a holds the weights of attention over the memory's first `dim` columns, and e is
    what a head reads, tanh(W [h; context] + b). A child's LSTM takes [x; e] of its parent.

    With `links`, at least one for each position, the weights are multiplied by the parent's, after a move that h
    chooses: stay, follow a link of the memory, or jump anywhere. Child k leans towards link k.
    Without `attention`, the state is (h, c, e) and e = tanh(W h + b).
    """

    def __init__(
        self,
        dim: int,
        input_dim: int | None = None,
        rng: Seed = None,
        max_children: int = 2,
        links: int = 0,
        attention: bool = True,
    ) -> None:
        super().__init__(dim, input_dim, rng)
        self.max_children, self.links, self.attention = max_children, links, attention
        self.lstm = [LSTMGates(self, self.input_dim + dim) for _ in range(max_children)]
        self.W, self.b = self.weight(dim, (1 + attention) * dim), self.weight(dim)
        self.A = self.weight(dim, dim) if attention else None
        self.G = self.weight(links + 2, dim) if attention and links else None

    def child(self, parent: tuple[Tensor, ...], x: Tensor, position: int, memory: Any = None) -> tuple[Tensor, ...]:
        h, c = self.lstm[position](concat(x, parent[2]), *parent[:2])
        if self.A is None:
            return h, c, tanh(self.W @ h + self.b)
        rows = memory[: self.dim]
        a = memory.softmax(rows.dot(self.A @ h))
        if self.G is not None:
            moves = [parent[3], *(memory.move(parent[3], link) for link in range(self.links))]
            *shares, jump = softmax(self.G @ h + np.eye(self.links + 2)[1 + position])
            a *= sum((share * moved for share, moved in zip(shares, moves, strict=True)), jump * _JUMP + _FLOOR)
            a /= a.sum()
        return h, c, tanh(self.W @ concat(h, rows.mix(a)) + self.b), a

    def penalty(self, state: tuple[Tensor, ...]) -> Tensor | float:
        """To add to a node's loss. It keeps all moves open at nodes that gain nothing from a firm choice, so that
        training can find routes of several moves."""
        if self.G is None or not is_training():
            return 0.0
        logits = self.G @ state[0]
        return _FIRMNESS_COST * dot(logits, logits)

    def start(self, h: Tensor, c: Tensor, rows: np.ndarray, width: int) -> tuple[Any, ...]:
        """A state for each tree to unfold from, whose attention rests on that row of its run."""
        return (h, c, np.zeros(h.shape), np.arange(width) == rows[:, None])[: 3 + self.attention]

    def output(self, state: tuple[Tensor, ...]) -> Tensor:
        return state[2]
