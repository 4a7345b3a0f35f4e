"""The relation between two entities of a sentence (Socher, Huval, Manning and Ng, 2012)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from ...autodiff import Module, Parameter, Tensor, concat, linear, softmax
from ...cells import ChildSumTreeLSTM, TreeLSTM
from ...errors import InputError
from ...structure import Cell
from ...training import cross_entropy, relation_scores
from ...training.loop import Task
from ...training.scores.relations import undirected
from ...trees import EntityPair, Label
from ...trees.inputs.entities import checked_pairs, sentence_trees
from ...trees.names import as_list
from ..base import labels
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe
from ..encoding.encoder import Encoder
from ..encoding.words import WordDropout
from ..tree_model import TreeModel
from .inputs import REGIONS, SCOPES, Reading, RelationInputs, Words

Pairs = EntityPair | Iterable[EntityPair]
_PAIRS_AT_ONCE = 64  # in prediction; the matrices that pool words grow with the square of this

# Chosen on a fifth of SemEval's training set.
_PLAIN = Recipe(
    batch_size=25,
    epochs=13,
    patience=6,
    averaging=0.7,
    optimizer="adam",
    learning_rate=0.001,
    l2=1e-5,
    hidden=200,
    activation="relu",
    dropout=0.5,
    input_dropout=0.3,
    word_learning_rate=0.02,
    word_std=0.1,
    word_dropout=1.0,
)
_GATED = replace(_PLAIN, dim=150, epochs=14, input_dropout=0.25, word_learning_rate=0.0, word_dropout=3.0)
_FRESH_WORDS: dict[str, Any] = {"word_dim": 100, "word_learning_rate": 0.1, "word_dropout": 1.0}


class RelationHead(Module):
    """Marks change the word vectors below the cell, and layers above it read the tree and the context."""

    def __init__(self, network: Encoder, marks: int, classes: int, rng: np.random.Generator | None = None) -> None:
        self.marks = Parameter(np.zeros((marks, network.word_dim)), network.dtype, rate_scale=0.3)
        self.layers = network.feed_forward(2 * network.cell.dim + len(REGIONS) * network.word_dim, classes, rng)


def logits(network: Encoder, inputs: RelationInputs, rng: np.random.Generator | None = None) -> Tensor:
    """(pairs, classes). `rng` turns dropout on."""
    (trees, words), width = inputs, network.word_dim
    offsets, rows = trees.forest.offsets, network.embedding[words.ids]
    vectors = rows[:, :width] + _summed_rows(network.head.marks, words.marks)
    table = concat(vectors, rows[:, width:]) if rows.shape[1] > width else vectors
    ids = np.where(trees.ids >= 0, trees.ids + np.repeat(words.offsets[:-1], np.diff(offsets)), -1)
    nodes = network.fold(trees._replace(ids=ids), network.cell.output, "nodes", rng=rng, table=table)
    # Repeating a smaller tree's root changes no maximum.
    members = np.minimum(offsets[:-1, None] + np.arange(np.diff(offsets).max()), trees.forest.roots[:, None])
    context = (_region_means(words) @ vectors).reshape(len(members), -1)
    return network.head.layers(concat(nodes[trees.forest.roots], nodes[members].max(1), context), rng)


def _summed_rows(table: Tensor, rows: np.ndarray) -> Tensor:
    """For each row of numbers, the sum of those rows of the table. -1 adds nothing."""
    owners = np.nonzero(rows >= 0)[0]
    used, columns = np.unique(rows[rows >= 0], return_inverse=True)
    chosen = np.zeros((len(rows), len(used)), table.dtype)
    chosen[owners, columns] = 1
    return linear(table[used].T, chosen)


def _region_means(words: Words) -> np.ndarray:
    """The matrix that averages the words in each region of each pair. An empty region gives zeros."""
    pairs, placed = len(words.offsets) - 1, np.flatnonzero(words.regions >= 0)
    groups = (np.repeat(np.arange(pairs), np.diff(words.offsets)) * len(REGIONS) + words.regions)[placed]
    means = np.zeros((pairs * len(REGIONS), len(words.ids)))
    means[groups, placed] = 1 / np.bincount(groups)[groups]
    return means


@dataclass(repr=False, eq=False)
class RelationClassifier(TreeModel):
    """Runs a cell on the part of a tree that joins two entities. TreeModel lists the other settings.

    scope               constituent, the smallest that holds both entities; or path, the dependencies between them.
    features            The names of the words' features to use, with commas between, such as tags,relations.
    window              How many words before the entities, and after them, count as context.
    no_relation         The label that the scores leave out.
    """

    cell: CellChoice = "mvrnn"
    _: KW_ONLY
    scope: str = "constituent"
    features: str | Sequence[str] = ""
    window: int = 2
    no_relation: str = "Other"

    _role = "classifier"

    def fit(self, pairs: Pairs, y: Any = None, *, dev: Pairs | None = None, dev_y: Any = None) -> Self:
        """Train from scratch on the pairs' labels, or on `y`. With `dev`, keep the epoch with the best F1 there."""
        self._check_dev(dev, dev_y)
        reading, examples = self._reading(), _labelled(pairs, y)
        sentences = sentence_trees(examples)[0].with_root_labels([pair.label for pair in examples])
        classes = labels.checked_classes(labels.classes_of(sentences))
        targets = labels.class_numbers(sentences, classes, "the training set")[sentences.roots]
        network, rng = self._begin(sentences)
        inputs = reading.encode(examples, network, learn=True)
        network.head = RelationHead(network, len(reading.marks), len(classes), rng)
        task = _task(network, inputs, targets, rng)
        if dev is not None:
            dev_examples = _labelled(dev, dev_y)
            gold, dev_inputs = _gold(dev_examples, classes), reading.encode(dev_examples, network)
            task.validate = lambda: self._scores(dev_inputs, gold)
            task.data += [dev_inputs, gold]
        self._train(network, task, rng, classes_=labels.as_array(classes), reading_=reading)
        return self

    def predict(self, pairs: Pairs) -> np.ndarray:
        """The label of each pair."""
        return self.classes_.take(self.predict_proba(pairs).argmax(1))

    def predict_proba(self, pairs: Pairs) -> np.ndarray:
        """(pairs, classes), in the order of `classes_`."""
        network, examples = self.network_, checked_pairs(pairs)
        if not examples:
            return np.zeros((0, len(self.classes_)), network.dtype)
        return self._probabilities(self.reading_.encode(examples, network))

    def evaluate(self, pairs: Pairs, y: Any = None) -> dict[str, float]:
        """The scores of `rv.relation_scores`."""
        examples = _labelled(pairs, y)
        gold = _gold(examples, self.classes_.tolist())
        return self._scores(self.reading_.encode(examples, self.network_), gold)

    def score(self, pairs: Pairs, y: Any = None) -> float:
        """SemEval's official F1."""
        return self.evaluate(pairs, y)["macro_f1"]

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        recipe = _GATED if issubclass(cell, TreeLSTM | ChildSumTreeLSTM) else _PLAIN
        return recipe if has_vectors else replace(recipe, **_FRESH_WORDS)

    def _reading(self) -> Reading:
        if not isinstance(self.scope, str) or self.scope not in SCOPES:
            raise InputError(f"scope must be {' or '.join(SCOPES)}, not {self.scope!r}")
        if not isinstance(self.window, int | np.integer) or self.window < 0:
            raise InputError(f"window must be a whole number, at least 0, not {self.window!r}")
        names = self.features.split(",") if isinstance(self.features, str) else self.features
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise InputError(f"features must be a list of names, or names with commas between, not {names!r}")
        return Reading(self.scope, int(self.window), [name.strip() for name in names if name.strip()])

    def _probabilities(self, inputs: RelationInputs) -> np.ndarray:
        count = len(inputs.trees.forest)
        groups = np.split(np.arange(count), range(_PAIRS_AT_ONCE, count, _PAIRS_AT_ONCE))
        return np.concatenate([softmax(logits(self.network_, inputs.take(group))).numpy() for group in groups])

    def _scores(self, inputs: RelationInputs, gold: list[Label]) -> dict[str, float]:
        predicted = self.classes_.take(self._probabilities(inputs).argmax(1))
        return relation_scores(gold, predicted.tolist(), str(self.no_relation))

    def _describe(self) -> dict[str, Any]:
        reading = vars(self.reading_) | {"marks": list(self.reading_.marks)}
        return super()._describe() | {"classes": self.classes_.tolist(), "reading": reading}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.classes_, self.reading_ = labels.as_array(description["classes"]), Reading(**description["reading"])
        self.features = ",".join(self.reading_.features)
        self.network_.head = RelationHead(self.network_, len(self.reading_.marks), len(self.classes_))


