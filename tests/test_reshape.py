"""Subtrees, chains and dependency trees, against recursive constructions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_forest import trees

import rvnn_core as rv

forests = st.lists(trees, min_size=1, max_size=3).map(rv.Forest)


def post_order(tree):
    return [node for child in tree.children for node in post_order(child)] + [tree]


def pre_order(tree):
    return [tree] + [node for child in tree.children for node in pre_order(child)]


@settings(max_examples=25)
@given(forests, st.lists(st.integers(0, 99), max_size=6))
def test_subtrees(forest, picks):
    nodes, roots = [node for tree in forest for node in post_order(tree)], [k % forest.n_nodes for k in picks]
    found, sources = rv.subtrees(forest, roots)
    assert found == rv.Forest([nodes[root] for root in roots])
    assert sources.tolist() == [node for root in roots for node in range(root + 1 - nodes[root].n_nodes, root + 1)]


@pytest.mark.parametrize("roots", [[-1], [3], [0.0], [[0]]])
def test_subtrees_refuses_what_is_no_node(roots):
    with pytest.raises(rv.InputError, match="roots"):
        rv.subtrees(rv.parse_trees("(0 (0 a) (0 b))"), roots)


@settings(max_examples=25)
@given(forests)
def test_chains(forest):
    def chain(tree):
        *others, last = [node for node in pre_order(tree) if node.word] or [tree]
        below = []
        for node in others:
            below = [rv.Tree(None, node.word, below, node.category)]
        return rv.Tree(tree.label, last.word, below, last.category)

    assert list(rv.chains(forest)) == list(map(chain, forest))


def test_new_forests_still_name_their_lines(tmp_path):
    (tmp_path / "t.txt").write_text("(0 a)\n\n(0 (0 a) (0 b))")
    forest = rv.read_trees(tmp_path / "t.txt")
    assert forest.origins[1].endswith("t.txt, line 3")
    assert rv.chains(forest).origins == forest.origins
    assert rv.subtrees(forest, [1, 0, 3])[0].origins == [forest.origins[tree] for tree in (1, 0, 1)]


@st.composite
def head_lists(draw):
    """Any tree over the words, so arcs may cross."""
    order = draw(st.permutations(range(draw(st.integers(1, 7)))))
    heads = [0] * len(order)
    for k, word in enumerate(order[1:]):
        heads[word] = order[draw(st.integers(0, k))] + 1
    return heads


def phrase(heads, word, binary):
    dependents = [other for other, head in enumerate(heads) if head == word + 1]
    if not binary:
        return rv.Tree(None, f"w{word}", [phrase(heads, other, False) for other in dependents], f"r{word}")
    tree = rv.Tree(None, f"w{word}")
    for other in [other for other in dependents if other > word]:
        tree = rv.Tree(children=[tree, phrase(heads, other, True)])
    for other in reversed([other for other in dependents if other < word]):
        tree = rv.Tree(children=[phrase(heads, other, True), tree])
    return rv.Tree(None, tree.word, tree.children, f"r{word}")


@settings(max_examples=40)
@given(st.lists(head_lists(), max_size=3), st.booleans())
def test_from_dependencies(sentences, binary):
    words, relations = ([[f"{kind}{k}" for k in range(len(heads))] for heads in sentences] for kind in "wr")
    forest, positions = rv.from_dependencies(words, sentences, relations=relations, binary=binary)
    assert list(forest) == [phrase(heads, heads.index(0), binary) for heads in sentences]
    nodes = [node for tree in forest for node in post_order(tree)]
    assert positions.tolist() == [int(node.word[1:]) if node.word else -1 for node in nodes]
    plain, _ = rv.from_dependencies(iter(words), map(np.array, sentences), binary=binary)
    assert (plain.arity.tolist(), plain.category_names) == (forest.arity.tolist(), ())


def test_a_long_chain_of_dependents():
    forest, _ = rv.from_dependencies([["a"] * 3000], [range(3000)], binary=True)
    assert forest.n_nodes == 5999


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heads": [[0, 1]]}, "f, line 7 has 3 words and 2 heads"),
        ({"heads": [[0, 1, 4]]}, "f, line 7: node 3 has the parent 4"),
        ({"heads": [[0, 1, "1"]]}, "node 3 has the parent '1'"),
        ({"heads": [[0, 0, 1]]}, "node 1 and node 2 both have no parent"),
        ({"heads": [[0, 3, 2]], "origins": None}, "tree 0: node 2 is its own ancestor"),
        ({"heads": []}, "words for 1 sentences, and heads for 0"),
        ({"relations": [["root"]]}, "f, line 7 has 3 words and 1 relations"),
        ({"relations": [[1, 2, 3]]}, "a category must be"),
    ],
)
def test_from_dependencies_refuses(changes, message):
    with pytest.raises(rv.InputError, match=message):
        rv.from_dependencies(**{"words": [["a", "b", "c"]], "heads": [[0, 1, 1]], "origins": ["f, line 7"]} | changes)
