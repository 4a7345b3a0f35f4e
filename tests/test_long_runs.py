"""Checkpoints, and batches in parts."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from estimators import CASES, TREES, each_kind
from hypothesis import given
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.training import model_file, parts
from rvnn_core.training.loop import Loop

TRAIN, DEV = treebank(50), treebank(20, 1)


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _usual_ctrl_c():
    """A job in the background inherits an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def weights(model):
    return {name: weight.numpy() for name, weight in model.network_.named_parameters().items()}


def broken_off(monkeypatch, fit, steps, how=Killed):
    """Run `fit`, and end it within its step of that number."""
    step, taken = Loop._step, []

    def counted(loop, *arguments):
        taken.append(1)
        if len(taken) == steps and how is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        stop = step(loop, *arguments)
        if len(taken) == steps and how is Killed:
            raise Killed
        return stop

    with monkeypatch.context() as patch, pytest.raises(how):
        patch.setattr(Loop, "_step", counted)
        patch.setattr(Loop, "_steps_at_once", lambda *_: 1)  # so the resumed run also starts between its usual turns
        fit()


@each_kind
def test_every_model_resumes_exactly(name, tmp_path, monkeypatch):
    case = CASES[name]
    settings = {"batch_size": 2, "epochs": 3, "checkpoint": tmp_path / "run", "checkpoint_seconds": 0, "resume": True}
    whole = case.new(**settings | {"checkpoint": None, "resume": False}).fit(case.inputs, case.y)
    steps = 3 + 2 * (name == "ParaphraseDetector")  # it has a loop before its own
    broken_off(monkeypatch, lambda: case.new(**settings).fit(case.inputs, case.y), steps)
    np.testing.assert_equal(weights(case.new(**settings).fit(case.inputs, case.y)), weights(whole))


@pytest.mark.parametrize("how", [Killed, KeyboardInterrupt])
@pytest.mark.parametrize("steps", [1, 4, 5, 6, 12])
def test_a_run_resumes_from_any_step(steps, how, tmp_path, monkeypatch):
    settings = {"dim": 4, "epochs": 4, "batch_size": 10, "batch_nodes": 60, "optimizer": "adam", "decay": 0.5}
    whole = rv.TreeClassifier(**settings).fit(TRAIN, dev=DEV)
    model = rv.TreeClassifier(**settings, checkpoint=tmp_path / "run", checkpoint_seconds=0 if how is Killed else 60)
    broken_off(monkeypatch, lambda: model.fit(TRAIN, dev=DEV), steps, how)
    model.set_params(resume=True)
    broken_off(monkeypatch, lambda: model.fit(TRAIN, dev=DEV), 3, how)
    for _ in "resumed", "finished already":
        np.testing.assert_equal(weights(model.fit(TRAIN, dev=DEV)), weights(whole))
        assert [e | {"seconds": 0} for e in model.history_] == [e | {"seconds": 0} for e in whole.history_]


def test_a_fresh_seed_is_remembered(tmp_path, monkeypatch):
    model = rv.TreeClassifier(dim=4, epochs=2, random_state=None, checkpoint=tmp_path / "run", resume=True)
    broken_off(monkeypatch, lambda: model.fit(TRAIN), 1, KeyboardInterrupt)
    resumed = weights(model.fit(TRAIN))
    whole = rv.TreeClassifier(dim=4, epochs=2, random_state=model.run_["entropy"]).fit(TRAIN)
    np.testing.assert_equal(resumed, weights(whole))


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"learning_rate": 0.5}, {}, "learning_rate was 0.025 and is 0.5"),
        ({"cell": "treernn"}, {}, "cell was 'RNTN' and is 'TreeRNN'"),
        ({}, {"trees": TRAIN[::-1]}, "data has changed"),
        ({}, {"dev": DEV[1:]}, "data has changed"),
        ({"vectors": rv.Vectors(["good"], np.zeros((1, 4)))}, {}, "other word vectors"),
        ({"resume": False}, {}, "holds an unfinished run"),
    ],
)
def test_another_run_is_refused(settings, data, message, tmp_path, monkeypatch):
    path, vectors = tmp_path / "run", rv.Vectors(["good"], np.ones((1, 4)))
    model = rv.TreeClassifier(dim=4, epochs=2, vectors=vectors, checkpoint=path, resume=True)
    broken_off(monkeypatch, lambda: model.fit(TRAIN, dev=DEV), 1, KeyboardInterrupt)
    before = path.read_bytes()
    with pytest.raises(rv.InputError, match=message):
        model.set_params(**settings).fit(**{"trees": TRAIN, "dev": DEV} | data)
    assert path.read_bytes() == before
    with pytest.raises(rv.InputError, match="checkpoint of a run, not a model"):
        rv.load(path)


