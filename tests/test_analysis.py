"""The rules behind the figures of benchmarks/accuracy/sst_analysis.py and listops.py."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import rvnn_core as rv

SENTENCES = rv.parse_trees("""
(1 (2 (2 is) (2 n't)) (3 good))
(2 (2 Not) (1 bad))
(3 (2 not) (3 (2 only) (3 good)))
(3 (3 (1 (1 (1 dull) (2 ,)) (2 but)) (4 moving)) (2 .))
(1 (3 pretty) (1 (2 but) (0 empty)))
(3 (3 pretty) (1 (2 but) (1 slow)))
""")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks" / "accuracy")
    return importlib.import_module


def test_the_subsets_follow_their_rules(script):
    analysis, nodes = script("sst_analysis").Analysis(SENTENCES), script("sst_subsets").nodes_of(SENTENCES)

    def words(cases):
        return [[" ".join(nodes[node].words) for node in case] for case in cases]

    assert words(analysis.negated_positives) == [["good", "is n't good"]]
    assert words(analysis.negated_negatives) == [["bad", "not bad"]]
    assert words(analysis.contrasts) == [
        ["dull", "moving", "dull , but moving"],
        ["pretty", "empty", "pretty but empty"],
    ]
    assert set(analysis.scores(np.eye(5)[analysis.gold]).values()) == {1, None}  # None: no phrase is that long
    always_negative = analysis.scores(np.eye(5)[np.zeros_like(analysis.gold)])
    assert [always_negative[name] for name in ("negated_positives", "negated_negatives", "contrasts")] == [0, 0, 0]


def test_naive_bayes_counts_each_phrase_once(script):
    bayes = script("naive_bayes").NaiveBayes(rv.parse_trees("(0 (0 not) (1 good))  (1 Good)"), order=2)
    # Class 0 has "not" twice, "good" and "not good"; class 1 has "good". Each of the three features gets one more.
    joint = np.array([2 / 3 * (3 * 2 * 2) / 7**3, 1 / 3 * (1 * 2 * 1) / 4**3])
    found = bayes.probabilities(rv.parse_trees("(0 (0 not) (0 good))  (0 unheard)"))
    np.testing.assert_allclose(found[2:], [joint / joint.sum(), [2 / 3, 1 / 3]], 1e-6)


def test_the_lstm_gets_each_lists_value_so_far(script):
    trees = rv.datasets.parse_listops(["[SM 6 [MIN 8 7 ] 1 ]", "5"], inner_labels=True)
    chains = script("listops").labelled_chains(trees)
    assert chains.labels.tolist() == [-1, 6, -1, 8, 7, 7, 4, 4, 5]
    assert (chains.tokens == rv.chains(trees).tokens).all()
