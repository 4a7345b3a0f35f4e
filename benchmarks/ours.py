"""Our side of each row. The headline times the public `fit` and `predict` on a whole training file."""

from argparse import Namespace
from functools import cache, partial

import interfaces
import numpy as np
from estimators import argument, estimator, predictor, useful_flops
from peers.memory import in_child
from peers.protocol import Job, Result, serve, timed
from peers.workload import in_batches, shuffled

import rvnn_core as rv
from rvnn_core import datasets

read_trees = cache(rv.read_trees)


def measure(job: Job, options: Namespace) -> Result:
    rv.set_threads(options.threads)
    if not job.trees:
        return headline(job, options)
    load_kernels(job.dtype)
    return in_child(partial(interfaces.measure, job, options))


@cache
def load_kernels(dtype: str) -> None:
    in_child(partial(_use_kernels, dtype))  # any compiling happens there, and so does not count as our memory
    _use_kernels(dtype)


def _use_kernels(dtype: str) -> Result:
    trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    estimator(Job("rntn", 8, "train", 2, dtype=dtype), "cpu", 1).fit(trees).predict(trees)
    return {}


def headline(job: Job, options: Namespace) -> Result:
    """Set-up, shuffling and scheduling are included."""
    has_pairs = job.model == "relatedness"
    train = datasets.read_sick(options.sick / "train") if has_pairs else read_trees(options.sst / "train.txt")
    mixed = train[shuffled(len(train))]
    batches = in_batches(mixed, job.batch)
    if job.infer:
        model = estimator(job, options.device, 1).fit(train)
        predict, calls = predictor(job, model), list(map(argument, batches))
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
