"""A class for each tree, and for each of its nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..autodiff import Module, Parameter, Tensor, softmax
from ..errors import InputError
from ..structure import Cell, dropout, fold
from ..training import cross_entropy, metrics
from ..training.loop import Loop, Task
from ..training.progress import Progress
from ..trees import Forest, Tree, Vectors, as_forest
from ..trees.textfile import FilePath
from . import labels
from .encoder import CellChoice, Encoder
from .estimator import Estimator
from .recipes import Recipe
from .words import WordDropout

Trees = Forest | Tree | Iterable[Tree]


class NodePredictions(NamedTuple):
    """One tree's nodes, in post-order, so the root is last."""

    spans: np.ndarray  # (nodes, 2): the node covers tree.words[start:end]
    labels: np.ndarray
    probabilities: np.ndarray  # (nodes, classes), in the order of classes_


class SoftmaxHead(Module):
    def __init__(self, cell: Cell, classes: int, rate: float, dtype: np.dtype, rng: np.random.Generator) -> None:
        self.read, self.rate = cell.output, rate
        self.W = Parameter(rng.uniform(-1, 1, (classes, cell.dim)) / np.sqrt(cell.dim), dtype)
        self.b = Parameter(np.zeros(classes), dtype)

    def logits(self, state: Any) -> Tensor:
        return self.W @ dropout(self.read(state), self.rate) + self.b

    def probabilities(self, state: Any) -> Tensor:
        return softmax(self.logits(state))

    def loss(self, state: Any, target: Tensor) -> Tensor:
        return cross_entropy(self.logits(state), target)


class TreeClassifier(Estimator):
    """A recursive network with a softmax on every node. A setting left at None takes the cell's default.

    cell                A name in `rv.CELLS`, or a subclass or instance of `rv.Cell`.
    dim                 The width of a node's vector.
    batch_size          Trees in a training step.
    epochs              The most passes over the training trees.
    patience            Stop after this many epochs with no better dev score.
    vectors             Pretrained word vectors, or the path of their file.
    max_vectors         The most pretrained words to keep beyond those of the training trees.
    optimizer           sgd, adagrad or adam.
    learning_rate       Of the cell and the softmax.
    learning_rates      Rates of single weights, by name; 0 freezes one.
    l2                  Weight decay of the cell and the softmax.
    clip                The largest norm of a step's gradients.
    dropout             The rate of dropout before the softmax.
    input_dropout       The rate of dropout on word vectors.
    word_dim            The width of a word vector.
    word_optimizer      The optimiser of the word vectors.
    word_learning_rate  Of the word vectors; 0 freezes them.
    word_l2             Weight decay of a batch's word vectors.
    word_std            The spread of word vectors that start at random.
    word_dropout        A word seen n times counts as unknown with probability a / (a + n); this is a.
    device              Where to run: cpu.
    random_state        The seed, or None for a fresh one.
    verbose             Report progress on standard error.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    >>> model = TreeClassifier("rntn", dim=8, epochs=50, verbose=False).fit(trees)
    >>> model.predict(trees).tolist()
    [1, 0]
    """

    network_: Encoder
    classes_: np.ndarray

    def __init__(
        self,
        cell: CellChoice = "rntn",
        *,
        dim: int | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        vectors: Vectors | FilePath | None = None,
        max_vectors: int | None = None,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        learning_rates: Mapping[str, float] | None = None,
        l2: float | None = None,
        clip: float | None = None,
        dropout: float | None = None,
        input_dropout: float | None = None,
        word_dim: int | None = None,
        word_optimizer: str | None = None,
        word_learning_rate: float | None = None,
        word_l2: float | None = None,
        word_std: float | None = None,
        word_dropout: float | None = None,
        device: str = "cpu",
        random_state: int | None = 0,
        verbose: bool = True,
    ) -> None:
        self._store(locals())

    def fit(self, trees: Trees, y: Any = None, *, dev: Trees | None = None, dev_y: Any = None) -> Self:
        """Train from scratch on the trees' labels, or on `y`, one label for each root, which replaces them all.

        With `dev`, training stops early and keeps the weights of the epoch that scored best there.
        After Ctrl-C or a DivergenceError the model is usable, with its best weights so far.
        If not one step was taken, it is as it was before the call.
        """
        if self.device != "cpu":
            raise InputError(f'device must be "cpu", not {self.device!r}')
        if dev is None and dev_y is not None:
            raise InputError("dev_y holds the labels of dev, and there is no dev")
        forest = _labelled(trees, y)
        classes = labels.classes_of(forest)
        targets = labels.class_numbers(forest, classes, "the training set")
        if len(classes) < 2:
            raise InputError(f"the training set has one class, {classes[0]!r}; a classifier needs at least two")
        rng, progress = _generator(self.random_state), Progress(self.verbose)
        network, recipe = Encoder.for_training(forest, vars(self), rng, progress)
        network.head = SoftmaxHead(network.cell, len(classes), recipe.dropout, network.embedding.dtype, rng)
        network.check(forest)
        task = _task(network, forest, targets, recipe, rng)
        if dev is not None:
            dev_forest = _labelled(dev, dev_y)
            dev_targets = labels.class_numbers(dev_forest, classes, "the dev set")
            network.check(dev_forest)
            task.validate = lambda: self._scores(dev_forest, dev_targets)
        optimizers = network.optimizers(recipe, self.learning_rates)
        loop = Loop(
            optimizers,
            recipe.epochs,
            recipe.batch_size,
            None if dev is None else recipe.patience,
            recipe.clip,
            rng,
            progress,
        )
        with self._fitting(loop, classes_=labels.as_array(classes), network_=network):
            loop.run(task)
        return self

    def predict(self, trees: Trees) -> np.ndarray:
        """The label of each tree's root."""
        network, classes = self.network_, self.classes_
        return classes.take(self._infer(trees, network.head.logits, "roots", len(classes)).argmax(1))

    def predict_proba(self, trees: Trees) -> np.ndarray:
        """(trees, classes), in the order of `classes_`."""
        return self._infer(trees, self.network_.head.probabilities, "roots", len(self.classes_))

    def predict_nodes(self, trees: Trees) -> list[NodePredictions]:
        """For each tree, the span, label and distribution of every node."""
        forest = as_forest(trees)
        probabilities = self._infer(forest, self.network_.head.probabilities, "nodes", len(self.classes_))
        spans, predicted = forest.spans(), self.classes_.take(probabilities.argmax(1))
        return [
            NodePredictions(spans[a:b], predicted[a:b], probabilities[a:b])
            for a, b in pairwise(forest.offsets.tolist())
        ]

    def transform(self, trees: Trees) -> np.ndarray:
        """(trees, dim): each root's vector."""
        return self._infer(trees, self.network_.cell.output, "roots", self.network_.cell.dim)

    def evaluate(self, trees: Trees, y: Any = None) -> dict[str, float]:
        """Accuracy over labelled roots and over all labelled nodes.

        With the classes 0 to 4 there is binary accuracy too: gold 2 is left out, and p3 + p4 > p0 + p1 is positive.
        """
        forest = _labelled(trees, y)
        return self._scores(forest, labels.class_numbers(forest, self.classes_.tolist(), "the evaluation set"))

    def score(self, trees: Trees, y: Any = None) -> float:
        """Accuracy at the roots."""
        return next(iter(self.evaluate(trees, y).values()))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn itself asks

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def _infer(self, trees: Trees, head: Any, at: str, width: int) -> np.ndarray:
        forest = as_forest(trees)
        if forest.n_nodes:
            return self.network_.infer(forest, head, at)
        return np.zeros((0, width), self.network_.embedding.dtype)

    def _scores(self, forest: Forest, targets: np.ndarray) -> dict[str, float]:
        probabilities = self.network_.infer(forest, self.network_.head.probabilities, "nodes")
        measures = {"accuracy": metrics.accuracy}
        if self.classes_.tolist() == metrics.SENTIMENT_CLASSES:
            measures["binary_accuracy"] = metrics.binary_sentiment_accuracy
        scores = {
            f"{where}_{name}": measure(probabilities[rows], targets[rows])
            for name, measure in measures.items()
            for where, rows in (("root", forest.roots), ("node", slice(None)))
        }
        return {name: score for name, score in scores.items() if score is not None}

    def _describe(self) -> dict[str, Any]:
        return self.network_.describe() | {"classes": self.classes_.tolist()}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        network, self.cell = Encoder.described(description, cell)
        self.classes_ = labels.as_array(description["classes"])
        network.head = SoftmaxHead(
            network.cell, len(self.classes_), 0.0, network.embedding.dtype, np.random.default_rng(0)
        )
        self.network_ = network


