"""Every kind of estimator, with a little data for it. A new kind joins CASES, and so gets all the shared tests."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.structure.plan import MACHINES

TREES = treebank(12)
PAIRS = rv.TreePairs(TREES, TREES[::-1])
WITH_FIELDS = TREES.with_fields({"size": np.arange(TREES.n_nodes) % 7.0, "kind": TREES.arity.astype(str).tolist()})
ENTITIES = [
    rv.EntityPair(["the", a, verb, b], (1, 2), (3, 4), heads=[2, 3, 0, 3])
    for a, b, verb in product(["oil", "fire", "rain"], ["smoke", "heat"], ["makes", "meets"])
]
PARSED = rv.parse_trees(
    " ".join(
        f"(S (NP (D the) (N {a})) (VP (V {verb}) (NP (N {b}))))"
        for a, b, verb in product(["cat", "dog"], ["fish", "food"], ["eats", "sees"])
    ),
    categories=True,
)
_rng = np.random.default_rng(0)
JETS = [np.column_stack([p, np.linalg.norm(p, axis=1)]) for p in _rng.normal([9, 0, 0], 1, (12, 4, 3))]
POINTS, SENTENCES = list(_rng.random((8, 3, 1))), [list(tree.words) for tree in PARSED]
GRAPHS = [rv.Graph(points, [(0, 1), (1, 2)], ["a", "a", "b"]) for points in POINTS]
IMAGES, HALVED = list(_rng.random((4, 16, 16, 3))), [np.arange(256).reshape(16, 16) // 128] * 4
TWO_CLASSES, SCORES = [0, 1] * 6, np.linspace(1, 5, 12)


class Case(NamedTuple):
    kind: Callable[..., Any]
    inputs: Any
    y: Any = None
    settings: dict | None = None
    method: str = "predict_proba"  # one that shows a change in the weights
    shown: Callable[[Any], Any] = lambda result: result  # what to compare of its result

    def new(self, **settings):
        return self.kind(**{"dim": 4, "epochs": 2, "verbose": False} | (self.settings or {}) | settings)

    def answers(self, model):
        return self.shown(getattr(model, self.method)(self.inputs))


DECODED = {"method": "decode", "shown": lambda decoded: decoded.log_probabilities}
CASES = {
    case.kind.__name__: case
    for case in [
        Case(rv.TreeClassifier, TREES, ["no", "yes"] * 6),
        Case(rv.TreeRegressor, WITH_FIELDS, np.column_stack([SCORES, SCORES**2]), {"pooling": "mean"}, "predict"),
        Case(rv.ListOpsClassifier, TREES, TWO_CLASSES),
        Case(rv.TreeAutoencoder, TREES, method="transform"),
        Case(rv.PairRegressor, PAIRS, SCORES),
        Case(rv.PairClassifier, PAIRS, TWO_CLASSES),
        Case(rv.ParaphraseDetector, PAIRS, TWO_CLASSES, {"pool_size": 2}),
        Case(rv.RelationClassifier, ENTITIES, ["Cause(e1,e2)", "Other"] * 6),
        Case(rv.JetTagger, JETS, TWO_CLASSES),
        Case(rv.PointerNetwork, POINTS, [points[:, 0].argsort().tolist() for points in POINTS], **DECODED),
        Case(rv.PointerGenerator, SENTENCES, [words[1:3] for words in SENTENCES], **DECODED),
        Case(rv.TreeTranslator, PARSED, PARSED[::-1], **DECODED),
        Case(rv.GrammarParser, PARSED, None, {"folds": 2, "candidates": 4}, "parse", lambda parses: parses.scores),
        Case(rv.SentenceParser, PARSED, None, {"context": 4}, "predict", lambda trees: list(map(str, trees))),
        Case(rv.GraphParser, GRAPHS, None, {"hidden": 4}),
        Case(rv.SceneParser, IMAGES, HALVED, {"hidden": 4, "superpixels": 4}),
    ]
}
# Parsers refuse a GPU.
each_kind = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.cpu_kernels] * name.endswith("Parser")) for name in CASES]
)


def trained(name):
    """A model that tests on the same kernels may share, and its answers."""
    return _trained(name, MACHINES["cpu"])


@cache
def _trained(name, machine):
    case = CASES[name]
    model = case.new().fit(case.inputs, case.y)
    return model, case.answers(model)


def assert_same_answers(name, model):
    np.testing.assert_equal(CASES[name].answers(model), trained(name)[1])
