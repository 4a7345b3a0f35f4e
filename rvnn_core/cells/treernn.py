"""The plain recursive network (Goller and Küchler, 1996; Socher et al., 2011)."""

import numpy as np

from ..autodiff import Parameter, Tensor, concat, tanh
from ..structure import Cell
from ..structure.cell import Seed


def mean_of_children(dim: int, rng: np.random.Generator) -> np.ndarray:
    """[I I] / 2 and a little noise: where a composition matrix starts."""
    return np.hstack([np.eye(dim), np.eye(dim)]) / 2 + rng.normal(0, 0.01, (dim, 2 * dim))


class TreeRNN(Cell):
    """p = tanh(W [a; b] + b). A leaf is tanh of its word vector, projected first if that is not `dim` wide."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W = Parameter(mean_of_children(dim, self.rng))
        self.b = self.weight(dim)
        self.P = None if self.input_dim == dim else self.weight(dim, self.input_dim)

    def leaf(self, x: Tensor) -> Tensor:
        return tanh(x if self.P is None else self.P @ x)

    def binary(self, left: Tensor, right: Tensor) -> Tensor:
        return tanh(self.W @ concat(left, right) + self.b)
