"""CoNLL, parent pointers and JSON Lines; the choice of format; and that what is written reads back."""

import gzip
import io
import json
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.trees.names import decode

CONLL = """\
# label = pos
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\tSpaceAfter=No|Polarity=neg
3\tgo on\tgo\tVERB\tVB\t_\t0\troot\t_\t_
3.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t3:conj\t_
4\t_\t_\tSYM\t_\t_\t3\tpunct\t_\t_

1\t#\t#\tSYM\t_\t_\t0\troot\t_\t_
2\tno\tno\tINTJ\tUH\t_\t0\troot\t_\t_
"""
CONLL_TREES = [r"(root::pos go\u{20}on (aux Do) (advmod n't) (punct _))", "(-1 (root #) (root no))"]
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, name="trees", **options):
        (tmp_path / name).write_bytes(text.encode())
        return rv.read_trees(tmp_path / name, **options)

    return write_and_read


def words_in_order(forest):
    return decode(forest.tokens[forest.node_order()], forest.lexicon.words)


@pytest.mark.parametrize(
    "text",
    [
        CONLL,
        "\ufeff" + CONLL.replace("\n", "\r\n\r\n"),
        CONLL.replace("\n\n", "\n").rstrip(),
        CONLL.replace("\n", "\t\t\n"),
        CONLL.replace("\t_\t_\n", "\n"),
        CONLL.replace("go on", r"go\u{20}on").replace("\t", "  "),
    ],
    ids=["clean", "windows", "no-blank-line", "padded", "eight-columns", "spaces"],
)
def test_conll_keeps_the_order_of_the_words(read, text):
    forest = read(text)
    assert list(map(str, forest)) == CONLL_TREES
    assert words_in_order(forest) == ["Do", "n't", "go on", "_", "#", "no", None]


def test_conll_columns_on_request(read):
    forest = read(CONLL, labels="UPOS", fields=["lemma"], categories="postag")
    assert str(forest[1]) == "(-1 (::SYM #) (UH::INTJ no))"
    assert forest.fields["lemma"][forest.node_order()].tolist() == ["do", "not", "go", None, "#", "no", None]
    assert read(CONLL, labels="deprel").category_names == read(CONLL, categories=False).category_names == ()
    assert read(CONLL, labels="polarity").label_names == ("neg",)
    assert forest.origins[1].endswith("trees, line 9")


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("\t3\taux", "\t5\taux", {}, "line 3: the HEAD is '5'"),
        ("\t3\taux", "\t_\taux", {}, "line 3: the HEAD is '_'"),
        ("\t3\taux", "\t1\taux", {}, "line 3: node 1 is its own ancestor"),
        ("4\t_", "5\t_", {}, "line 7: the ID '5' breaks the sequence"),
        ("\tUH\t_\t0\troot\t_\t_", "", {}, "line 10 has 4 columns"),
        ("", "", {"labels": "upos", "fields": ["cpostag"]}, "cannot also be an input"),
        ("", "", {"fields": ["pos"]}, "no column 'pos'"),
        ("", "", {"labels": "feats"}, "no labels in 'feats'"),
        ("", "", {"strip_traces": True}, "'conll' has no option strip_traces"),
        ("", "", {"format": "xml"}, "format must be one of"),
    ],
)
def test_conll_errors(read, old, new, options, message):
    with pytest.raises(rv.InputError, match=message):
        read(CONLL.replace(old, new), **options)


