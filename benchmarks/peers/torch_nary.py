"""PyTorch's cells for any number of children. Each distinct word of a batch is projected once, for all gates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from .torch_levels import States, word_table
from .workload import CLASSES, Sentence


def schedule(sentences: Sequence[Sentence]) -> tuple[tuple[Any, ...], np.ndarray, np.ndarray]:
    """What `fold` takes, each node's row, and each root's. Rows are the leaves' distinct words, then nodes by height.

    Either all inner nodes have words or none has.
    """
    sizes = [len(sentence.word) for sentence in sentences]
    word, parent, height, _ = (np.concatenate(column) for column in zip(*sentences, strict=True))
    parent = np.where(parent < 0, -1, parent + np.repeat(np.cumsum([0, *sizes[:-1]]), sizes))
    has_word = word >= 0
    words, word[has_word] = np.unique(word[has_word], return_inverse=True)
    leaves, leaf_rows = np.unique(word[height == 0], return_inverse=True)
    inner = np.argsort(height, kind="stable")[len(leaf_rows) :]
    row, counts = np.empty_like(word), [len(leaves), *np.bincount(height)[1:].tolist()]
    row[height == 0], row[inner] = leaf_rows, len(leaves) + np.arange(len(inner))
    children = np.flatnonzero(parent >= 0)
    above = height[parent[children]]
    by_level = np.split(children[np.argsort(above, kind="stable")], np.bincount(above, minlength=1).cumsum())[1:-1]
    levels = [
        (torch.tensor(row[some]), torch.tensor(row[parent[some]] - start))
        for some, start in zip(by_level, np.cumsum(counts)[:-1], strict=True)
    ]
    inputs = torch.tensor(np.concatenate([leaves, word[inner]])) if has_word.all() else None
    return (levels, counts, torch.tensor(words), inputs), row, row[parent < 0]


class Classifier(nn.Module):
    """A subclass has `leaf` and `node`. Their `x` is projected; for nodes with no word it is one row, the bias."""

    def __init__(self, words: int, d: int, width: int, gates: int) -> None:
        super().__init__()
        self.d, self.embed, self.from_word = d, word_table(words, width), nn.Linear(width, gates * d)
        self.head = nn.Linear(d, CLASSES)

    def prepare(self, sentences: Sequence[Sentence]) -> tuple[Any, ...]:
        trees, rows, roots = schedule(sentences)
        labels = np.concatenate([sentence.label for sentence in sentences])
        return trees, *map(torch.tensor, (labels[labels >= 0], rows[labels >= 0], roots))

    def fold(self, levels: list[Any], counts: list[int], words: torch.Tensor, inputs: torch.Tensor | None) -> States:
        if inputs is None:  # a leaf has no use for the last gate
            weight, bias = self.from_word.weight, self.from_word.bias
            leaves, others = F.linear(self.embed(words), weight[: -self.d], bias[: -self.d]), [bias] * len(levels)
        else:
            leaves, *others = self.from_word(self.embed(words)).index_select(0, inputs).split(counts)
            leaves = leaves[:, : -self.d]
        states = States(sum(counts), self.leaf(leaves))
        for x, count, (children, parents) in zip(others, counts[1:], levels, strict=True):
            own, for_children = x.split([x.shape[-1] - self.d, self.d], -1)
            for_children = for_children if inputs is None else for_children.index_select(0, parents)
            states.append(self.node(states, count, children, parents, own, for_children))
        return states

    def loss(self, batch: tuple[Any, ...]) -> torch.Tensor:
        trees, labels, rows, _ = batch
        return F.cross_entropy(self.head(self.fold(*trees).read(0, rows)), labels, reduction="sum")

    def predict(self, batch: tuple[Any, ...]) -> float:
        return sum(self.head(self.fold(*batch[0]).read(0, batch[-1])).argmax(1).tolist())


class ChildSum(Classifier):
    def __init__(self, words: int, d: int, width: int | None = None) -> None:
        super().__init__(words, d, width or d, 4)
        self.from_sum, self.from_child = nn.Linear(d, 3 * d, bias=False), nn.Linear(d, d, bias=False)

    def leaf(self, iou: torch.Tensor, *kept: Any) -> list[torch.Tensor]:
        """For an inner node, `kept` is each child's parent, and what that keeps of its memory."""
        gates, u = iou.split([2 * self.d, self.d], 1)
        i, o = gates.sigmoid().chunk(2, 1)
        c = (i * u.tanh()).index_add_(0, *kept) if kept else i * u.tanh()
        return [o * c.tanh(), c]

    def node(self, states: States, count: int, *level: torch.Tensor) -> list[torch.Tensor]:
        children, parents, x_iou, x_f = level
        h, c = states.read(0, children), states.read(1, children)
        iou = torch.addmm(x_iou, h.new_zeros(count, self.d).index_add_(0, parents, h), self.from_sum.weight.T)
        f = torch.addmm(x_f, h, self.from_child.weight.T).sigmoid_()
        return self.leaf(iou, parents, f * c)


class Attention(Classifier):
    """A score is bounded by the sum of |v|, so the softmax skips its maximum."""

    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d, d, 2)
        self.from_sum, self.key = nn.Linear(d, d, bias=False), nn.Linear(d, d, bias=False)
        self.v = nn.Parameter(torch.randn(d, 1) / d)

    def leaf(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [x.tanh()]

    def node(self, states: States, count: int, *level: torch.Tensor) -> list[torch.Tensor]:
        children, parents, x, query = level
        h = states.read(0, children)
        weights = (torch.addmm(query, h, self.key.weight.T).tanh_() @ self.v).exp_()
        totals = h.new_zeros(count, 1).index_add_(0, parents, weights)
        mixed = h.new_zeros(count, self.d).index_add_(0, parents, weights * h) / totals
        return [torch.addmm(x, mixed, self.from_sum.weight.T).tanh_()]


WAYS = {"childsum": [ChildSum], "attention": [Attention]}
