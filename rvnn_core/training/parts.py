"""A batch may be computed in parts, one after another or in several processes. Its gradient is the sum of theirs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rvnn_kernels.shapes.distinct import add_at, distinct_rows

from ..autodiff import RowGradient
from ..autodiff.arrays import Array, combine_at, contiguous, on_gpu


class Turn(NamedTuple):
    """One step in any number of parts, or several steps whose examples are one part."""

    steps: int
    examples: int  # of each step
    parts: Any


def planned(groups: list[np.ndarray], sizes: np.ndarray | None, nodes: int, steps: int, done: int) -> list[Turn]:
    """Turns of up to that many steps, with parts of up to that many nodes. One ends after `done` steps."""
    if sizes is None:
        return [Turn(1, len(group), [group]) for group in groups]
    order, size = np.concatenate(groups), len(groups[0])
    large = np.flatnonzero(np.add.reduceat(sizes[order], range(0, len(order), size)) > nodes).tolist()
    cuts = {*range(0, len(groups), steps), *large, *(step + 1 for step in large), done, len(order) // size, len(groups)}
    turns = {a: Turn(b - a, len(groups[a]), [order[a * size : b * size]]) for a, b in pairwise(sorted(cuts))}
    for step in large:
        turns[step] = turns[step]._replace(parts=capped(groups[step], sizes, nodes))
    return list(turns.values())


def capped(group: np.ndarray, sizes: np.ndarray, most: int) -> list[np.ndarray]:
    """Runs of the group's examples with up to `most` nodes in all. An example that has more is a run alone."""
    ends, parts, first = sizes[group].cumsum(), [], 0
    while first < len(group):
        before = ends[first - 1] if first else 0
        end = max(first + 1, int(ends.searchsorted(before + most, "right")))
        parts.append(group[first:end])
        first = end
    return parts


def share(part: np.ndarray, sizes: np.ndarray | None, rank: int, ranks: int) -> np.ndarray:
    """One of `ranks` runs of about the same number of nodes. It may be empty."""
    weights = np.ones(len(part)) if sizes is None else sizes[part] + 1.0
    return part[((weights.cumsum() - weights / 2) * ranks / weights.sum()).astype(int) == rank]


def added(gradients: Iterable[Mapping[Any, Array | RowGradient]]) -> dict[Any, Array | RowGradient]:
    terms: dict[Any, list[Array | RowGradient]] = {}
    for of_part in gradients:
        for key, gradient in of_part.items():
            terms.setdefault(key, []).append(gradient)
    return {key: _sum(own) for key, own in terms.items()}


def _sum(terms: Sequence[Any]) -> Array | RowGradient:
    if len(terms) == 1:
        return terms[0]
    if not all(isinstance(term, RowGradient) for term in terms):
        first, *others = (term.dense() if isinstance(term, RowGradient) else term for term in terms)
        return sum(others, first)
    (rows, places), values = distinct_rows(np.concatenate([term.rows for term in terms])), terms[0].values
    total, start = np.zeros_like(values, shape=(len(rows), math.prod(values.shape[1:])), order="C"), 0
    add = partial(combine_at, np.add) if on_gpu(total) else add_at
    for term in terms:
        count = len(term.values)
        add(total, places[start : start + count], contiguous(term.values).reshape(count, total.shape[1]))
        start += count
    return RowGradient.of_distinct(rows, total.reshape(len(rows), *values.shape[1:]), terms[0].shape)
