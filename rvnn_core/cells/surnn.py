"""The syntactically untied recursive network (Socher, Bauer, Manning and Ng, 2013)."""

import numpy as np

from ..autodiff import Parameter, Tensor, concat, tanh
from ..structure.categories import Category
from ..structure.cell import Seed
from .treernn import TreeRNN, mean_of_children


class SURNN(TreeRNN):
    """p = tanh(W_BC [b; c] + b_BC), where a node's `category` numbers the pair B, C of its children's categories."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None, categories: int = 1) -> None:
        super().__init__(dim, input_dim, rng)
        self.categories = categories
        self.W = Parameter(np.stack([mean_of_children(dim, self.rng) for _ in range(categories)]))
        self.b = self.weight(categories, dim, std=0)

    def binary(self, left: Tensor, right: Tensor, category: Category) -> Tensor:  # type: ignore[override]
        return tanh(self.W[category] @ concat(left, right) + self.b[category])


class ContextSURNN(SURNN):
    """p = tanh(W_BC [b; c] + b_BC + x), where x is the node's own input. A lone child is both b and c."""

    def unary(self, child: Tensor, category: Category, x: Tensor) -> Tensor:
        return self.binary(child, child, category, x)

    def binary(self, left: Tensor, right: Tensor, category: Category, x: Tensor) -> Tensor:  # type: ignore[override]
        return tanh(self.W[category] @ concat(left, right) + self.b[category] + x)
