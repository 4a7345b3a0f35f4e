"""A score or a class for a pair of trees, with one encoder for both."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from ...autodiff import Tensor, concat, log_softmax, softmax
from ...cells import MVRNN, RNTN
from ...errors import InputError
from ...structure import Cell, fold
from ...structure.recording import unflattened
from ...training.loop import Task
from ...trees import Forest, TreePairs
from ...trees.forest import Trees
from ...trees.inputs.pairs import Pairs, as_pairs
from ...trees.reshape import lone_nodes
from ..base import labels
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..tree_model import TreeModel
from .targets import Classes, Scale

Target = Scale | Classes

# Chosen on SICK's trial split.
_PRETRAINED = Recipe(
    dim=150,
    epochs=12,
    patience=5,
    averaging=0.7,
    optimizer="adam",
    learning_rate=0.002,
    l2=1e-4,
    hidden=100,
    activation="relu",
    word_learning_rate=0.0,
    word_std=0.03,
    word_dropout=0.0,
)
_TRAINED_WORDS: dict[str, Any] = {"word_learning_rate": 0.05, "word_std": 0.3, "word_dropout": 0.25}


class PairHead(Cell):
    """Layers over [a * b, |a - b|] (Tai, Socher and Manning, 2015), and over a - b too if the order matters.

    They end in a softmax of each of these `widths`. The first is the model's answer, and a second only helps it learn.
    """

    def __init__(
        self, network: Encoder, widths: list[int], symmetric: bool, rng: np.random.Generator | None = None
    ) -> None:
        self.widths, self.symmetric = widths, symmetric
        self.layers = network.feed_forward((2 if symmetric else 3) * network.cell.dim, sum(widths), rng)

    def leaf(self, x: Tensor) -> tuple[Tensor, ...]:
        """The logits of each softmax, from a pair's two vectors. As a cell's method it runs compiled."""
        a, b = x
        difference = a - b
        logits = self.layers(concat(a * b, abs(difference), *([] if self.symmetric else [difference])))
        return unflattened(logits, [(width,) for width in self.widths])

    def probabilities(self, logits: Sequence[Tensor]) -> Tensor:
        return softmax(logits[0])

    def loss(self, logits: Sequence[Tensor], target: Tensor) -> Tensor:
        """`target` has the weighted distributions, and then their logarithms."""
        weighted, logs = target
        return (weighted * (logs - concat(*map(log_softmax, logits)))).sum()


@dataclass(repr=False, eq=False)
class PairModel(TreeModel):
    """TreeModel lists the other settings.

    min_score     The lowest score of a pair.
    max_score     The highest score of a pair.
    score_points  How many evenly spaced scores the softmax runs over.
    symmetric     Give a pair the same answer in either order.
    joint_weight  Also learn the pairs' other target, scores or labels, whose loss has this weight.
    """

    cell: CellChoice = "childsum"
    _: KW_ONLY
    min_score: float = 1.0
    max_score: float = 5.0
    score_points: int = 5
    symmetric: bool = True
    joint_weight: float = 0.0

    _learns: ClassVar[type[Target]]

    def fit(self, pairs: Pairs, y: Any = None, *, dev: Pairs | None = None, dev_y: Any = None) -> Self:
        """Train from scratch on the targets that a TreePairs holds, or on `y`, which has one for each pair.

        With `dev`, training stops early and keeps the weights of the epoch that scored best there.
        """
        self._check_dev(dev, dev_y)
        if not (isinstance(self.joint_weight, Real) and 0 <= self.joint_weight < math.inf):
            raise InputError(f"joint_weight must be a finite number, not negative, not {self.joint_weight!r}")
        train = self._labelled(pairs, y)
        targets = self._targets(train)
        wanted = [target.distributions(train) for target in targets]  # before the vectors are read, which is slow
        network, rng = self._begin(forest := _joined(train, Encoder.kind_of(self.cell)))
        network.head = PairHead(network, [target.width for target in targets], bool(self.symmetric), rng)
        task = _task(network, _encoded(network, train, forest), wanted, [1.0, self.joint_weight], rng)
        if dev is not None:
            dev = self._labelled(dev, dev_y)
            dev_trees, dev_wanted = _encoded(network, dev, _joined(dev, network.cell)), targets[0].distributions(dev)
            task.validate = lambda: targets[0].measures(self._distributions(dev_trees), dev_wanted)
            task.data += [dev_trees, dev_wanted]
            task.lower_is_better = next(iter(targets[0].measures(dev_wanted, dev_wanted))) == "mse"
        self._train(network, task, rng, target_=targets[0], tree_kind_=train.tree_kind)
        return self

    def predict_proba(self, pairs: Pairs) -> np.ndarray:
        """For each pair, a distribution over the classes or over the points of the scale."""
        network, pairs = self.network_, as_pairs(pairs)
        if not len(pairs):
            return np.zeros((0, self.target_.width), network.dtype)
        joined = _joined(pairs, network.cell)
        try:
            return self._distributions(network.encode(joined))
        except InputError:
            _encoded(network, pairs, joined)  # the same error, with the pair's number
            raise

    def transform(self, trees: Trees) -> np.ndarray:
        """(trees, dim): the vector of each single tree."""
        return self.network_.vectors(trees)

    def evaluate(self, pairs: Pairs, y: Any = None) -> dict[str, float]:
        """Pearson's r, Spearman's rho and the mean squared error for scores; accuracy for classes."""
        target, pairs = self.target_, self._labelled(pairs, y)
        wanted = target.distributions(pairs)
        return target.measures(self.predict_proba(pairs), wanted)

    def score(self, pairs: Pairs, y: Any = None) -> float:
        """Pearson's r, or accuracy."""
        measures = self.evaluate(pairs, y)
        return measures.get("accuracy", measures.get("pearson", 0.0))

    def _labelled(self, pairs: Pairs, y: Any) -> TreePairs:
        pairs = as_pairs(pairs)
        if not len(pairs):
            raise InputError("there are no pairs")
        return pairs if y is None else replace(pairs, **{self._learns.column: y})

    def _targets(self, pairs: TreePairs) -> list[Target]:
        """What the model answers with, and then what it also learns."""
        kinds = [self._learns, Classes if self._learns is Scale else Scale][: 2 if self.joint_weight else 1]
        targets: list[Target] = [
            Scale(self.min_score, self.max_score, self.score_points) if kind is Scale else Classes.of(pairs)
            for kind in kinds
        ]
        if isinstance(targets[0], Classes):
            labels.checked_classes(list(targets[0].labels))
        return targets

    def _distributions(self, trees: Encoded) -> np.ndarray:
        network = self.network_
        roots = network.infer(trees, network.cell.output, "roots")
        pairs = Tensor(roots.reshape(2, -1, roots.shape[1]).swapaxes(0, 1)).to(network.embedding.device)
        return fold(network.head, lone_nodes(len(pairs)), pairs, head=network.head.probabilities).numpy()

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        recipe = _PRETRAINED if has_vectors else replace(_PRETRAINED, **_TRAINED_WORDS)
        return replace(recipe, dim=32) if issubclass(cell, RNTN | MVRNN) else recipe  # their cost is cubic in dim

    def _describe(self) -> dict[str, Any]:
        head = {"widths": self.network_.head.widths, "symmetric": self.network_.head.symmetric}
        return super()._describe() | {"target": asdict(self.target_), "head": head, "tree_kind": self.tree_kind_}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.target_, self.tree_kind_ = self._learns(**description["target"]), description["tree_kind"]
        self.network_.head = PairHead(self.network_, **description["head"])