def _generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a whole number, at least 0, or None, not {seed!r}") from None


def _labelled(trees: Trees, y: Any) -> Forest:
    forest = as_forest(trees)
    if not len(forest):
        raise InputError("there are no trees")
    return forest if y is None else forest.with_root_labels(y)


def _task(network: Encoder, forest: Forest, targets: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> Task:
    words = WordDropout(network.vocabulary.encode(forest), recipe.word_dropout)
    at = "roots" if (targets >= 0).sum() == (targets[forest.roots] >= 0).sum() else "nodes"
    wanted = (targets[forest.roots] if at == "roots" else targets).astype(network.embedding.dtype)

    def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Forest, np.ndarray, np.ndarray]]:
        # Shuffling everything at once leaves each batch a slice.
        order = np.concatenate(groups)
        shuffled, nodes = forest[order], forest.node_indices(order)
        ids, answers = words.draw(rng).take(nodes), wanted.take(order if at == "roots" else nodes)
        offsets, first = shuffled.offsets.tolist(), 0
        for group in groups:
            end = first + len(group)
            span = slice(offsets[first], offsets[end])
            yield shuffled[first:end], ids[span], answers[first:end] if at == "roots" else answers[span]
            first = end

    def losses(batch: tuple[Forest, np.ndarray, np.ndarray]) -> Tensor:
        trees, ids, answers = batch
        return fold(
            network.cell,
            trees,
            network.embedding,
            ids,
            head=network.head.loss,
            targets=answers,
            at=at,
            training=True,
            input_dropout=recipe.input_dropout,
            rng=rng,
        )

    return Task(len(forest), batches, losses)
