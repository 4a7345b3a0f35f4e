"""The matrix-vector recursive network (Socher, Huval, Manning and Ng, 2012)."""

import numpy as np

from ..autodiff import Parameter, Tensor, concat
from ..structure.cell import Seed, checked_count
from .treernn import TreeRNN, mean_of_children

Meaning = tuple[Tensor, Tensor]


class MVRNN(TreeRNN):
    """A node is a vector and a matrix, and each child's matrix acts on the other's vector.

        p = tanh(W [B a; A b] + b)        P = W_M [A; B]

    A word's matrix is U V + diag(1 + d). Its input row is [vector, U, V, d], so it starts as the identity.
    """

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None, rank: int = 3) -> None:
        super().__init__(dim, input_dim, rng)
        self.rank = checked_count("rank", rank)
        self.W_M = Parameter(mean_of_children(dim, self.rng), rate_scale=0.1)

    def word_extras(self, words: int) -> np.ndarray:
        extras = np.zeros((words, (2 * self.rank + 1) * self.dim), np.float32)
        extras[:, : self.rank * self.dim] = self.rng.normal(0, 0.01, (words, self.rank * self.dim))
        return extras

    def leaf(self, x: Tensor) -> Meaning:  # type: ignore[override]
        n, factors = self.dim, x[self.input_dim :].reshape(2 * self.rank + 1, self.dim)
        u, v, d = factors[: self.rank], factors[self.rank : -1], factors[-1]
        return super().leaf(x[: self.input_dim]), u.T @ v + np.eye(n) * (1 + d)

    def binary(self, left: Meaning, right: Meaning) -> Meaning:  # type: ignore[override]
        (a, A), (b, B) = left, right
        return super().binary(B @ a, A @ b), self.W_M @ concat(A, B, axis=0)