class PairRegressor(PairModel):
    """How related two sentences are: the expected value of a softmax over the points of a scale.

    >>> import rvnn_core as rv
    >>> dog, hound, car = rv.parse_trees("(-1 dog) (-1 hound) (-1 car)")
    >>> pairs = [(dog, hound), (dog, car)]
    >>> model = PairRegressor(dim=8, epochs=100, learning_rate=0.02, verbose=False).fit(pairs, [5, 1])
    >>> model.predict(pairs).round().tolist()
    [5.0, 1.0]
    """

    _learns = Scale
    _role = "regressor"
    target_: Scale

    def predict(self, pairs: Pairs) -> np.ndarray:
        """The score of each pair."""
        return self.target_.answers(self.predict_proba(pairs))


@dataclass(repr=False, eq=False)
class PairClassifier(PairModel):
    """A class for each pair, such as whether the first sentence entails the second."""

    _: KW_ONLY
    symmetric: bool = False

    _learns = Classes
    _role = "classifier"

    @property
    def classes_(self) -> np.ndarray:
        return labels.as_array(cast(Classes, self.target_).labels)

    def predict(self, pairs: Pairs) -> np.ndarray:
        """The label of each pair."""
        return self.classes_.take(self.predict_proba(pairs).argmax(1))

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        return replace(super()._default_recipe(cell, has_vectors), hidden=200, dropout=0.2, epochs=14)


def _joined(pairs: TreePairs, cell: Cell | type[Cell]) -> Forest:
    """The first trees and then the second, so that one fold runs both."""
    if cell.reads_chains and pairs.tree_kind == "dependency":
        raise InputError('this cell reads words in order, which dependency trees lose; use the tree kind "binarised"')
    return Forest.concatenate([pairs.first, pairs.second])


def _encoded(network: Encoder, pairs: TreePairs, joined: Forest) -> Encoded:
    for side in ("first", "second"):  # apart, so that a tree's number in a message is its pair's
        try:
            network.checked(getattr(pairs, side))
        except InputError as error:
            raise InputError(f"among the {side} trees of the pairs, {error}") from None
    return network.encode(joined)


def _task(
    network: Encoder, trees: Encoded, wanted: list[np.ndarray], weights: list[float], rng: np.random.Generator
) -> Task:
    """A pair's loss is the weighted sum of KL(target ‖ prediction) over the head's softmaxes."""
    targets, count = np.hstack(wanted), len(wanted[0])
    weighted = np.hstack([weight * rows for weight, rows in zip(weights, wanted, strict=False)])
    answers = np.stack([weighted, np.log(np.where(targets, targets, 1))], 1).astype(network.dtype)
    shuffled = network.shuffler(trees, rng)

    def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Encoded, np.ndarray]]:
        both = [np.column_stack([group, group + count]).ravel() for group in groups]
        return ((batch, group) for group, (batch, _) in zip(groups, shuffled(both), strict=True))

    def losses(batch: tuple[Encoded, np.ndarray]) -> Tensor:
        sentences, group = batch
        pairs, head = (
            network.fold(sentences, network.cell.output, "roots", rng=rng).reshape(len(group), 2, -1),
            network.head,
        )
        return fold(head, lone_nodes(len(group)), pairs, head=head.loss, targets=answers[group], training=True, rng=rng)

    sizes, rows = trees.sizes.reshape(2, count).sum(0), network.rows_used(trees.ids)
    return Task(count, batches, losses, data=[trees, answers], sizes=sizes, rows=rows, only_folds=network.only_folds)
