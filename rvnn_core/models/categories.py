"""Which weights an untied cell uses at each node."""

from collections.abc import Iterable

import numpy as np

from ..trees import Forest

SHARED = 0
_LEAST_USES, _MOST_PAIRS = 10, 255


class CategoryPairs:
    """Numbers the pairs of categories of a node's first and last child. Rare and unseen pairs share number 0."""

    def __init__(self, pairs: Iterable[Iterable[str]]) -> None:
        self.pairs = [tuple(pair) for pair in pairs]
        self._numbers = {pair: number for number, pair in enumerate(self.pairs, 1)}

    @classmethod
    def of(cls, forest: Forest) -> "CategoryPairs":
        _, pairs, position = _pairs(forest)
        counts = np.bincount(position, minlength=len(pairs))
        common = sorted(
            (-count, pair) for pair, count in zip(pairs, counts.tolist(), strict=True) if count >= _LEAST_USES
        )
        return cls(pair for _, pair in common[:_MOST_PAIRS])

    def __len__(self) -> int:
        return len(self.pairs) + 1

    def encode(self, forest: Forest) -> np.ndarray:
        parents, pairs, position = _pairs(forest)
        numbers = np.full(forest.n_nodes, SHARED, np.int32)
        numbers[parents] = np.array([self._numbers.get(pair, SHARED) for pair in pairs], np.int32)[position]
        return numbers


def _pairs(forest: Forest) -> tuple[np.ndarray, list[tuple[str, ...]], np.ndarray]:
    """The nodes with children, the distinct pairs below them, and which each has."""
    names, codes = ["(word)", "(phrase)"], (forest.arity > 0).astype(np.int64)
    parents = np.flatnonzero(forest.arity)
    _, first_children = np.unique(forest.parents(), return_index=True)
    distinct, position = np.unique(codes[first_children[1:]] * len(names) + codes[parents - 1], return_inverse=True)
    return parents, [(names[key // len(names)], names[key % len(names)]) for key in distinct.tolist()], position
