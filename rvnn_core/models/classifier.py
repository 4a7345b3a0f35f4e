"""A class for each tree, and for each of its nodes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..autodiff import Module, Tensor, log_softmax, softmax
from ..errors import InputError
from ..structure import Cell
from ..training import cross_entropy, metrics
from ..training.loop import Task
from ..training.progress import Progress
from ..trees import Label, as_forest
from ..trees.forest import Trees
from . import labels
from .encoded import Encoded
from .encoder import Encoder
from .labels import Labelled
from .tree_model import TreeModel


class NodePredictions(NamedTuple):
    """One tree's nodes, in post-order, so the root is last."""

    spans: np.ndarray  # (nodes, 2): the node covers tree.words[start:end]
    labels: np.ndarray
    probabilities: np.ndarray  # (nodes, classes), in the order of classes_


class SoftmaxHead(Module):
    def __init__(self, network: Encoder, classes: int, rng: np.random.Generator | None = None) -> None:
        self.read, self.layers = network.cell.output, network.feed_forward(network.cell.dim, classes, rng)

    def logits(self, state: Any) -> Tensor:
        return self.layers(self.read(state))

    def probabilities(self, state: Any) -> Tensor:
        return softmax(self.logits(state))

    def log_probabilities(self, state: Any) -> Tensor:
        return log_softmax(self.logits(state))

    def loss(self, state: Any, target: Tensor) -> Tensor:
        return cross_entropy(self.logits(state), target)