@pytest.mark.parametrize(
    "record",
    [
        {"id": 7, "parents": [2, 2, -1], "words": ["not", "good", None], "labels": [None, None, -1]},
        {"heads": [0, 1, 1], "words": [None, "not", "good"], "label": -1},
        {"label": -1, "children": ["not", {"word": "good"}]},
        {"tree": ["not", "good"], "label": -1},
        {"tree": "((-1 not)\n (-1 good))", "label": -1},
    ],
)
def test_the_forms_of_json_lines(read, record):
    forest = read(f"\n{json.dumps(record)}\n\n{json.dumps(record)}")
    assert list(forest) == [rv.Tree(-1, children=[rv.Tree(word="not"), rv.Tree(word="good")])] * 2
    assert forest.origins[1].endswith("trees, line 4")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ('{"parents": [-1]}', '{"parents": [-1]', " is not JSON"),
        ('{"parents": [-1]}', '{"parents": [1, 0]}', ": node 0 is its own ancestor"),
        ('{"parents": [-1]}', '{"parents": [-1], "tokens": ["a"]}', ": the list 'tokens' is none of"),
        ('{"parents": [-1]}', '{"parents": [-1], "words": "a"}', ": words must be a list"),
        ('{"parents": [-1]}', '{"parents": [-1], "fields": {"x": [NaN]}}', r"\): the field 'x' has the value nan"),
        ('{"parents": [-1]}', '{"parents": [-1], "label": [1]}', ": a label must be"),
        ('{"parents": [-1]}', '{"parents": [-1], "numbering": [1]}', ": numbering must"),
        ('{"parents": [-1]}', '{"word": "a"}', " is a node, but .*line 1 has parents"),
        ("# a comment", '{"text": "a", "label": 1}', " has none of the keys"),
        ('{"word": "a"}', "[" * 100_000, " is nested too deeply"),
        ('{"tree": "(1 a)"}', '{"tree": "(1 a) (1 b)"}', " has 2 bracketed trees"),
        ('{"tree": "(1 a)"}', '{"tree": ""}', " has 0 bracketed trees"),
        ('{"tree": "(1 a)"}', '{"tree": "(1 a"}', ": the tree that starts here lacks"),
    ],
    ids=lambda value: value[:40],
)
def test_json_errors_name_the_line(read, first, second, message):
    with pytest.raises(rv.InputError, match="trees, line 2" + message):
        read(f"{first}\n{second}\n")


def test_parent_pointers_find_the_files_beside_them(read, tmp_path):
    for ending, line in {"toks": "a b c", "rels": "x root _", "clabels": "1 # 0 -1 4"}.items():
        (tmp_path / f"s.{ending}").write_text(line)
    assert str(read("2 0 2", "s.parents")[0]) == "(root b (x a) (-1 c))"
    forest = read("4 5 5 0 4", "s.cparents")
    assert str(forest[0]) == "(-1.0 (1 a) (4 (-1 b) (0 c)))"
    assert words_in_order(forest) == ["a", "b", "c", None, None]
    files = {
        name: tmp_path / f"s.{end}" for name, end in (("words", "toks"), ("parents", "cparents"), ("labels", "clabels"))
    }
    assert rv.read_parent_trees(**files, tree_kind="constituency") == forest
    with pytest.raises(rv.InputError, match=r"s\.clabels, line 1 has 5 values for 4 nodes"):
        read("4 4 4 0", "s.cparents")
    with pytest.raises(rv.InputError, match="read_parent_trees"):
        read("2 0 2", format="parents")


def test_a_folder_is_read_as_one_file(tmp_path):
    (tmp_path / "b").mkdir()
    files = {"a.mrg": "(X (Y y))", "b/c.mrg": "\n(NP (NN n))", "d": "", "README": "A (small treebank", ".hidden": "?"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    forest = rv.read_trees(tmp_path)
    assert [tree.category for tree in forest] == ["X", "NP"]
    assert forest.origins == [f"{tmp_path / 'a.mrg'}, line 1", f"{tmp_path / 'b/c.mrg'}, line 2"]
    assert rv.read_trees([tmp_path / "b", tmp_path / "a.mrg"]) == forest[::-1]
    for text, message in [(CONLL, "d has the format 'conll'"), ("(X y))", r"a\.mrg, line 1: the tree .* lacks 1")]:
        (tmp_path / "a.mrg").write_text("(X (Y y)")
        (tmp_path / "d").write_text(text)
        with pytest.raises(rv.InputError, match=message):
            rv.read_trees(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"), [('[{"word": "a"}]', "JSON array"), ("# c\n\n2 0 2", "line 3: '2' is outside")]
)
def test_an_unknown_format_is_named(read, text, message):
    with pytest.raises(rv.InputError, match=message):
        read(text)


def test_standard_input_in_any_format(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CONLL.encode()))))
    assert rv.read_trees("-").origins == ["standard input, line 3", "standard input, line 9"]


_PIECES = [*"a() \t\n\xa0\\_#:|=木\0", "-1", "7", "0.5", "NP", "VP", "ROOT", "::", r"\u{", "}", "20}", "-LRB-"]
texts = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=3).map("".join)
labels = texts | st.sampled_from(["", -1, 0, 7, 10**30, 0.5, -1e-9])


