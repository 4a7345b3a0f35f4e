"""Trees from parent arrays and from Python objects."""

import ast
import pickle
from types import SimpleNamespace

import nltk
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import any_forests

import rvnn_core as rv
from rvnn_core.trees import shape


@st.composite
def numbered_trees(draw):
    size = draw(st.integers(1, 12))
    names = draw(st.permutations(range(size)))
    parents = [-1] * size
    for node in range(1, size):
        parents[names[node]] = names[draw(st.integers(0, node - 1))]
    return parents


def by_recursion(parents, node):
    children = [by_recursion(parents, child) for child, parent in enumerate(parents) if parent == node]
    return rv.Tree(node, f"w{node}", children, fields={"own": node})


def converted(trees):
    numbers = [list(range(len(parents))) for parents in trees]
    return rv.from_parents(trees, [[f"w{n}" for n in own] for own in numbers], numbers, fields={"own": numbers})


@given(st.lists(numbered_trees(), min_size=1, max_size=4))
def test_parent_arrays_in_any_order(trees):
    forest = converted(trees)
    assert list(forest) == [by_recursion(parents, parents.index(-1)) for parents in trees]
    plain = rv.Forest([rv.Tree(0, "w0", fields={"own": 0})])
    for same in forest, forest[::-1], rv.Forest([*plain, *forest]), pickle.loads(pickle.dumps(forest)), forest[1:]:
        expected = [number for size in np.diff(same.offsets) for number in range(size)]
        assert same.fields["own"].values[same.node_order()].tolist() == expected


