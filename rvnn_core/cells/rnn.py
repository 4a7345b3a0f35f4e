"""The simple recurrent network (Elman, 1990): a recursive one whose tree is a chain."""

from ..autodiff import Tensor, tanh
from ..structure import Cell
from ..structure.cell import Seed


class RNN(Cell):
    """h_t = tanh(W x_t + U h_(t-1) + b). The first word is the leaf, and the last is the root."""

    reads_chains = True

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.U, self.b = self.weight(dim, self.input_dim), self.weight(dim, dim), self.weight(dim)

    def leaf(self, x: Tensor) -> Tensor:
        return tanh(self.W @ x + self.b)

    def unary(self, x: Tensor, h: Tensor) -> Tensor:
        return tanh(self.W @ x + self.b + self.U @ h)
