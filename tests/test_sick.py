"""The readers of SICK and of parent pointers, and the commands on pairs."""

import json
from pathlib import Path

import pytest
import spacy_stand_in
from sick_samples import TABLE, write_samples
from test_cli import refusal, run

import rvnn_core as rv
from rvnn_core.datasets import read_sick

TRAIN = ["--train", "pairs.txt", "--parses", "parses", "--dim", "4", "--epochs", "2", "--out", "model", "--quiet"]


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_samples()


@pytest.mark.parametrize(
    ("kind", "trees"),
    [
        ("dependency", "(hunt (Owls) (mice)) (do (Owls) (n't))"),
        ("binarised", "((Owls) ((hunt) (mice))) ((Owls) ((do) (n't)))"),
        ("constituency", "((Owls) ((hunt) (mice))) (((Owls) (do)) (n't))"),
    ],
)
def test_the_table_and_the_layout_give_the_same_trees(kind, trees):
    table, layout = read_sick("pairs.txt", parses="parses", tree_kind=kind), read_sick("parses/train", tree_kind=kind)
    assert " ".join(map(str, table.first)).replace("-1 ", "") == trees
    assert (table.first, table.second, table.scores) == (layout.first, layout.second, [4.5, 1])
    assert (table.labels, layout.labels, layout.scores) == (["ENTAILMENT", "NEUTRAL"], None, [4.5, 1])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n"),
        "My pairs\n" + TABLE.replace("sentence_A", "Sentence A").replace("NEUTRAL", "neutral ") + "\t\t\t\t\n",
        TABLE.replace("\t", ",").replace("Owls hunt mice", '"Owls hunt mice"'),
        TABLE.replace("\t", ";").replace("4.5", "4,5"),
    ],
)
def test_tables_as_people_save_them(text):
    Path("saved.txt").write_bytes(text.encode())
    saved, clean = (read_sick(name, parses="parses") for name in ("saved.txt", "pairs.txt"))
    assert (saved.first, saved.scores, saved.labels) == (clean.first, clean.scores, clean.labels)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.5", "high", "line 2: the score 'high'"),
        ("\tNEUTRAL", "", "line 3 has 4 fields"),
        ("\tMice", "\t", "line 3, sentence B is empty"),
        ("\tMice", "\tVoles", "line 3, sentence B is in no .toks file"),
        ("sentence_B", "other", "no header"),
    ],
)
def test_a_bad_row_is_named(old, new, message):
    Path("pairs.txt").write_text(TABLE.replace(old, new))
    with pytest.raises(rv.InputError, match=message):
        read_sick("pairs.txt", parses="parses")


@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("dependency", "", "2 lines and bad has 1"),
        ("dependency", "2 0 x", "line 2: expected the number"),
        ("dependency", "2 0", "line 2 has 3 words and 2 heads"),
        ("constituency", "2 0 2", "line 2: node 1 has the parent 2"),
        ("constituency", "4 4 4 0 0", "line 2.*one root"),
        ("constituency", "4 5 6 0 6 5", "line 2.*cycle"),
        ("constituency", "4 4 4 0 4", "line 2: node 5 has no word"),
    ],
)
def test_bad_pointers_are_named(kind, line, message):
    Path("bad").write_text(f"{'2 0 2' if kind == 'dependency' else '4 4 4 0'}\n{line}\n")
    with pytest.raises(rv.InputError, match=message):
        rv.read_parent_trees("parses/train/a.toks", "bad", tree_kind=kind)


def test_without_parses_spacy_is_asked(monkeypatch):
    spacy_stand_in.install(monkeypatch)
    assert str(read_sick("pairs.txt")[0][0]) == "(-1 Owls (-1 hunt (-1 mice)))"
    spacy_stand_in.install(monkeypatch, present=False)
    with pytest.raises(rv.InputError, match=r"needs spaCy.*parses option"):
        read_sick("pairs.txt")


@pytest.mark.parametrize(("cell", "kind"), [("childsum", "dependency"), ("rntn", "binarised"), ("lstm", "binarised")])
def test_relatedness_commands(cell, kind):
    run("train", cell, "--task", "relatedness", *TRAIN)
    model, pairs = rv.load("model"), read_sick("parses/train", tree_kind=kind)
    assert model.tree_kind_ == kind
    assert json.loads(run("evaluate", "model", "parses/train", "--json").stdout) == model.evaluate(pairs)
    printed = run("predict", "--model", "model", "--input", "pairs.txt", "--parses", "parses").stdout.split()
    assert printed == [f"{score:.4f}" for score in model.predict(pairs)]
    for typed in (["Owls hunt mice", "Owls hunt", "--parses", "parses"], map(str, pairs[0])):
        assert run("predict", "--model", "model", *typed).stdout.split() == printed[:1]


def test_entailment_commands():
    run("train", "treelstm", "--task", "entailment", "--tree-kind", "constituency", *TRAIN)
    expected = rv.load("model").predict_proba(read_sick("parses/train", tree_kind="constituency"))
    lines = run("predict", "--model", "model", "--input", "parses/train", "--json").stdout.splitlines()
    assert [list(json.loads(line)["probabilities"].values()) for line in lines] == expected.tolist()
    assert "have no labels" in refusal("evaluate", "model", "parses/train")
    assert "two arguments" in run("predict", "--model", "model", "alone", status=2).stderr
    assert "does not apply" in run("predict", "--model", "model", "a", "b", "--nodes", status=2).stderr


def test_the_command_names_a_bad_record():
    command = ["train", "rntn", "--task", "relatedness", *TRAIN]
    assert "pairs.txt, line 2: the score 4.5 is outside" in refusal(*command, "--max-score", "4")
    assert "one of the input files" in refusal(*command, "--out", "parses/train/a.toks", "--force")
