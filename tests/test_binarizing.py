"""Binarising against a recursive oracle, and models that do it by themselves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import any_forests

import rvnn_core as rv
from rvnn_core.trees import shape

EMPTY = rv.Tree()


def paired(children, branching):
    if len(children) == 1:
        return children[0]
    cut = {"left": len(children) - 1, "right": 1, "balanced": 1 << (len(children) - 1).bit_length() - 1}[branching]
    return rv.Tree(children=[paired(children[:cut], branching), paired(children[cut:], branching)])


def oracle(tree, branching, keep_unary):
    if not tree.children:
        return tree
    children = [rv.Tree(None, tree.word, fields=tree.fields)] if tree.word or tree.fields else []
    children += [oracle(child, branching, keep_unary) for child in tree.children]
    if len(children) == 1 and not keep_unary:
        children.append(EMPTY)
    children = children if len(children) == 1 else paired(children, branching).children
    return rv.Tree(tree.label, None, children, tree.category)


@given(any_forests, st.sampled_from(["balanced", "left", "right"]), st.booleans())
def test_binarising_follows_its_rules_and_is_reversible(forest, branching, keep_unary):
    nodes = range(forest.n_nodes)
    forest = forest.with_labels(nodes).with_fields({"size": [None if n % 3 else n for n in nodes]})
    forest = rv.from_objects(list(forest), "children", word="word", label="label", fields=lambda node: node.fields)
    binary = rv.binarize(forest, branching, keep_unary=keep_unary)
    assert list(binary.forest) == [oracle(tree, branching, keep_unary) for tree in forest]
    assert binary.sources[~binary.added].tolist() == list(nodes)
    back = rv.unbinarize(binary.forest, binary.added)
    assert back == forest
    assert back.node_order().tolist() == forest.node_order().tolist()


def test_a_wide_node_stays_shallow():
    forest = rv.binarize(rv.from_nested([["w"] * 5000])).forest
    assert (forest.n_nodes, shape.depths(shape.first_leaves(forest.arity)).max()) == (9999, 13)


def test_unbinarising_loses_no_word():
    forest = rv.parse_trees("(0 (1 a) (1 b))")
    with pytest.raises(rv.InputError, match="node 2 would get the words or fields of several nodes"):
        rv.unbinarize(forest, [True, True, False])
    with pytest.raises(rv.InputError, match="is a root"):
        rv.unbinarize(forest, [False, False, True])


WORDS = [["a", "b", "c", "d", "e"], ["c", None, "a"]]
MIXED = rv.from_parents([[2, 2, -1, 2, 3], [1, -1, 0]], WORDS, [[0, 1, 1, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize("pooling", ["root", "mean"])
@pytest.mark.parametrize("cell", ["rntn", "mvrnn", "surnn", "treelstm", "childsum"])
def test_every_cell_learns_any_shape_and_answers_in_the_callers_order(cell, pooling):
    settings = {"optimizer": "adam", "learning_rate": 0.03, "word_std": 0.5, "word_dropout": 0, "input_dropout": 0}
    model = rv.TreeClassifier(cell, dim=8, epochs=80, dropout=0, hidden=16, pooling=pooling, verbose=False, **settings)
    nodes = model.fit(MIXED).predict_nodes(MIXED)
    assert [tree.labels.tolist() for tree in nodes] == [[0, 1, 1, 0, 1], [1, 0, 0]]
    assert nodes[0].spans.tolist() == [[1, 2], [2, 3], [0, 5], [3, 5], [4, 5]]
    assert model.evaluate(MIXED) == {"root_accuracy": 1, "node_accuracy": 1}


def test_automatic_binarising_is_binarize():
    binary = rv.binarize(MIXED).forest
    settings = {"dim": 4, "epochs": 3, "word_std": 0, "word_dropout": 0, "verbose": False}  # the words' order differs
    first, second = (rv.TreeClassifier(**settings).fit(trees) for trees in (MIXED, binary))
    assert [epoch["loss"] for epoch in first.history_] == [epoch["loss"] for epoch in second.history_]
    np.testing.assert_array_equal(first.predict_proba(MIXED), second.predict_proba(binary))