def _labelled(pairs: Pairs, y: Any) -> list[EntityPair]:
    examples = checked_pairs(pairs)
    if not examples:
        raise InputError("there are no entity pairs")
    if y is not None:
        values = as_list(y, "y")
        if len(values) != len(examples):
            raise InputError(f"y has {len(values)} labels for {len(examples)} pairs; give one label per pair")
        examples = checked_pairs([replace(pair, label=label) for pair, label in zip(examples, values, strict=True)])
    for pair in examples:
        if pair.label is None:
            raise InputError(f"{pair.origin} has no label")
    return examples


def _gold(pairs: Sequence[EntityPair], classes: Sequence[Label]) -> list[Label]:
    """A known relation in a new direction is allowed, as some directions are very rare."""
    known = dict.fromkeys(map(undirected, classes))
    for pair in pairs:
        if undirected(pair.label) not in known:
            raise InputError(
                f"{pair.origin} has the label {pair.label!r}, which training never saw; "
                f"the relations are {', '.join(known)}"
            )
    return [str(pair.label) for pair in pairs]


def _task(network: Encoder, inputs: RelationInputs, targets: np.ndarray, rng: np.random.Generator) -> Task:
    hiding = WordDropout(inputs.words.ids, network.recipe.word_dropout)

    def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[RelationInputs, np.ndarray]]:
        hidden = inputs._replace(words=inputs.words._replace(ids=hiding.draw(rng)))
        return ((hidden.take(group), targets[group]) for group in groups)

    def losses(batch: tuple[RelationInputs, np.ndarray]) -> Tensor:
        return cross_entropy(logits(network, batch[0], rng), batch[1])

    rows = network.rows_used(inputs.words.ids)
    return Task(len(targets), batches, losses, data=[inputs, targets], sizes=inputs.trees.sizes, rows=rows)
