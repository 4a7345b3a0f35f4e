"""What the classifier and the regressor share: a head on the roots, or on every node, of single trees."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ...errors import InputError
from ...structure import Cell
from ...structure.recording import Head
from ...training.loop import Task
from ...training.progress import Progress
from ...trees import Forest, Tree, as_forest
from ...trees.names import describe
from ..base.cell_choice import CellChoice
from ..base.estimator import Estimator, load
from ..base.recipes import FOR_FIELDS, Recipe, recipe_for
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..text.model import Examples, TextModel, unknown_rate
from ..text.reader import TextReader
from . import transfer


class Start(NamedTuple):
    """What `fit` begins with."""

    train: Forest
    dev: Forest | None
    is_text: bool  # whether `train` came as text
    reader: TextReader | None
    source: Any  # the model of `init`, or None


class Reads(NamedTuple):
    """What a model reads beyond trees of words, which its defaults may depend on."""

    fields: bool = False
    text: bool = False


WORDS = Reads()


@dataclass(repr=False, eq=False)
class Predictor(TextModel):
    """TextModel and TreeModel list the other settings.

    init                Start from this trained model or its file; sentiment is the bundled one.
    pooling             What the head reads: root, the node's own vector; or the mean or max over its subtree.
    fields              The names of the nodes' fields to read, with commas between; by default all.
    scaling             Of numeric fields: auto, standard, robust, log or none.
    """

    cell: CellChoice = transfer.RNTN
    _: KW_ONLY
    init: str | Any | None = None
    pooling: str = transfer.ROOT
    fields: str | Sequence[str] | None = None
    scaling: str | Mapping[str, str] = "auto"

    def transform(self, trees: Examples) -> np.ndarray:
        """(trees, dim): each tree's vector."""
        return self._at_roots(trees, self.network_.output, self.network_.cell.dim)

    def transform_nodes(self, trees: Examples) -> list[np.ndarray]:
        """For each tree, (nodes, dim): its nodes' vectors, in the order of `predict_nodes`."""
        forest = self._forest(trees)
        return by_tree(forest, self._at_nodes(forest, self.network_.output, self.network_.cell.dim))

    def __sklearn_clone__(self) -> Self:
        """A trained `init` or `parser` is a setting, which must stay trained."""
        from sklearn.base import clone  # only scikit-learn itself asks

        settings = self.get_params()
        kept = {name: settings.pop(name) for name in ("init", "parser")}
        return type(self)(**kept, **{name: clone(value, safe=False) for name, value in settings.items()})

    def _start(self, trees: Examples, y: Any, dev: Examples | None, dev_y: Any) -> Start:
        source = self.init if isinstance(self.init, Estimator | None) else None
        if isinstance(self.init, str | os.PathLike):
            source = load(self.init)
        if self.init is not None and not (isinstance(source, Predictor) and hasattr(source, "network_")):
            raise InputError(
                "init must be sentiment, or a trained TreeClassifier or TreeRegressor or its file, "
                f"not {describe(source or self.init)}"
            )
        inputs = [self._sorted_out(given) for given in (trees, dev)]
        if inputs[0][1] and y is None:
            raise InputError("item 0 is a text, not a Tree that holds labels; pass y, with a label for each text")
        if inputs[1][1] and dev_y is None:
            raise InputError("dev holds texts, which have no labels; pass dev_y, with a label for each")
        older = vars(source).get("reader_") if source else None
        reader = None
        if (
            older
            or any(is_text for _, is_text in inputs)
            or (self.tokenizer, self.parser, self.lowercase) != (None,) * 3
        ):
            reader = self._new_reader(older, lowercase=inputs[0][1] and self.vectors is None and source is None)
        train, held_out = (reader.forest(given) if reader and is_text else given for given, is_text in inputs)
        return Start(as_forest(train), None if dev is None else as_forest(held_out), inputs[0][1], reader, source)

    def _default_recipe(self, cell: type[Cell], has_vectors: bool, reads: Reads = WORDS) -> Recipe:
        return FOR_FIELDS if reads.fields else super()._default_recipe(cell, has_vectors)

    def _network(self, start: Start) -> tuple[Encoder, np.random.Generator]:
        """Without its head."""
        progress = Progress(self.verbose)
        if start.source is None:
            has_fields = bool(start.train.fields) or start.train.tokens.max() < 0
            reads = Reads(has_fields if self.fields is None else bool(self.fields), start.is_text)
            defaults = self._default_recipe(Encoder.kind_of(self.cell), self.vectors is not None, reads)
            network, rng = self._begin(start.train, defaults)
        else:
            recipe, rng = recipe_for(transfer.recipe_after(start.source.network_), vars(self)), self._generator()
            rate = unknown_rate(start.source.network_.vocabulary, [start.train])
            progress.say(f"{rate:.1%} of the training set's words are unknown to init")
            network = transfer.continued(start.source.network_, start.train, vars(self), recipe, progress)
        if start.is_text and start.dev is not None:
            progress.say(f"{unknown_rate(network.vocabulary, [start.dev]):.1%} of the dev set's words are unknown")
        return network, rng

    def _at_roots(self, trees: Examples, head: Head, width: int) -> np.ndarray:
        if isinstance(trees, (Forest, Tree)):  # a lone tree takes less time than asking whether it is text
            return self.network_.results(trees, head, "roots", width)
        results = [self.network_.results(forest, head, "roots", width) for forest in self._forests(trees)]
        return results[0] if len(results) == 1 else np.concatenate(results)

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
        only_folds=network.only_folds,
    )
