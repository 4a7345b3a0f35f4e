"""The Child-Sum Tree-LSTM (Tai, Socher and Manning, 2015)."""

from ..autodiff import Tensor, concat, sigmoid, split, tanh
from ..structure import Cell, sum_children
from ..structure.cell import Seed
from .treelstm import Memory


class ChildSumTreeLSTM(Cell):
    """The state is (h, c). A node has any number of children, in no order, and may have a word."""

    state_parts = 2

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.U, self.b = self.weight(3 * dim, self.input_dim), self.weight(3 * dim, dim), self.weight(3 * dim)
        self.W_f, self.U_f, self.b_f = self.weight(dim, self.input_dim), self.weight(dim, dim), self.weight(dim)

    def word(self, x: Tensor) -> Tensor:
        return concat(self.W @ x, self.W_f @ x)

    def node(self, x: Tensor, children: Memory) -> Memory:
        (h_k, c_k), Wx = children, x[: 3 * self.dim]
        i, o, u = split(Wx + self.b + self.U @ sum_children(h_k), 3)
        f_k = self.forget_gate(x, h_k)
        c = sigmoid(i) * tanh(u) + sum_children(f_k * c_k)
        return sigmoid(o) * tanh(c), c

    def forget_gate(self, x: Tensor, h_k: Tensor) -> Tensor:
        """For one child. `x` is its parent's, from `word`."""
        return sigmoid(x[3 * self.dim :] + self.b_f + self.U_f @ h_k)
