"""The unfolding autoencoder, against a recursive oracle."""

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.models.paraphrase import reconstruction
from rvnn_core.models.paraphrase.autoencoder import principal_components

TREES = rv.Forest(treebank(12, 0))


def fitted(trees=TREES, **settings):
    return rv.TreeAutoencoder(**{"dim": 6, "epochs": 1, "verbose": False} | settings).fit(trees)


def oracle(model, tree):
    """The tree's vector, and the squared error of each word under each inner node."""
    weights = {name: weight.data.astype(np.float64) for name, weight in model.network_.named_parameters().items()}
    into, out = (weights.get(name, np.eye(model.dim)) for name in ("cell.P", "head.P"))

    def word(leaf):
        return weights["embedding"][model.network_.vocabulary.row(leaf.word)]

    def decode(node, vector):
        if not node.children:
            return [((out @ vector - word(node)) ** 2).sum()]
        halves = [np.tanh(weights[f"head.W.{k}"] @ vector + weights[f"head.b.{k}"]) for k in range(2)]
        return decode(node.children[0], halves[0]) + decode(node.children[1], halves[1])

    if not tree.children:
        return np.tanh(into @ word(tree)), []
    (left, left_errors), (right, right_errors) = (oracle(model, child) for child in tree.children)
    vector = np.tanh(weights["cell.W"] @ np.concatenate([left, right]) + weights["cell.b"])
    return vector, left_errors + right_errors + decode(tree, vector)


@pytest.mark.parametrize("word_dim", [6, 9])
def test_vectors_and_errors_match_the_oracle(word_dim):
    model = fitted(word_dim=word_dim)
    vectors, errors = zip(*(oracle(model, tree) for tree in TREES), strict=True)
    np.testing.assert_allclose(model.transform(TREES), vectors, atol=1e-5)
    np.testing.assert_allclose(model.transform_nodes(TREES)[TREES.roots], vectors, atol=1e-5)
    assert model.evaluate(TREES)["word_error"] == pytest.approx(np.concatenate(errors).mean(), rel=1e-5)


def test_batches_are_cut_alike_however_many_trees_are_prepared_at_once(monkeypatch):
    monkeypatch.setattr(reconstruction, "_TREES_AT_ONCE", 10)
    model = fitted()
    loss, groups = reconstruction.Reconstruction(model.network_), np.split(np.arange(12)[::-1], [5, 10])
    batches = reconstruction.batches(loss.decodable(TREES, ""), groups)
    expected = [sum(sum(oracle(model, tree)[1]) for tree in TREES[group]) for group in groups]
    assert [loss.errors(batch).data.sum() for batch in batches] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("word_dim", [3, 4])
def test_gradients_reach_the_encoder_through_the_decoder(word_dim):
    network = fitted(rv.Forest([rv.Tree.parse("((0 a) (0 b))")]), dim=3, word_dim=word_dim).network_.astype(np.float64)
    loss = reconstruction.Reconstruction(network)
    trees = loss.decodable(rv.parse_trees("(0 (0 a) (0 (0 (0 b) (0 c)) (0 a))) (0 (0 b) (0 a))"), "")
    (batch,) = reconstruction.batches(trees, [np.arange(2)])
    weights = {name: weight for name, weight in network.named_parameters().items() if name != "embedding"}
    assert rv.gradcheck(lambda: loss.errors(batch), weights)


@pytest.mark.parametrize("cell", ["treernn", "treelstm", "mvrnn"])
def test_training_lowers_the_error_and_survives_a_file(cell, tmp_path):
    model = rv.TreeAutoencoder(cell, dim=6, epochs=20, learning_rate=0.02, verbose=False).fit(TREES, dev=TREES[:4])
    assert model.history_[-1]["loss"] < 0.9 * model.history_[0]["loss"]
    assert model.score(TREES[:4]) == pytest.approx(max(epoch["dev_explained_variance"] for epoch in model.history_))
    model.save(tmp_path / "model")
    assert rv.load(tmp_path / "model").evaluate(TREES) == model.evaluate(TREES)


def test_wide_vectors_keep_their_principal_components_and_stay_fixed():
    rng, words = np.random.default_rng(0), TREES.lexicon.words
    flat = rng.normal(size=(len(words), 6))
    vectors = rv.Vectors(words, flat @ np.linalg.qr(rng.normal(size=(10, 6)))[0].T + 3)
    narrow = principal_components(vectors, 6).matrix
    np.testing.assert_allclose(narrow @ narrow.T, (flat - flat.mean(0)) @ (flat - flat.mean(0)).T, atol=1e-3)
    network = fitted(vectors=vectors).network_
    assert (network.embedding.data[[network.vocabulary.row(word) for word in words]] == narrow).all()


def test_single_words_are_encoded_but_not_decoded():
    word = rv.Tree.parse("(0 film)")
    model = fitted([word, *TREES], batch_size=1)
    assert model.evaluate([word, *TREES]) == model.evaluate(TREES)
    assert model.transform(word).shape == (1, 6)
    assert model.transform([]).shape == (0, 6)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("(0 a)", {}, "every tree of the training set is a single word"),
        ("(0 a) (0 (0 a) (0 b) (0 c))", {"cell": "childsum"}, "tree 1, node 3.* has 3 children; the decoder"),
        ("(0 (0 a) (0 b))", {"word_learning_rate": 0.1}, "must stay 0"),
        ("(0 (0 a) " * 1100 + "(0 b)" + ")" * 1100, {}, "tree 0.* nodes in all its phrases"),
    ],
    ids=["words", "ternary", "rate", "deep"],
)
def test_refusals(text, settings, message):
    with pytest.raises(rv.InputError, match=message):
        fitted(rv.parse_trees(text), **settings)
