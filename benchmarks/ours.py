"""Time the public `fit` and `predict` on the whole training file, with shuffling and scheduling included."""

from argparse import Namespace
from functools import cache

import numpy as np
from peers.protocol import Job, Result, serve, timed
from peers.workload import CLASSES, shuffled
from rows import MODELS

import rvnn_core as rv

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


def classifier(job: Job, device: str, epochs: int) -> rv.TreeClassifier:
    """The peers' recipe: AdaGrad everywhere, and no regulariser."""
    return rv.TreeClassifier(
        UserRNTN if job.model == "user-rntn" else job.model,
        dim=job.dim,
        word_dim=MODELS[job.model].word_dim,
        batch_size=256 if job.infer else job.batch,
        epochs=epochs,
        optimizer="adagrad",
        word_optimizer="adagrad",
        learning_rate=0.02,
        word_learning_rate=0.02,
        l2=0,
        dropout=0,
        word_dropout=0,
        input_dropout=0,
        word_l2=0,
        averaging=0,
        word_std=0.1,
        device=device,
        verbose=False,
    )


def useful_flops(job: Job, batch: rv.Forest) -> int:
    """The count that rows.FLOPS_FORMULA states."""
    model, is_leaf = MODELS[job.model], batch.arity == 0
    inner, leaves = int((~is_leaf).sum()), len(np.unique(batch.tokens[is_leaf]))
    heads = len(batch) if job.infer else inner + leaves
    products = inner * model.inner(job.dim) + leaves * model.leaf(job.dim) + heads * CLASSES * job.dim
    return products * (2 if job.infer else 6)


def measure(job: Job, options: Namespace) -> Result:
    rv.set_threads(options.threads)
    train = read_trees(options.sst / "train.txt")
    mixed = train[shuffled(len(train))]
    batches = [mixed[i : i + job.batch] for i in range(0, len(train), job.batch)]
    if job.infer:
        model = classifier(job, options.device, 1).fit(train)
        calls = [batch[0] for batch in batches] if job.batch == 1 else batches
        model.predict(calls[0])
        result = timed(job, len(train), lambda: float(np.concatenate([model.predict(c) for c in calls]).mean()))
    else:
        classifier(job, options.device, 1).fit(mixed[: max(job.batch, 100)])
        model = classifier(job, options.device, options.epochs)
        result = timed(job, options.epochs * len(train), lambda: model.fit(train).history_[-1]["loss"])
        # Each of our passes starts afresh, while a peer's passes are its successive epochs.
        result["loss_per_tree"] = [round(epoch["loss"], 3) for epoch in model.history_]
    flops = sum(useful_flops(job, batch) for batch in batches) / len(train)
    return result | {"gflops": flops * result["trees_per_s"] / 1e9}


if __name__ == "__main__":
    serve(measure)
