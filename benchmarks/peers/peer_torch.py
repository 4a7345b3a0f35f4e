"""PyTorch, batched by hand: one call per level, sparse embedding gradients."""

from argparse import Namespace
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from . import torch_autoencoder, torch_childsum, torch_matrices
from .protocol import Job, Result, serve
from .torch_levels import Gather, Store
from .workload import CLASSES, WORD_DIM, by_level, shuffled_batches, time_steps


class TreeRNN(nn.Module):
    def __init__(self, words: int, d: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, d, sparse=True)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.linear = nn.Linear(2 * d, d)

    def leaf(self, words: torch.Tensor) -> torch.Tensor:
        return self.embed(words).tanh()

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        return self.linear(x).tanh()


class RNTN(TreeRNN):
    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d)
        self.tensor = nn.Parameter(0.01 * torch.randn(2 * d, d * 2 * d))

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        half = (x @ self.tensor).view(len(x), -1, x.shape[1])
        return ((half * x[:, None]).sum(2) + self.linear(x)).tanh()


class TreeLSTM(nn.Module):
    """Binary Tree-LSTM whose state is [h, c]; words enter at the leaves only."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__()
        self.d = d
        self.embed = nn.Embedding(words, WORD_DIM, sparse=True)
        nn.init.normal_(self.embed.weight, std=0.1)
        self.from_word = nn.Linear(WORD_DIM, 3 * d)
        self.from_children = nn.Linear(2 * d, 5 * d)

    def leaf(self, words: torch.Tensor) -> torch.Tensor:
        i, o, u = self.from_word(self.embed(words)).chunk(3, 1)
        c = i.sigmoid() * u.tanh()
        return torch.cat([o.sigmoid() * c.tanh(), c], 1)

    def compose(self, x: torch.Tensor) -> torch.Tensor:
        h_left, c_left, h_right, c_right = x.chunk(4, 1)
        gates, u = self.from_children(torch.cat([h_left, h_right], 1)).split([4 * self.d, self.d], 1)
        i, o, f_left, f_right = gates.sigmoid().chunk(4, 1)
        c = i * u.tanh() + f_left * c_left + f_right * c_right
        return torch.cat([o * c.tanh(), c], 1)


CELLS = {"treernn": TreeRNN, "rntn": RNTN, "treelstm": TreeLSTM}
OTHERS = {
    "mvrnn": torch_matrices.measure,
    "surnn": torch_matrices.measure,
    "childsum": torch_childsum.measure,
    "autoencoder": torch_autoencoder.measure,
}


def measure(job: Job, options: Namespace) -> Result:
    torch.set_num_threads(options.threads)
    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(not job.infer)
    torch.sparse.check_sparse_tensor_invariants.disable()
    torch.manual_seed(0)
    if job.model in OTHERS:
        if options.device != "cpu":
            raise NotImplementedError(f"the {job.model} peer runs on the CPU only")
        return OTHERS[job.model](job, options)
    batches, words = shuffled_batches(job, options)
    cell = CELLS[job.model](words, job.dim).to(options.device)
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
