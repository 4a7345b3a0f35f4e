"""TreeClassifier with distributions as labels, and with hidden layers in its head."""

import itertools

import numpy as np
import oracles
import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.training.scores import metrics

# Labelled by rule: an adverb scales its adjective's sentiment, and ratings from 0 to 9 spread around the product.
ADVERBS = {"extremely": 1.5, "very": 1.3, "really": 1.2, "fairly": 0.7, "slightly": 0.4, "hardly": -0.4, "not": -0.8}
ADJECTIVES = {"awful": -3, "bad": -2, "weak": -1.5, "dull": -1, "fine": 1, "nice": 1.5, "good": 2, "superb": 3}
PHRASES = list(itertools.product(ADVERBS, ADJECTIVES))
PAIRS = rv.parse_trees(" ".join(f"((-1 {adverb}) (-1 {adjective}))" for adverb, adjective in PHRASES))
RATINGS = np.exp([-((np.arange(10) - 4.5 - ADVERBS[a] * ADJECTIVES[b]) ** 2) / 3 for a, b in PHRASES])
RATINGS /= RATINGS.sum(1, keepdims=True)
HELD_OUT = np.arange(len(PAIRS)) % 5 == 0
TWO = PAIRS[:2]


def classifier(cell="mvrnn", **settings):
    plain = {"l2": 0.0, "dropout": 0.0, "word_dropout": 0.0, "averaging": 0.0, "decay": 1.0, "verbose": False}
    adam = {"optimizer": "adam", "learning_rate": 0.02, "word_optimizer": "adam", "word_learning_rate": 0.02}
    return rv.TreeClassifier(cell, **plain | adam | {"dim": 6, "epochs": 2, "word_std": 0.1} | settings)


def divergence(wanted, predicted):
    return (wanted * np.log(wanted / predicted)).sum(1).mean()


def test_mvrnn_composes_ratings_of_unseen_pairs_where_averaging_cannot():
    train, test = (PAIRS[~HELD_OUT], RATINGS[~HELD_OUT]), (PAIRS[HELD_OUT], RATINGS[HELD_OUT])
    mvrnn, average = (classifier(cell, epochs=300).fit(*train) for cell in ("mvrnn", "average"))
    assert mvrnn.classes_.tolist() == list(range(10))
    assert mvrnn.evaluate(*test)["root_kl_divergence"] < 0.15 < 0.5 < average.evaluate(*test)["root_kl_divergence"]


@pytest.mark.parametrize("cell", ["mvrnn", "lstm"])
def test_the_scores_follow_their_definitions(cell, tmp_path):
    classifier(cell).fit(PAIRS, RATINGS).save(tmp_path / "m")
    model = rv.load(tmp_path / "m")
    scores, expected = model.evaluate(PAIRS, RATINGS), divergence(RATINGS, model.predict_proba(PAIRS))
    assert list(scores) == ["root_kl_divergence", "root_accuracy"]
    assert scores["root_kl_divergence"] == pytest.approx(expected, 1e-5)
    assert model.score(PAIRS, RATINGS.tolist()) == pytest.approx(-expected, 1e-5)


def test_a_tie_counts_and_a_class_of_no_weight_does_not():
    wanted, predicted = np.array([[0.5, 0.5, 0], [1, 0, 0]]), np.array([[-2, -1, -np.inf], [-1000, 0, -np.inf]])
    assert metrics.mode_accuracy(predicted, wanted) == 0.5
    assert metrics.kl_divergence(predicted, wanted) == pytest.approx((np.log(0.5) + 1.5 + 1000) / 2)


def test_one_hot_rows_train_as_their_labels_do():
    y = np.arange(len(PAIRS)) % 3
    hard, soft = classifier().fit(PAIRS, y), classifier().fit(PAIRS, np.eye(3)[y])
    np.testing.assert_allclose(soft.predict_proba(PAIRS), hard.predict_proba(PAIRS), atol=1e-5)
    assert soft.score(PAIRS, y) == hard.evaluate(PAIRS, np.eye(3)[y])["root_accuracy"]


