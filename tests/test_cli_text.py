"""The rvnn command on raw text."""

import csv
import json
import re
from pathlib import Path

import pytest
from test_cli import refusal, run

import rvnn_core as rv
from rvnn_core.cli.text_output import write_csv

TABLE = 'id,Review,stars\n1,"Good, fine.",5\n2,Bad.,1\n3,"So good.\nReally",5\n4,=bad(),1\n'
TRAIN = ["train", "--train", "reviews.csv", "--parser", "balanced", "--dim", "8", "--epochs", "60", "--out", "model"]
PREDICT = ["predict", "--model", "model"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("reviews.csv").write_text(TABLE)
    rv.TreeClassifier(parser="balanced", dim=8, epochs=60, verbose=False).fit(
        *rv.datasets.read_texts("reviews.csv")
    ).save("model")


def rows(text):
    return list(csv.DictReader(text.splitlines(keepends=True)))


def test_the_bundled_model_is_the_default():
    result = run("predict", "The plot is not very good.")
    assert re.match(r"negative \(\d+%\)\n", result.stdout) and len(result.stdout.splitlines()) == 13
    assert "unknown words: 0 of 7" in result.stderr


def test_train_and_evaluate_on_a_table():
    assert "--init sentiment" in run(*TRAIN, "--dev", "reviews.csv", "--force").stderr
    assert json.loads(run("evaluate", "model", "reviews.csv", "--json").stdout) == {
        "root_accuracy": 1,
        "unknown_word_rate": 0,
    }
    run("train", "--train", "reviews.csv", "--label-column", "id", "--init", "model", "--epochs", "1", "--out", "next")
    assert rv.load("next").classes_.tolist() == [1, 2, 3, 4]


def test_regression():
    run(*TRAIN, "--task", "regression", "--epochs", "300", "--force")
    values = list(map(float, run(*PREDICT, "--input", "reviews.csv").stdout.split()))
    assert values == pytest.approx([5, 1, 5, 1], abs=1)
    assert [float(row["value"]) for row in rows(run(*PREDICT, "--input", "reviews.csv", "--csv").stdout)] == values
    tree = json.loads(run(*PREDICT, "((-1 bad) (-1 .))", "--json", "--nodes").stdout)
    assert tree["value"] == tree["nodes"][2]["value"] == pytest.approx(values[1], abs=1e-4)


def test_lines_stay_aligned():
    lines = f"\n(Good) fine.\n \n{'x' * 250_001}\nBad.\n"
    result = run(*PREDICT, "--input", "-", input=lines)
    assert result.stdout.splitlines() == ["(blank)", "5", "(blank)", "(too long)", "1"]
    assert "5 texts; 2 blank; 1 over 250,000 characters" in result.stderr
    records = list(map(json.loads, run(*PREDICT, "--input", "-", "--json", input=lines).stdout.splitlines()))
    assert [record["label"] for record in records] == [None, 5, None, None, 1]
    assert len(rows(run(*PREDICT, "--input", "-", "--csv", "--phrases", input="\nBad.\n").stdout)) == 1 + 3


def test_trees_are_told_from_text():
    tree = "((-1 bad)\n (-1 .))\n"
    assert run(*PREDICT, "--input", "-", input=tree).stdout == "1\n"
    assert len(run(*PREDICT, "--input", "-", "--lines", input=tree).stdout.splitlines()) == 2


def test_phrases_as_csv_and_json():
    run(*PREDICT, "--input", "reviews.csv", "--phrases", "--out", "out.csv")
    found, texts = rows(Path("out.csv").read_text("utf-8-sig")), rv.datasets.read_texts("reviews.csv").texts
    assert len(found) == 7 + 3 + 7 + 7
    for row in found:
        phrase = texts[int(row["row"]) - 1][int(row["start"]) : int(row["end"])]
        assert row["phrase"] == "'" * phrase.startswith("=") + phrase
        assert float(row["p_1"]) + float(row["p_5"]) == pytest.approx(1, abs=1e-4)
    record = json.loads(run(*PREDICT, " Bad.", "--json", "--phrases").stdout)
    assert [(p["start"], p["end"], p["text"]) for p in record["phrases"]] == [
        (1, 4, "Bad"),
        (4, 5, "."),
        (1, 5, "Bad."),
    ]


@pytest.mark.parametrize("typed", ["so <b>good", "((-1 <b>) (-1 good))"])
def test_a_picture(typed):
    run(*PREDICT, typed, "--out", "tree.html")
    page = Path("tree.html").read_text("utf-8")
    assert "<svg" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert "--force" in refusal(*PREDICT, typed, "--out", "tree.html")


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ([*TRAIN, "--force"], "a,b\nx,y\n", "no header with the columns text or"),
        ([*TRAIN, "--force"], "text,label\na,x\nb,\n", "line 3 has no label"),
        ([*TRAIN, "--force"], "text,label\na,Pos\nb,neg\nc,pos\n", "line 4 has the label 'pos'.*line 2 has 'Pos'"),
        ([*TRAIN, "--force", "--task", "regression"], "text;label\na;1,5\n", "line 2.*not a finite number"),
        ([*TRAIN, "--force"], "text,label\na,neg\nb,neg.\n", "write one class in one way"),
        ([*TRAIN, "--force"], "text,label\n,x\n ,y\n", "column text is empty"),
        (["evaluate", "model", "reviews.csv"], "text,label\na,1\nb,7\n", "line 3.*label 7"),
        ([*PREDICT, "--input", "reviews.csv", "--text-column", "body"], TABLE, "column body"),
        ([*PREDICT, "--input", "reviews.csv", "--out", "reviews.csv", "--force"], TABLE, "one of the input files"),
        ([*PREDICT, "((-1 a) (-1 b))", "--csv"], TABLE, "input holds trees"),
        (["train", "treelstm", *TRAIN[1:], "--out", "next", "--init", "model"], TABLE, "init has the cell rntn"),
    ],
)
def test_bad_input_is_one_line(arguments, content, message):
    Path("reviews.csv").write_text(content)
    assert re.search(message, refusal(*arguments, *["--quiet"] * (arguments[0] == "train")))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (("1", "-2.0"), [1, -2]),
        (("007", "7"), ["007", "7"]),
        (("4.0", "4.5"), [4, 4.5]),
        (("1.1", "1.10"), ["1.1", "1.10"]),
    ],
)
def test_labels_are_numbers_only_if_all_are(cells, labels):
    Path("t.tsv").write_text(f"label\ttext\n{cells[0]}\tNA\n{cells[1]}\t\n")
    assert rv.datasets.read_texts("t.tsv") == (("NA", ""), labels)


