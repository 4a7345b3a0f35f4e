"""A node's vector as the mean or the maximum of those in its subtree. It is a second fold, over the first's results."""

from ...autodiff import Tensor, concat, maximum, where
from ...cells import Average
from ...structure import Cell, max_children, sum_children

Pooled = tuple[Tensor, Tensor]
_LOWEST = -1e30


class Pool(Cell):
    """The state is (pooled vector, count). A node that does not count has no input, so its x is zeros."""

    def __init__(self, inner: Cell) -> None:
        super().__init__(inner.dim, inner.dim + 1, 0)
        self.read = inner.output

    def marked(self, state: object) -> Tensor:
        """The head of the first fold: a node's vector and a 1."""
        return concat(self.read(state), [1.0])  # type: ignore[arg-type]


class MeanPool(Pool):
    output = Average.output

    def leaf(self, x: Tensor) -> Pooled:
        return x[:-1], x[-1]

    def node(self, x: Tensor, children: Pooled) -> Pooled:
        return x[:-1] + sum_children(children[0]), x[-1] + sum_children(children[1])


class MaxPool(Pool):
    def leaf(self, x: Tensor) -> Pooled:
        return where(x[-1], x[:-1], _LOWEST), x[-1]

    def node(self, x: Tensor, children: Pooled) -> Pooled:
        vector, count = self.leaf(x)
        return maximum(vector, max_children(children[0])), count + sum_children(children[1])

    def output(self, state: Pooled) -> Tensor:
        return where(state[1] > 0, state[0], 0.0)


POOLS: dict[str, type[Pool] | None] = {"root": None, "mean": MeanPool, "max": MaxPool}
