"""A forest with the integers that a model's cell needs at each node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..trees import Forest

_NODES_AT_ONCE = 32_768


class Encoded(NamedTuple):
    forest: Forest
    ids: np.ndarray
    categories: np.ndarray | None = None

    def part(self, first: int, end: int) -> "Encoded":
        nodes = slice(self.forest.offsets.item(first), self.forest.offsets.item(end))
        return Encoded(
            self.forest[first:end], self.ids[nodes], None if self.categories is None else self.categories[nodes]
        )

    def batches(self, groups: Sequence[np.ndarray]) -> Iterator[tuple["Encoded", np.ndarray]]:
        """For each group of tree numbers: those trees' shapes and integers, and their nodes' numbers here."""
        # Shuffling many trees at once leaves each batch a slice. Shuffling all of them would overflow the cache.
        step = max(1, _NODES_AT_ONCE * len(self.forest) // (len(self.ids) * len(groups[0])))
        for some in (groups[i : i + step] for i in range(0, len(groups), step)):
            forest, nodes = self.forest.shapes(np.concatenate(some))
            categories = None if self.categories is None else self.categories.take(nodes)
            shuffled, first, start = Encoded(forest, self.ids.take(nodes), categories), 0, 0
            for group in some:
                batch = shuffled.part(first, first + len(group))
                first, end = first + len(group), start + len(batch.ids)
                yield batch, nodes[start:end]
                start = end
