"""PyTorch, batched by hand: one call per level, sparse embedding gradients."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from . import torch_autoencoder, torch_childsum, torch_files, torch_matrices, torch_nary, torch_relu, torch_sequences
from .protocol import Job, Result, serve
from .torch_binary import CELLS, SharedLeaves
from .torch_levels import Gather, Store, stepper
from .workload import CLASSES, by_level, shuffled_batches, time_batches, time_steps, word_width

Way = Callable[[int, int], Any]  # makes a model, from the number of words and the width
WAYS: dict[str, dict[str, Way]] = {name: {"SharedLeaves": partial(SharedLeaves, name)} for name in CELLS} | {
    name: {way.__name__: way for way in ways}
    for module in (torch_matrices, torch_nary, torch_relu, torch_sequences, torch_autoencoder)
    for name, ways in module.WAYS.items()
}


def measure(job: Job, options: Namespace) -> Result:
    torch.set_num_threads(options.threads)
    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(not job.infer)
    torch.sparse.check_sparse_tensor_invariants.disable()
    torch.manual_seed(0)
    torch.set_default_dtype(getattr(torch, job.dtype))
    torch.set_flush_denormal(True)  # gradients vanish along chains, and denormals are slow
    if job.model in CELLS and not job.trees:
        results = [headline(job, options), *([fastest_way(job, options)] if options.device == "cpu" else [])]
        return max(results, key=lambda result: result["trees_per_s"])
    if options.device != "cpu":
        raise NotImplementedError(f"the {job.model} peer runs on the CPU only")
    if job.work in torch_files.WORKS:
        return torch_files.measure(job, options)
    return (torch_childsum.measure if job.model == "relatedness" else fastest_way)(job, options)


def fastest_way(job: Job, options: Namespace) -> Result:
    batches, words = shuffled_batches(job, options)
    results = []
    for name, way in WAYS[job.model].items():
        model = way(words, job.dim)
        if not hasattr(model, "fits") or model.fits(batches[0]):
            results.append(
                time_batches(job, options, stepper(model, job.batch), batches, model.prepare) | {"way": name}
            )
    return max(results, key=lambda result: result["trees_per_s"])


def headline(job: Job, options: Namespace) -> Result:
    """The way that also runs on a GPU."""
    batches, words = shuffled_batches(job, options)
    cell = CELLS[job.model](words, job.dim, word_width(job)).to(options.device)
    head = nn.Linear(job.dim, CLASSES).to(options.device)
    optimizer = torch.optim.Adagrad([*cell.parameters(), *head.parameters()], lr=0.02)

    def step(batch: tuple[Any, ...]) -> float:
        words, children, bounds, labels, roots, everything = batch
        leaves = cell.leaf(words)
        states = leaves.new_empty(len(labels), leaves.shape[1])
        if job.infer:
            states[: len(leaves)] = leaves
            for start, end in pairwise(bounds[1:]):
                states[start:end] = cell.compose(
                    states.index_select(0, children[2 * start : 2 * end]).view(end - start, -1)
                )
            return sum(head(states[roots, : job.dim]).argmax(1).tolist())
        grads = torch.zeros_like(states)
        token = Store.apply(leaves, states, grads, 0)
        for start, end in pairwise(bounds[1:]):
            x = Gather.apply(token, states, grads, children[2 * start : 2 * end]).view(end - start, -1)
            token = Store.apply(cell.compose(x), states, grads, start)
        hidden = Gather.apply(token, states, grads, everything)[:, : job.dim]
        loss = F.cross_entropy(head(hidden), labels, reduction="sum")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    with torch.device(options.device):
        prepared = [
            (
                torch.tensor(b.words),
                torch.tensor(b.children.ravel()),
                b.bounds.tolist(),
                torch.tensor(b.labels),
                torch.tensor(b.roots),
                torch.arange(len(b.labels)),
            )
            for b in map(by_level, batches)
        ]
    return time_steps(job, step, batches, prepared)


if __name__ == "__main__":
    serve(measure)
