"""What the classifier and the regressor share: a head on the roots, or on every node, of single trees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..structure.recording import Head
from ..training.loop import Task
from ..trees import Forest, as_forest
from ..trees.forest import Trees
from ..trees.names import describe
from .encoded import Encoded
from .encoder import Encoder
from .recipes import FOR_FIELDS, Recipe
from .tree_model import TreeModel


@dataclass(repr=False, eq=False)
class Predictor(TreeModel):
    """TreeModel lists the other settings.

    pooling             What the head reads: root, the node's own vector; or the mean or max over its subtree.
    fields              The names of the nodes' fields to read, with commas between; by default all.
    scaling             Of numeric fields: auto, standard, robust, log or none.
    """

    _: KW_ONLY
    pooling: str = "root"
    fields: str | Sequence[str] | None = None
    scaling: str | Mapping[str, str] = "auto"

    _recipe_for_fields: ClassVar[Recipe | None] = FOR_FIELDS  # None keeps `_default_recipe`

    def transform(self, trees: Trees) -> np.ndarray:
        """(trees, dim): each tree's vector."""
        return self.network_.vectors(self._forest(trees))

    def transform_nodes(self, trees: Trees) -> list[np.ndarray]:
        """For each tree, (nodes, dim): its nodes' vectors, in the order of `predict_nodes`."""
        forest = self._forest(trees)
        return by_tree(forest, self._at_nodes(forest, self.network_.output, self.network_.cell.dim))

    def _forest(self, trees: Trees) -> Forest:
        return as_forest(trees)

    def _defaults_on(self, forest: Forest) -> Recipe:
        named = self.fields is not None
        reads_fields = bool(self.fields) if named else bool(forest.fields) or forest.tokens.max() < 0
        return (reads_fields and self._recipe_for_fields) or super()._defaults_on(forest)

    def _at_nodes(self, forest: Forest, head: Head, width: int) -> np.ndarray:
        if self.network_.cell.reads_chains:
            raise InputError("this model's cell reads the words as a chain, so it has no prediction for a tree's nodes")
        return self.network_.results(forest, head, "nodes", width)


def by_tree(forest: Forest, rows: np.ndarray) -> list[np.ndarray]:
    """From a row for each node in post-order, each tree's rows in the caller's order."""
    rows = rows if forest.numbering is None else rows[forest.node_order()]
    return [rows[start:end] for start, end in pairwise(forest.offsets.tolist())]


def checked_weights(weights: Any, trees: int) -> np.ndarray | None:
    if weights is None:
        return None
    try:
        checked = np.array(weights, float)
    except (TypeError, ValueError):
        checked = np.empty(())
    if checked.shape != (trees,):
        raise InputError(f"sample_weight must be {trees} numbers, one for each tree, not {describe(weights)}")
    for tree in np.flatnonzero(~(np.isfinite(checked) & (checked >= 0)))[:1]:
        raise InputError(f"sample_weight[{tree}] is {checked[tree]:g}; a weight is finite and not negative")
    if not checked.any():
        raise InputError("every sample_weight is 0")
    return checked / checked.max()


def spread(weights: np.ndarray | None, forest: Forest, rows: int) -> np.ndarray:
    """Each tree's weight on that many rows: one for each tree, or one for each node."""
    weights = np.ones(len(forest)) if weights is None else weights
    return weights if rows == len(forest) else np.repeat(weights, np.diff(forest.offsets))


def supervised_task(
    network: Encoder,
    trees: Encoded,
    targets: np.ndarray,
    known: np.ndarray,
    weights: np.ndarray | None,
    rng: np.random.Generator,
) -> Task:
    """`targets`, the mask `known` and `weights` have a row for each tree or for each node."""
    roots = trees.forest.roots
    if len(targets) != len(roots) and known.sum() == known[roots].sum():
        targets, known, weights = targets[roots], known[roots], None if weights is None else weights[roots]
    at, loss = "roots" if len(targets) == len(roots) else "nodes", network.head.loss
    if weights is not None:
        if not weights[known].any():
            raise InputError("every target has a weight of 0, so there is nothing to learn")
        # With a mean of 1, they leave the learning rates their meaning.
        targets, loss = np.column_stack([targets, weights * known / weights[known].mean()]), network.head.weighted_loss
    wanted, shuffled = targets.astype(network.dtype), network.shuffler(trees, rng)

    def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Encoded, np.ndarray]]:
        for group, (batch, nodes) in zip(groups, shuffled(groups), strict=True):
            yield batch, wanted.take(group if at == "roots" else nodes, 0)

    return Task(
        len(roots),
        batches,
        lambda batch: network.fold(batch[0], loss, at, batch[1], rng),
        data=[trees, wanted],
        sizes=trees.sizes,
        rows=network.rows_used(trees.ids),
        is_one_fold=network.features is None and network.pool is None and not hasattr(network.cell, "word"),
    )
