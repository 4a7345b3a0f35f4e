"""Nearest-phrase search, against a brute-force search over linked trees."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.cli.demo_treebank import clause, treebank
from rvnn_core.models.analysis import phrases

TREES = treebank(40)
QUERY = clause("plot", "not not really good")


def trained(cell="treelstm"):
    return rv.TreeClassifier(cell, dim=8, epochs=2, word_std=0.5, verbose=False).fit(TREES)


@pytest.fixture(scope="module")
def model():
    return trained()


def first_occurrences(trees):
    found = {}

    def visit(node, number):
        for child in node.children:
            visit(child, number)
        found.setdefault(node.words, (node, number))

    for number, tree in enumerate(trees):
        visit(tree, number)
    return found


@pytest.mark.parametrize("chunk", [7, 100, 16_384])
@pytest.mark.parametrize("metric", rv.PhraseIndex.METRICS)
@pytest.mark.parametrize("cell", ["treelstm", "lstm"])
def test_it_agrees_with_brute_force(cell, metric, chunk, monkeypatch):
    monkeypatch.setattr(phrases, "_CHUNK", chunk)
    model, found = trained(cell), first_occurrences(TREES)
    vectors, target = model.transform([node for node, _ in found.values()]), model.transform(QUERY)[0]
    if metric == "euclidean":
        distances = np.linalg.norm(vectors - target, axis=1)
    else:
        distances = 1 - vectors @ target / np.linalg.norm(vectors, axis=1) / np.linalg.norm(target)
    index, expected = rv.PhraseIndex(model, TREES), dict(zip(found, distances.tolist(), strict=True))
    everything = index.nearest(QUERY, 10**6, metric=metric)
    assert len(index) == len(everything) == len(found)
    assert {each.words: each.distance for each in everything} == pytest.approx(expected, abs=1e-5)
    assert [each.distance for each in everything] == sorted(each.distance for each in everything)
    assert index.nearest(QUERY, 3, metric=metric) == everything[:3]
    for each in everything:
        assert each.tree == found[each.words][1]
        assert TREES[each.tree].words[slice(*each.span)] == each.words


def test_lengths_limit_the_phrases(model):
    found = rv.PhraseIndex(model, TREES, min_words=2, max_words=3).nearest(QUERY, 1000)
    assert {each.words for each in found} == {words for words in first_occurrences(TREES) if 2 <= len(words) <= 3}


def test_words_on_inner_nodes_count_and_nodes_without_words_do_not():
    trees = [rv.Tree(), rv.Tree.parse("(0 is (0 (0 it)) (0 good))"), rv.Tree.parse("(0 (0 is) (0 it) (0 good))")]
    found = rv.PhraseIndex(trained("childsum"), trees).nearest(trees[1], 9)
    assert {(each.words, each.tree) for each in found} == {
        (("is", "it", "good"), 1),
        (("it",), 1),
        (("good",), 1),
        (("is",), 2),
    }


def test_ties_go_to_the_earlier_phrase(model):
    unknown = rv.parse_trees(" ".join(f"(0 unheard{number})" for number in range(50)))
    assert [each.tree for each in rv.PhraseIndex(model, unknown).nearest(QUERY, 3)] == [0, 1, 2]


def test_a_deep_tree_is_indexed(model):
    deep = rv.parse_trees("(1 (0 good) " * 20_000 + "(1 bad)" + ")" * 20_000)
    assert len(rv.PhraseIndex(model, deep)) == 20_002


def test_an_autoencoder_serves_too():
    autoencoder = rv.TreeAutoencoder(dim=8, epochs=1, verbose=False).fit(TREES)
    (nearest,) = rv.PhraseIndex(autoencoder, TREES).nearest(TREES[5], 1)
    assert (nearest.words, nearest.distance) == (TREES[5].words, pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda model: rv.PhraseIndex(rv.TreeClassifier(), TREES), "not trained yet"),
        (lambda model: rv.PhraseIndex("model.safetensors", TREES), "need a trained model"),
        (lambda model: rv.PhraseIndex(model, []), "no phrase of 1 or more words"),
        (lambda model: rv.PhraseIndex(model, TREES, min_words=90, max_words=99), "no phrase of 90 to 99 words"),
        (lambda model: rv.PhraseIndex(model, TREES, min_words=3, max_words=2), "max_words must be .* at least 3"),
        (lambda model: rv.PhraseIndex(model, TREES).nearest(QUERY, 0), "k must be"),
        (lambda model: rv.PhraseIndex(model, TREES).nearest(QUERY, metric="l1"), "metric must be"),
        (lambda model: rv.PhraseIndex(model, TREES).nearest(TREES), "one tree, not 40"),
    ],
)
def test_bad_arguments_are_named(model, action, message):
    with pytest.raises(rv.InputError, match=message):
        action(model)


def test_the_command(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("trees.txt").write_text("(0 (0 not) (0 good))\n(0 (0 very) (0 \x1b[2Jbad))\n")

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, ["nearest", "--model", "model", "--phrases", "trees.txt", *arguments])
        assert result.exit_code == status, result.output
        return result.stdout.splitlines()

    query, first, second = run("((-1 not) (-1 good))", "--min-words", "2")
    assert query == "not good"
    assert first.split() == ["0.0000", "not", "good", "tree", "0,", "node", "2", "(trees.txt,", "line", "1)"]
    assert "very \\x1b[2Jbad" in second
    records = [json.loads(line) for line in run("--input", "trees.txt", "--json", "-k", "1", "--metric", "cosine")]
    assert [(record["words"][0], record["nearest"][0]["tree"]) for record in records] == [("not", 0), ("very", 1)]
    assert records[0]["nearest"][0]["span"] == [0, 2]
    assert run(status=2) == run("not good", status=1) == []


def test_an_autoencoders_unknown_words_differ_as_they_do_in_transform():
    model = rv.TreeAutoencoder(dim=6, epochs=1, verbose=False).fit(TREES)
    names = rv.parse_trees("(-1 Ada) (-1 Grace)")
    index = rv.PhraseIndex(model, names)
    np.testing.assert_allclose(index.vectors, model.transform(names), atol=1e-6)
    assert index.nearest(names[1], 1)[0].words == ("Grace",)


def test_the_command_reads_the_categories_that_a_model_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trees.txt").write_text("(S::1 (NP a) (VP b))\n(S::0 (NP a) (VP c))\n" * 10)
    model = rv.TreeClassifier("surnn", dim=4, epochs=1, verbose=False).fit(rv.read_trees("trees.txt", categories=True))
    model.save("model")
    result = CliRunner().invoke(main, ["nearest", "--model", "model", "--phrases", "trees.txt", "(S (NP a) (VP c))"])
    assert model.needs_categories_
    assert result.stdout.splitlines()[1].split()[:3] == ["0.0000", "a", "c"]
