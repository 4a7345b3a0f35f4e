"""The LSTM (Hochreiter and Schmidhuber, 1997, with a forget gate): a Tree-LSTM whose tree is a chain."""

from ..structure.cell import Seed
from .childsum import ChildSumTreeLSTM


class LSTM(ChildSumTreeLSTM):
    """With one child at each node, the Child-Sum equations are the LSTM's."""

    reads_chains = True

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.b_f.data += 1  # chains are long, so start by remembering
