"""Lay a grammar out for the kernels, and search many sentences with it."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..cpu.threads import get_threads
from .cky import fill_kernel, triangle_size
from .kbest import FULL, derive_kernel


class Derivations(NamedTuple):
    """A sentence's best derivations, best first. `kbest` names the columns."""

    edges: np.ndarray  # (edges, 6); a missing child is -1, and without a right child the split is the end
    nodes: np.ndarray  # (nodes, 4), children first; equal subtrees are one node
    roots: np.ndarray
    scores: np.ndarray


class Rules:
    """Rows of (parent, left, right), where a unary rule's right is -1. No tag may be a parent, and every other
    symbol that is a child must be one. A cycle of unary rules must lower the score by more than float32 rounds off.
    """

    def __init__(self, rules: np.ndarray, scores: np.ndarray, symbols: int, goal: int) -> None:
        rules, scores, self.symbols, self.goal = rules.astype(np.int32), scores.astype(np.float32), symbols, goal
        order = np.argsort(rules[:, 0], kind="stable")
        starts = rules[order, 0].searchsorted(np.arange(symbols + 1)).astype(np.int32)
        self.by_parent = starts, np.ascontiguousarray(rules[order, 1:]), scores[order]

        order = np.lexsort(rules.T[[0, 2, 1]])
        binary, unary = order[rules[order, 2] >= 0], order[rules[order, 2] < 0]
        # Rules with the same children share their search over splits. A pair's row ends with its first rule.
        pairs, first = np.unique(rules[binary, 1:], axis=0, return_index=True)
        pairs = np.vstack([np.column_stack([pairs, first]), [0, 0, len(binary)]]).astype(np.int32)
        unary = unary[_closing_order(rules[unary, :2], scores[unary])]
        self.by_children = (
            pairs,
            rules[binary, 0],
            scores[binary],
            np.ascontiguousarray(rules[unary, :2]),
            scores[unary],
        )


def _closing_order(rules: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Unary rules, some repeated, so that applying them once in this order finds the best chain between any symbols."""
    symbols, ends = np.unique(rules, return_inverse=True)
    best = np.where(np.eye(len(symbols), dtype=bool), 0, np.float32(-np.inf))  # [top of the chain, its foot]
    order: list[int] = []
    done = -1
    while done < len(order):
        done = len(order)
        for rule, (parent, child) in enumerate(ends.reshape(-1, 2).tolist()):
            offered = best[child] + scores[rule]
            if (offered > best[parent]).any():
                np.maximum(best[parent], offered, out=best[parent])
                order.append(rule)
    return np.array(order, np.intp)


class _Memory(threading.local):
    """A thread's work arrays. They are kept from sentence to sentence, as fresh pages cost more than a parse."""

    def array(self, name: str, shape: tuple[int, ...], dtype: Any = np.int32) -> np.ndarray:
        size, kept = math.prod(shape), getattr(self, name, None)
        if kept is None or len(kept) < size:
            setattr(self, name, kept := np.empty(size, dtype))
        return kept[:size].reshape(shape)


def _search(rules: Rules, lexical: np.ndarray, k: int, memory: _Memory) -> Derivations:
    words, size, array = len(lexical), triangle_size(len(lexical)), memory.array
    chart = array("chart", (rules.symbols * size + 64,), np.float32), size, *array("widths", (2, rules.symbols))
    fill_kernel()(lexical, *rules.by_children, *chart, array("best", (words + 64,), np.float32))
    roots, totals = np.empty(k, np.int32), np.empty(k)
    steps, pooled = 1 << (3 * k * (words + 2)).bit_length(), 1 << 22
    while True:
        pool = array("pool", (pooled, 3)), array("sums", (pooled,), np.float32)
        slots, edges, nodes = array("slots", (2, 2 * steps)), array("edges", (steps, 6)), array("nodes", (steps, 4))
        slots.fill(-1)
        work = slots, array("items", (steps, 6)), array("steps", (steps, 2)), array("stack", (steps, 3))
        offers = array("losses", (steps,), np.float32), np.empty(k), np.empty((k, 3), np.int32)
        found, n_edges, n_nodes = derive_kernel()(
            *rules.by_parent, rules.goal, *chart, words, *pool, *work, *offers, edges, nodes, roots, totals
        )
        if found != FULL:
            return Derivations(edges[:n_edges].copy(), nodes[:n_nodes].copy(), roots[:found], totals[:found])
        steps, pooled = 2 * steps, 2 * pooled


def search(
    rules: Rules, sentences: Sequence[Any], lexical: Callable[[Any], np.ndarray], k: int
) -> Iterator[Derivations]:
    """The k best derivations of each sentence, or as many as it has. Threads take whole sentences.

    `lexical(sentence)` gives float32 (words, tags), with at least one word: the score of each word under each tag.
    """
    fill_kernel(), derive_kernel()  # compile here, and not once in each thread
    memory, threads = _Memory(), min(get_threads(), len(sentences))

    def run(sentence: Any) -> Derivations:
        return _search(rules, lexical(sentence), k, memory)

    if threads <= 1:
        yield from map(run, sentences)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(run, sentences)
