"""The workload that peers share: trees in levels, a fixed order of examples, AdaGrad."""

import re
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .protocol import Job, Result, batches_in, best_of, passes_in, timed

CLASSES = 5
WORD_DIM = 300  # of the LSTMs in the headline; elsewhere words are as wide as states
RATE = 0.02
RELU_CELLS, RELU_RATE_SCALE = ("simple", "gated"), 1e-3  # at the full rate, their unbounded states can overflow
RANK = 3  # of a word's matrix in the MV-RNN
PAIR_HIDDEN = 50  # the width of the layer over a pair of sentences


class Tree(NamedTuple):
    """Nodes in post-order. A leaf has left == right == -1; an inner node has word == -1."""

    left: np.ndarray
    right: np.ndarray
    word: np.ndarray
    label: np.ndarray
    height: np.ndarray


class Sentence(NamedTuple):
    """Nodes with any number of children."""

    word: np.ndarray  # -1 for none
    parent: np.ndarray  # -1 at the root
    height: np.ndarray
    label: np.ndarray


class Levels(NamedTuple):
    """A batch with its nodes sorted by height: leaves first, then one slice per level."""

    words: np.ndarray
    children: np.ndarray  # (nodes, 2), positions in the sorted order
    bounds: np.ndarray  # level k is bounds[k]:bounds[k + 1]
    labels: np.ndarray
    roots: np.ndarray


def word_width(job: Job) -> int:
    return WORD_DIM if job.model == "relatedness" or (job.model == "treelstm" and not job.trees) else job.dim


def learning_rate(job: Job) -> float:
    return RATE * (RELU_RATE_SCALE if job.model in RELU_CELLS else 1)


def form_of(model: str) -> str:
    """The shape of tree that a model takes: binary, any, or sequence, which has a label at its root alone."""
    return (
        "sequence" if model in ("rnn", "lstm", "average") else "any" if model in ("childsum", "attention") else "binary"
    )


def source_files(corpus: str, options: Namespace) -> list[Path]:
    return sorted((options.data / "ud").glob("*.conllu")) if corpus == "ud" else [options.sst / "train.txt"]


def corpus_file(job: Job, options: Namespace, suffix: str = "npz") -> Path:
    return options.scratch / f"{job.trees}-{form_of(job.model)}.{suffix}"


def examples_of(arrays: Mapping[str, np.ndarray], form: str) -> tuple[list[Any], int]:
    """The trees of `corpora.arrays_of`, and the size of their vocabulary."""
    kind, offsets = Tree if form == "binary" else Sentence, arrays["offsets"].tolist()
    columns = [arrays[name] for name in kind._fields]
    return [kind(*(column[a:b] for column in columns)) for a, b in pairwise(offsets)], int(arrays["word"].max()) + 1


@lru_cache(maxsize=1)
def read_corpus(path: Path, form: str) -> tuple[list[Any], int]:
    with np.load(path) as arrays:
        return examples_of(arrays, form)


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
    """Shuffled, in batches: a sample for the headline, and all for the grid."""
    most = None if job.trees else max(options.sample, 8 * job.batch)
    chosen = [examples[i] for i in shuffled(len(examples))[:most]]
    return in_batches(chosen, job.batch)


def in_batches(examples: Any, size: int) -> list[Any]:
    return [examples[i : i + size] for i in range(0, len(examples), size)]


def shuffled_batches(job: Job, options: Namespace) -> tuple[list[list[Tree]], int]:
    """A sample of the trees in batches, and the size of the whole file's vocabulary."""
    if job.trees:
        trees, words = read_corpus(corpus_file(job, options), form_of(job.model))
        return in_batches(trees, job.batch), words
    trees, words = read_trees(options.sst / "train.txt")
    return sampled(trees, job, options), words


def time_steps(job: Job, step: Callable[[Any], float], batches: list[list[Any]], prepared: Sequence[Any]) -> Result:
    """Reading and scheduling are left out, in the peer's favour. A step returns a host number, so a GPU is awaited."""
    trees = sum(map(len, batches))
    return timed(job, trees, lambda: sum(map(step, prepared)) / trees)


def node_count(batch: Sequence[Any]) -> int:
    return sum(len(tree.word) for tree in batch)


def time_batches(
    job: Job,
    options: Namespace,
    step: Callable[[Any], float],
    batches: list[Any],
    prepare: Callable[[Any], Any],
    size: Callable[[Any], int] = node_count,
    usable: Callable[[int], list[Any]] | None = None,
) -> Result:
    """A headline row takes all the batches, and a row of the grid as many as fit its time, after a probe on the first.

    `usable` gives up to that many batches, if they are not to be the first ones.
    """
    if not job.trees:
        return time_steps(job, step, batches, list(map(prepare, batches)))
    usable = usable or (lambda count: batches[: min(count, max(1, sum(map(len, batches)) // job.batch))])
    chosen = usable(1)
    prepared = [prepare(chosen[0])]
    first, _ = best_of(lambda: step(prepared[0]), 1)
    seconds, values = best_of(lambda: step(prepared[0]), 1)
    if (count := batches_in(options.seconds, seconds)) > 1:
        chosen = usable(count)
        prepared += map(prepare, chosen[1:])
        seconds, values = best_of(lambda: sum(map(step, prepared)))
    elif more := passes_in(options.seconds, seconds) - 1:
        seconds = min(seconds, best_of(lambda: step(prepared[0]), more)[0])
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the steps gave {values}")
    mean_size = sum(map(size, batches)) / sum(map(len, batches))
    return rate_of(seconds, sum(map(size, chosen)) / mean_size, len(chosen)) | {"first_step_seconds": first}


def rate_of(seconds: float, trees: float, steps: int) -> Result:
    """Samples differ between contenders, so `trees` is their nodes over those of the corpus's mean tree."""
    return {"trees_per_s": trees / seconds, "trees": round(trees), "step_seconds": seconds / steps}
