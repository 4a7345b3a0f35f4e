"""ListOps: the rule, the generator, the reader and the commands."""

import gzip
import json
import statistics
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.datasets import generate_listops, parse_listops, read_listops

EXPRESSIONS = generate_listops(600, seed=1)
RULES = {"[MIN": min, "[MAX": max, "[MED": lambda items: int(statistics.median(items)), "[SM": lambda x: sum(x) % 10}
CLEAN = "9\t( ( ( [MAX 2 ) 9 ) ] )\n1\t( ( ( [SM ( ( ( [MED 3 ) 6 ) ] ) ) 7 ) ] )\n4\t4\n"


def value(words):
    """Of an expression, or of one that lacks its last bracket: replace the last list that opens, until none is left."""
    words = [*words, "]"]
    while words[0] in RULES:
        start = max(position for position, word in enumerate(words) if word in RULES)
        end = words.index("]", start)
        words[start : end + 1] = [RULES[words[start]]([int(word) for word in words[start + 1 : end]])]
    return int(words[0])


def depth(expression):
    return max(np.cumsum([word.startswith("[") - (word == "]") for word in expression.split()]))


def read(text, tmp_path, **options):
    (tmp_path / "a.tsv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_listops(tmp_path / "a.tsv", **options)


def test_every_label_is_the_value_of_its_words():
    trees = parse_listops([each for each in EXPRESSIONS if len(each) < 200], inner_labels=True)
    phrases, _ = rv.subtrees(trees, np.flatnonzero(trees.arity))
    assert [phrase.label for phrase in phrases] == [value(phrase.words) for phrase in phrases]
    assert set(np.flatnonzero((trees.labels >= 0) & (trees.arity == 0))) <= set(trees.roots)


def test_only_roots_are_labelled_by_default():
    trees = parse_listops(EXPRESSIONS)
    assert trees == trees.with_root_labels([value(expression.split()) for expression in EXPRESSIONS])
    assert [" ".join(tree.words) for tree in trees] == EXPRESSIONS


@pytest.mark.parametrize("withhold", [["[MIN 4 7]"], parse_listops(["[MIN 4 7]"])])
def test_a_withheld_expression_gets_no_label_inside_another(withhold):
    trees = parse_listops(["[MAX [MIN 4 7] 0]", "[MIN 4 7 1]"], inner_labels=True, withhold=withhold)
    assert trees.labels[trees.arity > 0].tolist() == [4, -1, -1, 4, 4, 4, 4, -1, 1, 1]


def test_the_generator_repeats_itself_and_excludes():
    assert generate_listops(600, seed=1) == EXPRESSIONS != generate_listops(600, seed=2)
    for exclude in (EXPRESSIONS, parse_listops(EXPRESSIONS)):
        assert len({*EXPRESSIONS, *generate_listops(600, seed=1, exclude=exclude)}) == 1200
    assert max(map(depth, generate_listops(200, max_depth=3))) == 3


def test_the_generator_has_the_public_sets_shape():
    expressions = generate_listops(3000)
    counts = Counter(" ".join(expressions).split())
    lists, items = counts["]"], counts.total() - counts["]"] - len(expressions)
    assert max(map(depth, expressions)) == 19
    assert items / lists == pytest.approx(3.5, abs=0.05)
    assert (lists - len(expressions)) / items == pytest.approx(0.25, abs=0.01)
    assert [counts[operator] / lists for operator in RULES] == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"), [({"size": 11, "max_depth": 0}, "only 10 distinct"), ({"size": -1}, "size must be")]
)
def test_an_impossible_set_is_refused(options, message):
    with pytest.raises(rv.InputError, match=message):
        generate_listops(**options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff\r\n" + CLEAN.lower().replace("\n", "\r\n\r\n"),
        'Label,Expression\n9,"[MAX 2 9]"\n1,"[SM [MED 3, 6], 7]"\n4,4',
        "Source\tTarget\n( ( ( [MAX 2 ) 9 ) ] )\t9\n[SM [MED 3 6 ] 7 ]\t1\n4\t4\n",
        "[MAX 2 9 ]\n[SM [MED 3 6 ] 7 ]\n4\n",
    ],
)
def test_files_in_other_forms_read_alike(text, tmp_path):
    trees = read(text, tmp_path)
    assert trees == parse_listops(["[MAX 2 9 ]", "[SM [MED 3 6 ] 7 ]", "4"])
    assert str(trees[0]) == "(9 (-1 (-1 (-1 [MAX) (-1 2)) (-1 9)) (-1 ]))"


def test_a_file_keeps_its_own_label(tmp_path):
    assert read("3\t[MAX 2 9 ]", tmp_path, inner_labels=True).labels.tolist() == [-1, -1, 2, -1, 9, -1, 3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1\t[AVG 1 2 ]", r"'\[AVG' is not a digit"),
        ("10\t[MAX 1 2 ]", "'10' is not a digit"),
        ("1\t[MAX 1 [MIN 2 ]", "lacks 1 ]"),
        ("1\t[MAX ]", "no items"),
        ("1\t[MAX 1 ] ]", "ends after 3 symbols"),
        ("1\t( )", "no expression"),
        ("1\t", "no expression"),
        ("1\t( [MAX ( 1 ] ) )", "not the ListOps parse"),
        ("1\t( [MAX 1 ) ] )", "not the ListOps parse"),
        ("1\t( ( [MAX ( 1 ) 1 ) ] )", "not the ListOps parse"),
        ("the end", "'THE' is not a digit"),
    ],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    with pytest.raises(rv.InputError, match=f"a.tsv, line 4: .*{message}"):
        read(CLEAN + line, tmp_path)


def test_a_file_with_no_expressions_is_refused(tmp_path):
    with pytest.raises(rv.InputError, match="has no expressions"):
        read("Source\tTarget\n\n", tmp_path)


def test_a_tree_cell_learns_the_operators():
    expressions = generate_listops(2500, max_depth=2)
    train, test = parse_listops(expressions[300:], inner_labels=True), parse_listops(expressions[:300])
    assert rv.ListOpsClassifier("treelstm", dim=24, epochs=5, decay=0.8, verbose=False).fit(train).score(test) > 0.6


@pytest.mark.parametrize("cell", ["treelstm", "lstm"])
def test_the_commands(cell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.tsv").write_text("\n".join(EXPRESSIONS[:100]))

    def run(*arguments):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    run("train", cell, "--task", "listops", "--train", "a.tsv", "--inner-labels", "--dim", "8", "--out", "m")
    model, trees = rv.load("m"), read_listops("a.tsv")
    assert type(model) is rv.ListOpsClassifier
    assert json.loads(run("evaluate", "m", "a.tsv", "--json")) == model.evaluate(trees)
    expected = [str(label) for label in model.predict(trees)]
    assert run("predict", "--model", "m", "--input", "a.tsv").split() == expected
    assert run("predict", "--model", "m", *EXPRESSIONS[:2]).split() == expected[:2]
