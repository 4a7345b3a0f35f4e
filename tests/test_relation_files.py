"""SemEval's format, JSON lines and WordNet's files, and the commands that read them."""

import json
from pathlib import Path

import pytest
import spacy_stand_in
from click.testing import CliRunner

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.datasets import WordNet, parse_relations, read_relations, write_relations

TEXT = """\
7\t"The<e1>tin kettles</e1> gave off "thick" <e2>steam</e2>."
Cause-Effect(e1,e2)
Comment: not <e1>this</e1>

9\t"<e2>Mice</e2> dislike <e1>steam</e1>"
Other
Comment:
"""
WORDNET = {
    "index.noun": "  1 A licence\nkettle n 2 1 @ 2 0 30 20\nmouse n 1 1 @ 1 0 20\n",
    "noun.exc": "mice mouse\n",
    "data.noun": "10 03 n 01 thing 0 000 | no @ 20\n20 05 n 01 mouse 0 001 @i 10 n 0000 | small\n"
    "30 06 n 02 kettle 0 boiler 0 002 ~ 20 n 0000 @ 10 n 0000 | a pot\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    spacy_stand_in.install(monkeypatch)
    monkeypatch.chdir(tmp_path)
    for name, text in {"train": TEXT, **WORDNET}.items():
        Path(name).write_text(text)


def read(text, **options):
    Path("file").write_bytes(text.encode())
    return read_relations("file", **options)


def test_official_format():
    kettles, mice = read(TEXT, wordnet=".")
    assert kettles.words == ("The", "tin", "kettles", "gave", "off", '"', "thick", '"', "steam", ".")
    assert (kettles.first, kettles.second, kettles.label, kettles.id) == ((1, 3), (8, 9), "Cause-Effect(e1,e2)", "7")
    assert (mice.first, mice.second, mice.heads, mice.origin) == ((2, 3), (0, 1), (0, 1, 2), "file, line 5")
    assert mice.features["tags"] == ("NNP", "X", "X")
    assert mice.features["hypernyms"] == [("mouse.20", "thing.10"), (), ()]
    assert kettles.features["hypernyms"][2] == ("kettle.30", "thing.10")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", " \r\n"),
        TEXT.replace("\n\n", "\n").replace("Comment:\n", ""),
        TEXT.replace("\t", "  "),
        TEXT.replace("\t", ","),
        TEXT.replace("Cause-Effect(e1,e2)", "cause-effect (E1, E2)").replace("Other", "OTHER").replace("e2>", "E2>"),
    ],
)
def test_files_as_people_save_them(text):
    assert read(text) == read(TEXT)


def test_sentences_need_no_number_quotes_or_label():
    texts = ["12 <e1>a</e1> <e2>b</e2>", "<e1>c</e1> <e2>d</e2>"]
    assert read("\n".join(texts)) == parse_relations(texts)
    assert parse_relations(texts)[0].words == ("12", "a", "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("<e2>Mice", "Mice"), "line 5: a sentence needs one"),
        (TEXT.replace("Mice", " "), "line 5: a sentence needs one"),
        (TEXT + '10\t"No marks."', "line 8: a sentence needs one"),
        (TEXT.replace("9\t", "7\t"), "line 5: the number 7 was already used at file, line 1"),
        (TEXT.replace("Other", "Other\nOther"), "line 7: cannot read"),
        (TEXT.replace("(e1,e2)", "(e1,e1)"), "line 2: cannot read"),
        ("\n", "is empty"),
        ('\n{"words": ["a", "b"], "heads": [0, 1], "first": [0, 1], "second": [2, 3]}', "line 2: .* outside its"),
        ('{"words": ["a"], "first": [0, 1]}', "line 1: an object has first and second"),
        ('{"tree": "(a", "first": [0, 1], "second": [1, 2]}', "line 1: in its tree"),
        ('{"words":', "line 1 is not JSON"),
        ("[\n{}\n]", "line 1 is not JSON.*each line holds one"),
    ],
)
def test_a_bad_record_is_named(text, message):
    with pytest.raises(rv.InputError, match=f"^file,? {message}"):
        read(text)


def test_a_label_in_json_is_stripped_and_an_empty_one_is_none():
    record = {"tree": "(S (A a) (B b))", "first": [0, 1], "second": [1, 2]}
    pairs = read("\n".join(json.dumps(record | {"label": label}) for label in (" Other ", "", 0)))
    assert [pair.label for pair in pairs] == ["Other", None, 0]


def test_written_parses_are_read_without_spacy(monkeypatch):
    pairs = read(TEXT, wordnet=".")
    write_relations("parsed", pairs)
    spacy_stand_in.install(monkeypatch, present=False)
    assert read_relations("parsed") == rv.trees.inputs.entities.checked_pairs(pairs)
    with pytest.raises(rv.InputError, match="needs spaCy"):
        read(TEXT)


def test_files_that_are_not_wordnet():
    with pytest.raises(rv.InputError, match=r"cannot read absent.index\.noun"):
        WordNet("absent")
    Path("index.noun").write_text("some other text\n")
    with pytest.raises(rv.InputError, match="not in the format of WordNet"):
        WordNet(".")


def test_commands():
    def run(command, *more, status=0):
        result = CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    run(
        "train treelstm --task relations --train train --out model --dim 6 --epochs 30 --learning-rate 0.01 "
        "--dropout 0 --word-dropout 0 --scope path --features tags,hypernyms --wordnet ."
    )
    assert json.loads(run("evaluate model train --json --wordnet ."))["macro_f1"] == 1
    assert run("predict --model model --input train --wordnet .") == "7\tCause-Effect(e1,e2)\n9\tOther\n"
    typed = json.loads(run("predict --model model --json --wordnet .", "<e2>Mice</e2> dislike <e1>steam</e1>"))
    assert typed["label"] == "Other"
    assert sum(typed["probabilities"].values()) == pytest.approx(1)
    assert "train, line 1 lacks the feature 'hypernyms'" in run("evaluate model train", status=1)
