import copy
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvnn_core.errors import InputError
from rvnn_core.trees import Forest, Lexicon, Tree, as_forest, parse_trees

TEXT = "(3 (2 a) (4 b)) (1 c) (0 saw (2 I) (-1 (2 a) (2 cat) (2 here)))"

labels = st.none() | st.integers(-2, 3) | st.sampled_from(["NP", "1"])
words = st.none() | st.sampled_from(["a", "b", "é", "two words"])
categories = st.none() | st.sampled_from(["NP", "1", ":"])
trees = st.recursive(
    st.builds(Tree, labels, words, category=categories),
    lambda subtrees: st.builds(Tree, labels, words, st.lists(subtrees, min_size=1, max_size=4), categories),
    max_leaves=8,
)
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def nested(tree):
    return tree.label, tree.word, tree.category, [nested(child) for child in tree.children]


def walk(tree, rows, seen_words):
    """The recursive oracle: appends [arity, parent, start, end] per node in post-order."""
    start = len(seen_words)
    seen_words += [tree.word] * (tree.word is not None)
    children = [walk(child, rows, seen_words) for child in tree.children]
    for child in children:
        rows[child][1] = len(rows)
    rows.append([len(children), -1, start, len(seen_words)])
    return len(rows) - 1


def test_layout():
    forest = parse_trees(TEXT)
    assert forest.offsets.tolist() == [0, 3, 4, 10]
    assert forest.arity.tolist() == [0, 0, 2, 0, 0, 0, 0, 0, 3, 2]
    assert forest.tokens.tolist() == [0, 1, -1, 2, 3, 0, 4, 5, -1, 6]
    assert forest.lexicon.words == ("a", "b", "c", "I", "cat", "here", "saw")
    assert forest.labels.tolist() == [0, 1, 2, 3, 0, 0, 0, 0, -1, 4]
    assert forest.label_names == (2, 4, 3, 1, 0)
    assert forest.roots.tolist() == [2, 3, 9]
    assert forest.locate(5) == "tree 2, node 1"
    assert repr(forest) == "<Forest of 3 trees, 10 nodes>"


@repeatable
@given(st.lists(trees, max_size=4))
def test_arrays_agree_with_a_recursive_walk(some_trees):
    forest, rows = Forest(some_trees), []
    for tree, stored in zip(some_trees, forest, strict=True):
        seen_words = []
        walk(tree, rows, seen_words)
        assert stored.words == tuple(seen_words)
        assert nested(stored) == nested(tree)
        assert stored == tree and hash(stored) == hash(tree)
    assert np.column_stack([forest.arity, forest.parents(), forest.spans()]).tolist() == rows
    assert pickle.loads(pickle.dumps(forest)) == forest


@repeatable
@given(st.slices(3) | st.lists(st.integers(-3, 2)) | st.lists(st.booleans(), min_size=3, max_size=3))
def test_selection_follows_numpy(key):
    forest = parse_trees(TEXT)
    chosen = np.arange(3)[key]
    selected = forest[key]
    assert [str(tree) for tree in selected] == [str(forest[index]) for index in chosen]
    assert selected.lexicon is forest.lexicon and selected.label_names is forest.label_names
    assert selected.offsets[0] == 0 and selected.offsets[-1] == selected.n_nodes
    bare, nodes = forest.shapes(key)
    assert bare.arity.tolist() == forest[key].arity.tolist() and not any(tree.words for tree in bare)
    assert nodes.tolist() == [node for t in chosen for node in range(*forest.offsets[t : t + 2])]


@repeatable
@given(st.lists(st.lists(trees, max_size=2), max_size=3))
def test_concatenate(groups):
    joined = Forest.concatenate(map(Forest, groups))
    assert list(joined) == [tree for group in groups for tree in group]
    assert len(joined.origins) == len(joined)


def test_bad_selections():
    forest = parse_trees(TEXT)
    for key in (3, -4, [0, 3], np.array([2**64 - 1], np.uint64)):
        with pytest.raises(IndexError, match="out of range for a forest of 3 trees"):
            forest[key]
    for key in ("a", 1.0, [0.5], [[0]], [[0], [1, 2]], [True]):
        with pytest.raises(InputError):
            forest[key]


def test_every_forest_is_frozen():
    forest = parse_trees(TEXT)
    by_hand = Tree(1, "x")
    derived = [forest[1:], forest[:1], forest[::-1], forest.with_root_labels([1, 2, 3]), copy.deepcopy(forest)]
    for each in [forest, *derived, as_forest(by_hand), Forest([by_hand, forest[0]]), Forest(forest[i] for i in (1, 0))]:
        arrays = each.offsets, each.arity, each.tokens, each.labels, each.categories
        assert [array.dtype for array in arrays] == [np.int64, np.int32, np.int32, np.int32, np.int32]
        for array in arrays:
            assert array.flags.c_contiguous and array.flags.aligned
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.setflags(write=True)
    for owner, name in [(forest, "arity"), (forest.lexicon, "words"), (by_hand, "label")]:
        with pytest.raises(AttributeError):
            setattr(owner, name, None)
    assert np.shares_memory(forest[1:].arity, forest.arity)


