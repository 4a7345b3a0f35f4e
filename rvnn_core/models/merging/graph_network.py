"""The weights of a parser of graphs, and the passes that give each node its class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...autodiff import Parameter, Tensor, absolute, concat, log, sigmoid, softmax, split, tanh
from ...structure import Cell, fold, unfold
from ...structure.cell import Seed
from ...structure.merging import Merges
from ...structure.step import COPY, take_rows
from ...training import cross_entropy
from ...trees.reshape import lone_nodes
from ..base.cell_choice import built
from ..base.layers import ACTIVATIONS, FeedForward
from ..base.network import Network
from ..base.recipes import Recipe
from .head import MergeHead

Region = tuple[Tensor, Tensor, Tensor]


class RegionRNN(Cell):
    """p = tanh(W [m; |m_a - m_b|] + S log [n; n_a n_b / n] + b), where m is the mean over a part's n leaves.

    The state is (p, m, n). A mean forgets no leaf, however deep the tree, and regions grow into very deep ones.
    """

    symmetric = True  # so a search need not try both orders of the children

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.P, self.b_leaf = self.weight(dim, self.input_dim), self.weight(dim)
        self.W = Parameter(np.eye(dim, 2 * dim) + self.rng.normal(0, 0.3 / np.sqrt(dim), (dim, 2 * dim)))
        self.S, self.b = self.weight(dim, 2, std=0.05), self.weight(dim)

    def leaf(self, x: Tensor) -> Region:
        m = tanh(self.P @ x + self.b_leaf)
        return m, m, m[:1] * 0 + 1

    def binary(self, left: Region, right: Region) -> Region:
        (_, m_a, n_a), (_, m_b, n_b) = left, right
        n, gap = n_a + n_b, m_a - m_b
        m = m_b + gap * (n_a / n)
        return tanh(self.W @ concat(m, absolute(gap)) + self.S @ log(concat(n, n_a * n_b / n)) + self.b), m, n


class Descent(Cell):
    """Carries context down a tree (Sharma et al., 2014). A gate says how much of it each node's vector replaces."""

    def __init__(self, dim: int, rng: Seed) -> None:
        super().__init__(dim, dim, rng)
        self.W, self.b = self.weight(2 * dim, 2 * dim), self.weight(2 * dim)
        self.b.data[:dim] = np.linspace(-5, 1, dim)  # some numbers start out remembering the root, and some the parent

    def child(self, parent: Tensor, position: int, x: Tensor) -> Tensor:
        gate, news = split(self.W @ concat(parent, x) + self.b, 2)
        return parent + sigmoid(gate) * (tanh(news) + x - parent)


class Reader(Cell):
    """The layer between a node's features and the cell."""

    def __init__(self, dim: int, input_dim: int, rng: Seed, activation: str) -> None:
        super().__init__(dim, input_dim, rng)
        self.W, self.b, self.activation = self.weight(dim, input_dim), self.weight(dim), ACTIVATIONS[activation]

    def leaf(self, x: Tensor) -> Tensor:
        return self.activation(self.W @ x + self.b)


class GraphNetwork(Network):
    def __init__(
        self,
        recipe: Recipe,
        choice: type[Cell] | Cell,
        options: dict[str, Any],
        width: int,
        classes: int,
        ancestors: bool,
        rng: np.random.Generator,
    ) -> None:
        self.recipe, self.options, leaf_dim = recipe, options, getattr(choice, "input_dim", recipe.hidden or recipe.dim)
        self.cell = built(choice, recipe.dim, leaf_dim, rng, options)
        dim, extras = self.cell.dim, self.cell.word_extras(1).shape[1]
        self.reader = Reader(leaf_dim + extras, width, rng, recipe.activation)
        self.head = MergeHead(self.cell, FeedForward([dim, classes], "tanh", 0.0, self.dtype, rng) if classes else None)
        self.descent = Descent(dim, rng) if classes and ancestors else None
        self.layers = self.feed_forward(self.reader.dim + dim * ancestors, classes, rng) if classes else None
        self.astype(self.dtype)

    def leaves(self, features: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        """The cell's input at each leaf. `rng` turns dropout on."""
        forest, rate = lone_nodes(len(features)), self.recipe.input_dropout
        return fold(self.reader, forest, features, training=rng is not None, input_dropout=rate, rng=rng)

    def classify(
        self,
        leaves: Tensor,
        found: Merges | None,
        targets: np.ndarray | None = None,
        rng: np.random.Generator | None = None,
    ) -> Tensor:
        """Each leaf's distribution or, with `targets`, its loss. With a descent, it also sees the tree above it."""
        if self.descent is not None and found is not None:
            vectors = found.fold(self.cell, leaves, head=self.cell.output, training=rng is not None, rng=rng)
            roots = take_rows(vectors, found.forest.roots)
            context = unfold(self.descent, found.forest, roots, inputs=vectors, at="leaves")
            leaves = concat(leaves, take_rows(context, found.leaves[found.leaves >= 0].argsort()))
        head = None if self.layers is None else _Softmax(self.layers)
        return fold(
            COPY, lone_nodes(len(leaves)), leaves, head=head, targets=targets, training=rng is not None, rng=rng
        )


@dataclass(frozen=True)
class _Softmax:
    """A head that gives the distribution or, with a target, its loss. Equal ones share a recording."""

    layers: FeedForward

    def __call__(self, x: Tensor, target: Tensor | None = None) -> Tensor:
        return softmax(self.layers(x)) if target is None else cross_entropy(self.layers(x), target)
