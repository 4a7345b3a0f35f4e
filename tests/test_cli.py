"""The rvnn command, in this process unless the test is about the process."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hooks import before_step

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.cli.demo_treebank import clause, contrast, treebank
from rvnn_core.models.base.recipes import SETTINGS

TREES = treebank(50)  # 2 steps an epoch
TRAIN = ["train", "rntn", "--train", "trees.txt", "--dim", "8", "--batch-size", "25", "--epochs", "3", "--out", "out"]
PREDICT = ["predict", "--model", "model"]
TYPED = "((-1 not) (-1 good))"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trees.txt").write_text("\n".join(map(str, TREES)))
    model = rv.TreeClassifier(dim=8, epochs=1, verbose=False).fit(TREES)
    model.save("model")
    return model


def run(*arguments, status=0, charset="utf-8", **options):
    result = CliRunner(charset).invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def messages(stderr):
    """Without the notices of a first use, which depend on the cache."""
    return [line for line in stderr.splitlines() if "compiling" not in line]


def refusal(*arguments, **options):
    result = run(*arguments, status=1, **options)
    assert result.stdout == ""
    (line,) = messages(result.stderr)
    return line


def raising(error):
    def action(*_):
        raise error

    return action


def test_version():
    assert rv.__version__ in run("--version").stdout


def test_the_demo_learns_its_grammar():
    output = run("demo").stdout
    assert "labelled by rule" in output
    assert float(re.search(r"root accuracy +(\S+)", output)[1]) > 0.9
    assert re.search(r"\n1 \(\d+%\)\n├─ 4 ", output)
    assert re.search(r"Stanford Sentiment Treebank.*\nnegative \(\d+%\)\n", output)


def test_the_grammar_follows_its_rules_and_never_repeats():
    assert [clause("plot", words).label for words in ("good", "very good", "not very good", "not bad")] == [3, 4, 1, 3]
    assert contrast(clause("plot", "awful"), clause("cast", "good")).label == 3
    assert len({tree.words for tree in treebank(500)}) == 500


def test_train_passes_its_options_on():
    Path("vectors.txt").write_text("good 1 2 3\nsplendid 4 5 6\n")
    options = "--dev trees.txt --vectors vectors.txt --seed 3 --word-l2 0.1 --learning-rate-of cell.V 0"
    result = run(*TRAIN, *options.split())
    assert result.stdout == "saved out\n"
    assert "vectors cover 1 of" in result.stderr and "dev root accuracy" in result.stderr
    saved = rv.load("out")
    assert (saved.random_state, saved.word_l2, saved.learning_rates) == (3, 0.1, {"cell.V": 0})
    assert "splendid" in saved.network_.vocabulary
    assert messages(run(*TRAIN, "--force", "--quiet").stderr) == []


def test_wide_nodes_are_binarised_for_a_binary_cell():
    Path("trees.txt").write_text("(1 (0 a) (0 b) (0 c))")
    run(*TRAIN)
    record = json.loads(run("predict", "--model", "out", "--input", "trees.txt", "--json", "--nodes").stdout)
    assert [node["span"] for node in record["nodes"]] == [[0, 1], [1, 2], [2, 3], [0, 3]]


def test_cell_options_are_json_or_text():
    run("train", "mvrnn", *TRAIN[2:], "--cell-option", "rank", "2")
    assert rv.load("out").cell_options == {"rank": 2}
    assert "does not take" in refusal(*TRAIN, "--force", "--cell-option", "colour", "red")


def test_every_setting_is_an_option_with_help():
    described = {option.name for option in main.commands["train"].params if getattr(option, "help", None)}
    assert {*SETTINGS, "device"} <= described


def test_evaluate(model):
    assert json.loads(run("evaluate", "model", "trees.txt", "--json").stdout) == model.evaluate(TREES)
    assert run("evaluate", "model", "trees.txt").stdout.split()[:3] == ["root", "accuracy", f"{model.score(TREES):.4f}"]


def test_predict_gives_one_line_for_each_tree(model):
    labels = model.predict(TREES).tolist()
    assert run(*PREDICT, "--input", "trees.txt").stdout.split() == list(map(str, labels))
    lines = run(*PREDICT, "--input", "-", "--json", input=Path("trees.txt").read_text()).stdout.splitlines()
    records = list(map(json.loads, lines))
    assert [record["label"] for record in records] == labels
    assert records[0]["probabilities"] == dict(zip("01234", model.predict_proba(TREES)[0].tolist(), strict=True))


def test_predict_gives_nodes():
    record = json.loads(run(*PREDICT, TYPED, "--json", "--nodes").stdout)
    assert (record["words"], [node["span"] for node in record["nodes"]]) == (["not", "good"], [[0, 1], [1, 2], [0, 2]])
    assert re.fullmatch(rf"{record['label']} \(\d+%\)\n├─ .* not\n└─ .* good\n", run(*PREDICT, TYPED).stdout)


def test_control_characters_stay_text_in_any_locale():
    Path("trees.txt").write_text("(\x1b[1m a) (\x1b[2m b)")
    run(*TRAIN)
    drawn = run("predict", "--model", "out", "((-1 café) (-1 \x07))", charset="ascii").stdout
    assert r"caf\xe9" in drawn and r"\x07" in drawn and r"\x1b" in drawn
    assert run("predict", "--model", "out", "--input", "trees.txt").stdout.count(r"\x1b") == 2


def test_another_encoding():
    Path("trees.txt").write_text("(0 café) (1 thé)", "latin-1")
    assert "encoding" in refusal(*TRAIN)
    assert "standard input, line 1" in refusal(*PREDICT, "--input", "-", input=Path("trees.txt").read_bytes())
    run(*TRAIN, "--encoding", "latin-1")
    assert "café" in rv.load("out").network_.vocabulary


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ([*TRAIN, "--train", "bad"], "(1 a)\n(1 (2 b)", "bad, line 2: .*lacks 1"),
        ([*TRAIN, "--train", "no\nfile"], "", r"no\\nfile: No such file"),
        ([*TRAIN, "--dev", "bad"], "(9 a)", "bad, line 1.*label 9"),
        ([*TRAIN, "--vectors", "bad"], "a 1 2\nb 1 nan", "bad, line 2"),
        ([*TRAIN, "--vectors", "bad"], "a 1 2\nb 1", "bad, line 2"),
        ([*TRAIN, "--dim", "0"], "", "dim must be"),
        ([*TRAIN, "--device", "tpu"], "", "device must be"),
        (["evaluate", "absent", "trees.txt"], "", "absent: No such file"),
        (["evaluate", "trees.txt", "model"], "", "not a model file"),
        (["evaluate", "model", "bad"], "(-1 a)", "no labels"),
        ([*PREDICT, TYPED, "not very good"], "", "raw text"),
        ([*PREDICT, TYPED, "(1 a"], "", "argument 2"),
        ([*PREDICT, "--input", "bad"], "not very good", "bad, line 1.*outside any brackets.*--lines"),
        ([*PREDICT, "--input", "-"], "", "standard input.*empty"),
    ],
)
def test_bad_input_is_one_line(arguments, content, message):
    Path("bad").write_text(content)
    assert re.search(message, refusal(*arguments))
    assert not Path("out").exists()


@pytest.mark.parametrize("arguments", [PREDICT, [*PREDICT, TYPED, "--input", "-"], [*TRAIN, "--threads", "0"]])
def test_wrong_usage(arguments):
    run(*arguments, status=2)


def test_running_out_of_memory_is_one_line(monkeypatch):
    before_step(monkeypatch, 0, raising(MemoryError))
    assert "out of memory" in refusal(*TRAIN, "--quiet")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["model"], "--force"),
        (["absent/out"], "cannot write in"),
        (["model/out"], "cannot write in"),
        (["absent/"], "is a folder"),
        ([".", "--force"], "is a folder"),
        (["./trees.txt", "--force"], "one of the input files"),
        (["model", "--vectors", "model", "--force"], "one of the input files"),
    ],
)
def test_out_is_checked_before_anything_is_read(monkeypatch, options, message):
    monkeypatch.setattr(rv, "read_trees", raising(AssertionError))
    assert message in refusal(*TRAIN, "--out", *options)


def test_a_file_that_appears_during_training_is_kept_and_so_is_the_model(monkeypatch):
    before_step(monkeypatch, 1, lambda _: Path("out").write_text("mine"))
    assert "appeared during training" in run(*TRAIN, status=1).stderr
    assert Path("out").read_text() == "mine"
    assert len(rv.load("out.1").history_) == 3


def test_a_failed_save_leaves_no_file(monkeypatch):
    monkeypatch.setattr(os, "fsync", raising(OSError(28, "No space left on device")))
    assert "No space" in refusal(*TRAIN, "--quiet")
    assert sorted(os.listdir()) == ["model", "trees.txt"]


def poison(loop):
    [*loop.parameters.values()][-1].data[...] = float("nan")


@pytest.mark.parametrize(
    ("action", "step", "status", "epochs_saved"),
    [
        (raising(KeyboardInterrupt), 0, 130, None),
        (raising(KeyboardInterrupt), 1, 130, 0),
        (raising(KeyboardInterrupt), 5, 130, 2),
        (poison, 1, 1, None),
        (poison, 5, 1, 2),
    ],
)
def test_a_broken_off_run_saves_what_it_learnt(monkeypatch, action, step, status, epochs_saved):
    Path("out").write_text("older")
    before_step(monkeypatch, step, action)
    (line,) = messages(run(*TRAIN, "--force", "--quiet", status=status).stderr)
    assert ("diverged" if status == 1 else "interrupted") in line
    if epochs_saved is None:
        assert "othing was saved" in line and Path("out").read_text() == "older"
    else:
        assert line.endswith("to out") and len(rv.load("out").history_) == epochs_saved


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_a_real_ctrl_c():
    # A job in the background inherits an ignored SIGINT.
    program = "import signal as s, rvnn_core.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    command = [sys.executable, "-c", program, *TRAIN, "--epochs", "100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(signal.SIGINT)
        assert "saved the best weights" in process.stderr.read()
    assert process.returncode == 130
    assert rv.load("out").history_


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "rvnn_core", *PREDICT, "--input", "trees.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert messages(process.stderr.read()) == []


@pytest.mark.parametrize("option", ["--vectors-member", "--vectors-encoding"])
def test_options_of_absent_vectors_are_refused(option):
    assert "there is no --vectors" in run(*TRAIN, option, "latin-1", status=2).stderr


def test_a_cell_other_than_the_autoencoders_is_refused():
    rv.TreeAutoencoder(dim=4, epochs=1, verbose=False).fit(TREES).save("autoencoder")
    Path("pairs").mkdir()
    for name, text in {"toks": "a b\nc d\n", "parents": "0 1\n0 1\n"}.items():
        for side in "ab":
            Path(f"pairs/{side}.{name}").write_text(text)
    Path("pairs/sim.txt").write_text("0\n1\n")
    options = "--task", "paraphrase", "--train", "pairs", "--autoencoder", "autoencoder", "--out", "out"
    assert "has the cell treernn; name that in place of rntn" in refusal("train", "rntn", *options)


def test_vectors_are_refused_for_a_task_with_no_words():
    arguments = "train", "--task", "pointers", "--train", "trees.txt", "--vectors", "v", "--out", "m"
    assert "--vectors does not apply to the task pointers" in run(*arguments, status=2).stderr
