"""Two local ranks against one process. Run as a script, this file is what each rank does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.training import model_file

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
pytestmark = pytest.mark.cpu_kernels


def launch(*arguments):
    if "RVNN_REQUIRE_MPI" not in os.environ:
        pytest.importorskip("mpi4py")
        if MPIEXEC is None:
            pytest.skip("needs mpiexec")
    return subprocess.run([MPIEXEC, "-n", "2", sys.executable, *arguments], capture_output=True, text=True, timeout=300)


def test_the_command_matches_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, dev = treebank(76), treebank(20, 1)  # the last batch has one tree, so one rank has no share
    Path("train.txt").write_text("\n".join(map(str, train)))
    Path("dev.txt").write_text("\n".join(map(str, dev)))
    command = [
        "-m",
        "rvnn_core",
        "train",
        "rntn",
        "--train",
        "train.txt",
        "--dev",
        "dev.txt",
        "--epochs",
        "3",
        "--out",
        "m",
    ]
    done = launch(*command)
    assert (done.returncode, done.stdout, done.stderr.count("epoch 1/3")) == (0, "saved m\n", 1), done.stderr
    for name, weight in rv.TreeClassifier(epochs=3).fit(train, dev=dev).network_.named_parameters().items():
        np.testing.assert_allclose(model_file.read("m")[1][name], weight.numpy(), atol=1e-5)
    refused = launch(*command)
    assert refused.returncode != 0 and "--out m exists" in refused.stderr


def test_every_model_matches_one_process():
    done = launch("-m", "mpi4py", __file__)
    assert done.returncode == 0, done.stderr


class Listening:
    """A communicator that notes the longest array of rows that is gathered."""

    def __init__(self, world):
        self.world, self.rows = world, 0

    def __getattr__(self, name):
        return getattr(self.world, name)

    def allgather(self, value):
        if isinstance(value, tuple):
            self.rows = max([self.rows, *(len(rows) for rows, _ in value[0].values())])
        return self.world.allgather(value)


if __name__ == "__main__":
    from estimators import CASES
    from mpi4py import MPI

    rv.set_threads(1)
    for name, case in CASES.items():
        settings = {"batch_size": 5, "optimizer": "sgd", "learning_rate": 0.05}  # Adam makes steps of rounding errors
        shared, alone = (case.new(**settings, communicator=c).fit(case.inputs, case.y) for c in (MPI.COMM_WORLD, None))
        for weight, expected in zip(shared.network_.parameters(), alone.network_.parameters(), strict=True):
            np.testing.assert_allclose(weight.numpy(), expected.numpy(), atol=2e-4, err_msg=name)

    listening, trees = Listening(MPI.COMM_WORLD), treebank(8)
    rv.TreeClassifier(dim=4, epochs=1, batch_size=2, communicator=listening).fit(trees)
    assert 0 < listening.rows <= max(len(tree.words) for tree in trees)
    with pytest.raises(rv.InputError, match="differ in their data"):
        rv.TreeClassifier(communicator=MPI.COMM_WORLD).fit(treebank(8, MPI.COMM_WORLD.Get_rank()))
