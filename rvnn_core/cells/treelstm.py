"""The binary Tree-LSTM (Tai, Socher and Manning, 2015)."""

from ..autodiff import Tensor, concat, sigmoid, split, tanh
from ..structure import Cell
from ..structure.cell import Seed

Memory = tuple[Tensor, Tensor]


class TreeLSTM(Cell):
    """The state is (h, c). Words enter at the leaves, and each child has a forget gate of its own."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.b_leaf = self.weight(3 * dim, self.input_dim), self.weight(3 * dim)
        self.U, self.b = self.weight(5 * dim, 2 * dim), self.weight(5 * dim)

    def leaf(self, x: Tensor) -> Memory:
        i, o, u = split(self.W @ x + self.b_leaf, 3)
        c = sigmoid(i) * tanh(u)
        return sigmoid(o) * tanh(c), c

    def binary(self, left: Memory, right: Memory) -> Memory:
        (h_left, c_left), (h_right, c_right) = left, right
        i, o, f_left, f_right, u = split(self.U @ concat(h_left, h_right) + self.b, 5)
        c = sigmoid(i) * tanh(u) + sigmoid(f_left) * c_left + sigmoid(f_right) * c_right
        return sigmoid(o) * tanh(c), c
