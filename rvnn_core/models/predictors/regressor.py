"""Numbers for each tree, or for each of its nodes."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ...errors import InputError
from ...structure import Cell
from ...training.progress import Progress
from ...training.scores import metrics
from ...trees import Forest
from ...trees.forest import nonempty_forest
from ...trees.names import as_list, describe
from ..base.cell_choice import CellChoice
from ..base.recipes import FOR_FIELDS, FOR_TEXT_REGRESSION, Recipe
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..encoding.scaling import Scaler
from ..text.model import Examples
from .heads import AbsoluteErrorHead, SquaredErrorHead
from .predictor import WORDS, Predictor, Reads, by_tree, checked_weights, spread, supervised_task
from .transfer import CHILDSUM, inherit_head

_HEADS = {"squared": SquaredErrorHead, "absolute": AbsoluteErrorHead}
_TARGET_SCALINGS = ("standard", "robust", "log", "none")
_LEAST_TO_SPLIT, _HELD_OUT_SHARE = 100, 0.15


class NodeValues(NamedTuple):
    """What a regressor's `predict_nodes` gives for one tree.

    One tree's nodes, in the order in which the caller gave them. For a bracketed tree that is post-order.
    """

    spans: np.ndarray  # (nodes, 2): the node covers tree.words[start:end]
    values: np.ndarray  # (nodes,), or (nodes, outputs)


class Targets(NamedTuple):
    trees: Encoded
    values: np.ndarray  # a row for each tree or for each encoded node; NaN where there is none


@dataclass(repr=False, eq=False)
class TreeRegressor(Predictor):
    """A recursive network that predicts one number or several. Predictor lists the other settings.

    target_scaling      How targets are scaled for training: standard, robust, log or none.
    loss                The error of the scaled targets: squared, or absolute, which outliers move less.

    >>> import rvnn_core as rv
    >>> sums = rv.from_nested([("+", 1, 2), ("+", 2, ("+", 3, 4))], heads=True)
    >>> TreeRegressor(epochs=200, verbose=False).fit(sums, [3, 9]).predict(sums).round().tolist()
    [3.0, 9.0]
    """

    cell: CellChoice = CHILDSUM
    _: KW_ONLY
    target_scaling: str = "standard"
    loss: str = "squared"

    _role = "regressor"

    def fit(
        self,
        trees: Examples,
        y: Any = None,
        *,
        dev: Examples | None = None,
        dev_y: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train on the trees' numeric labels, or on `y`: a number, or a row of them, for each root.

        With `dev`, training stops early and keeps the weights of the epoch with the lowest loss there.
        """
        self._check_dev(dev, dev_y)
        for name, choices in (("target_scaling", _TARGET_SCALINGS), ("loss", tuple(_HEADS))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        start = self._start(trees, y, dev, dev_y)
        forest = nonempty_forest(start.train)
        given, weights = _values(forest, y, "y", "the training set"), checked_weights(sample_weight, len(forest))
        unguarded = start.is_text and start.dev is None and start.source is None and self.epochs is None
        if unguarded and len(forest) >= _LEAST_TO_SPLIT:
            # Left to run, it learns its texts by heart, and then predicts worse than their mean does.
            held = np.random.default_rng(0).permutation(len(forest)) < _HELD_OUT_SHARE * len(forest)
            Progress(self.verbose).say(f"{held.sum():,} texts are held out to pick the epoch; set epochs to use all")
            start, y, dev_y = start._replace(train=forest[~held], dev=forest[held]), given[~held], given[held]
            forest, weights = start.train, None if weights is None else weights[~held]
        network, rng = self._network(start)
        encoded, values = _targets(network, forest, y, "y", "the training set")
        known = ~np.isnan(values[:, 0])
        scaler = Scaler.fitted(values[known], self.target_scaling)
        network.head = _HEADS[self.loss](network, values.shape[1], rng)
        scaled = np.nan_to_num(scaler.scale(values))
        if start.source is not None:
            roots = slice(None) if len(values) == len(forest) else encoded.forest.roots
            rows = np.where(known[roots, None], scaled[roots], np.nan)
            inherit_head(network, start.source.network_, encoded, rows, lambda outputs: outputs)
        task = supervised_task(network, encoded, scaled, known, spread(weights, encoded.forest, len(values)), rng)
        if start.dev is not None:
            held_out = _targets(network, nonempty_forest(start.dev), dev_y, "dev_y", "the dev set", values)
            task.validate, task.lower_is_better = lambda: self._scores(held_out, with_loss=True), True
            task.data = [task.data, held_out]
        fitted = {"scaler_": scaler, "output_shape_": given.shape[1:], "loss_": self.loss, "reader_": start.reader}
        self._train(network, task, rng, **fitted)
        return self

    def predict(self, trees: Examples) -> np.ndarray:
        """(trees,), or (trees, outputs) if `y` had rows."""
        return self._unscaled(self._at_roots(trees, self.network_.head.logits, self._outputs))

    def predict_nodes(self, trees: Examples) -> list[NodeValues]:
        """For each tree, the span and the value of every node."""
        forest = self._forest(trees)
        values = self._unscaled(self._at_nodes(forest, self.network_.head.logits, self._outputs))
        return list(map(NodeValues, by_tree(forest, forest.spans()), by_tree(forest, values)))

    def evaluate(self, trees: Examples, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """R², and the mean squared and absolute errors in the targets' units, over roots and over labelled nodes."""
        forest = nonempty_forest(self._forest(trees))
        targets = _targets(self.network_, forest, y, "y", "the evaluation set", self.scaler_.centre[None])
        return self._scores(targets, checked_weights(sample_weight, len(forest)))

    def score(self, trees: Examples, y: Any = None, sample_weight: Any = None) -> float:
        """R² at the roots: 1 is perfect, and always predicting the mean gives 0."""
        return next(iter(self.evaluate(trees, y, sample_weight).values()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def _outputs(self) -> int:
        return len(self.scaler_.centre)

    def _default_recipe(self, cell: type[Cell], has_vectors: bool, reads: Reads = WORDS) -> Recipe:
        if not has_vectors:
            return FOR_TEXT_REGRESSION if reads.text else FOR_FIELDS
        return FOR_FIELDS if reads.fields else replace(FOR_FIELDS, word_learning_rate=0.0003, input_dropout=0.2)

    def _answers(self, forest: Forest, at: str) -> tuple[np.ndarray, None, None]:
        return self._unscaled(self.network_.results(forest, self.network_.head.logits, at, self._outputs)), None, None

    def _unscaled(self, scaled: np.ndarray) -> np.ndarray:
        return self.scaler_.unscale(scaled).reshape(-1, *self.output_shape_)

    def _scores(self, targets: Targets, weights: np.ndarray | None = None, with_loss: bool = False) -> dict[str, float]:
        (trees, values), network = targets, self.network_
        weights, places = spread(weights, trees.forest, len(values)), {"root": np.arange(len(values))}
        if len(values) > len(trees.forest):
            own = np.ones(len(values), bool) if trees.own is None else trees.own
            values, weights = values[own], weights[own]
            places = {"root": own.cumsum()[trees.forest.roots] - 1, "node": np.arange(len(values))}
        scaled = network.infer(trees, network.head.logits, "nodes" if "node" in places else "roots")
        scores: dict[str, float] = {}
        for where, rows in places.items():
            rows = rows[~np.isnan(values[rows, 0]) & (weights[rows] > 0)]
            if len(rows):
                found = metrics.regression_scores(self.scaler_.unscale(scaled[rows]), values[rows], weights[rows])
                if with_loss:
                    errors = abs(scaled[rows] - self.scaler_.scale(values[rows]))
                    found = {"loss": float((errors**2 if self.loss_ == "squared" else errors).sum(1).mean())} | found
                scores |= {f"{where}_{name}": score for name, score in found.items()}
        return scores

    def _describe(self) -> dict[str, Any]:
        targets = {"scaler": self.scaler_.describe(), "shape": self.output_shape_, "loss": self.loss_}
        return super()._describe() | {"targets": targets}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        saved = description["targets"]
        self.scaler_, self.output_shape_ = Scaler.described(saved["scaler"]), tuple(saved["shape"])
        self.loss_ = saved["loss"]
        self.network_.head = _HEADS[self.loss_](self.network_, self._outputs)


def _targets(network: Encoder, forest: Forest, y: Any, name: str, what: str, like: np.ndarray | None = None) -> Targets:
    """`like` has as many columns as there must be."""
    values, trees = _values(forest, y, name, what), network.checked(forest)
    values = _values(trees.forest, None, name, what) if y is None else values
    values = values.reshape(len(values), -1)
    if like is not None and values.shape[1] != like.shape[1]:
        raise InputError(f"{what} has {values.shape[1]} numbers for each tree, but the model has {like.shape[1]}")
    return Targets(trees, values)


def _values(forest: Forest, y: Any, name: str, what: str) -> np.ndarray:
    """A number or a row for each tree; or without `y`, each node's label, and NaN where it has none."""
    if y is None:
        if forest.labels.max() < 0:
            raise InputError(f"{what} has no labels; put numbers in the trees, or pass {name}")
        values = np.array([*(_numbers(label).item() for label in forest.label_names), np.nan])[forest.labels]
        for node in np.flatnonzero(~np.isfinite(values) & (forest.labels >= 0))[:1]:
            label = forest.label_names[forest.labels[node]]
            raise InputError(f"{what}: {forest.locate(node)} has the label {label!r}, which is not a finite number")
        return values
    given = as_list(np.asarray(y) if getattr(y, "ndim", 1) > 1 else y, name)
    if len(given) != len(forest):
        raise InputError(f"{name} has {len(given)} targets for {len(forest)} trees; give one for each tree")
    rows = [_numbers(row) for row in given]
    for tree, row in enumerate(rows):
        if row.shape != rows[0].shape or row.ndim > 1 or not row.size or not np.isfinite(row).all():
            origin, count = forest.origins[tree], rows[0].size
            wanted = f"{count} finite numbers" if rows[0].ndim == 1 and count else "a finite number, or a row of them"
            raise InputError(
                f"{name}[{tree}]{f' ({origin})' if origin else ''} must be {wanted}, not {describe(given[tree])}"
            )
    return np.array(rows)


def _numbers(value: Any) -> np.ndarray:
    try:
        return np.array(value, float)
    except (TypeError, ValueError, OverflowError):
        return np.array(np.nan)
