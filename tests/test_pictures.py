"""Pictures of trees, and what all pictures share."""

import io
import itertools
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from svg_reading import cards, drawn_texts, pills

import rvnn_core as rv
from rvnn_core.viz.colors import DIVERGING, PALETTE, SEQUENTIAL, class_colors
from rvnn_core.viz.picture import MAX_MARKS

TREE = rv.Tree.parse("(1 (2 not) (3 (2 very) (3 good)))")
SHARES = np.array([[0.6, 0.4], [0.5, 0.5], [0.1, 0.9], [0.25, 0.75], [0.8, 0.2]])
RED, _, NEUTRAL, _, BLUE = DIVERGING


class Terminal(io.StringIO):
    def isatty(self):
        return True


def tags_of(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def chain(nodes):
    return rv.Tree.parse("(0 " * (nodes - 1) + "(1 a)" + ")" * (nodes - 1))


def test_each_node_has_its_class_and_its_distribution():
    svg = rv.plot_trees(TREE, probabilities=SHARES, classes=["neg", "pos"]).svg()
    assert [(pill.text, pill.color) for pill in pills(svg)] == [("neg", RED)] * 2 + [("pos", BLUE)] * 2 + [("neg", RED)]
    assert cards(svg)[3] == ["very good", "neg", "25.0%", "pos", "75.0%", "given label", "3"]
    assert drawn_texts(svg)[:2] == ["neg", "pos"]  # the legend


def test_a_model_is_drawn_as_its_probabilities_are():
    trees = rv.Forest([TREE, rv.Tree.parse("(3 (3 good) (2 film))")])
    model = rv.TreeClassifier("treernn", dim=4, epochs=2, verbose=False).fit(trees)
    table = np.concatenate([nodes.probabilities for nodes in model.predict_nodes(trees)])
    assert rv.plot_trees(trees, model).svg() == rv.plot_trees(trees, probabilities=table, classes=[1, 2, 3]).svg()
    assert drawn_texts(rv.plot_trees(trees, model, classes=["x", "y", "z"]).svg())[:3] == ["x", "y", "z"]
    assert rv.plot_trees([], model).text() == ""


def test_nodes_in_the_callers_order_get_their_own_predictions():
    words = ["big", "dogs", "chase", "small", "cats"]
    trees = rv.from_parents([[1, 2, -1, 4, 2], [-1, 0]], [words, ["go", "now"]], [[0.5, 1, 2, 3, 4], [5, 6]])
    model = rv.TreeRegressor(dim=4, epochs=2, word_std=1.0, verbose=False).fit(trees)
    values = np.concatenate([nodes.values for nodes in model.predict_nodes(trees)])
    shown = cards(rv.plot_trees(trees, model).svg())
    assert {int(float(card[4])): card[2] for card in shown} == {at: f"{x:.6g}" for at, x in enumerate(values)}
    assert [card[0] for card in shown[:5]] == ["big", "big dogs", "small", "small cats", " ".join(words)]


def test_several_labels():
    trees = [rv.Tree(word=word) for word in "abc"]
    model = rv.TreeClassifier("treernn", dim=4, epochs=60, learning_rate=0.5, word_dropout=0, verbose=False)
    model.fit(trees, [{"x", "y"}, {"y"}, set()])
    assert [set(pill.text.split(" + ")) for pill in pills(rv.plot_trees(trees, model).svg())] == [
        {"x", "y"},
        {"y"},
        {"none"},
    ]


def test_categories_and_fields():
    scan = rv.Tree(children=[rv.Tree(word="t", fields={"rows": 9.0})], fields={"kind": "scan", "v": [1.0, 2.5]})
    picture = rv.plot_trees(rv.Tree("slow", children=[scan], category="Join"))
    assert picture.text().splitlines() == ["Join: slow", "└─ scan", "   └─ t"]
    assert cards(picture.svg())[:2] == [["t", "rows", "9"], ["t", "kind", "scan", "v", "1 2.5"]]


@pytest.mark.parametrize(
    ("classes", "ordered", "colors"),
    [
        (range(5), None, DIVERGING),
        ([5, 4, 3, 2, 1], None, DIVERGING[::-1]),
        (["Neutral", "positive", "negative"], None, (NEUTRAL, BLUE, RED)),
        (["low", "mid", "high"], True, (RED, NEUTRAL, BLUE)),
        (range(5), False, PALETTE[:5]),
        (["positive", "spam"], None, PALETTE[:2]),
        (range(8), None, PALETTE),
    ],
)
def test_colours_of_classes(classes, ordered, colors):
    assert class_colors(list(classes), ordered) == dict(enumerate(colors))


def test_a_few_of_ssts_labels_keep_their_colours():
    assert [pill.color for pill in pills(rv.plot_trees(TREE).svg())] == [DIVERGING[k] for k in (2, 2, 3, 3, 1)]


def test_many_classes():
    shares = np.arange(1, 41) / 820
    svg = rv.plot_trees(rv.Tree(word="a"), probabilities=[shares]).svg()
    assert cards(svg)[0][1::2] == [*map(str, range(39, 30, -1)), "31 others"]
    assert cards(svg)[0][-1] == f"{shares[:31].sum():.1%}"
    assert drawn_texts(svg) == ["39", "39", "a"]  # the legend leaves out what is not drawn


def test_numbers():
    found = pills(rv.plot_trees(TREE, values=[1, 2, np.nan, 3, 5]).svg())
    assert [pill.text for pill in found] == ["1.00", "2.00", "3.00", "5.00"]
    assert [pill.color for pill in found] == [SEQUENTIAL[k] for k in (0, 1, 2, 4)]
    signed = pills(rv.plot_trees(TREE, values=[-1e308, 0, 5e307, 0, np.inf]).svg())
    assert [pill.color for pill in signed[:3]] == [RED, NEUTRAL, DIVERGING[3]]


def test_a_bare_tree_holds_its_inner_words_in_its_nodes():
    assert not pills(rv.plot_trees(rv.from_parents([[1, -1, 1]], [["a", "plus", "b"]])).svg())
    svg = rv.plot_trees(rv.from_nested([("plus", "a", "b")], heads=True)).svg()
    assert [pill.text for pill in pills(svg)] == ["plus"] and drawn_texts(svg) == ["a", "b", "plus"]


def test_right_to_left_sentences_are_mirrored():
    words = ["לא", "טוב"]
    first, second, _ = pills(rv.plot_trees(rv.Tree(0, children=[rv.Tree(1, word) for word in words])).svg())
    assert first.x > second.x


@st.composite
def labelled_trees(draw):
    names, waiting = st.text("Wi好", min_size=1, max_size=9), []
    for arity in draw(st.lists(st.integers(0, 3), max_size=14)):
        first = max(len(waiting) - arity, 0)
        waiting[first:] = [rv.Tree(draw(names), draw(st.none() | names), waiting[first:])]
    return rv.Tree(draw(names), children=waiting)


@given(labelled_trees())
def test_nodes_never_overlap_and_stay_inside(tree):
    svg = rv.plot_trees(tree).svg(hover=False)
    found, width = pills(svg), int(re.search(r'width="(\d+)"', svg)[1])
    assert len(found) == tree.n_nodes and all(0 <= pill.x <= width - pill.width for pill in found)
    for a, b in itertools.combinations(found, 2):
        assert a.y != b.y or a.x + a.width < b.x or b.x + b.width < a.x


ODD = ["<script>alert(1)</script>", "]]>", "</svg><img src=x>", '" onload="x', "&amp;", "\x00\x1b[2J\uffff\ud800\u202e"]


@settings(max_examples=30)
@given(st.sampled_from(ODD) | st.text(min_size=1))
def test_any_text_stays_text(word):
    def pictures(word):
        tree = rv.Tree(word, word, category=word)
        yield rv.plot_trees(tree, title=word, captions=[word])
        yield rv.plot_trees(tree, probabilities=[[1.0]], classes=[word])
        yield rv.plot_history({word: [{"_" + word: 1.0}]})

    for odd, plain in zip(pictures(word), pictures("a"), strict=True):
        assert len(cards(odd.svg().encode())) == 1  # parsed as XML
        shapes = [[(tag, list(attributes)) for tag, attributes in tags_of(p.html())] for p in (odd, plain)]
        assert shapes[0] == shapes[1]
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", odd.text())


def test_markup_is_shown_as_it_is():
    words = ["<script>", "]]>", "&amp;", "\x00"]
    svg = rv.plot_trees(rv.Tree(children=[rv.Tree(word=word) for word in words])).svg()
    assert drawn_texts(svg) == [*words[:3], r"\x00"]


def test_a_page_needs_nothing_else_and_shares_nothing():
    page = rv.plot_trees([TREE] * 3, captions=["a", "b", "c"]).html()
    tags = tags_of(page)
    assert [tag for tag, _ in tags].count("svg") == 1 + 3
    assert not {"id", "href", "src"} & {name for _, attributes in tags for name in attributes}
    assert not re.search(r"script|url\(|@import|http", page)


def test_colour_only_in_a_terminal(monkeypatch):
    def printed(stream):
        rv.plot_trees(TREE).print(stream)
        return stream.getvalue()

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert printed(io.StringIO()) == rv.draw(TREE) + "\n"
    assert printed(Terminal()).splitlines()[1] == "├─ \x1b[38;5;16;48;5;188m 2 \x1b[0m not"
    monkeypatch.setenv("NO_COLOR", "1")
    assert printed(Terminal()) == rv.draw(TREE) + "\n"


def test_saving(tmp_path):
    picture = rv.plot_trees(rv.Tree(1, "好"))
    for name, content in (("a.SVG", picture.svg()), ("a.html", picture.html())):
        picture.save(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8") == content
    with pytest.raises(rv.InputError, match=r"must end in \.html or \.svg"):
        picture.save(tmp_path / "a.png")


def test_depth_is_free_and_size_is_limited(tmp_path):
    assert len(pills(rv.plot_trees(chain(1500)).svg(hover=False))) == 1500
    picture = rv.plot_trees(chain(MAX_MARKS + 1))
    with pytest.raises(rv.InputError, match="50,001 nodes are too many"):
        picture.save(tmp_path / "a.svg")
    assert not list(tmp_path.iterdir())
    assert "too many" in picture._repr_html_() and picture._repr_svg_() is None


def test_jupyter_shows_trees_and_never_raises():
    assert drawn_texts(TREE._repr_svg_()) == drawn_texts(rv.plot_trees(TREE).svg())
    forest = rv.Forest([TREE] * 7)
    assert "Forest of 7 trees, 35 nodes: the first 5" in forest._repr_html_()
    assert len(pills(forest._repr_svg_())) == 25
    for odd in (rv.Tree(), rv.Tree(10**400, children=[rv.Tree(0.5), rv.Tree("a")]), rv.Tree(word="\u0301" * 10**6)):
        assert "<svg" in odd._repr_html_() and len(odd._repr_svg_()) < 10_000
    for plain in (chain(2000), rv.Forest([chain(2000)]), rv.Forest()):
        assert plain._repr_html_() is None and plain._repr_svg_() is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"probabilities": SHARES[:4]}, "a row for each of 5 nodes"),
        ({"probabilities": SHARES - 0.2}, "tree 0, node 2 are not all from 0 to 1"),
        ({"probabilities": SHARES, "classes": ["a"]}, "1 classes for 2 columns"),
        ({"probabilities": SHARES, "values": SHARES}, "only one of"),
        ({"values": "high"}, "an array of numbers"),
        ({"classes": [1, 2]}, "the label 3, which classes lacks"),
        ({"captions": ["a", "b"]}, "2 captions for 1 trees"),
        ({"ordered": "yes"}, "ordered must be"),
        ({"model": "m.safetensors"}, "must predict for every node"),
        ({"model": rv.TreeClassifier()}, "not trained yet"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(rv.InputError, match=message):
        rv.plot_trees(TREE, **arguments)
