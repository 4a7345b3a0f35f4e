"""Attention over any number of children."""

from ..autodiff import Tensor, tanh
from ..structure import Cell, softmax_children, sum_children
from ..structure.cell import Seed


class ChildAttention(Cell):
    """a_k = softmax_k(v · tanh(K h_k + Q x)), and h = tanh(W x + U Σ a_k h_k + b)."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.K, self.Q, self.v = (
            self.weight(dim, dim),
            self.weight(dim, self.input_dim),
            self.weight(dim, std=dim**-0.5),
        )
        self.W, self.U, self.b = self.weight(dim, self.input_dim), self.weight(dim, dim), self.weight(dim)

    def node(self, x: Tensor, h_k: Tensor) -> Tensor:
        a_k = softmax_children(self.v @ tanh(self.K @ h_k + self.Q @ x))
        return tanh(self.W @ x + self.b + self.U @ sum_children(a_k * h_k))
