"""The simple cell of the QCD-aware recursive network (Louppe, Cho, Becot and Cranmer, 2017)."""

from ..autodiff import Tensor, concat, relu
from ..structure import Cell
from ..structure.cell import Seed
from .treernn import mean_of_children


class SimpleRecNN(Cell):
    """h = relu(W_h [h_L; h_R; u] + b_h), where u = relu(W_u x + b_u) embeds the node's own input. A leaf is its u."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W_u, self.b_u = self.weight(dim, self.input_dim), self.weight(dim)
        self.W_h, self.b_h = self.weight(dim, 3 * dim), self.weight(dim)
        self.W_h.data[:, : 2 * dim] += mean_of_children(dim, self.rng)  # so that deep leaves reach the root

    def leaf(self, x: Tensor) -> Tensor:
        return relu(self.W_u @ x + self.b_u)

    def binary(self, left: Tensor, right: Tensor, x: Tensor) -> Tensor:
        return relu(self.W_h @ concat(left, right, self.leaf(x)) + self.b_h)
