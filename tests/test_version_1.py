"""Files that users have saved must keep opening. Never write those in version_1/ again: add a folder for a new format.

A file named after a cell holds a classifier, trained on "very good", "not good", "very bad" and "not bad". The others
hold the other estimators. All files and all expected numbers came from the code that wrote version 1.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

import rvnn_core as rv

FOLDER = Path(__file__).parent / "version_1"
TREES = rv.parse_trees("((-1 not) ((-1 very) (-1 good)))  ((-1 Bad) (-1 unheard))")
CHANCES_OF_POS = {
    "treernn": [0.489628, 0.419878],
    "rntn": [0.484646, 0.455583],
    "mvrnn": [0.161621, 0.132523],
    "surnn": [0.540056, 0.591233],
    "treelstm": [0.638636, 0.349084],
    "childsum": [0.573018, 0.52801],
    "attention": [0.458254, 0.424111],
    "rnn": [0.48208, 0.46311],
    "lstm": [0.482394, 0.479958],
    "average": [0.723917, 0.287744],
}
PAIRS = [(TREES[0], TREES[1]), (TREES[1], TREES[1])]
SUMS = rv.parse_trees("((-1 MAX) ((-1 1) (-1 2)))  ((-1 MIN) ((-1 2) (-1 0)))")
ENTITIES = [
    rv.EntityPair(["the", "oil", verb, "smoke"], (1, 2), (3, 4), heads=[2, 3, 0, 3], features={"tags": list("DNVN")})
    for verb in ("makes", "unheard")
]


class Leaning(rv.Cell):
    def __init__(self, dim, input_dim=None, rng=None):
        super().__init__(dim, input_dim, rng)
        self.W, self.share, self.squash = self.weight(dim, dim), 0.5, rv.tanh

    def leaf(self, x):
        return x

    def binary(self, left, right):
        return self.squash(self.W @ (self.share * left + (1 - self.share) * right))


OTHERS = {
    "listops": (rv.ListOpsClassifier, "predict_proba", SUMS, [[0.502017, 0.497983], [0.537703, 0.462297]]),
    "relatedness": (rv.PairRegressor, "predict", PAIRS, [3.914412, 3.205253]),
    "entailment": (rv.PairClassifier, "predict_proba", PAIRS, [[0.295627, 0.704373], [0.416724, 0.583276]]),
    "autoencoder": (
        rv.TreeAutoencoder,
        "transform",
        TREES,
        [[-0.521035, 0.244381, 0.897657], [0.103157, -0.26921, -0.221402]],
    ),
    "paraphrase": (rv.ParaphraseDetector, "predict_proba", PAIRS, [[0.989072, 0.010928], [0.217212, 0.782788]]),
    "relations": (rv.RelationClassifier, "predict_proba", ENTITIES, [[0.223535, 0.776465], [0.285636, 0.714364]]),
    "own_cell": (rv.TreeClassifier, "predict_proba", TREES, [[0.540377, 0.459623], [0.549435, 0.450565]]),
}
CLASSES = {
    "listops": [0, 2],
    "entailment": ["no", "yes"],
    "paraphrase": [0, 1],
    "relations": ["Cause(e1,e2)", "Other"],
    "own_cell": ["neg", "pos"],
}


@pytest.mark.parametrize("cell", CHANCES_OF_POS)
def test_a_saved_file_gives_the_same_probabilities(cell):
    model = rv.load(FOLDER / f"{cell}.safetensors")
    assert (model.cell, model.classes_.tolist()) == (cell, ["neg", "pos"])
    assert model.predict_proba(TREES)[:, 1].tolist() == pytest.approx(CHANCES_OF_POS[cell], abs=1e-5)


@pytest.mark.parametrize("name", OTHERS)
def test_each_other_estimator_gives_what_it_gave(name):
    kind, method, inputs, expected = OTHERS[name]
    model = rv.load(FOLDER / f"{name}.safetensors", cell=Leaning if name == "own_cell" else None)
    assert type(model) is kind
    np.testing.assert_allclose(getattr(model, method)(inputs), expected, atol=1e-5)
    assert name not in CLASSES or model.classes_.tolist() == CLASSES[name]


def test_trees_that_release_0_1_pickled_load():
    forest, tree = pickle.loads((Path(__file__).parent / "version_1" / "trees.pickle").read_bytes())
    assert forest == rv.parse_trees("(NP::3 (DT a) (NN::bad flop)) (-1 x)", categories=True) and tree == forest[0]