def test_parents_may_count_from_one():
    assert rv.from_parents([[2, 0]], [["a", "b"]], first=1) == rv.from_parents([[1.0, None]], [["a", "b"]])


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ([[-1], [-1, 2, 3, 2]], "tree 1: node 2 is its own ancestor"),
        ([[0]], "node 0 is its own ancestor.*the root's parent is -1"),
        ([[-1, 0, -1]], "node 0 and node 2 both have no parent"),
        ([[-1, 2]], "node 1 has the parent 2; nodes are numbered from 0 to 1"),
        ([[-1, -2]], "node 1 has the parent -2"),
        ([[-1, 2**70]], "node 1 has the parent"),
        ([[-1, 0.5]], "node 1 has the parent 0.5"),
        ([[-1, "0"]], "node 1 has the parent"),
        ([[-1], []], "tree 1 has no nodes"),
        ([-1, 0], "a list for each tree"),
    ],
)
def test_bad_parents_are_named(parents, message):
    with pytest.raises(rv.InputError, match=message):
        rv.from_parents(parents)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"words": [["a"]]}, "tree 0 has 2 nodes, but 1 values in words"),
        ({"words": [["a", 3]]}, "node 1: a word must be"),
        ({"labels": [[np.nan, 1]]}, "node 0: a label must be"),
        ({"fields": {"cost": [[1, np.inf]]}}, "node 1: the field 'cost' has the value inf"),
        ({"fields": {"v": [np.array([[np.nan, 0], [0, 0]])]}}, "node 0: the field 'v' has the value nan"),
        ({"fields": {"cost": [[10**400, 1]]}}, "node 0: the field 'cost' has the value inf"),
        ({"fields": {"cost": [[1, "high"]]}}, "'cost' is a number at tree 0, node 0, but text at tree 0, node 1"),
        ({"fields": {"v": [[[1, 2], [1, 2, 3]]]}}, "a vector of 2 numbers at .* but a vector of 3"),
        ({"fields": {"keys": [[None, ["a"]]]}}, "node 1: the field 'keys' must be text, a number or a vector"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(rv.InputError, match=message):
        rv.from_parents([[-1, 0]], **values)


@given(any_forests)
def test_objects_give_the_same_trees(forest):
    again = rv.from_objects(list(forest), "children", word="word")
    assert again == forest
    assert again.node_order().tolist() == shape.reading_order(shape.first_leaves(forest.arity)).tolist()


def test_shared_objects_and_missing_children():
    leaf = SimpleNamespace(name="x", left=None, right=None)
    top = SimpleNamespace(name="+", left=leaf, right=leaf)
    forest = rv.from_objects([top], lambda node: (node.left, node.right), word="name", fields=lambda n: {"n": n.name})
    assert str(forest[0]) == "(-1 + (-1 x) (-1 x))"
    assert [dict(child.fields) for child in forest[0].children] == [{"n": "x"}] * 2


def test_cycles_and_endless_objects_are_refused(monkeypatch):
    loop = {"children": [{"word": "a"}]}
    loop["children"].append({"children": [loop]})
    with pytest.raises(rv.InputError, match=r"tree 0: node 0, .* is its own ancestor"):
        rv.from_nested([loop])
    monkeypatch.setattr(shape, "MAX_TREE_NODES", 1000)
    with pytest.raises(rv.InputError, match="over 1,000 nodes"):
        rv.from_objects([0], lambda n: [n + 1, n + 1])


def test_misspelt_names_are_refused():
    with pytest.raises(rv.InputError, match="no node has a key or attribute 'nmae'"):
        rv.from_objects([{"name": "a"}], "kids", word="nmae")
    with pytest.raises(rv.InputError, match="'kids' for its children"):
        rv.from_objects([{"children": [{}]}] * 50, "kids")


def test_nesting_has_no_recursion_limit():
    nested = "x"
    for _ in range(5000):
        nested = ["f", nested]
    assert rv.from_nested([nested], heads=True).n_nodes == 5001


def test_nested_dicts():
    tree = rv.from_nested([{"label": 0.5, "category": "S", "size": 3, "children": [1, ("a", "b")]}])[0]
    pair = rv.Tree(children=[rv.Tree(None, "a"), rv.Tree(None, "b")])
    assert tree == rv.Tree(0.5, None, [rv.Tree(None, "1"), pair], "S", {"size": 3.0})


def test_syntax_trees():
    code = "def f(a): return a.b('text')"
    expected = "Module FunctionDef f arguments arg a Return Call Attribute Name a b Constant str"
    assert rv.from_ast([code])[0].words == tuple(expected.split())
    assert "a" not in rv.from_ast([ast.parse(code)], names=False)[0].words
    with pytest.raises(rv.InputError, match="item 1 cannot be parsed"):
        rv.from_ast(["x", "def"])


def test_nltk_trees():
    parsed, rated = "(S (NP (DT a) (NN cat)) (VP (VBD sat)))", "(3 (2 very) (4 good))"
    assert rv.from_nltk([nltk.Tree.fromstring(parsed)]) == rv.parse_trees(parsed, categories=True)
    assert rv.from_nltk([nltk.Tree.fromstring(rated)], labels=True) == rv.parse_trees(rated)
    chunks = nltk.Tree("S", [nltk.Tree("NP", [("it", "PRP")]), ("ran", "VBD")])
    assert rv.from_nltk([chunks]) == rv.parse_trees("(S (NP (PRP it)) (VBD ran))", categories=True)


class Doc(list):
    sents = ()

    def __init__(self, words, heads):
        super().__init__(SimpleNamespace(text=w, i=i, dep_="dep", doc=self, size=len(w)) for i, w in enumerate(words))
        for token, head in zip(self, heads, strict=True):
            token.head = self[head]

    def has_annotation(self, name):
        return True


def test_spacy_nodes_follow_the_tokens():
    forest = rv.from_spacy([Doc(["dogs", "bark", "loudly"], [1, 1, 1]), Doc(["hi", "bye"], [0, 1])], fields=["size"])
    assert forest.fields["size"][forest.node_order()].tolist() == [4, 4, 6, 2, 3, None]
    assert [tree.word for tree in forest] == ["bark", None]


def test_fields_and_labels_go_on_nodes_words_or_roots():
    forest = rv.from_parents([[1, -1, 1]], [["a", None, "c"]])
    forest = forest.with_fields({"v": np.eye(2, dtype=np.float32)}, "words").with_fields({"kind": ["top"]}, "roots")
    tree = forest.with_labels([0.5, None, "x"])[0]
    assert dict(tree.fields) == {"kind": "top"}
    assert [(child.label, child.fields["v"].tolist()) for child in tree.children] == [(0.5, [1, 0]), ("x", [0, 1])]
    with pytest.raises(rv.InputError, match="has 1 values for 3 nodes"):
        forest.with_fields({"cost": [1]})
    with pytest.raises(rv.InputError, match="is text in one tree, but a number in another"):
        rv.Forest([tree, rv.Tree(fields={"kind": 1})])


def test_values_for_words_follow_the_sentence_and_not_the_heads():
    forest = rv.from_spacy([Doc(["dogs", "bark", "loudly"], [1, 1, 1]), Doc(["hi", "bye"], [0, 1])])
    words = ["dogs", "bark", "loudly", "hi", "bye"]
    placed = forest.with_fields({"own": words}, at="words").with_labels(words, at="words")
    for tree in placed:
        assert all(node.word == node.fields.get("own") == node.label for node in (tree, *tree.children))
    bracketed = rv.parse_trees("(1 saw (2 I) (2 it))")
    assert bracketed.with_labels(bracketed[0].words, at="words") == rv.parse_trees("(saw saw (I I) (it it))")


def test_a_forests_own_field_stays_on_its_nodes():
    forest = rv.from_parents([[-1, 0, 0]], fields={"cost": [[1, 2, 3]]})
    assert forest.with_fields(forest.fields) == forest


def test_an_empty_cell_of_a_table_is_no_parent():
    assert rv.from_parents([np.array([np.nan, 0, 0])]) == rv.from_parents([[-1, 0, 0]])


@pytest.mark.parametrize(
    "options", [{"children": "plans"}, {"fields": ["Plan Row"]}, {"label": "Plan_Rows"}, {"category": "Plan rows"}]
)
def test_a_misspelt_key_is_refused(options):
    with pytest.raises(rv.InputError, match="but some have 'Plan"):
        rv.from_objects([{"Plans": [{"Plan Rows": 1}]}], **{"children": "Plans"} | options)


def test_a_rare_key_is_no_misspelling():
    node = {"Local Hit Blocks": 1, "measure_10": 2, "cost": 3}
    forest = rv.from_objects([node], "Plans", fields=["Local Read Blocks", "measure_11", "cost", "costs"])
    assert dict(forest[0].fields) == {"cost": 3}


def test_data_in_the_place_of_keys_is_refused(tmp_path):
    path = tmp_path / "trees.jsonl"
    path.write_text("".join(f'{{"parents": [-1], "fields": {{"id{n}": [1]}}}}\n' for n in range(5000)))
    for convert in (lambda: rv.from_nested([{f"id{n}": 1} for n in range(5000)]), lambda: rv.read_trees(path)):
        with pytest.raises(rv.InputError, match="there are 5,000 fields"):
            convert()


class Frame:
    """As a data frame does, it iterates over the names of its columns."""

    columns, shape, ndim = (0, 1), (2, 2), 2

    def __iter__(self):
        return iter(self.columns)

    def __len__(self):
        return 2

    def __array__(self, dtype=None, copy=None):
        return np.array([[5.0, 6.0], [7.0, 8.0]])


def test_the_names_of_a_data_frames_columns_are_not_its_data():
    with pytest.raises(rv.InputError, match="not a whole data frame"):
        rv.from_nested(Frame())
    assert rv.from_parents([[-1, 0]], fields={"v": [Frame()]})[0].fields["v"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("item", "converter"), [(nltk.Tree("S", ["a"]), "from_nltk"), (ast.parse("x"), "from_ast"), ({}, "from_objects")]
)
def test_a_foreign_tree_is_sent_to_its_converter(item, converter):
    with pytest.raises(rv.InputError, match=converter):
        rv.Forest([item])


def test_converters_drop_nothing_silently():
    with pytest.raises(rv.InputError, match="a token has no attribute 'length'"):
        rv.from_spacy([Doc(["hi"], [0])], fields=["length"])
    with pytest.raises(rv.InputError, match="use from_nltk"):
        rv.from_nested([nltk.Tree("S", ["a"])])
