"""Every kind of estimator, with a little data for it. A new kind joins CASES, and so gets all the shared tests."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.cli.grammar import treebank

TREES = treebank(12)
PAIRS = rv.TreePairs(TREES, TREES[::-1])
WITH_FIELDS = TREES.with_fields({"size": np.arange(TREES.n_nodes) % 7.0, "kind": TREES.arity.astype(str).tolist()})
ENTITIES = [
    rv.EntityPair(["the", a, verb, b], (1, 2), (3, 4), heads=[2, 3, 0, 3])
    for a, b, verb in product(["oil", "fire", "rain"], ["smoke", "heat"], ["makes", "meets"])
]
TWO_CLASSES, SCORES = [0, 1] * 6, np.linspace(1, 5, 12)


class Case(NamedTuple):
    kind: Callable[..., Any]
    inputs: Any
    y: Any = None
    settings: dict | None = None
    method: str = "predict_proba"  # one that shows any change in the weights

    def new(self, **settings):
        return self.kind(**{"dim": 4, "epochs": 2, "verbose": False} | (self.settings or {}) | settings)

    def answers(self, model):
        return getattr(model, self.method)(self.inputs)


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
    ]
}
each_kind = pytest.mark.parametrize("name", CASES)


@cache
def trained(name):
    """A model that tests may share, and its answers."""
    case = CASES[name]
    model = case.new().fit(case.inputs, case.y)
    return model, case.answers(model)


def assert_same_answers(name, model):
    np.testing.assert_equal(CASES[name].answers(model), trained(name)[1])
