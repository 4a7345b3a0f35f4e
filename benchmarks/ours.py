"""Time the public `fit` and `predict` on the whole training file, with shuffling and scheduling included."""

from argparse import Namespace
from functools import cache
from typing import Any

import numpy as np
from peers.protocol import Job, Result, serve, timed
from peers.workload import CLASSES, PAIR_HIDDEN, RANK, RATE, shuffled
from rows import MODELS

import rvnn_core as rv
from rvnn_core import datasets

read_trees = cache(rv.read_trees)


class UserRNTN(rv.Cell):
    """RNTN as a user would write it, from public names alone."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: np.random.Generator | None = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.V = self.weight(dim, 2 * dim, 2 * dim, std=0.001, rate_scale=0.05)
        self.W, self.b = self.weight(dim, 2 * dim), self.weight(dim)

    def leaf(self, x: rv.Tensor) -> rv.Tensor:
        return rv.tanh(x)

    def binary(self, left: rv.Tensor, right: rv.Tensor) -> rv.Tensor:
        x = rv.concat(left, right)
        return rv.tanh(rv.quadratic(self.V, x) + self.W @ x + self.b)


def estimator(job: Job, device: str, epochs: int) -> Any:
    """The peers' recipe: AdaGrad everywhere, and no regulariser."""
    settings = {
        "cell": UserRNTN if job.model == "user-rntn" else job.model,
        "dim": job.dim,
        "word_dim": MODELS[job.model].word_dim or job.dim,
        "batch_size": 256 if job.infer else job.batch,
        "epochs": epochs,
        "optimizer": "adagrad",
        "word_optimizer": "adagrad",
        "learning_rate": RATE,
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
        "cell_options": {"rank": RANK} if job.model == "mvrnn" else {},
        "device": device,
        "verbose": False,
    }
    if job.model == "childsum":
        return rv.PairRegressor(**settings | {"hidden": PAIR_HIDDEN, "activation": "sigmoid", "joint_weight": 0})
    if job.model == "autoencoder":
        return rv.TreeAutoencoder(**settings | {"cell": "treernn", "word_learning_rate": 0})
    return rv.TreeClassifier(**settings)


def useful_flops(job: Job, batch: Any) -> int:
    """The count that rows.FLOPS_FORMULA states."""
    model, d = MODELS[job.model], job.dim
    forest = rv.Forest.concatenate([batch.first, batch.second]) if job.model == "childsum" else batch
    inner, words = np.flatnonzero(forest.arity), len(np.unique(forest.tokens[forest.tokens >= 0]))
    if job.model == "childsum":
        others = int(forest.arity.sum()) * d * d
    elif job.model == "autoencoder":
        others = 0 if job.infer else int(np.count_nonzero(rv.subtrees(forest, inner)[0].arity)) * model.inner(d)
    else:
        others = (len(forest) if job.infer else len(inner) + words) * CLASSES * d
    return (len(inner) * model.inner(d) + words * model.leaf(d) + others) * (2 if job.infer else 6)


def measure(job: Job, options: Namespace) -> Result:
    rv.set_threads(options.threads)
    has_pairs = job.model == "childsum"
    train = datasets.read_sick(options.sick / "train") if has_pairs else read_trees(options.sst / "train.txt")
    mixed = train[shuffled(len(train))]
    batches = [mixed[i : i + job.batch] for i in range(0, len(train), job.batch)]
    if job.infer:
        model = estimator(job, options.device, 1).fit(train)
        predict = model.transform if job.model == "autoencoder" else model.predict
        calls = [batch[0] for batch in batches] if job.batch == 1 and not has_pairs else batches
        predict(calls[0])
        result = timed(job, len(train), lambda: float(np.concatenate([predict(c) for c in calls]).mean()))
    else:
        estimator(job, options.device, 1).fit(mixed[: max(job.batch, 100)])
        model = estimator(job, options.device, options.epochs)
        result = timed(job, options.epochs * len(train), lambda: model.fit(train).history_[-1]["loss"])
        # Each of our passes starts afresh, while a peer's passes are its successive epochs.
        result["loss_per_tree"] = [round(epoch["loss"], 3) for epoch in model.history_]
    flops = sum(useful_flops(job, batch) for batch in batches) / len(train)
    return result | {"gflops": flops * result["trees_per_s"] / 1e9}


if __name__ == "__main__":
    serve(measure)