@st.composite
def forests(draw, fields=None):
    """Of any shape, numbered in any order."""
    parents = []
    for size in draw(st.lists(st.integers(1, 5), min_size=1, max_size=3)):
        order = draw(st.permutations(range(size)))
        above = {node: order[draw(st.integers(0, k - 1))] if k else -1 for k, node in enumerate(order)}
        parents.append([above[node] for node in range(size)])

    def column(values):
        values = st.none() | values if draw(st.integers(0, 3)) else st.none()
        return [[draw(values) for _ in tree] for tree in parents]

    columns = {name: column(values) for name, values in (fields or {}).items()}
    return rv.from_parents(parents, column(texts), column(labels), column(texts), columns)


_NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
_FIELDS = {"t": texts, "x": _NUMBERS, "v": st.sampled_from([np.float32([0.1, 2]), np.float32([3, -4e9])])}


@pytest.mark.parametrize(
    ("name", "fields"), [("t.txt.gz", None), ("t.conllu", {"upos": texts}), ("t.parents", None), ("t.jsonl", _FIELDS)]
)
@repeatable
@given(data=st.data())
def test_written_trees_read_back(folder, name, fields, data):
    forest = data.draw(forests(fields))
    rv.write_trees(folder / name, forest)
    found = rv.read_trees(folder / name)
    assert found == forest
    if "txt" not in name:
        assert found.node_order().tolist() == forest.node_order().tolist()


@repeatable
@given(forests())
def test_str_and_repr_read_back(forest):
    for tree in forest:
        has_categories = rv.Forest([tree]).categories.max() >= 0
        assert rv.parse_trees(str(tree), categories=has_categories or None)[0] == tree
        assert len(str(tree)) > 200 or eval(repr(tree), vars(rv)) == tree


def test_constituency_pointers_and_their_order_read_back(tmp_path):
    forest = rv.parse_trees("(S::1 (NP (DT a) (NN b)) (VP c)) (X d)")
    rv.write_trees(tmp_path / "a.cparents", forest)
    assert (tmp_path / "a.cparents").read_text() == "4 4 5 5 0\n0\n"
    found = rv.read_trees(tmp_path / "a.cparents")
    rv.write_trees(tmp_path / "a.jsonl", found)
    again = rv.read_trees(tmp_path / "a.jsonl")
    assert forest == found == again
    assert words_in_order(found) == words_in_order(again) == ["a", "b", "c", None, None, "d"]


def test_several_roots_are_written_as_such(read, tmp_path):
    rv.write_trees(tmp_path / "out.conllu", read(CONLL)[1:])
    assert (tmp_path / "out.conllu").read_text() == "".join(
        f"{k}\t_\t_\t_\t_\t0\troot\t_\t_\n" for k in ("1\t#", "2\tno")
    ) + "\n"


@pytest.mark.parametrize("name", ["t.txt", "t.conllu", "t.parents", "t.cparents"])
def test_what_a_format_cannot_hold_is_refused(tmp_path, name):
    tree = rv.Tree(word="a", children=[rv.Tree()], fields=None if name == "t.cparents" else {"rows": 3})
    with pytest.raises(rv.InputError, match=r"field 'rows'|cannot hold"):
        rv.write_trees(tmp_path / name, tree)
    assert list(tmp_path.iterdir()) == []


_SAMPLES = {
    "f.txt": "# c\n( (S (NP-SBJ (-NONE- *)) (VP::1 (VB go\\u{20}on))) )\n((a b) c)\n",
    "f.conllu": CONLL,
    "f.jsonl": '{"parents":[1,-1],"words":["a",null],"labels":[1,2],"fields":{"x":[1,2]},"numbering":[1,0]}\n',
    "g.jsonl": '{"label":1,"children":["a",{"word":"b","x":[1,2]}]}\n["a",["b"]]\n',
    "h.jsonl": '{"tree":"(1 (2 a) (3 b))","label":1}\n{"tree":"(1 a)"}\n',
    "f.cparents": "4 5 5 0 4\n",
}
_EDITS = [*'()[]{}",:\t\n -_019a', "", "null", "[]", "-1", "1e999", "9" * 30]


@pytest.mark.parametrize("name", _SAMPLES)
@repeatable
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(_EDITS)), min_size=1, max_size=3))
def test_damaged_files_are_read_or_refused_by_name(folder, name, edits):
    text = _SAMPLES[name]
    for place, length, new in edits:
        start = place % (len(text) + 1)
        text = text[:start] + new + text[start + length :]
    (folder / "f.toks").write_text("a b c\n")
    (folder / name).write_text(text)
    try:
        forest = rv.read_trees(folder / name)
    except rv.InputError as error:
        assert name in str(error)
    else:
        rv.write_trees(folder / "again.jsonl", forest)
        assert rv.read_trees(folder / "again.jsonl") == forest
