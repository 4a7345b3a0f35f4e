"""Estimators on raw text."""

import pickle
from itertools import count, islice, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import rvnn_core as rv

WORDS = {"pos": ("good", "fine", "great"), "neg": ("bad", "dull", "awful")}
ROWS = [
    (f"{opening}The {noun} is {word}.", label)
    for label in WORDS
    for opening, noun, word in product(("", "We saw it. "), ("plot", "cast", "music", "film"), WORDS[label])
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
QUICK = {"cell": "treernn", "dim": 8, "epochs": 1, "verbose": False}


def fitted(**settings):
    return rv.TreeClassifier(**QUICK | {"parser": "balanced"} | settings).fit(TEXTS, LABELS)


def brackets(model, text):
    return str(model.parse(text)[0]).replace("-1 ", "")


def headed_by_last(words):
    return rv.from_dependencies([words], [[len(words)] * (len(words) - 1) + [0]])[0]


def right_branching(words):
    tree = rv.Tree(word=words[-1])
    for word in reversed(words[:-1]):
        tree = rv.Tree(children=[rv.Tree(word=word), tree])
    return tree


@pytest.fixture(scope="module")
def model():
    return rv.TreeClassifier(verbose=False).fit(TEXTS, LABELS)


def test_the_defaults_learn_from_strings(model):
    assert model.predict(["The ending is GREAT!", "We saw it. The film is dull"]).tolist() == ["pos", "neg"]
    assert model.score(TEXTS, LABELS) == 1


def test_a_regressor_learns_from_strings_and_holds_some_out():
    values = [5.0 if label == "pos" else 1.0 for label in LABELS]
    regressor = rv.TreeRegressor(parser="balanced", verbose=False).fit(TEXTS * 3, values * 3, sample_weight=[1] * 144)
    assert regressor.score(TEXTS, values) > 0.9 and "dev_root_loss" in regressor.history_[0]
    (result,) = regressor.predict_phrases(TEXTS[0])
    assert result.label == pytest.approx(regressor.predict(TEXTS[:1])[0]) and result.probabilities is None
    assert "good" in str(result)


@pytest.mark.parametrize("form", [tuple, iter, np.array, lambda texts: np.array(texts, object)[:, None]])
def test_texts_come_in_any_sequence(model, form):
    assert model.predict(form(TEXTS)).tolist() == LABELS


@pytest.mark.parametrize(
    ("parser", "expected"),
    [
        ("balanced", "(((a) (b)) ((c) (d)))"),
        ("chain", "((((a) (b)) (c)) (d))"),
        (right_branching, "((a) ((b) ((c) (d))))"),
        (headed_by_last, "(d (a) (b) (c))"),
    ],
)
def test_tree_builders(parser, expected):
    assert brackets(fitted(parser=parser), "A b c d") == expected


def test_sentences_join_in_a_balanced_tree():
    assert brackets(fitted(), "a\n\nb c\n\nd\n\ne") == "(((a) ((b) (c))) ((d) (e)))"


@pytest.mark.parametrize("parser", ["balanced", "english", headed_by_last])
def test_offsets_are_those_of_the_words_under_each_node(parser):
    model = fitted(parser=parser)

    def under(tree):
        """The words, which are numbers, of each subtree in post-order."""
        below = [under(child) for child in tree.children]
        own = [int(tree.word)] if tree.word else []
        return [*(words for part in below for words in part), own + [word for part in below for word in part[-1]]]

    @settings(max_examples=15)
    @given(st.lists(st.lists(st.integers(1, 4), max_size=4), min_size=1, max_size=4))
    def check(lengths):
        numbers = count(10)
        texts = [" \n\n".join(" ".join(str(next(numbers)) for _ in range(n)) for n in row) for row in lengths]
        results = model.predict_phrases(texts)
        assert [result.text for result in results] == texts
        for text, result, tree in zip(texts, results, model.parse(texts), strict=True):
            spans = [[text.find(str(min(w))), text.find(str(max(w))) + 2] for w in (under(tree) if text else [])]
            assert result.offsets.tolist() == spans

    check()


def test_every_row_has_one_result(model):
    texts = ["", TEXTS[0], None, " \n", "good " * 450, float("nan"), "x" * (rv.MAX_TEXT_CHARACTERS + 1), TEXTS[-1]]
    results = model.predict_phrases(texts)
    assert [result.status for result in results] == ["blank", "ok", "blank", "blank", "cut", "blank", "too long", "ok"]
    assert [result.label for result in results] == [None, "pos", None, None, "pos", None, None, "neg"]
    assert (results[4].n_words, len(results[4].phrases), str(results[6])) == (450, 899, "(too long)")
    np.testing.assert_allclose(results[1].probabilities[-1], model.predict_proba(texts[:6])[1], atol=1e-6)
    assert len(model.predict(texts[:6])) == len(model.transform(texts[:6])) == len(model.predict_nodes(texts[:6])) == 6
    assert len(model.predict([])) == len(model.predict_phrases([])) == 0
    with pytest.raises(rv.InputError, match="text 6 has 250,001 characters"):
        model.predict(texts)


def test_streaming_reads_only_a_little_ahead():
    model, numbers = fitted(), count()
    results = model.stream_phrases(f"row {number}" for number in numbers)
    assert [result.text for result in islice(results, 5000)] == [f"row {number}" for number in range(5000)]
    assert next(numbers) < 10_000
    many = TEXTS * 100
    np.testing.assert_allclose(model.predict_proba(many), np.tile(model.predict_proba(TEXTS), (100, 1)), atol=1e-6)


def test_unknown_words_are_counted(model, capsys):
    assert model.unknown_rate(["The zebra is good", ""]) == 0.25
    assert model.predict_phrases("Zebra film")[0].n_unknown == 1
    rv.TreeClassifier(**QUICK | {"verbose": True}).fit(TEXTS, LABELS, dev=["zebra plot"], dev_y=["pos"])
    assert "50.0% of the dev set's words are unknown" in capsys.readouterr().err


def test_a_chain_cell_has_one_phrase():
    (result,) = fitted(cell="lstm", parser=None).predict_phrases(" Not good. ")
    assert (result.phrases, result.n_words) == (["Not good."], 3)


def test_results_draw_themselves_with_the_words_as_typed(model):
    results = model.predict_phrases(['(So) "good"', ""])
    assert results[0].tree.words == ("(", "So", ")", '"', "good", '"')
    assert str(results).endswith('"\n\n(blank)')
    page = fitted(tokenizer="whitespace").predict_phrases(["a <script>", ""])._repr_html_()
    assert "<svg" in page and "&lt;script&gt;" in page and "<script>" not in page


def test_the_choices_are_saved(tmp_path):
    parser = rv.SentenceParser(dim=4, context=0, epochs=1, verbose=False).fit([right_branching(list("abc"))])
    parser.save(tmp_path / "parser")
    for choice in ("chain", parser, tmp_path / "parser"):
        model = fitted(parser=choice, tokenizer="characters", lowercase=False)
        model.save(tmp_path / "model")
        copies = [clone(model).fit(TEXTS, LABELS), pickle.loads(pickle.dumps(model))]
        if choice == tmp_path / "parser":
            choice.unlink()
        for copy in (*copies, rv.load(tmp_path / "model")):
            assert copy.parse("很好 Ab") == model.parse("很好 Ab") and copy.parse("Ab")[0].words == ("A", "b")
            np.testing.assert_array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_functions_must_be_given_back(tmp_path):
    model = fitted(parser=right_branching, tokenizer=str.split)
    model.save(tmp_path / "model")
    with pytest.raises(rv.InputError, match=r"rv.load\(path, parser=function\)"):
        rv.load(tmp_path / "model", tokenizer=str.split)
    assert rv.load(tmp_path / "model", parser=right_branching, tokenizer=str.split).parse(TEXTS) == model.parse(TEXTS)


def test_a_model_of_trees_takes_text_unless_its_trees_may_be_others():
    trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    model = rv.TreeClassifier(**QUICK).fit(trees)
    np.testing.assert_allclose(model.predict_proba(["good film", "bad film"]), model.predict_proba(trees), atol=1e-6)
    with pytest.raises(rv.InputError, match="not a Tree"):
        model.predict([str(trees[0])])
    with pytest.raises(rv.InputError, match="give it a parser"):
        rv.TreeClassifier(**QUICK | {"cell": "childsum"}).fit(trees).predict(["good film"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parser": "french"}, "parser must be english, balanced"),
        ({"parser": rv.SentenceParser()}, "a trained parser"),
        ({"parser": lambda words: words}, "must return one Tree"),
        ({"parser": lambda words: right_branching(words[::-1])}, "just those words"),
        ({"tokenizer": "french"}, "tokenizer must be"),
        ({"lowercase": "yes"}, "lowercase must be"),
        ({"class_names": ["one"]}, "1 names for 2 classes"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(rv.InputError, match=message):
        fitted(**settings)


def test_wrong_input(model):
    with pytest.raises(rv.InputError, match="item 1 is int 3"):
        model.predict(["a", 3])
    with pytest.raises(rv.InputError, match="one column"):
        model.predict(np.array([["a", "b"]]))


def test_phrases_take_what_predict_takes(model):
    assert [result.label for result in model.predict_phrases(np.array(TEXTS)[:, None])] == LABELS
    assert model.predict_phrases(np.float32([np.nan]))[0].status == "blank"
    with pytest.raises(rv.InputError, match="not set"):
        model.predict_phrases(set(TEXTS))


def test_prose_in_double_brackets_is_no_tree():
    assert rv.TreeClassifier(**QUICK).fit(["((hugs)) to all", "bad"], [1, 0]).reads_text_


def test_dev_texts_need_their_labels():
    with pytest.raises(rv.InputError, match="pass dev_y"):
        rv.TreeClassifier(**QUICK).fit(TEXTS, LABELS, dev=TEXTS)


@pytest.mark.parametrize("mark", ["\u00b4", "`", "\x92", "&#39;"])
def test_what_stands_for_an_apostrophe(mark):
    assert rv.tokenize(f"It{mark}s not, isn{mark}t").words == ["It", "'s", "not", ",", "is", "n't"]


def test_pictures_take_texts():
    model = fitted(cell="treelstm", class_names=["down", "up"])
    trees = model.parse(TEXTS[:2])
    for plot in (rv.plot_trees, rv.plot_gates):
        assert plot(TEXTS[:2], model).svg() == plot(trees, model).svg()
        assert str(plot(TEXTS[0], model)) == str(plot(trees[0], model))
    for pairs in (TEXTS[:2], [TEXTS[:2]]):
        assert rv.plot_similarity(pairs, model).svg() == rv.plot_similarity(tuple(trees), model).svg()
    assert str(rv.plot_trees(trees, model)).startswith(("down", "up"))


def test_phrases_are_drawn_with_all_their_labels():
    model = rv.TreeClassifier(**QUICK | {"epochs": 60}).fit(["good", "bad", "dull"], [{"a", "b"}, {"a"}, set()])
    assert [str(result) for result in model.predict_phrases(["good", "dull"])] == ["a + b good", "none dull"]
