"""The settings with which we do the peers' work."""

from typing import Any

from peers.protocol import Job
from peers.workload import PAIR_HIDDEN, RATE, learning_rate, word_width

_OF_TASK: dict[str, dict[str, Any]] = {
    "relatedness": {"hidden": PAIR_HIDDEN, "activation": "sigmoid", "joint_weight": 0},
    "autoencoder": {"word_learning_rate": 0},
}
_CELL_OF_TASK = {"relatedness": "childsum", "autoencoder": "treernn"}


def cell_name(job: Job) -> str:
    return _CELL_OF_TASK.get(job.model, job.model)


def recipe(job: Job, epochs: int) -> dict[str, Any]:
    """The peers' recipe: AdaGrad everywhere, and no regulariser."""
    return {
        "dim": job.dim,
        "word_dim": word_width(job),
        "batch_size": 256 if job.infer else job.batch,
        "epochs": epochs,
        "optimizer": "adagrad",
        "word_optimizer": "adagrad",
        "learning_rate": learning_rate(job),
        "word_learning_rate": RATE,
        "decay": 1,
        "averaging": 0,
        "l2": 0,
        "word_l2": 0,
        "hidden": 0,
        "dropout": 0,
        "input_dropout": 0,
        "word_dropout": 0,
        "word_std": 0.1,
    } | _OF_TASK.get(job.model, {})