def test_dev_keeps_the_epoch_of_least_divergence():
    reversed_ratings = RATINGS[:, ::-1]  # so that training makes it worse
    model = classifier(epochs=40, patience=40).fit(PAIRS, RATINGS, dev=PAIRS, dev_y=reversed_ratings)
    history = [epoch["dev_root_kl_divergence"] for epoch in model.history_]
    assert model.evaluate(PAIRS, reversed_ratings)["root_kl_divergence"] == min(history) < history[-1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [[0.5, 0.5], [3, 1]]}, r"y\[1\] sums to 4, not 1"),
        ({"y": [[0.5, 0.5], [1.5, -0.5]]}, r"y\[1\] has -0.5 in column 1"),
        ({"y": [[np.nan, 1], [0.5, 0.5]]}, r"y\[0\] has nan in column 0"),
        ({"y": [[0.5, 0.5], [1]]}, r"y\[1\] must be 2 probabilities"),
        ({"y": [[0.5, 0.5], ["a", "b"]]}, r"y\[1\] must be 2 probabilities"),
        ({"y": np.ones((2, 2, 2))}, r"y\[0\] must be 2 probabilities"),
        ({"y": [[0.5, 0.5]]}, "1 rows for 2 trees"),
        ({"y": np.array([[0], [1]])}, "flat list of labels"),
        ({"y": np.eye(2), "dev": TWO, "dev_y": np.zeros((2, 2))}, r"dev_y\[0\] sums to 0"),
        ({"y": np.eye(2), "dev": TWO, "dev_y": np.eye(2, 3)}, "dev set has distributions over 3 classes.* has 2"),
    ],
)
def test_bad_distributions_are_named(data, message):
    with pytest.raises(rv.InputError, match=message):
        classifier().fit(TWO, **data)


def test_a_bad_row_names_its_line(tmp_path):
    (tmp_path / "pairs.txt").write_text("(-1 good)\n\n(-1 bad)\n")
    with pytest.raises(rv.InputError, match=r"y\[1\] \(.*pairs.txt, line 3\) sums to 2"):
        classifier().fit(rv.read_trees(tmp_path / "pairs.txt"), [[1, 0], [0.5, 1.5]])


@pytest.mark.parametrize(
    ("activation", "function"), [("tanh", np.tanh), ("sigmoid", oracles.sigmoid), ("relu", lambda x: x * (x > 0))]
)
def test_hidden_layers_match_their_equations_and_their_gradients(activation, function, tmp_path):
    cell = rv.TreeRNN(6, rng=0).astype(np.float64)
    model = classifier(cell, hidden=5, hidden_layers=2, activation=activation, dropout=0.2).fit(PAIRS, RATINGS)
    model.save(tmp_path / "m")
    network, x = model.network_, model.transform(PAIRS)
    w = {name.removeprefix("head.layers."): weight.data for name, weight in network.named_parameters().items()}
    logits = function(function(x @ w["W.0"].T + w["b.0"]) @ w["W.1"].T + w["b.1"]) @ w["W.2"].T + w["b.2"]
    expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose(rv.load(tmp_path / "m").predict_proba(PAIRS), expected, atol=1e-12)

    trees, loss = network.encode(PAIRS), network.head.loss
    np.testing.assert_allclose(network.fold(trees, loss, "roots", RATINGS).data, -(RATINGS * np.log(expected)).sum(1))
    assert rv.gradcheck(lambda: network.fold(trees, loss, "roots", RATINGS), network.named_parameters())


def test_a_hidden_layer_learns_what_a_linear_head_cannot():
    trees, y = rv.parse_trees("((-1 a) (-1 c))  ((-1 a) (-1 d))  ((-1 b) (-1 c))  ((-1 b) (-1 d))"), [0, 1, 1, 0]
    linear, deep = (classifier("average", hidden=width, epochs=200).fit(trees, y) for width in (0, 8))
    assert linear.score(trees, y) < deep.score(trees, y) == 1


def test_a_hidden_layer_trains_on_every_node():
    trees = treebank(260)
    model = classifier("rntn", dim=12, hidden=16, activation="relu", epochs=15).fit(trees[:200])
    assert model.evaluate(trees[200:])["node_accuracy"] > 0.9
