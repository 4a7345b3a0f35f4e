"""Nodes' categories, from a file to the SU-RNN's choice of weights."""

import json
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from test_forest import trees
from test_reshape import post_order

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.models.encoding.categories import SHARED, CategoryPairs

# The same words, so only the categories tell the classes apart.
DUCKS = "(VP::act (PRP her) (VB duck))\n(NP::bird (PRP$ her) (NN duck))\n"


def categorised(text):
    return rv.parse_trees(text, categories=True)


def untied(forest):
    return rv.TreeClassifier("surnn", dim=4, epochs=30, learning_rate=0.1, verbose=False).fit(forest)


def test_a_treebanks_brackets_as_categories():
    forest = categorised("( (S (NP-SBJ (DT a) (NN::2 cat)) (:::3 ;) (::4 b) (-1 c) (7 d)) )")
    nodes = post_order(forest[0])
    assert [node.category for node in nodes] == ["DT", "NN", "NP-SBJ", ":", None, None, "7", "S"]
    assert [node.label for node in nodes] == [None, 2, None, 3, 4, None, None, None]
    assert eval(repr(forest[0]), vars(rv)) == forest[0]
    assert rv.parse_trees("(NP::3 a)")[0].label == "NP::3"


@pytest.mark.parametrize("category", ["7", "a::b", ":", "NP"])
@pytest.mark.parametrize("label", [None, 3, "good"])
def test_categories_are_written_as_they_are_read(category, label):
    tree = rv.Tree(label, "word", category=category)
    assert rv.Tree.parse(str(tree), categories=True) == tree != rv.Tree(label, "word")


def test_labels_never_become_categories_by_themselves(tmp_path):
    (tmp_path / "sst.txt").write_text("(3 (2 a) (-1 b))")
    assert rv.read_trees(tmp_path / "sst.txt").category_names == ()
    with pytest.raises(rv.InputError, match=r"sst\.txt has numbers in place of categories"):
        rv.read_trees(tmp_path / "sst.txt", categories=True)
    assert CategoryPairs.of(rv.parse_trees("(NP (DT a) (NN b))" * 10, categories=False)).pairs == [("(word)", "(word)")]


def test_categories_follow_their_nodes():
    forest, plain = categorised(DUCKS + "(X (Y y))"), rv.Tree.parse("(0 a)")
    texts = list(map(str, forest))
    for derived, order in [
        (forest[1:], [1, 2]),
        (forest[[2, 0]], [2, 0]),
        (pickle.loads(pickle.dumps(forest[1:2])), [1]),
        (rv.Forest([plain, forest[2], rv.Tree.parse(texts[0], categories=True)])[1:], [2, 0]),
        (forest[:2].with_root_labels(["act", "bird"]), [0, 1]),
    ]:
        assert list(map(str, derived)) == [texts[tree] for tree in order]


def pairs_in(forest):
    def name(node):
        return node.category or ("(phrase)" if node.children else "(word)")

    nodes = [node for tree in forest for node in post_order(tree)]
    return [(name(node.children[0]), name(node.children[-1])) if node.children else None for node in nodes]


@settings(max_examples=25)
@given(st.lists(trees, max_size=3), st.lists(trees, max_size=3), st.sampled_from([1, 4, 100]))
def test_pairs_agree_with_a_recursive_count(seen, unseen, copies):
    common = rv.Tree.parse("(S (NP a) (-1 b))", categories=True)
    train, test = rv.Forest(seen * copies + [common] * 10), rv.Forest([*unseen, *categorised("(A (B a) (NP b))")])
    pairs = CategoryPairs.of(train)
    assert set(pairs.pairs) == {pair for pair, count in Counter(pairs_in(train)).items() if pair and count >= 10}
    numbers = {pair: number for number, pair in enumerate(pairs.pairs, 1)}
    for forest in (train, test, test[:0], train[-1:]):
        assert pairs.encode(forest).tolist() == [numbers.get(pair, SHARED) for pair in pairs_in(forest)]


def test_only_the_commonest_pairs_get_weights():
    pairs = CategoryPairs.of(categorised("".join(f"(S (A{k} a) (B b))" * (10 + (k == 299)) for k in range(300))))
    assert (len(pairs), pairs.pairs[0]) == (256, ("A299", "B"))


def test_a_model_trained_with_categories_uses_them_and_asks_for_them(tmp_path):
    untied(categorised(DUCKS * 10)).save(tmp_path / "model")
    model = rv.load(tmp_path / "model")
    assert model.needs_categories_
    assert model.predict(categorised(DUCKS)).tolist() == ["act", "bird"]
    assert np.isfinite(model.predict_proba(categorised("(X (Y her) (Z duck))"))).all()
    with pytest.raises(rv.InputError, match=r"tree 0, node 2 has none.*categories=True"):
        model.predict(rv.parse_trees(DUCKS, categories=False))


def test_a_model_trained_without_categories_ignores_them():
    model = untied(rv.parse_trees(DUCKS * 10, categories=False))
    assert not model.needs_categories_
    np.testing.assert_array_equal(
        model.predict_proba(categorised(DUCKS)), model.predict_proba(rv.parse_trees(DUCKS, categories=False))
    )


def test_the_command_line_needs_the_flag_only_to_train(tmp_path, monkeypatch):
    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    monkeypatch.chdir(tmp_path)
    Path("ducks").write_text(DUCKS * 10)
    run("train", "surnn", "--categories", "--train", "ducks", "--dev", "ducks", "--learning-rate", "0.5", "--out", "m")
    assert json.loads(run("evaluate", "m", "ducks", "--json"))["root_accuracy"] == 1
    assert run("predict", "--model", "m", "--input", "-", input=DUCKS).split() == ["act", "bird"]
    assert "bird" in run("predict", "--model", "m", "(NP (PRP$ her) (NN duck))")
    assert "chooses its weights by categories" in run("predict", "--model", "m", "((-1 her) (-1 duck))", status=1)
