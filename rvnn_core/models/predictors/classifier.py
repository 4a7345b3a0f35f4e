"""A class for each tree, and for each of its nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...autodiff import Tensor, sigmoid, softmax
from ...errors import InputError
from ...structure import Cell
from ...training.progress import Progress
from ...training.scores import metrics
from ...trees import Forest, Label
from ...trees.names import as_list
from ..base import labels
from ..base.labels import Labelled
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..text.model import Examples
from .class_weights import class_weights
from .heads import SigmoidHead, SoftmaxHead
from .predictor import Predictor, by_tree, checked_weights, spread, supervised_task
from .transfer import inherit_head


class NodePredictions(NamedTuple):
    """What a classifier's `predict_nodes` gives for one tree.

    One tree's nodes, in the order in which the caller gave them. For a bracketed tree that is post-order.
    """

    spans: np.ndarray  # (nodes, 2): the node covers tree.words[start:end]
    labels: np.ndarray
    probabilities: np.ndarray  # (nodes, classes), in the order of classes_


@dataclass(repr=False, eq=False)
class TreeClassifier(Predictor):
    """A recursive network with a softmax on every node. Predictor lists the other settings.

    class_weight        balanced, to give each class the same share of the loss; or a dict from labels to weights.
    multilabel          Whether a tree may have several labels at once; by default, the form of y says.
    class_names         What pictures of texts call the classes, in the order of classes_.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    >>> model = TreeClassifier("rntn", dim=8, epochs=50, verbose=False).fit(trees)
    >>> model.predict(trees).tolist()
    [1, 0]
    """

    _: KW_ONLY
    class_weight: str | Mapping[Any, float] | None = None
    multilabel: bool | None = None
    class_names: Sequence[str] | None = None

    _role = "classifier"

    def fit(
        self,
        trees: Examples,
        y: Any = None,
        *,
        dev: Examples | None = None,
        dev_y: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train on the trees' labels, or on `y`, one label for each root, which replaces them all.

        A `y` of shape (trees, classes) gives each root a distribution over the classes 0, 1, 2 and so on.
        For several labels at once, `y` has a set for each tree, or a row of 0 and 1.
        With `dev`, training stops early and keeps the weights of the epoch that scored best there.
        After Ctrl-C or a DivergenceError the model is usable, with its best weights so far.
        If not one step was taken, it is as it was before the call.
        """
        self._check_dev(dev, dev_y)
        start = self._start(trees, y, dev, dev_y)
        examples = Labelled.of(start.train, y, multilabel=self.multilabel)
        forest, classes, form = examples.forest, examples.classes(), examples.multilabel
        examples.targets(classes, "the training set")  # before the vectors are read, which is slow
        self._names(classes)
        by_example = checked_weights(sample_weight, len(forest))
        if y is None and 0 < (bare := int((forest.labels[forest.roots] < 0).sum())) < len(forest):
            Progress(self.verbose).say(
                f"{bare:,} of {len(forest):,} training trees have no label at the root; in a file, -1 means none"
            )
        network, rng = self._network(start)
        network.head = (SigmoidHead if form else SoftmaxHead)(network, len(classes), rng)
        encoded, targets = _prepared(network, examples, classes, "the training set")
        if start.source is not None:
            _inherit_head(network, start.source, classes, encoded, targets)
        weights = None
        if by_example is not None or self.class_weight is not None:
            weights = spread(by_example, encoded.forest, len(targets))
            weights = weights * class_weights(self.class_weight, classes, targets, weights)
        known = targets >= 0 if targets.ndim == 1 else np.ones(len(targets), bool)
        task = supervised_task(network, encoded, targets, known, weights, rng)
        if start.dev is not None:
            held_out = Labelled.of(start.dev, dev_y, "dev_y", bool(form))
            dev_trees, dev_targets = _prepared(network, held_out, classes, "the dev set")
            task.validate = lambda: self._validation_scores(dev_trees, dev_targets)
            task.lower_is_better, task.data = dev_targets.ndim == 2, [task.data, dev_trees, dev_targets]
        self._train(network, task, rng, classes_=labels.as_array(classes), multilabel_=form, reader_=start.reader)
        return self

    def predict(self, trees: Examples) -> np.ndarray:
        """The label of each tree's root; or its several labels, in the form that `fit` was given."""
        return self._labels(self._at_roots(trees, self.network_.head.logits, len(self.classes_)), 0)

    def predict_proba(self, trees: Examples) -> np.ndarray:
        """(trees, classes), in the order of `classes_`."""
        return self._at_roots(trees, self.network_.head.probabilities, len(self.classes_))

    def predict_nodes(self, trees: Examples) -> list[NodePredictions]:
        """For each tree, the span, label and distribution of every node."""
        forest = self._forest(trees)
        probabilities = self._at_nodes(forest, self.network_.head.probabilities, len(self.classes_))
        columns = forest.spans(), self._labels(probabilities, 0.5), probabilities
        return list(map(NodePredictions, *(by_tree(forest, column) for column in columns)))

    def evaluate(self, trees: Examples, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """Accuracy over labelled roots and over all labelled nodes.

        With the classes 0 to 4 there is binary accuracy too: gold 2 is left out, and p3 + p4 > p0 + p1 is positive.
        If `y` holds distributions, the scores are the KL divergence and the accuracy of the likeliest class.
        With several labels, they are the share of trees with all of them right, micro and macro F1, and the log loss.
        """
        examples = Labelled.of(self._forest(trees), y, multilabel=bool(self.multilabel_))
        prepared = _prepared(self.network_, examples, self.classes_.tolist(), "the evaluation set")
        return self._scores(*prepared, checked_weights(sample_weight, len(examples.forest)))

    def score(self, trees: Examples, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy at the roots. If `y` holds distributions, minus the KL divergence, so that higher is better."""
        name, score = next(iter(self.evaluate(trees, y, sample_weight).items()))
        return -score if name == "root_kl_divergence" else score

    def _answers(self, forest: Forest, at: str) -> tuple[np.ndarray, np.ndarray, list[Any]]:
        probabilities = self.network_.results(forest, self.network_.head.probabilities, at, len(self.classes_))
        return self._labels(probabilities, 0.5), probabilities, self._names(self.classes_.tolist())

    def _names(self, classes: list[Label]) -> list[Any]:
        names = classes if self.class_names is None else as_list(self.class_names, "class_names")
        if len(names) != len(classes):
            raise InputError(f"class_names has {len(names)} names for {len(classes)} classes")
        return names

    def _labels(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        if not self.multilabel_:
            return self.classes_.take(scores.argmax(1))
        if self.multilabel_ == "rows":
            return (scores > threshold).astype(int)
        return np.fromiter((set(self.classes_[row].tolist()) for row in scores > threshold), object, len(scores))

    def _validation_scores(self, trees: Encoded, targets: np.ndarray) -> dict[str, float]:
        """The first picks the epoch."""
        scores = self._scores(trees, targets)
        if self.multilabel_:
            return {"root_log_loss": scores["root_log_loss"]} | scores
        if self.class_weight is None or targets.ndim == 2:
            return scores
        # Plain accuracy would pick the epoch that ignores the rare classes best.
        weighted = self._scores(trees, targets, class_weight=self.class_weight)
        name = next(iter(weighted))
        return {f"weighted_{name}": weighted[name]} | scores

    def _scores(
        self, trees: Encoded, targets: np.ndarray, weights: np.ndarray | None = None, class_weight: Any = None
    ) -> dict[str, float]:
        network, forest = self.network_, trees.forest
        if self.multilabel_:
            scores = metrics.multilabel_scores(network.infer(trees, network.head.logits, "roots"), targets, weights)
            return {f"root_{name}": score for name, score in scores.items()}
        if targets.ndim == 2:
            predicted = network.infer(trees, network.head.log_probabilities, "roots")
            return {
                "root_kl_divergence": metrics.kl_divergence(predicted, targets, weights),
                "root_accuracy": metrics.mode_accuracy(predicted, targets, weights),
            }
        probabilities = network.infer(trees, network.head.probabilities, "nodes")
        weights, roots, classes = spread(weights, forest, len(targets)), forest.roots, self.classes_.tolist()
        if trees.own is not None:
            targets, weights, roots = targets[trees.own], weights[trees.own], trees.own.cumsum()[roots] - 1
        measures = {"accuracy": metrics.accuracy}
        if classes == metrics.SENTIMENT_CLASSES:
            measures["binary_accuracy"] = metrics.binary_sentiment_accuracy
        found = {
            f"{where}_{name}": measure(
                probabilities[rows],
                targets[rows],
                weights[rows] * class_weights(class_weight, classes, targets[rows], weights[rows]),
            )
            for name, measure in measures.items()
            for where, rows in (("root", roots), ("node", slice(None)))
        }
        return {name: score for name, score in found.items() if score is not None}

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"classes": self.classes_.tolist(), "multilabel": self.multilabel_}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.classes_, self.multilabel_ = labels.as_array(description["classes"]), description.get("multilabel")
        self.network_.head = (SigmoidHead if self.multilabel_ else SoftmaxHead)(self.network_, len(self.classes_))


def _inherit_head(network: Encoder, source: Any, classes: list[Label], trees: Encoded, targets: np.ndarray) -> None:
    """For the same classes, the head stays as it is."""
    rows = targets
    if targets.ndim == 1:
        numbers = targets[trees.forest.roots, None]
        rows = np.where(numbers >= 0, numbers == np.arange(len(classes)), np.nan)
    old, new = (list(map(labels.class_key, names)) for names in (getattr(source, "classes_", ()), classes))
    same = old == new and type(source.network_.head) is type(network.head)
    link = sigmoid if isinstance(network.head, SigmoidHead) else softmax
    inherit_head(network, source.network_, trees, None if same else rows, lambda z: link(Tensor(z)).numpy())


def _prepared(network: Encoder, examples: Labelled, classes: list[Label], what: str) -> tuple[Encoded, np.ndarray]:
    """The targets follow the encoded trees, whose nodes are others if they were binarised or made chains."""
    trees = network.checked(examples.forest)
    if trees.own is not None:
        examples.targets(classes, what)  # so that an error names the user's node
    return trees, examples._replace(forest=trees.forest).targets(classes, what)
