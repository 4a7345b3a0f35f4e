"""Paraphrase detection by comparing the node vectors of an unfolding autoencoder (Socher et al., 2011)."""

import copy
from collections.abc import Iterator
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from ...autodiff import Module, Parameter, Tensor, softmax
from ...errors import InputError
from ...structure import Cell
from ...training import cross_entropy
from ...training.loop import Task
from ...trees import Forest, as_forest
from ...trees.forest import Trees
from ...trees.inputs.pairs import Pairs, TreePairs, as_pairs
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe, recipe_for
from ..encoding.encoder import Encoder
from ..tree_model import TreeModel
from .autoencoder import TreeAutoencoder
from .features import GROUPS, PairFeatures
from .similarity import NodeSimilarity, Sentence, check_words_are_leaves, distances, sentences

_RECIPE = Recipe(
    batch_size=100,
    epochs=40,
    patience=40,
    optimizer="adam",
    learning_rate=0.01,
    decay=0.9,
    l2=0.01,
    word_learning_rate=0,
)
# These go to the autoencoder, with all that start with "word_". The others are the classifier's.
_OF_AUTOENCODER = "cell cell_options dim vectors max_vectors input_dropout device random_state verbose".split()  # noqa: SIM905


class FeatureHead(Module):
    """Standardises the features, and gives the logits of "no" and "yes"."""

    def __init__(self, network: Encoder, width: int, rng: np.random.Generator | None = None) -> None:
        self.mean, self.scale = (Parameter(np.zeros(width), network.dtype) for _ in range(2))
        self.mean.requires_grad = self.scale.requires_grad = False
        self.layers = network.feed_forward(width, 2, rng)

    def logits(self, features: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        return self.layers((features - self.mean) * self.scale, rng)


@dataclass(repr=False, eq=False)
class ParaphraseDetector(TreeModel):
    """Trains an autoencoder, then a softmax on how two trees' nodes compare. TreeModel lists the other settings.

    The settings of the cell and the words are the autoencoder's, and those of training are the classifier's.

    features            What the classifier reads: some of pooling,numbers,minima,overlap,edits,words.
    distance            Between node vectors: cosine or euclidean.
    pool_size           The rows, and columns, that the matrix of distances is pooled to.
    autoencoder_epochs  Passes of the autoencoder over its text.
    """

    cell: CellChoice = "treernn"
    _: KW_ONLY
    features: str = ",".join(GROUPS)
    distance: str = "cosine"
    pool_size: int = 15
    autoencoder_epochs: int | None = None

    _role = "classifier"

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(2)

    def fit(
        self,
        pairs: Pairs,
        y: Any = None,
        *,
        dev: Pairs | None = None,
        dev_y: Any = None,
        pretraining: Trees | TreeAutoencoder | None = None,
    ) -> Self:
        """Train from scratch on the pairs' labels, or on `y`: 1 for a paraphrase, and 0 for none.

        `pretraining` is the autoencoder's text, which by default is the pairs' sentences, or a trained autoencoder.
        With `dev`, the classifier keeps the weights of the epoch that scored best there.
        """
        self._check_dev(dev, dev_y)
        features = PairFeatures(str(self.features).replace(",", " ").lower().split(), self.distance, self.pool_size)
        recipe, (train, targets) = recipe_for(_RECIPE, vars(self)), _labelled(pairs, y)
        if targets.min() == targets.max():
            raise InputError(f"every training pair has the label {targets[0]}; a classifier needs both 0 and 1")
        held_out = None if dev is None else _labelled(dev, dev_y)
        network = copy.deepcopy(self._autoencoder(train, pretraining).network_)
        table, rng = _table(network, features, train), self._generator()
        network.recipe = replace(recipe, word_std=network.recipe.word_std)  # unknown words are drawn with it
        network.head = head = FeatureHead(network, table.shape[1], rng)
        head.mean.data, head.scale.data = table.mean(0, dtype=np.float64), features.scales(table)
        task = Task(len(table), list, lambda rows: cross_entropy(head.logits(table[rows], rng), targets[rows]))
        task.data = [table, targets]
        if held_out is not None:
            dev_table = _table(network, features, held_out[0])
            task.validate = lambda: _scores(head.logits(dev_table).numpy().argmax(1), held_out[1])
            task.data += [dev_table, held_out[1]]
        self._train(network, task, rng, features_=features, tree_kind_=train.tree_kind)
        return self

    def predict(self, pairs: Pairs) -> np.ndarray:
        """1 for each pair that is a paraphrase, and 0 for each other."""
        return self.predict_proba(pairs).argmax(1)

    def predict_proba(self, pairs: Pairs) -> np.ndarray:
        """(pairs, 2). The second column is the probability of a paraphrase."""
        return softmax(self.network_.head.logits(self.transform(pairs))).numpy()

    def transform(self, pairs: Pairs) -> np.ndarray:
        """(pairs, features): what the classifier reads, before it is standardised."""
        return _table(self.network_, self.features_, as_pairs(pairs)).reshape(-1, self.network_.head.mean.size)

    def similarity(self, pairs: Pairs) -> list[NodeSimilarity]:
        """For each pair, the distance from every node of its first tree to every node of its second."""
        return [
            NodeSimilarity(distances(first.vectors, second.vectors, self.features_.distance), first.spans, second.spans)
            for first, second in _sentence_pairs(self.network_, as_pairs(pairs))
        ]

    def evaluate(self, pairs: Pairs, y: Any = None) -> dict[str, float]:
        """Accuracy, and the F1 of the class 1."""
        labelled, targets = _labelled(pairs, y)
        return _scores(self.predict(labelled), targets)

    def score(self, pairs: Pairs, y: Any = None) -> float:
        """Accuracy."""
        return self.evaluate(pairs, y)["accuracy"]

    def _autoencoder(self, pairs: TreePairs, pretraining: Trees | TreeAutoencoder | None) -> TreeAutoencoder:
        if isinstance(pretraining, TreeAutoencoder):
            for name in ("dim", "word_dim", "vectors", "autoencoder_epochs"):
                if getattr(self, name) is not None:
                    raise InputError(f"{name} is a setting of the autoencoder, which is trained already; leave it out")
            return pretraining
        settings = {name: value for name, value in vars(self).items() if name in _OF_AUTOENCODER or "word_" in name}
        text = Forest.concatenate([pairs.first, pairs.second]) if pretraining is None else as_forest(pretraining)
        return TreeAutoencoder(**settings, epochs=self.autoencoder_epochs).fit(text)

    def _describe(self) -> dict[str, Any]:
        own = {"features": asdict(self.features_), "width": self.network_.head.mean.size, "tree_kind": self.tree_kind_}
        return super()._describe() | own

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.features_, self.tree_kind_ = PairFeatures(**description["features"]), description["tree_kind"]
        self.network_.head = FeatureHead(self.network_, description["width"])


def _labelled(given: Pairs, y: Any) -> tuple[TreePairs, np.ndarray]:
    pairs = as_pairs(given) if y is None else replace(as_pairs(given), labels=y)
    if not len(pairs):
        raise InputError("there are no pairs")
    if pairs.labels is None:
        raise InputError("the pairs have no labels; read a file that has them, or pass y")
    for number, label in enumerate(pairs.labels):
        if label not in (0, 1, "0", "1"):
            raise InputError(f"{pairs.locate(number)} has the label {label!r}; it must be 1 for a paraphrase, or 0")
    for forest in (pairs.first, pairs.second):
        check_words_are_leaves(forest)
    return pairs, np.array(list(map(int, pairs.labels)))


def _sentence_pairs(network: Encoder, pairs: TreePairs) -> Iterator[tuple[Sentence, Sentence]]:
    return zip(sentences(network, pairs.first), sentences(network, pairs.second), strict=True)


def _table(network: Encoder, features: PairFeatures, pairs: TreePairs) -> np.ndarray:
    return np.array([features.of(*pair) for pair in _sentence_pairs(network, pairs)], network.dtype)


def _scores(predicted: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    found, marked = int(predicted @ targets), int(predicted.sum() + targets.sum())
    return {"accuracy": float((predicted == targets).mean()), "f1": 2 * found / max(marked, 1)}