@pytest.mark.parametrize("resume", [False, True])
def test_a_checkpoint_replaces_no_other_file(resume, tmp_path):
    rv.TreeClassifier(dim=4, epochs=1).fit(TRAIN).save(tmp_path / "model")
    (tmp_path / "notes").write_text("mine")
    for path in tmp_path / "model", tmp_path / "notes":
        before = path.read_bytes()
        with pytest.raises(rv.InputError, match=path.name):
            rv.TreeClassifier(dim=4, epochs=1, checkpoint=path, resume=resume).fit(TRAIN)
        assert path.read_bytes() == before


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.txt").write_text("\n".join(map(str, TRAIN)))
    return ["train", "--train", "train.txt", "--dim", "4", "--threads", "1", "--quiet"]


def succeeds(*arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output


@pytest.mark.cpu_kernels
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_the_command_resumes_after_a_signal(how, command, set_threads):
    command += ["--epochs", "200"]
    succeeds(*command, "--out", "whole")
    process = subprocess.Popen(
        [sys.executable, "-m", "rvnn_core", *command, "--out", "m", "--checkpoint-seconds", "0"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not ((saved := rv.training.read_checkpoint("m.checkpoint")) and saved.state):
        time.sleep(0.01)
    process.send_signal(getattr(signal, how))
    assert process.wait() in (-9, 130)
    assert CliRunner().invoke(main, [*command, "--out", "m"]).exit_code == 1
    for _ in "resumed", "finished already":
        succeeds(*command, "--out", "m", "--resume")
        np.testing.assert_equal(model_file.read("m")[1], model_file.read("whole")[1])
        assert sorted(os.listdir()) == ["m", "train.txt", "whole"]
    assert "epochs was 200" in CliRunner().invoke(main, [*command, "--epochs", "9", "--out", "m", "--resume"]).output


def test_resuming_replaces_no_other_model(command, set_threads):
    Path("m").write_text("mine")
    assert "--out m exists" in CliRunner().invoke(main, [*command, "--out", "m", "--resume"]).output


def test_a_batch_in_parts_takes_the_same_step(monkeypatch):
    settings = {"dim": 4, "epochs": 2, "input_dropout": 0, "batch_size": 50}
    whole, seen, fold = rv.TreeClassifier(**settings).fit(TRAIN), [], rv.models.encoding.encoder.fold
    monkeypatch.setattr(rv.models.encoding.encoder, "fold", lambda *a, **k: seen.append(a[1].n_nodes) or fold(*a, **k))
    for name, weight in weights(rv.TreeClassifier(**settings, batch_nodes=40).fit(TRAIN)).items():
        np.testing.assert_allclose(weight, weights(whole)[name], atol=1e-5)
    assert max(seen) <= 40 and sum(seen[1:]) == 2 * TRAIN.n_nodes


@given(st.lists(st.integers(1, 20), min_size=1, max_size=12), st.integers(1, 30), st.integers(1, 5))
def test_parts_and_shares_cover_the_batch_in_order(sizes, most, ranks):
    sizes, group = np.array(sizes), np.arange(len(sizes))[::-1]
    runs = parts.capped(group, sizes, most)
    assert all(len(run) == 1 or sizes[run].sum() <= most for run in runs)
    shares = [parts.share(run, sizes, rank, ranks) for run in runs for rank in range(ranks)]
    assert np.concatenate(shares).tolist() == group.tolist()


def test_pretrained_rows_beyond_the_training_words_stay_as_they_are():
    vectors = rv.Vectors([f"extra{n}" for n in range(9)], np.ones((9, 4)))
    table = rv.TreeClassifier(dim=4, epochs=3, vectors=vectors).fit(TREES, dev=TREES).network_.embedding.numpy()
    assert (table[-9:] == 1).all() and (table[:-9] != 1).all()
