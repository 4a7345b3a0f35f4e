"""PyTorch's MV-RNN and SU-RNN. A leaf is computed once for each distinct word in a batch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from .torch_levels import States, start_at_the_mean, word_table
from .workload import CLASSES, RANK, Tree, node_count, with_shared_leaves

PAIRS = 4  # of categories. SST has none, so a child is a word or a phrase.


def pairs_of(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """From whether each child is a phrase."""
    return 2 * left + right


class Classifier(nn.Module):
    """A subclass has `leaf`, `compose`, and `level`, which prepares what `compose` needs to know of one."""

    def __init__(self, words: int, d: int, word_width: int) -> None:
        super().__init__()
        self.d, self.embed, self.head = d, word_table(words, word_width), nn.Linear(d, CLASSES)

    def prepare(self, trees: Sequence[Tree]) -> tuple[Any, ...]:
        batch, rows = with_shared_leaves(trees, pairs_of)
        pairs = pairs_of(*(batch.children >= len(batch.words)).T)
        levels = [self.level(batch.children[a:b], pairs[a:b]) for a, b in pairwise(batch.bounds[1:])]
        known = batch.labels >= 0
        indices = batch.words, batch.labels[known], rows[known], batch.roots
        return levels, len(batch.children), *map(torch.tensor, indices)

    def fold(self, levels: list[Any], count: int, words: torch.Tensor) -> States:
        states = States(count, self.leaf(self.embed(words)))
        for level in levels:
            states.append(self.compose(states, *level))
        return states

    def logits(self, states: States, rows: torch.Tensor) -> torch.Tensor:
        return self.head(states.read(0, rows))

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        *trees, labels, rows, _ = batch
        return F.cross_entropy(self.logits(self.fold(*trees), rows), labels, reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return sum(self.logits(self.fold(*batch[:3]), batch[-1]).argmax(1).tolist())


class MVRNN(Classifier):
    """Matrices are kept transposed, so that W_M [A; B] is two large products for a whole level."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d, (2 * RANK + 2) * d)
        self.linear, matrix, self.rate_scales = nn.Linear(2 * d, d), torch.empty(d, 2 * d), {"halves": 0.1}
        start_at_the_mean(self.linear.weight)
        start_at_the_mean(matrix)
        self.halves, self.zero = nn.Parameter(matrix.T.reshape(2, d, d).contiguous()), torch.zeros(())
        self.embed.weight.data[:, d : (RANK + 1) * d] *= 0.1
        self.embed.weight.data[:, (RANK + 1) * d :] = 0

    def level(self, children: np.ndarray, pairs: np.ndarray) -> tuple[Any, ...]:
        return torch.tensor(children.T.ravel()), torch.tensor(children.T[::-1].ravel())

    def leaf(self, x: torch.Tensor) -> list[torch.Tensor]:
        vector, u, v, diagonal = x.view(len(x), -1, self.d).split([1, RANK, RANK, 1], 1)
        return [vector.squeeze(1).tanh(), torch.diag_embed(1 + diagonal.squeeze(1)).baddbmm_(v.mT, u)]

    def compose(self, states: States, lefts_first: torch.Tensor, rights_first: torch.Tensor) -> list[torch.Tensor]:
        d, vectors, matrices = self.d, states.read(0, lefts_first), states.read(1, rights_first)
        x = torch.bmm(vectors.unsqueeze(1), matrices).view(2, -1, d).transpose(0, 1).reshape(-1, 2 * d)
        merged = torch.addbmm(self.zero, matrices.view(2, -1, d), self.halves, beta=0)  # the right child's half first
        return [self.linear(x).tanh(), merged.view(-1, d, d)]


class SURNN(Classifier):
    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d, d)
        self.W, self.b = nn.Parameter(torch.empty(PAIRS, d, 2 * d)), nn.Parameter(torch.zeros(PAIRS, d))
        start_at_the_mean(self.W)

    def leaf(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [x.tanh()]

    def level(self, children: np.ndarray, pairs: np.ndarray) -> tuple[Any, ...]:
        return torch.tensor(children.ravel()), self.choice(pairs)

    def compose(self, states: States, children: torch.Tensor, choice: Any) -> list[torch.Tensor]:
        return [self.affine(states.read(0, children).view(-1, 2 * self.d), choice).tanh()]


class Gathered(SURNN):
    """Each node gets a copy of its matrix."""

    def fits(self, trees: Sequence[Tree]) -> bool:
        """Past this many numbers the copies take far longer than the other ways' products."""
        return node_count(trees) * self.d**2 < 20_000_000

    def choice(self, pairs: np.ndarray) -> torch.Tensor:
        return torch.tensor(pairs)

    def affine(self, x: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        weights, biases = self.W.index_select(0, pairs), self.b.index_select(0, pairs)
        return torch.baddbmm(biases.unsqueeze(1), x.unsqueeze(1), weights.mT).squeeze(1)


class Grouped(SURNN):
    """A level is sorted by category, and each run is one product."""

    def fold(self, *batch: Any) -> States:
        self.layers = list(zip(self.W.unbind(), self.b.unbind(), strict=True))
        return super().fold(*batch)

    def choice(self, pairs: np.ndarray) -> list[list[int]]:
        return [column.tolist() for column in np.unique(pairs, return_counts=True)]

    def affine(self, x: torch.Tensor, choice: list[list[int]]) -> torch.Tensor:
        pairs, counts = choice
        if len(pairs) == 1:
            return F.linear(x, *self.layers[pairs[0]])
        return torch.cat([F.linear(run, *self.layers[pair]) for run, pair in zip(x.split(counts), pairs, strict=True)])


class Selected(SURNN):
    """One product gives every category's result, and each node keeps its own. It pays as there are only four."""

    def fold(self, *batch: Any) -> States:
        self.layer = self.W.flatten(0, 1), self.b.flatten()
        return super().fold(*batch)

    def choice(self, pairs: np.ndarray) -> torch.Tensor:
        return torch.tensor(PAIRS * np.arange(len(pairs)) + pairs)

    def affine(self, x: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return F.linear(x, *self.layer).view(-1, self.d).index_select(0, rows)


WAYS = {"mvrnn": [MVRNN], "surnn": [Gathered, Grouped, Selected]}
