"""Our side of the grid in Python: `fit`, `predict`, a hand-written loop, and files."""

import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from corpora import corpus, fitted, given, label_values
from estimators import argument, estimator, new_cell, predictor, useful_flops
from grid import LEAST_SHARED_STEP
from peers.protocol import Job, Result, batches_in, best_of, passes_in
from peers.workload import CLASSES, form_of, in_batches, learning_rate, rate_of, source_files, time_batches, word_width

import rvnn_core as rv

_COUNTED_BATCHES = 16  # whose arithmetic stands for that of all
_FEW = 25  # trees that make a model to predict with


def nodes_of(batch: Any) -> int:
    return batch.n_nodes if isinstance(batch, rv.Forest) else batch.first.n_nodes + batch.second.n_nodes


def fitter(job: Job, options: Namespace, trees: Any) -> Callable[[], Result]:
    """The best epoch of a `fit`, shuffling and scheduling included. The rest of the call is its set-up."""

    def fit(count: int, epochs: int) -> Result:
        sample, model = trees[:count], estimator(job, options.device, epochs)
        start = time.perf_counter()
        seconds = [epoch["seconds"] for epoch in model.fit(sample).history_]
        rate = rate_of(min(seconds), len(trees) * nodes_of(sample) / nodes_of(trees), -(-len(sample) // job.batch))
        return rate | {"set_up_seconds": time.perf_counter() - start - sum(seconds)}

    def run() -> Result:
        least = max(job.batch, CLASSES)
        probe = fit(least, 2)
        count = job.batch * min(batches_in(options.seconds, probe["step_seconds"]), len(trees) // job.batch)
        epochs = passes_in(options.seconds, probe["step_seconds"] * least / job.batch)
        return fit(max(count, least), epochs) if epochs > 2 else probe

    return run


def knowing_all_words(job: Job, options: Namespace, trees: Any) -> Any:
    """A model that has hardly trained. It has a row for each word, as unknown words would share their work."""
    has_pairs = job.model == "relatedness"
    words = (rv.Forest.concatenate([trees.first, trees.second]) if has_pairs else trees).lexicon.words
    matrix = np.random.default_rng(0).random((len(words), word_width(job)), np.float32) - 0.5
    few = (trees if has_pairs else corpus("sst", options))[:_FEW]
    return estimator(job, options.device, 1, vectors=rv.Vectors(words, matrix)).fit(few)


def predicting(job: Job, options: Namespace, trees: Any) -> Callable[[], Result]:
    predict, batches = predictor(job, knowing_all_words(job, options, trees)), in_batches(trees, job.batch)
    return lambda: time_batches(job, options, lambda batch: len(predict(batch)), batches, argument, nodes_of)


def child_kinds(forest: rv.Forest) -> np.ndarray:
    """The SU-RNN's categories: whether each child is a word or a phrase."""
    children = np.flatnonzero(forest.parents() >= 0)
    parents, is_phrase = forest.parents()[children], forest.arity[children] > 0
    return np.bincount(parents, is_phrase * np.where(parents == children + 1, 1, 2), forest.n_nodes).astype(np.int32)


class HandWritten(rv.Module):
    """A classifier as a researcher would write it, from `fold`, `Tape` and an optimiser."""

    def __init__(self, job: Job, words: int) -> None:
        rng, self.cell = np.random.default_rng(0), new_cell(job)
        vectors = 0.1 * rng.standard_normal((words, word_width(job)), np.float32)
        self.words = rv.Parameter(np.hstack([vectors, self.cell.word_extras(words)]), job.dtype)
        self.W, self.b = (rv.Parameter(rng.normal(0, 0.1, s), job.dtype) for s in ((CLASSES, job.dim), CLASSES))
        self.at = "roots" if form_of(job.model) == "sequence" else "nodes"

    def logits(self, state: Any) -> rv.Tensor:
        return self.W @ self.cell.output(state) + self.b

    def loss(self, state: Any, label: rv.Tensor) -> rv.Tensor:
        return rv.cross_entropy(self.logits(state), label)

    def prepare(self, forest: rv.Forest) -> tuple[Any, ...]:
        labels = label_values(forest)[forest.roots if self.at == "roots" else slice(None)]
        return forest, child_kinds(forest) if isinstance(self.cell, rv.SURNN) else None, labels.astype(self.W.dtype)

    def fold(self, forest: rv.Forest, categories: np.ndarray | None, **options: Any) -> rv.Tensor:
        return rv.fold(self.cell, forest, self.words, forest.tokens, categories=categories, **options)

    def losses(self, batch: tuple[Any, ...]) -> rv.Tensor:
        return self.fold(*batch[:2], head=self.loss, targets=batch[2], at=self.at)


def looping(job: Job, options: Namespace, trees: rv.Forest) -> Callable[[], Result]:
    model, batches = HandWritten(job, len(trees.lexicon.words)), in_batches(fitted(trees, job.model), job.batch)
    optimizer = rv.AdaGrad(model.parameters(), learning_rate(job))

    def train(batch: tuple[Any, ...]) -> float:
        with rv.Tape() as tape:
            loss = model.losses(batch).sum()
        optimizer.step(tape.gradients(loss), 1 / job.batch)
        return float(loss.numpy())

    def predict(batch: tuple[Any, ...]) -> float:
        return model.fold(*batch[:2], head=model.logits, at="roots").numpy().argmax(1).sum()

    return lambda: time_batches(job, options, predict if job.infer else train, batches, model.prepare, nodes_of)


def files(job: Job, options: Namespace) -> Result:
    if job.work == "read":
        return {"seconds": best_of(lambda: rv.read_trees(source_files(job.trees, options)))[0]}
    model, path = knowing_all_words(job, options, given(job, options)), options.scratch / "saved.safetensors"
    model.save(path)
    return {"seconds": best_of((lambda: model.save(path)) if job.work == "save" else lambda: rv.load(path))[0]}


def measure(job: Job, options: Namespace) -> Result:
    if job.work not in ("train", "predict"):
        return files(job, options)
    trees = given(job, options)
    run = (looping if job.through == "tape" else predicting if job.infer else fitter)(job, options, trees)
    result = run()
    if options.threads > 1 and options.threads * result["step_seconds"] > LEAST_SHARED_STEP:
        rv.set_threads(1)
        result["one_thread"] = run()
    counted = in_batches(trees[: min(_COUNTED_BATCHES * job.batch, max(job.batch, result["trees"]))], job.batch)
    flops = sum(useful_flops(job, fitted(batch, job.model)) for batch in counted) / sum(map(nodes_of, counted))
    return result | {"gflops": flops * nodes_of(trees) / len(trees) * result["trees_per_s"] / 1e9}
