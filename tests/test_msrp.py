"""MSRP's files, and the commands of the paraphrase and autoencoder tasks."""

import json

import numpy as np
import pytest
import spacy_stand_in
from click.testing import CliRunner

import rvnn_core as rv
from rvnn_core.cli import main

HEADER = "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String"
ROWS = ['1\t1\t2\t"It rose."\t"Up," she said', "0\t3\t4\tIt’s up ½ [here]\tIt rose."]  # noqa: RUF001
LAYOUT = {
    "a.toks": '" it rose . "\nit \'s up 1/2 -lsb- here -rsb-\n',
    "a.parents": "3 3 0 3 3\n2 0 2 3 6 3 6\n",
    "b.toks": '" up , " she said\nit rose .\n',
    "b.parents": "2 6 2 2 6 0\n2 0 2\n",
    "sim.txt": "1\n0\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spacy_stand_in.install(monkeypatch)
    (tmp_path / "msrp.txt").write_text("\n".join([HEADER, *ROWS, ""]), "utf-8-sig", newline="\r\n")
    (tmp_path / "parsed").mkdir()
    for name, text in LAYOUT.items():
        (tmp_path / "parsed" / name).write_text(text)


def run(*arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_quotation_marks_are_text():
    pairs = rv.datasets.read_msrp("msrp.txt")
    assert [" ".join(tree.words) for tree in pairs[0]] == ['" It rose . "', '" Up , " she said']
    assert (pairs.labels, pairs.locate(1)) == ([1, 0], "msrp.txt, line 3")
    assert set(pairs.first.arity) == {0, 2}


def test_sentences_find_their_parses_despite_the_tokeniser():
    table, folder = rv.datasets.read_msrp("msrp.txt", parses="parsed"), rv.datasets.read_msrp("parsed")
    assert (table.first, table.second, table.labels) == (folder.first, folder.second, folder.labels)
    assert str(folder.second[1]) == "(-1 (-1 it) (-1 (-1 rose) (-1 .)))"


@pytest.mark.parametrize(("header", "mark"), [("#1 String,#2 String", ","), ('"#1 String"\t"#2 String"', "\t")])
def test_a_spreadsheets_quoting(header, mark, tmp_path):
    (tmp_path / "saved.csv").write_text(header + '\n"""It rose."""' + mark + '"""Up,"" she said"\n')
    pairs = rv.datasets.read_msrp("saved.csv")
    assert (pairs[0], pairs.labels) == (rv.datasets.read_msrp("msrp.txt")[0], None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2\t1\t2\ta\tb", "line 2: the label is '2'"),
        ("1\t1\t2\ta", "line 2 has 4 fields"),
        ("1\t1\t2\ta\t", "line 2.*empty"),
    ],
)
def test_a_bad_row_is_named(row, message, tmp_path):
    (tmp_path / "bad.txt").write_text(f"{HEADER}\n{row}\n")
    with pytest.raises(rv.InputError, match=message):
        rv.datasets.read_msrp("bad.txt")


def test_paraphrase_commands():
    run("train", "treernn", "--task", "paraphrase", "--train", "msrp.txt", "--dim", "4", "--out", "model")
    assert json.loads(run("evaluate", "model", "msrp.txt", "--json")) == {"accuracy": 1, "f1": 1}
    assert run("predict", "--model", "model", "--input", "msrp.txt").split() == ["1", "0"]
    assert json.loads(run("predict", "--model", "model", "--json", '"It rose."', '"Up," she said'))["label"] == 1


def test_an_autoencoder_from_the_command_line_serves_a_detector(tmp_path):
    (tmp_path / "trees.txt").write_text("((-1 it) (-1 rose))")
    run("train", "treernn", "--task", "autoencoder", "--train", "trees.txt", "--dim", "3", "--out", "autoencoder")
    autoencoder, trees = rv.load("autoencoder"), rv.read_trees("trees.txt")
    assert json.loads(run("evaluate", "autoencoder", "trees.txt", "--json")) == autoencoder.evaluate(trees)
    printed = run("predict", "--model", "autoencoder", "--input", "trees.txt")
    np.testing.assert_allclose(np.array(printed.split(), float), autoencoder.transform(trees)[0], rtol=1e-5)

    train = ["train", "treernn", "--task", "paraphrase", "--train", "parsed", "--autoencoder"]
    run(*train, "autoencoder", "--out", "detector")
    assert (rv.load("detector").network_.cell.W.data == autoencoder.network_.cell.W.data).all()
    assert "holds a ParaphraseDetector" in CliRunner().invoke(main, [*train, "detector", "--out", "other"]).output
