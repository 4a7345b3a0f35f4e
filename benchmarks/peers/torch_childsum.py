"""PyTorch's Child-Sum Tree-LSTM for SICK's relatedness. Both sentences of all pairs share each level."""

from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from .protocol import Job, Result
from .torch_levels import stepper
from .torch_nary import ChildSum, schedule
from .workload import CLASSES, PAIR_HIDDEN, WORD_DIM, Sentence, node_count, sampled, time_batches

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
        ids = [vocab.setdefault(word, len(vocab)) for word in words.split()]
        return Sentence(*map(np.array, (ids, parents, heights, [-1] * len(ids))))

    first, second = (list(map(sentence, lines(f"{side}.toks"), lines(f"{side}.parents"))) for side in "ab")
    return list(zip(first, second, map(float, lines("sim.txt")), strict=True)), len(vocab)


def prepare(pairs: Sequence[Pair]) -> tuple[Any, ...]:
    first, second, scores = zip(*pairs, strict=True)
    trees, _, roots = schedule(first + second)
    targets = np.maximum(0, 1 - abs(np.array(scores)[:, None] - 1 - np.arange(CLASSES)))
    return trees, torch.tensor(roots), torch.tensor(targets, dtype=torch.get_default_dtype())


class Relatedness(ChildSum):
    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d, WORD_DIM)
        self.head = nn.Sequential(nn.Linear(2 * d, PAIR_HIDDEN), nn.Sigmoid(), nn.Linear(PAIR_HIDDEN, CLASSES))
        self.points = torch.arange(1.0, CLASSES + 1)

    def logits(self, trees: tuple[Any, ...], roots: torch.Tensor) -> torch.Tensor:
        a, b = self.fold(*trees).read(0, roots).chunk(2)
        return self.head(torch.cat([a * b, (a - b).abs()], 1))

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        return F.kl_div(self.logits(*batch[:-1]).log_softmax(1), batch[-1], reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return sum((self.logits(*batch[:-1]).softmax(1) @ self.points).tolist())


def measure(job: Job, options: Namespace) -> Result:
    pairs, words = read_pairs(options.sick / "train")
    batches = sampled(pairs, job, options)

    def size(batch: Sequence[Pair]) -> int:
        return sum(node_count(pair[:2]) for pair in batch)

    return time_batches(job, options, stepper(Relatedness(words, job.dim), job.batch), batches, prepare, size)
