import gzip
import pickle
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvnn_core.errors import InputError
from rvnn_core.trees import Forest, Tree, parse_trees, read_trees, textfile

TEXT = "(3 (2 café) (4 -LRB-))\n(1 8\xa01\\/2)\n"
EXPECTED = Forest([Tree(3, children=[Tree(2, "café"), Tree(4, "-LRB-")]), Tree(1, "8\xa01\\/2")])

labels = st.none() | st.integers(0, 4)
words = st.text("aé木1-\\", min_size=1, max_size=3)
trees = st.recursive(
    st.builds(Tree, labels, words),
    lambda subtrees: st.builds(Tree, labels, st.none() | words, st.lists(subtrees, min_size=1, max_size=4)),
    max_leaves=8,
)
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=50)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trees.txt"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace(" ", "\t").strip().encode(),
        TEXT.replace(" (", "\n  (").encode(),
        TEXT.replace(" (", "\n(").encode(),
        TEXT.replace(" (", "\n\xa0 \xa0 (").encode(),
        TEXT.replace(" (", "(").replace("\n", "").encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        ("*x* (c *x*\n<S ID=1>\n" + TEXT.replace("\n", "\n  # :)\n%% (\n; a\n// b\n</S>\n")).encode(),
        TEXT.replace("(3", "(ROOT (3").replace("\n(1", ")\n(1").encode(),
    ],
    ids=[
        "plain",
        "bom",
        "crlf",
        "cr",
        "tabs",
        "indented",
        "unindented",
        "nbsp-indent",
        "dense",
        "gzip",
        "comments",
        "root",
    ],
)
def test_layouts_read_alike(path, data):
    path.write_bytes(data)
    assert read_trees(path) == EXPECTED


def test_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("trees/dev.txt", TEXT)
        archive.writestr("trees/test.txt", "(1 a)")
    assert read_trees(path, member="trees/dev.txt") == EXPECTED


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("( (S (N a)) )", "(S (N a))"),
        ("(-1 (S a))", "(-1 (S a))"),
        ("((1 a) ((2 b)))", "(-1 (1 a) (-1 (2 b)))"),
        ("(1 (2 I) saw (2 it))", "(1 saw (2 I) (2 it))"),
        ("(1 -1)", "(1 -1)"),
        ("(1 (2\n# ) (2\n; ))", "(1 (2 #) (2 ;))"),
        (r"(1 (2 \) (2 \u0041))", r"(1 (2 \) (2 \u0041))"),
    ],
)
def test_node_forms(text, printed):
    assert str(Tree.parse(text)) == printed


def test_labels_are_integers_only_if_all_are():
    assert [tree.label for tree in parse_trees("(1 a) (01 a) (-2 b) (-1 c)")] == [1, 1, -2, None]
    assert [tree.label for tree in parse_trees("(1 a) (NP b) (-1 c)")] == ["1", "NP", None]


def test_labels_may_be_fractions():
    assert [tree.label for tree in parse_trees("(0.5 a) (-1.0 a) (1e-3 b) (-1 c)")] == [0.5, -1, 0.001, None]
    assert [tree.label for tree in parse_trees("(0.5 a) (1e999 b)")] == ["0.5", "1e999"]


@pytest.mark.parametrize(
    ("text", "is_treebank"),
    [
        ("(S (NP-SBJ I) (X ran))", True),
        ("(ROOT (sn (nc gato)))", True),
        ("( (IP (VV 走)) )", True),
        ("(pos (neg a) (pos b))", False),
        ("(VP (P a) (VN b))", False),
        ("(TOP (-1 a)) (BOTTOM (-1 b))", False),
        ("( (3 (2 a)) )", False),
    ],
)
def test_only_a_treebanks_tags_are_categories_unless_asked(text, is_treebank):
    forest, asked = parse_trees(text), parse_trees(text, categories=False)
    assert (bool(forest.category_names), bool(forest.label_names)) == (is_treebank, not is_treebank)
    assert asked.label_names and not asked.category_names


@pytest.mark.parametrize(
    ("text", "options", "printed"),
    [
        ("( ( a b ) c ) (d e)", {}, "(((a) (b)) (c)) ((d) (e))"),
        ("((a) (b c d))", {}, "((a) ((b) (c) (d)))"),
        ("((a b) (c d))", {}, "((a b) (c d))"),
        ("((a b) (c d))", {"tagged": False}, "(((a) (b)) ((c) (d)))"),
        ("((a b) c)", {"tagged": True}, "(c (a b))"),
        ("(1 (2 a b) c)", {"several_words": "join"}, r"(1 c (2 a\u{20}b))"),
        ("(1 (2 a b) c (3 d))", {"several_words": "split"}, "(1 (2 (a) (b)) (c) (3 d))"),
        ("(S (NP (X (-NONE- *))) (VP a (-NONE- 0))) (S (-NONE- *))", {"strip_traces": True}, r"(S (VP a)) (S \u{})"),
        ("(S-1 (NP=2 (-LRB- -LRB-)))", {"strip_function_tags": True}, "(S (NP (-LRB- -LRB-)))"),
        ("(TOP (S (NP a))) (TOP (X a) (X b))", {"strip_root": True}, "(S (NP a)) (TOP (X a) (X b))"),
    ],
)
def test_rules_and_options(text, options, printed):
    assert " ".join(map(str, parse_trees(text, **options))).replace("(-1 ", "(") == printed


