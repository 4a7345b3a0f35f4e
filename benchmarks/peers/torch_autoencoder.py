"""PyTorch's unfolding autoencoder: all the phrases of a batch are decoded together, a depth at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from .torch_levels import States, start_at_the_mean
from .workload import Tree, with_shared_leaves


class Autoencoder(nn.Module):
    """The word vectors are the targets, so they are frozen."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__()
        self.d, self.table = d, 0.1 * torch.randn(words, d)
        self.encode, self.decode = nn.Linear(2 * d, d), nn.Linear(d, 2 * d)
        start_at_the_mean(self.encode.weight)
        start_at_the_mean(self.decode.weight.T)
        nn.init.zeros_(self.encode.bias)
        nn.init.zeros_(self.decode.bias)

    def prepare(self, trees: Sequence[Tree]) -> tuple[Any, ...]:
        batch, _ = with_shared_leaves(trees)
        leaves, count = len(batch.words), len(batch.children)
        levels = [torch.tensor(batch.children[a:b].ravel()) for a, b in pairwise(batch.bounds[1:])]
        depths, targets, waiting = [], [batch.words[:0]], np.arange(leaves, count)
        while len(waiting):
            children = batch.children[waiting].ravel()
            order = np.argsort(children < leaves, kind="stable")  # phrases go on, and words are scored
            waiting, reached = np.split(children[order], [np.count_nonzero(children >= leaves)])
            depths.append((torch.tensor(order), [len(waiting), len(reached)]))
            targets.append(batch.words[reached])
        indices = batch.words, np.arange(leaves, count), np.concatenate(targets), batch.roots
        return levels, count, *map(torch.tensor, indices), depths

    def fold(self, levels: list[torch.Tensor], count: int, words: torch.Tensor) -> States:
        leaves = self.table.index_select(0, words).tanh_()
        states = States(count, [leaves.requires_grad_(torch.is_grad_enabled())])  # Gather's token must have a graph
        for children in levels:
            states.append([self.encode(states.read(0, children).view(-1, 2 * self.d)).tanh()])
        return states

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        *trees, phrases, targets, _, depths = batch
        parents, decoded = self.fold(*trees).read(0, phrases), []
        for order, sizes in depths:
            parents, words = self.decode(parents).tanh_().view(-1, self.d).index_select(0, order).split(sizes)
            decoded.append(words)
        return F.mse_loss(torch.cat(decoded), self.table.index_select(0, targets), reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return self.fold(*batch[:3]).read(0, batch[-2]).sum().item() / self.d


WAYS = {"autoencoder": [Autoencoder]}