class TreeClassifier(TreeModel):
    """A recursive network with a softmax on every node. TreeModel lists the settings.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    >>> model = TreeClassifier("rntn", dim=8, epochs=50, verbose=False).fit(trees)
    >>> model.predict(trees).tolist()
    [1, 0]
    """

    network_: Encoder
    classes_: np.ndarray

    def fit(self, trees: Trees, y: Any = None, *, dev: Trees | None = None, dev_y: Any = None) -> Self:
        """Train from scratch on the trees' labels, or on `y`, one label for each root, which replaces them all.

        A `y` of shape (trees, classes) gives each root a distribution over the classes 0, 1, 2 and so on.
        With `dev`, training stops early and keeps the weights of the epoch that scored best there.
        After Ctrl-C or a DivergenceError the model is usable, with its best weights so far.
        If not one step was taken, it is as it was before the call.
        """
        self._check_dev(dev, dev_y)
        examples = Labelled.of(trees, y)
        forest, classes = examples.forest, examples.classes()
        if len(classes) == 1:
            raise InputError(f"the training set has one class, {classes[0]!r}; a classifier needs at least two")
        examples.targets(classes, "the training set")  # before the vectors are read, which is slow
        if y is None and 0 < (bare := int((forest.labels[forest.roots] < 0).sum())) < len(forest):
            Progress(self.verbose).say(
                f"{bare:,} of {len(forest):,} training trees have no label at the root; in a file, -1 means none"
            )
        network, rng = self._begin(forest)
        network.head = SoftmaxHead(network, len(classes), rng)
        task = _task(network, *_prepared(network, examples, classes, "the training set"), rng)
        if dev is not None:
            dev_trees, dev_targets = _prepared(network, Labelled.of(dev, dev_y, "dev_y"), classes, "the dev set")
            task.validate, task.lower_is_better = lambda: self._scores(dev_trees, dev_targets), dev_targets.ndim == 2
        self._train(network, task, rng, classes_=labels.as_array(classes))
        return self

    def predict(self, trees: Trees) -> np.ndarray:
        """The label of each tree's root."""
        network, classes = self.network_, self.classes_
        return classes.take(network.results(trees, network.head.logits, "roots", len(classes)).argmax(1))

    def predict_proba(self, trees: Trees) -> np.ndarray:
        """(trees, classes), in the order of `classes_`."""
        return self.network_.results(trees, self.network_.head.probabilities, "roots", len(self.classes_))

    def predict_nodes(self, trees: Trees) -> list[NodePredictions]:
        """For each tree, the span, label and distribution of every node."""
        if self.network_.cell.reads_chains:
            raise InputError("this model's cell reads the words as a chain, so it has no prediction for a tree's nodes")
        forest = as_forest(trees)
        probabilities = self.network_.results(forest, self.network_.head.probabilities, "nodes", len(self.classes_))
        spans, predicted = forest.spans(), self.classes_.take(probabilities.argmax(1))
        return [
            NodePredictions(spans[a:b], predicted[a:b], probabilities[a:b])
            for a, b in pairwise(forest.offsets.tolist())
        ]

    def transform(self, trees: Trees) -> np.ndarray:
        """(trees, dim): each root's vector."""
        return self.network_.vectors(trees)

    def evaluate(self, trees: Trees, y: Any = None) -> dict[str, float]:
        """Accuracy over labelled roots and over all labelled nodes.

        With the classes 0 to 4 there is binary accuracy too: gold 2 is left out, and p3 + p4 > p0 + p1 is positive.
        If `y` holds distributions, the scores are the KL divergence and the accuracy of the likeliest class.
        """
        examples = Labelled.of(trees, y)
        return self._scores(*_prepared(self.network_, examples, self.classes_.tolist(), "the evaluation set"))

    def score(self, trees: Trees, y: Any = None) -> float:
        """Accuracy at the roots. If `y` holds distributions, minus the KL divergence, so that higher is better."""
        name, score = next(iter(self.evaluate(trees, y).items()))
        return -score if name == "root_kl_divergence" else score

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn itself asks

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def _scores(self, trees: Encoded, targets: np.ndarray) -> dict[str, float]:
        if targets.ndim == 2:
            predicted = self.network_.infer(trees, self.network_.head.log_probabilities, "roots")
            return {
                "root_kl_divergence": metrics.kl_divergence(predicted, targets),
                "root_accuracy": metrics.mode_accuracy(predicted, targets),
            }
        probabilities = self.network_.infer(trees, self.network_.head.probabilities, "nodes")
        measures = {"accuracy": metrics.accuracy}
        if self.classes_.tolist() == metrics.SENTIMENT_CLASSES:
            measures["binary_accuracy"] = metrics.binary_sentiment_accuracy
        scores = {
            f"{where}_{name}": measure(probabilities[rows], targets[rows])
            for name, measure in measures.items()
            for where, rows in (("root", trees.forest.roots), ("node", slice(None)))
        }
        return {name: score for name, score in scores.items() if score is not None}

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"classes": self.classes_.tolist()}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.classes_ = labels.as_array(description["classes"])
        self.network_.head = SoftmaxHead(self.network_, len(self.classes_))


def _prepared(network: Encoder, examples: Labelled, classes: list[Label], what: str) -> tuple[Encoded, np.ndarray]:
    """The targets follow the encoded trees, whose nodes are others if the cell reads chains."""
    trees = network.checked(examples.forest)
    return trees, examples._replace(forest=trees.forest).targets(classes, what)


def _task(network: Encoder, trees: Encoded, targets: np.ndarray, rng: np.random.Generator) -> Task:
    roots = trees.forest.roots
    at = "roots" if targets.ndim == 2 or (targets >= 0).sum() == (targets[roots] >= 0).sum() else "nodes"
    if at == "roots" and targets.ndim == 1:
        targets = targets[roots]
    wanted, shuffled, loss = targets.astype(network.embedding.dtype), network.shuffler(trees, rng), network.head.loss

    def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Encoded, np.ndarray]]:
        for group, (batch, nodes) in zip(groups, shuffled(groups), strict=True):
            yield batch, wanted.take(group if at == "roots" else nodes, 0)

    return Task(len(roots), batches, lambda batch: network.fold(batch[0], loss, at, batch[1], rng))
