"""What the default settings guard against."""

import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank

TREES = treebank(500)


def test_a_loss_that_explodes_while_staying_finite_is_divergence():
    model = rv.TreeClassifier("treelstm", dim=8, epochs=3, optimizer="sgd", learning_rate=1e4, verbose=False)
    with pytest.raises(rv.DivergenceError, match="epoch 1"):
        model.fit(TREES[:200])


def test_a_small_set_gets_enough_steps_unless_epochs_is_given():
    train, test, y = TREES[:400], TREES[400:], [tree.label for tree in TREES]
    model = rv.TreeClassifier("treelstm", dim=32, verbose=False).fit(train, y[:400])
    assert len(model.history_) == 40
    assert model.score(test, y[400:]) > 0.8
    assert len(model.set_params(epochs=2).fit(train, y[:400]).history_) == 2


@pytest.mark.parametrize("name", ["dim", "hidden", "max_vectors", "epochs", "learning_rate"])
def test_an_absurd_number_is_refused_by_name(name):
    with pytest.raises(rv.InputError, match=name):
        rv.TreeClassifier(**{name: 10**400}).fit(TREES)


def test_a_chain_cell_refuses_trees_that_have_lost_the_order_of_their_words():
    pairs = rv.TreePairs(TREES[:2], TREES[2:4], scores=[1, 5], tree_kind="dependency")
    with pytest.raises(rv.InputError, match="binarised"):
        rv.PairRegressor("lstm").fit(pairs)
