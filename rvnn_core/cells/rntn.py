"""The recursive neural tensor network (Socher et al., 2013)."""

from ..autodiff import Tensor, concat, quadratic, tanh
from ..structure.cell import Seed
from .treernn import TreeRNN


class RNTN(TreeRNN):
    """p = tanh(xᵀ V x + W x + b) with x = [a; b]."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        # Each output sums (2 dim)² entries of V. At W's rate they swamp it, and accuracy falls by ten points.
        self.V = self.weight(dim, 2 * dim, 2 * dim, std=0.001, rate_scale=0.05)

    def binary(self, left: Tensor, right: Tensor) -> Tensor:
        x = concat(left, right)
        return tanh(self.W @ x + self.b + quadratic(self.V, x))
