"""The baseline with no weights and no use for structure."""

from ..autodiff import Tensor, maximum
from ..structure import Cell, sum_children
from ..structure.cell import Seed

Total = tuple[Tensor, Tensor]


class Average(Cell):
    """The mean of the word vectors in a subtree, projected if they are not `dim` wide. The state is (sum, count)."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.P = None if self.input_dim == dim else self.weight(dim, self.input_dim)

    def leaf(self, x: Tensor) -> Total:
        return x if self.P is None else self.P @ x, abs(x).max() > 0  # a node with no word gets zeros

    def node(self, x: Tensor, children: Total) -> Total:
        (vector, count), (vectors, counts) = self.leaf(x), children
        return vector + sum_children(vectors), count + sum_children(counts)

    def root_from_sum(self, total: Tensor, count: Tensor) -> Total:
        return self.leaf(total)[0], count

    def output(self, state: Total) -> Tensor:
        total, count = state
        return total / maximum(count, 1)[..., None]
