"""The decoder of the unfolding recursive autoencoder (Socher et al., 2011)."""

import numpy as np

from ..autodiff import Parameter, Tensor, dot, tanh
from ..structure import Cell
from ..structure.cell import Seed


class Decoder(Cell):
    """[a'; b'] = tanh(W p + b), for `unfold`. W and b are kept as halves, one for each child."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W = [Parameter(np.eye(dim) / 2 + self.rng.normal(0, 0.01, (dim, dim))) for _ in range(self.max_children)]
        self.b = [self.weight(dim) for _ in range(self.max_children)]
        self.P = None if self.input_dim == dim else self.weight(self.input_dim, dim)

    def child(self, parent: Tensor, position: int) -> Tensor:
        return tanh(self.W[position] @ parent + self.b[position])

    def squared_error(self, state: Tensor, target: Tensor) -> Tensor:
        """A head. The target is a word vector and then its weight. A state is projected if words are not as wide."""
        difference = (state if self.P is None else self.P @ state) - target[:-1]
        return dot(difference, difference) * target[-1]