def test_printing_keeps_brackets_and_spaces_in_words():
    assert Tree.parse(str(Tree("a b", "f(x)"))) == Tree("a b", "f(x)")


@repeatable
@given(st.lists(trees, min_size=1, max_size=3))
def test_printed_trees_read_back(some_trees):
    assert parse_trees("\n".join(map(str, some_trees))) == Forest(some_trees)


@repeatable
@given(st.lists(trees, min_size=3, max_size=3), st.integers(0, 2), st.data())
def test_a_lost_bracket_names_its_line(some_trees, line, data):
    lines = [str(tree) for tree in some_trees]
    lost = data.draw(st.sampled_from([index for index, character in enumerate(lines[line]) if character in "()"]))
    lines[line] = lines[line][:lost] + lines[line][lost + 1 :]
    with pytest.raises(InputError, match=f"^line {line + 1}: "):
        parse_trees("\n".join(lines))


@settings(repeatable, max_examples=300)
@given(st.lists(st.sampled_from(["(", ")", "(1 ", "(2 a)", "b", " ", "\n", "\xa0", "\ud800"])).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        forest = parse_trees(text, tagged=True)
    except InputError as error:
        assert str(error).startswith(("line ", "the text is empty"))
    else:
        assert text.count("(") - len(forest) <= forest.n_nodes <= text.count("(")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"(1 a)\n(1 (2 a)\n(1 b)\n", r", line 2: the tree that starts here lacks 1 '\)'"),
        (b"(1 a)\n(1 (2 a)\n(1 b))\n", r", line 2: the tree that starts here lacks 1 '\)'"),
        (b"(1 a)\n(1\n (2 (3 a", r", line 2: the tree that starts here lacks 3 '\)'"),
        (b"(1 a)\r\n\r\n(1 b))", r", line 3: a '\)' closes nothing"),
        (b"(1 a)\nhello (1 b)", ", line 2: 'hello' is outside any brackets"),
        (b"(1 a)\n(1 very good)", ", line 2: a node has more than one word, 'very' and 'good'"),
        (b"(1 a)\n(1 (2 ) (2 b))", ", line 2: a leaf holds only '2'"),
        (b"(x a)\n(x a)\n((x a) b)", ", line 3: the word 'b' is in a bracket with no label.*tagged=False"),
        (b"(pos very good)", ", line 1: a node has more than one word.*several_words"),
        (b"()", ", line 1: a leaf holds nothing"),
        (b" \n", " is empty"),
        (b"(1 a)\n(1 caf\xe9)", ", line 2: .*encoding option"),
        ("(1 a)".encode("utf-16-le"), ", line 1: .*encoding option"),
    ],
)
def test_errors_name_file_line_and_cause(path, data, message):
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"trees\.txt" + message):
        read_trees(path)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_encoding_option(path, encoding):
    path.write_text(TEXT, encoding)
    assert read_trees(path, encoding) == EXPECTED


def test_bad_arguments(path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot read .*trees\.txt"):
        read_trees(path)
    path.write_text(TEXT, "utf-8")
    with pytest.raises(InputError, match="must name a text encoding"):
        read_trees(path, "utf-9")
    with pytest.raises(InputError, match="path of a file"):
        read_trees(0)
    with pytest.raises(InputError, match="read_trees"):
        parse_trees(path)
    with pytest.raises(InputError, match="holds 2 trees"):
        Tree.parse(TEXT)
    monkeypatch.setattr(textfile, "_BLOCK_LENGTH", 4)
    monkeypatch.setattr(textfile, "MAX_LINE_LENGTH", 8)
    with pytest.raises(InputError, match="line 1: the line is over 8 characters"):
        read_trees(path)


def test_trees_remember_their_lines(path):
    path.write_text("(1 a)\n\n( (1\n  (2 b)))\n(1 c)\n")
    forest = read_trees(path)
    for moved in (forest[1:], forest[[1, 0]], Forest([forest[1], Tree()]), pickle.loads(pickle.dumps(forest[1:]))):
        assert moved.locate(1) == f"tree 0, node 1 ({path}, line 3)"
