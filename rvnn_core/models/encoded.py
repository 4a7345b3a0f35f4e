"""A forest with the integers that a model's cell needs at each node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..trees import Forest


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
        """For each group of tree numbers: those trees, and the numbers that their nodes have here."""
        # Shuffling everything at once leaves each batch a slice.
        order = np.concatenate(groups)
        nodes = self.forest.node_indices(order)
        categories = None if self.categories is None else self.categories.take(nodes)
        shuffled, first, start = Encoded(self.forest[order], self.ids.take(nodes), categories), 0, 0
        for group in groups:
            batch = shuffled.part(first, first + len(group))
            yield batch, nodes[start : start + len(batch.ids)]
            first, start = first + len(group), start + len(batch.ids)
