"""The N-ary Tree-LSTM (Tai, Socher and Manning, 2015)."""

from collections.abc import Iterator

import numpy as np

from ..autodiff import Tensor, concat, sigmoid, split, tanh
from ..structure import Cell, dropout
from ..structure.cell import Seed, checked_count, checked_rate

Memory = tuple[Tensor, Tensor]


class TreeLSTM(Cell):
    """The state is (h, c). Words enter at the leaves, and each of N ordered children has a forget gate of its own.

    A node with fewer than N children gets zeros for the rest. `update_dropout` acts on the candidate u.
    """

    def __init__(
        self,
        dim: int,
        input_dim: int | None = None,
        rng: Seed = None,
        max_children: int = 2,
        update_dropout: float = 0.0,
    ) -> None:
        super().__init__(dim, input_dim, rng)
        self.max_children = checked_count("max_children", max_children)
        self.update_dropout = checked_rate("update_dropout", update_dropout)
        self.W, self.b_leaf = self.weight(3 * dim, self.input_dim), self.weight(3 * dim)
        self.U, self.b = (
            self.weight((max_children + 3) * dim, max_children * dim),
            self.weight((max_children + 3) * dim),
        )

    def leaf(self, x: Tensor) -> Memory:
        i, o, u = split(self.W @ x + self.b_leaf, 3)
        c = sigmoid(i) * tanh(u)
        return sigmoid(o) * tanh(c), c

    def branch(self, *children: Memory) -> Memory:
        i, o, f, u = self.gates(*(h for h, _ in children))
        c = sigmoid(i) * dropout(tanh(u), self.update_dropout)
        for f_k, (_, c_k) in zip(f, children, strict=True):
            c += f_k * c_k
        return sigmoid(o) * tanh(c), c

    def gates(self, *h: Tensor) -> tuple[Tensor, Tensor, Iterator[Tensor], Tensor]:
        """i, o and u before their activations, and each child's forget gate, computed only when it is used."""
        missing = [np.zeros(self.dim)] * (self.max_children - len(h))
        i, o, *f, u = split(self.U @ concat(*h, *missing) + self.b, self.max_children + 3)
        return i, o, map(sigmoid, f[: len(h)]), u
