"""The QCD-aware recursive network (Louppe, Cho, Becot and Cranmer, 2017): a class for each jet."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ...structure import Cell
from ...training.loop import Task
from ...training.scores import metrics
from ...training.scores.roc import roc_scores
from ...trees import Forest, Label
from ...trees.inputs.jet_trees import jet_features
from ...trees.inputs.jets import Jets, as_jets
from ...trees.names import as_label, describe
from ...trees.shape import cuts
from ..base.cell_choice import CellChoice
from ..base.estimator import load, plain
from ..base.labels import class_key, numbers_by_key
from ..base.network import Network
from ..base.recipes import Recipe
from ..encoding.encoded import Encoded
from .classifier import TreeClassifier
from .predictor import WORDS, Reads, checked_weights
from .transfer import Usual

_PARTICLES_AT_ONCE = 8_000  # in prediction: their nodes' numbers stay in cache, and memory stays flat
_GATED, _CAMBRIDGE = map(Usual, ("gated", "cambridge"))
_RECIPE = Recipe(
    dim=32,
    batch_size=64,
    epochs=12,
    patience=4,
    averaging=0.6,
    optimizer="adam",
    learning_rate=0.003,
    decay=0.87,
    l2=0.0,
    hidden=32,
    hidden_layers=2,
    activation="relu",
    word_dropout=0.0,
)


@dataclass(repr=False, eq=False)
class JetTagger(TreeClassifier):
    """A TreeClassifier whose inputs are jets, in any form that `Jets` takes. It builds each one's tree itself.

    topology            How particles become a tree: kt, cambridge, anti-kt, desc-pt or asc-pt.
    align               Centre, rotate and reflect each jet into a standard position.
    signal              Of two classes, the one to keep while rejecting the other; by default the last.

    >>> narrow, wide = [(9, 1, 0, 9.1), (9, 0, 1, 9.1)], [(9, 5, 0, 10.3), (9, -5, 0, 10.3)]
    >>> tagger = JetTagger(epochs=50, verbose=False).fit([narrow, wide], ["QCD", "W"])
    >>> tagger.predict([wide]).tolist()
    ['W']
    """

    cell: CellChoice = _GATED
    _: KW_ONLY
    topology: str = _CAMBRIDGE
    align: bool = True
    signal: str | int | None = None

    def fit(self, jets: Any, y: Any = None, *, dev: Any = None, dev_y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the jets' labels, or on `y`. With two classes, the AUC on `dev` picks the epoch."""
        self._check_dev(dev, dev_y)
        jets, dev = as_jets(jets), None if dev is None else as_jets(dev)
        y, dev_y = _labels(jets, y, "the training set"), None if dev is None else _labels(dev, dev_y, "the dev set")
        clustering = self._clustering()
        trees, dev = (None if part is None else jet_features(part, **clustering) for part in (jets, dev))
        assert trees is not None
        return super().fit(trees, y, dev=dev, dev_y=dev_y, sample_weight=sample_weight)

    def predict(self, jets: Any) -> np.ndarray:
        return self._in_parts(super().predict, jets)

    def predict_proba(self, jets: Any) -> np.ndarray:
        """(jets, classes), in the order of `classes_`."""
        return self._in_parts(super().predict_proba, jets)

    def transform(self, jets: Any) -> np.ndarray:
        """(jets, dim): each jet's vector."""
        return self._in_parts(super().transform, jets)

    def evaluate(self, jets: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """Accuracy. With two classes, and jets of both: the AUC, and the background rejection at 50% of the signal."""
        network, jets = self.network_, as_jets(jets)
        numbers = numbers_by_key(self.classes_.tolist())
        labels = _labels(jets, y, "the evaluation set")
        targets = np.array([numbers.get(str(label), -1) for label in labels])
        for jet in np.flatnonzero(targets < 0)[:1]:
            raise InputError(f"{jets.locate(jet)} has the label {labels[jet]!r}, which training never saw")
        weights = checked_weights(sample_weight, len(jets))
        logits = self._in_parts(lambda trees: network.results(trees, network.head.logits, "roots", len(numbers)), jets)
        return self._tagging_scores(logits, targets, weights)

    def _default_recipe(self, cell: type[Cell], has_vectors: bool, reads: Reads = WORDS) -> Recipe:
        return _RECIPE

    def _clustering(self) -> dict[str, Any]:
        """For training. The weights of `init` are of no use on other trees or in another frame."""
        asked = {"topology": self.topology, "align": plain(self.align)}
        if self.init is None:
            return asked
        source = load(self.init) if isinstance(self.init, str | os.PathLike) else self.init
        if not (isinstance(source, JetTagger) and hasattr(source, "network_")):
            raise InputError(f"init must be a trained JetTagger or its file, not {describe(self.init)}")
        for name, found in source.clustering_.items():
            if asked[name] != found and not isinstance(asked[name], Usual):
                raise InputError(f"{name} is {asked[name]!r}, but in init it is {found!r}; give that value")
        return dict(source.clustering_)

    def _forest(self, jets: Any) -> Forest:
        return jets if isinstance(jets, Forest) else jet_features(jets, **self.clustering_)

    def _in_parts(self, run: Callable[[Forest], np.ndarray], jets: Any) -> np.ndarray:
        jets = as_jets(jets)
        if len(jets.momenta) <= _PARTICLES_AT_ONCE:
            return run(self._forest(jets))
        parts = pairwise(cuts(jets.offsets, _PARTICLES_AT_ONCE))
        return np.concatenate([run(self._forest(jets[a:b])) for a, b in parts])

    def _train(self, network: Network, task: Task, rng: np.random.Generator, **fitted: Any) -> None:
        self._signal_number(fitted["classes_"])
        # Kept apart from the settings, as a later set_params must not change what the trained weights are given.
        super()._train(network, task, rng, clustering_=self._clustering(), **fitted)

    def _signal_number(self, classes: np.ndarray) -> int:
        keys = [class_key(label) for label in classes.tolist()]
        if self.signal is not None and class_key(self.signal) not in keys:
            raise InputError(f"signal is {self.signal!r}, which is none of the classes {classes[:12].tolist()}")
        return len(keys) - 1 if self.signal is None else keys.index(class_key(self.signal))

    def _tagging_scores(self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> dict[str, float]:
        scores = {"accuracy": metrics.accuracy(logits, targets, weights) or 0.0}
        if len(self.classes_) != 2 or not np.bincount(targets, weights, 2).all():
            return scores
        signal = self._signal_number(self.classes_)
        return scores | roc_scores(logits[:, signal] - logits[:, 1 - signal], targets == signal, weights)

    def _validation_scores(self, trees: Encoded, targets: np.ndarray) -> dict[str, float]:
        logits = self.network_.infer(trees, self.network_.head.logits, "roots")
        scores = self._tagging_scores(logits, targets[trees.forest.roots], None)
        return {"auc": scores["auc"]} | scores if "auc" in scores else super()._validation_scores(trees, targets)

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"clustering": self.clustering_}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.clustering_ = {name: description["clustering"][name] for name in ("topology", "align")}


def _labels(jets: Jets, y: Any, what: str) -> list[Label]:
    if not len(jets):
        raise InputError(f"{what} has no jets")
    given = jets.labels if y is None else jets.with_labels(y).labels
    if given is None:
        raise InputError(f"{what} has no labels; put them in the file under the name label, or pass y")
    labels = given.tolist()
    for jet, label in enumerate(labels):
        try:
            labels[jet] = as_label(label)
        except InputError as error:
            raise InputError(f"{what}: {jets.locate(jet)}: {error}") from None
    return labels
