"""A weight chosen by a node's category: `self.W[category]`."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ..autodiff import Tensor
from ..autodiff.arrays import Array, Shape, sum_rows
from ..autodiff.linalg import SummedOverRows
from ..autodiff.shaping import Selector
from ..errors import RecordingError
from .scopes import Context, Structural
from .symbols import Scope


class Category(Selector):
    """What a cell's method gets for its parameter `category`. It can only index a weight."""

    def select(self, table: Tensor) -> Tensor:
        if table.per_node or not table.ndim:
            raise RecordingError("a category indexes the first axis of a weight, as in self.W[category]")
        return Pick()(table)

    def __eq__(self, other: object = None) -> NoReturn:
        raise RecordingError("a cell cannot branch on its category; use it to index a weight, as in self.W[category]")

    __bool__ = __index__ = __hash__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__


class Pick(Structural):
    """The row of the node's category, or zeros for -1."""

    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return Scope.SHARED, Scope.NODE

    def shape(self, given: Shape) -> Shape:
        return given[1:]

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        padded = np.concatenate([np.zeros_like(x[:1]), x])
        return padded[context.categories[context.level.nodes] + 1]

    def backward(self, grad: Tensor, out: Tensor, table: Tensor) -> list[Tensor]:
        return [SumByCategory(len(table))(grad)]


@dataclass
class SumByCategory(Structural, SummedOverRows):
    count: int

    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return Scope.NODE, Scope.SHARED

    def shape(self, given: Shape) -> Shape:
        return (self.count, *given)

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        return sum_rows(x, context.categories[context.level.nodes] + 1, self.count + 1)[1:]
