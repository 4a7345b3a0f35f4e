"""PyTorch's Child-Sum Tree-LSTM for SICK's relatedness. Both sentences of all pairs share each level."""

from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from .protocol import Job, Result
from .torch_levels import States, stepper, word_table
from .workload import CLASSES, PAIR_HIDDEN, WORD_DIM, sampled, time_steps


class Sentence(NamedTuple):
    word: np.ndarray
    parent: np.ndarray  # -1 at the root
    height: np.ndarray


Pair = tuple[Sentence, Sentence, float]


@cache
def read_pairs(folder: Path) -> tuple[list[Pair], int]:
    """The pairs, and the size of their vocabulary."""
    vocab: dict[str, int] = {}

    def lines(name: str) -> list[str]:
        return (folder / name).read_text(encoding="utf-8").splitlines()

    def sentence(words: str, heads: str) -> Sentence:
        parents = [int(head) - 1 for head in heads.split()]
        heights = [0] * len(parents)
        for node in range(len(parents)):
            while parents[node] >= 0:
                node, height = parents[node], heights[node] + 1
                heights[node] = max(heights[node], height)
        return Sentence(*map(np.array, ([vocab.setdefault(w, len(vocab)) for w in words.split()], parents, heights)))

    first, second = (list(map(sentence, lines(f"{side}.toks"), lines(f"{side}.parents"))) for side in "ab")
    return list(zip(first, second, map(float, lines("sim.txt")), strict=True)), len(vocab)


def prepare(pairs: Sequence[Pair]) -> tuple[Any, ...]:
    """Rows are the distinct words of the leaves, and then the other nodes by height."""
    first, second, scores = zip(*pairs, strict=True)
    sizes = [len(sentence.word) for sentence in first + second]
    word, parent, height = (np.concatenate(column) for column in zip(*first, *second, strict=True))
    parent = np.where(parent < 0, -1, parent + np.repeat(np.cumsum([0, *sizes[:-1]]), sizes))
    words, word = np.unique(word, return_inverse=True)
    row = np.empty_like(word)
    leaves, row[height == 0] = np.unique(word[height == 0], return_inverse=True)
    inputs, levels, count = [leaves], [], len(leaves)
    for level in range(1, height.max() + 1):
        nodes, children = np.flatnonzero(height == level), np.flatnonzero((parent >= 0) & (height[parent] == level))
        row[nodes] = count + np.arange(len(nodes))
        levels.append((torch.tensor(row[children]), torch.tensor(row[parent[children]] - count)))
        inputs.append(word[nodes])
        count += len(nodes)
    targets = np.maximum(0, 1 - abs(np.array(scores)[:, None] - 1 - np.arange(CLASSES))).astype(np.float32)
    arrays = words, np.concatenate(inputs), row[parent < 0], targets
    return levels, list(map(len, inputs)), *map(torch.tensor, arrays)


class Relatedness(nn.Module):
    """Each distinct word of a batch is projected once, for all four gates."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__()
        self.d, self.embed, self.from_word = d, word_table(words, WORD_DIM), nn.Linear(WORD_DIM, 4 * d)
        self.from_sum, self.from_child = nn.Linear(d, 3 * d, bias=False), nn.Linear(d, d, bias=False)
        self.hidden, self.out = nn.Linear(2 * d, PAIR_HIDDEN), nn.Linear(PAIR_HIDDEN, CLASSES)
        self.points = torch.arange(1.0, CLASSES + 1)

    def gated(self, iou: torch.Tensor, *kept: Any) -> list[torch.Tensor]:
        """`kept` is each child's parent, and what that keeps of its memory."""
        gates, u = iou.split([2 * self.d, self.d], 1)
        i, o = gates.sigmoid().chunk(2, 1)
        c = (i * u.tanh()).index_add_(0, *kept) if kept else i * u.tanh()
        return [o * c.tanh(), c]

    def logits(self, levels: list[Any], sizes: list[int], *indices: torch.Tensor) -> torch.Tensor:
        d, (words, inputs, roots) = self.d, indices
        leaves, *others = self.from_word(self.embed(words)).index_select(0, inputs).split(sizes)
        states = States(len(inputs), self.gated(leaves[:, : 3 * d]))
        for x, (children, parents) in zip(others, levels, strict=True):
            (x_iou, x_f), h, c = x.split([3 * d, d], 1), states.read(0, children), states.read(1, children)
            iou = torch.addmm(x_iou, h.new_zeros(len(x), d).index_add_(0, parents, h), self.from_sum.weight.T)
            f = torch.addmm(x_f.index_select(0, parents), h, self.from_child.weight.T).sigmoid_()
            states.append(self.gated(iou, parents, f * c))
        a, b = states.read(0, roots).chunk(2)
        return self.out(self.hidden(torch.cat([a * b, (a - b).abs()], 1)).sigmoid())

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        return F.kl_div(self.logits(*batch[:-1]).log_softmax(1), batch[-1], reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return sum((self.logits(*batch[:-1]).softmax(1) @ self.points).tolist())


def measure(job: Job, options: Namespace) -> Result:
    pairs, words = read_pairs(options.sick / "train")
    batches = sampled(pairs, job, options)
    return time_steps(job, stepper(Relatedness(words, job.dim), job.batch), batches, list(map(prepare, batches)))