def test_the_columns_that_were_guessed_are_named():
    Path("reviews.csv").write_text("Category,Review,Rating\ntoys,Good.,5\nbooks,Bad.,1\n")
    assert "column Review, and labels from Rating" in run(*TRAIN, "--force").stderr
    assert "labels from Rating" in run("evaluate", "model", "reviews.csv").stderr


def test_a_row_is_not_taken_for_the_header():
    Path("posts.csv").write_text("id,type,body\n1,story,Good.\n2,comment,Bad.\n3,comment,Bad.\n")
    assert "header seems to be 'id,type,body'" in refusal(*PREDICT, "--input", "posts.csv")
    Path("posts.csv").write_text("Our posts,\nid,comment\n1,Bad.\n")
    assert run(*PREDICT, "--input", "posts.csv").stdout == "1\n"


def test_a_table_is_not_taken_for_lines():
    Path("table.txt").write_text(TABLE)
    assert "starts like a table" in refusal(*PREDICT, "--input", "table.txt")
    assert "--text-column" in refusal("evaluate", "model", "table.txt")
    assert run(*PREDICT, "--input", "-", "--text-column", "review", input=TABLE).stdout.split() == list("5151")
    assert len(run(*PREDICT, "--input", "-", input="Review, then decide\nBad.\n").stdout.split()) == 2


def test_a_file_is_not_taken_for_a_text():
    assert "reviews.csv is a file" in refusal(*PREDICT, "reviews.csv")
    assert "csv" in run(*PREDICT, "reviews.csv", "--lines").stdout


def test_csv_in_a_terminal_has_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    model = rv.load("model")
    write_csv(model.predict_phrases("Bad\x1b[2J"), model, False, "-")
    assert rows(capsys.readouterr().out)[0]["text"] == "Bad\\x1b[2J"