def test_from_arrays_copies():
    arity = np.array([0, 1], np.int32)
    forest = Forest.from_arrays([0, 2], arity, [0, -1], ["a"])
    arity[1] = 99
    assert str(forest[0]) == "(-1 (-1 a))"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offsets": []}, "offsets must rise"),
        ({"offsets": [0, 2]}, "offsets must rise"),
        ({"offsets": [0, 0, 3]}, "offsets must rise"),
        ({"offsets": [0, 1, 3]}, "tree 1, node 1 has arity 2, but only 1 subtrees"),
        ({"arity": [0, 0, 1]}, "tree 0 has 2 roots"),
        ({"arity": [0, 0, 2**32 + 2]}, r"arity\[2\] is 4294967298"),
        ({"arity": [0.0, 0.0, 2.0]}, "arity must be a one-dimensional array of integers"),
        ({"tokens": [0, 2, -1]}, r"tokens\[1\] is 2, but must be from -1 to 1"),
        ({"tokens": [0, 1]}, "one entry per node"),
        ({"labels": [0, -1, -1]}, r"labels\[0\] is 0"),
        ({"words": ["a", "a"]}, "'a' is repeated"),
        ({"words": ["a", 1]}, "a word must be"),
        ({"label_names": [np.inf]}, "a label must be"),
        ({"categories": [0, -1, -1]}, r"categories\[0\] is 0"),
        ({"categories": [-1]}, "one entry per node"),
        ({"category_names": [3]}, "a category must be"),
        ({"category_names": ["NP", "NP"]}, "'NP' is repeated"),
        ({"origins": []}, "0 origins for 1 trees"),
    ],
)
def test_from_arrays_refuses(change, message):
    valid = {"offsets": [0, 3], "arity": [0, 0, 2], "tokens": [0, 1, -1], "words": ["a", "b"]}
    with pytest.raises(InputError, match=message):
        Forest.from_arrays(**valid | change)


def test_pickles_are_small_and_validated():
    forest = parse_trees(TEXT)
    assert pickle.loads(pickle.dumps(forest[1:2])).lexicon.words == ("c",)
    damaged = pickle.dumps(forest).replace(forest.arity.tobytes(), (forest.arity + 1).tobytes())
    with pytest.raises(InputError, match="has arity 1"):
        pickle.loads(damaged)


def test_equality_is_by_content():
    tree = Tree.parse("(1 (2 a) (3 b))")
    for other in ["(1 (2 a) (3 c))", "(1 (2 a) (2 b))", "(1 (3 b (2 a)))", "(1 (2 b) (3 a))"]:
        assert tree != Tree.parse(other)
    assert Tree(1, "a") != Tree("1", "a")
    assert eval(repr(tree)) == tree
    lexicon = Lexicon(["a"])
    assert weakref.ref(lexicon)() is lexicon and lexicon != Lexicon(["a"])


def test_with_root_labels():
    forest = parse_trees(TEXT).with_root_labels(np.array(["pos", "neg", "pos"]))
    assert forest.labels.tolist() == [-1, -1, 0, 1, -1, -1, -1, -1, -1, 0]
    assert [(name, type(name)) for name in forest.label_names] == [("pos", str), ("neg", str)]
    assert repr(forest.with_root_labels(np.array([-1.0, 1.0, 1.0])).label_names) == "(-1, 1)"
    for y, message in [
        ([1], "1 labels for 3 trees"),
        ([1, None, 2], r"y\[1\].*None"),
        (np.array([1, 2, np.nan]), r"y\[2\].*nan"),
        ([np.inf, 1, 2], r"y\[0\].*inf"),
        ("abc", "must be a list"),
    ]:
        with pytest.raises(InputError, match=message):
            forest.with_root_labels(y)


def test_as_forest():
    forest = parse_trees(TEXT)
    tree = forest[2]
    assert as_forest(forest) is forest
    assert as_forest([tree]) is as_forest(tree)
    assert as_forest(list(forest)).lexicon is forest.lexicon
    assert len(as_forest([])) == 0
    for wrong in ("(1 a)", Path("train.txt"), ["(1 a)"]):
        with pytest.raises(InputError, match="read_trees"):
            as_forest(wrong)
    with pytest.raises(InputError, match="not NoneType"):
        as_forest(None)


def test_tree_refuses():
    for fields in (
        {"label": np.nan},
        {"fields": {"cost": np.nan}},
        {"word": ""},
        {"category": 3},
        {"word": [Tree()]},
        {"children": ["a"]},
        {"children": Tree()},
    ):
        with pytest.raises(InputError):
            Tree(**fields)
    tree = Tree()
    with pytest.raises(InputError, match="too many"):
        for _ in range(40):
            tree = Tree(children=[tree, tree])


def test_a_chain_100000_deep():
    depth = 100_000
    built = Tree(1, "a")
    for _ in range(depth):
        built = Tree(0, children=[built])
    text = "(0 " * depth + "(1 a)" + ")" * depth
    node = Tree.parse(text)
    assert str(built) == text and len(repr(built)) < 300
    assert pickle.loads(pickle.dumps(built)) == node
    for _ in range(depth):
        (node,) = node.children
    assert node == Tree(1, "a")
