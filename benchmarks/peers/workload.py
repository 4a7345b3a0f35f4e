"""The workload that peers share: SST trees in levels, a fixed order of examples, AdaGrad, float32."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .protocol import Job, Result, timed

CLASSES = 5
WORD_DIM = 300  # Tree-LSTM input size; the other models use their own width for words too
RATE = 0.02
RANK = 3  # of a word's matrix in the MV-RNN
PAIR_HIDDEN = 50  # the width of the layer over a pair of sentences


class Tree(NamedTuple):
    """Nodes in post-order. A leaf has left == right == -1; an inner node has word == -1."""

    left: np.ndarray
    right: np.ndarray
    word: np.ndarray
    label: np.ndarray
    height: np.ndarray


class Levels(NamedTuple):
    """A batch with its nodes sorted by height: leaves first, then one slice per level."""

    words: np.ndarray
    children: np.ndarray  # (nodes, 2), positions in the sorted order
    bounds: np.ndarray  # level k is bounds[k]:bounds[k + 1]
    labels: np.ndarray
    roots: np.ndarray


@cache
def read_trees(path: Path) -> tuple[list[Tree], int]:
    """The trees, and the size of their vocabulary."""
    vocab: dict[str, int] = {}
    trees = []
    for line in path.read_text(encoding="utf-8").splitlines():
        rows: list[tuple[int, ...]] = []
        stack: list[list[int]] = []
        for label, word, _ in re.findall(r"\((\d) (?:([^()]+)\))?|(\))", line):
            if label and not word:
                stack.append([int(label)])
                continue
            if word:
                rows.append((-1, -1, vocab.setdefault(word, len(vocab)), int(label), 0))
            else:
                y, left, right = stack.pop()
                rows.append((left, right, -1, y, 1 + max(rows[left][4], rows[right][4])))
            if stack:
                stack[-1].append(len(rows) - 1)
        trees.append(Tree(*np.array(rows).T))
    return trees, len(vocab)


def by_level(trees: Sequence[Tree]) -> Levels:
    sizes = [len(tree.word) for tree in trees]
    offset = np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
    left, right, word, label, height = (np.concatenate(column) for column in zip(*trees, strict=True))
    order = np.argsort(height, kind="stable")
    position = np.argsort(order)
    children = position[np.stack([left + offset, right + offset], 1)[order]]
    bounds = np.concatenate([[0], np.cumsum(np.bincount(height))])
    return Levels(word[order[: bounds[1]]], children, bounds, label[order], position[np.cumsum(sizes) - 1])


def with_shared_leaves(
    trees: Sequence[Tree], key: Callable[..., np.ndarray] | None = None
) -> tuple[Levels, np.ndarray]:
    """Levels with one leaf for each distinct word, and the row of each node that `labels` lists.

    Each level is sorted by `key`, a function of whether the left and the right child are inner nodes.
    """
    batch = by_level(trees)
    leaves, (words, leaf_rows) = len(batch.words), np.unique(batch.words, return_inverse=True)
    inner, heights = batch.children[leaves:], np.repeat(np.arange(len(batch.bounds) - 2), np.diff(batch.bounds[1:]))
    order = np.lexsort((key(*(inner >= leaves).T) if key else heights, heights))
    rows = np.concatenate([leaf_rows, len(words) + np.argsort(order)])
    children = np.concatenate([np.full((len(words), 2), -1), rows[inner[order]]])
    bounds = np.append(0, batch.bounds[1:] - leaves + len(words))
    return Levels(words, children, bounds, batch.labels, rows[batch.roots]), rows


def shuffled(count: int) -> np.ndarray:
    """The order in which everyone sees the trees."""
    return np.random.default_rng(0).permutation(count)


def sampled(examples: Sequence[Any], job: Job, options: Namespace) -> list[list[Any]]:
    """A sample of the examples, in batches."""
    chosen = [examples[i] for i in shuffled(len(examples))[: max(options.sample, 8 * job.batch)]]
    return [chosen[i : i + job.batch] for i in range(0, len(chosen), job.batch)]


def shuffled_batches(job: Job, options: Namespace) -> tuple[list[list[Tree]], int]:
    """A sample of the trees in batches, and the size of the whole file's vocabulary."""
    trees, words = read_trees(options.sst / "train.txt")
    return sampled(trees, job, options), words


def time_steps(job: Job, step: Callable[[Any], float], batches: list[list[Any]], prepared: Sequence[Any]) -> Result:
    """Reading and scheduling are left out, in the peer's favour. A step returns a host number, so a GPU is awaited."""
    trees = sum(map(len, batches))
    return timed(job, trees, lambda: sum(map(step, prepared)) / trees)
