"""Files that users have saved must keep opening. Never write those in version_1/ again: add a folder for a new format.

Each holds a classifier with the named cell, trained on "very good", "not good", "very bad" and "not bad".
"""

from pathlib import Path

import pytest

import rvnn_core as rv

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


@pytest.mark.parametrize("cell", CHANCES_OF_POS)
def test_a_saved_file_gives_the_same_probabilities(cell):
    model = rv.load(Path(__file__).parent / "version_1" / f"{cell}.safetensors")
    assert (model.cell, model.classes_.tolist()) == (cell, ["neg", "pos"])
    assert model.predict_proba(TREES)[:, 1].tolist() == pytest.approx(CHANCES_OF_POS[cell], abs=1e-5)
