"""The bundled model, and starting from a trained one."""

import numpy as np
import pytest
from sklearn.base import clone

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank

TREES = treebank(200)
STILL = {"epochs": 1, "learning_rate": 1e-12, "word_learning_rate": 0, "verbose": False}
SCORES = np.array([tree.label for tree in TREES])


@pytest.fixture(scope="module")
def source():
    return rv.TreeClassifier("treernn", dim=16, hidden=8, epochs=20, learning_rate=0.05, verbose=False).fit(TREES)


def test_the_bundled_model_is_small_and_knows_negation():
    model = rv.load("sentiment")
    assert rv.pretrained.SENTIMENT.stat().st_size < 15_000_000
    result = model.predict_phrases("The plot is not very good.")[0]
    labels = dict(zip(result.phrases, result.labels, strict=True))
    assert result.label < labels["The plot"] == 2 < labels["very good"]
    reviews = ["A WONDERFUL film. I loved it! Go and see it.", "It's dull. The cast is wasted. Don't bother.", ""]
    assert np.sign(model.predict(reviews) - 2).tolist() == [1, -1, 0]


def test_two_labels_inherit_what_the_bundled_model_knows():
    texts = ["A lovely film.", "Great fun.", "The cast is superb!", "A dull film.", "Awful.", "The Zorblax is boring."]
    model = rv.TreeClassifier(init="sentiment", epochs=2, verbose=False).fit(texts, ["up"] * 3 + ["down"] * 3)
    assert model.predict(["Charming and clever", "Not charming", "A tedious mess"]).tolist() == ["up", "down", "down"]
    assert model.network_.vocabulary.words[-1] == "zorblax"


@pytest.mark.parametrize("cell", ["treernn", "mvrnn"])
def test_it_starts_as_the_source_with_more_words_and_leaves_that_alone(cell, tmp_path):
    source = rv.TreeClassifier(cell, dim=4, epochs=1, verbose=False).fit(TREES)
    source.save(tmp_path / "source")
    trees = rv.Forest([*TREES, rv.Tree.parse("(3 (2 Plot) (3 novel))")])
    before = source.predict_proba(trees)
    model = rv.TreeClassifier(init=tmp_path / "source", **STILL).fit(trees)
    assert model.network_.vocabulary.words == (*source.network_.vocabulary.words, "novel")
    np.testing.assert_allclose(model.predict_proba(trees), before, atol=1e-6)
    moved = clone(rv.TreeClassifier(init=source, epochs=1, verbose=False)).fit(trees)
    moved.save(tmp_path / "moved")
    assert abs(rv.load(tmp_path / "moved").predict_proba(trees) - before).max() > 1e-5
    np.testing.assert_array_equal(source.predict_proba(trees), before)


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (rv.TreeClassifier, np.where(SCORES > 2, "a", "b")),
        (rv.TreeClassifier, np.column_stack([SCORES > 2, SCORES > 1]) * 1),
        (rv.TreeRegressor, 100.0 - 10 * SCORES),
    ],
)
def test_the_head_fits_other_targets_before_any_training(source, kind, y):
    assert kind(init=source, **STILL).fit(TREES, y).score(TREES, y) > 0.8


def test_new_words_take_their_vectors(source):
    vectors, trees = rv.Vectors(["novel"], [np.arange(16)]), rv.parse_trees("(0 novel) (1 good)")
    model = rv.TreeClassifier(init=source, vectors=vectors, **STILL).fit(trees)
    assert model.network_.embedding.numpy()[-1].tolist() == list(range(16))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "rntn"}, "init has the cell treernn"),
        ({"dim": 5}, "dim is 5, but in init it is 16"),
        ({"hidden": 0}, "hidden is 0"),
        ({"vectors": rv.Vectors(["a"], [[1.0]])}, "1 wide"),
        ({"init": rv.TreeClassifier()}, "init must be"),
    ],
)
def test_settings_that_the_source_fixes_are_refused(source, settings, message):
    with pytest.raises(rv.InputError, match=message):
        rv.TreeClassifier(**{"init": source} | settings, verbose=False).fit(TREES)


def test_a_compact_file_rounds_only_the_word_vectors(source, tmp_path):
    source.save(tmp_path / "model", compact=True)
    found, wanted = (model.network_.named_parameters() for model in (rv.load(tmp_path / "model"), source))
    errors = {name: abs(found[name].numpy() - weight.numpy()) for name, weight in wanted.items()}
    assert [name for name, error in errors.items() if error.any()] == ["embedding"]
    assert (errors["embedding"].max(1) <= abs(wanted["embedding"].numpy()).max(1) / 253).all()
