"""GrammarParser, and its commands."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from attachments import treebank
from click.testing import CliRunner
from hooks import before_step
from sklearn.base import clone

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.training import model_file

pytestmark = pytest.mark.cpu_kernels  # the parser refuses a GPU

TRAIN, TEST = treebank(80), treebank(30, 1)
QUICK = {"dim": 8, "hidden": 16, "split_words": 0, "folds": 2, "learning_rate": 0.02, "verbose": False}


@pytest.fixture(scope="module")
def model():
    return rv.GrammarParser(**QUICK, epochs=15).fit(TRAIN, dev=treebank(20, 2))


def test_the_reranker_learns_what_the_pcfg_cannot(model):
    scores = model.evaluate(TEST)
    assert scores["labelled_f1"] == scores["oracle_f1"] == model.score(TEST) == 1
    assert scores["pcfg_f1"] == rv.bracket_scores(TEST, model.grammar_.parse(TEST).trees)["labelled_f1"] < 0.98
    assert (
        model.predict([list(tree.words) for tree in TEST]) == model.predict([" ".join(t.words) for t in TEST]) == TEST
    )


@pytest.mark.parametrize("cell", ["surnn", "treernn"])
def test_the_papers_network_learns_it_too(cell, tmp_path):
    rv.GrammarParser(cell, **QUICK, context_words=0, epochs=25).fit(TRAIN).save(tmp_path / "m")
    loaded = rv.load(tmp_path / "m")
    assert loaded.score(TEST) == 1
    assert (len(loaded.network_.cell.W) == 1) == (cell == "treernn")


def test_pretrained_vectors_reach_words_that_training_lacks():
    words = ["forks", "spoons", "sticks", "knives", "cheese", "olives", "herbs", "capers"]
    vectors = rv.Vectors(words, np.repeat([[2, 0], [0, 2]], 4, axis=0))
    parser = rv.GrammarParser(**QUICK, epochs=15, vectors=vectors, word_learning_rate=0).fit(TRAIN)
    trees = parser.predict([["we", "eat", "rice", "with", noun, "."] for noun in ("knives", "capers")])
    assert ["(NP (NP" in str(tree) for tree in trees] == [False, True]


def test_failed_parses_are_counted(model):
    gold = rv.Forest([TEST[0], *rv.parse_trees("(ROOT (NP (NN rice)))", categories=True)])
    scores, found = model.evaluate(gold), str(TEST[0]).count("(") - len(TEST[0].words) - 1
    assert (scores["failed"], scores["labelled_precision"], scores["labelled_recall"]) == (1, 1, found / (found + 1))
    assert model.evaluate(gold[1:])["oracle_f1"] == 0


def test_copies_parse_alike(model, tmp_path):
    model.save(tmp_path / "m")
    refitted = clone(model).fit(TRAIN, dev=treebank(20, 2))
    for copy in (rv.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), refitted):
        assert np.array_equal(copy.parse(TEST).scores, model.parse(TEST).scores)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    def interrupt(loop):
        raise KeyboardInterrupt

    whole = rv.GrammarParser(**QUICK, epochs=3).fit(TRAIN)
    broken = clone(whole).set_params(checkpoint=tmp_path / "run", checkpoint_seconds=0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_step(patch, 5, interrupt)
        broken.fit(TRAIN)
    assert np.array_equal(broken.set_params(resume=True).fit(TRAIN).parse(TEST).scores, whole.parse(TEST).scores)


def test_a_damaged_grammar_is_refused(model, tmp_path):
    model.save(tmp_path / "m")
    description, weights = model_file.read(tmp_path / "m")
    description["grammar"]["rules"][1] = 10**6
    model_file.write(tmp_path / "m", description, weights)
    with pytest.raises(rv.InputError, match="grammar is damaged"):
        rv.load(tmp_path / "m")


def test_a_treebank_of_one_tree():
    assert rv.GrammarParser(**QUICK, epochs=1).fit(TRAIN[:1]).predict(TRAIN[:1]) == TRAIN[:1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "rntn"}, "surnn or treernn"),
        ({"candidates": 0}, "candidates must be"),
        ({"tokenizer": "german"}, "tokenizer must be"),
        ({"margin": 0}, "margin must be"),
        ({"grammar_weight": float("nan")}, "grammar_weight must be"),
        ({"max_length": 2}, "every training sentence"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(rv.InputError, match=message):
        rv.GrammarParser(**QUICK | settings).fit(TRAIN)


def test_a_gpu_is_refused():
    with pytest.raises(rv.DeviceError, match="CPU only"):
        rv.GrammarParser(device="cuda").fit(TRAIN)


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(map(str, TRAIN)).replace("(NP (PRP", "(NP (-NONE- *)) (NP-SBJ (PRP")
    Path("trees.mrg").write_text(text)
    run("train", "--task=grammar", "--train=trees.mrg", "--dim=8", "--epochs=1", "--max-length=9", "--out=m")
    assert json.loads(run("evaluate", "m", "trees.mrg", "--json").stdout)["labelled_f1"] > 0.9
    Path("text").write_bytes(b"\xef\xbb\xbfwe eat rice with forks.\r\n\r\nrice\r\n" + b"we " * 10)
    result = run("predict", "--model=m", "--input=text")
    lines = result.stdout.splitlines()
    assert (
        lines[0].startswith("(ROOT (S (NP (PRP we))") and lines[1:3] == ["", "(FAILED (NN rice))"] and len(lines) == 4
    )
    assert "line 3: no parse" in result.stderr and "line 4: too long (--max-length is 9 words)" in result.stderr
    assert "line 4: too long" not in run("predict", "--model=m", "--input=text", "--max-length=10").stderr
    records = map(json.loads, run("predict", "--model=m", "--input=text", "--json").stdout.splitlines())
    assert [record["status"] for record in records] == ["parsed", "empty", "no parse", "too long"]
    assert run("predict", "--model=m", "--tokenizer=whitespace", "rice.").stdout.endswith(" rice.))\n")
