"""A forest with the numbers that a model's cell needs at each node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...trees import Forest
from .features import Inputs

_NODES_AT_ONCE = 32_768


class Encoded(NamedTuple):
    forest: Forest
    ids: np.ndarray
    categories: np.ndarray | None = None
    inputs: Inputs | None = None  # from the fields
    own: np.ndarray | None = None  # after binarising, which nodes are the user's

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.forest.offsets)

    def input_rows(self) -> np.ndarray:
        """With fields, each node's own number, or -1 if it has no input at all."""
        assert self.inputs is not None
        return np.where(self.inputs.present | (self.ids >= 0), np.arange(len(self.ids), dtype=np.int32), np.int32(-1))

    def part(self, first: int, end: int) -> "Encoded":
        offsets = self.forest.offsets
        return self._of(self.forest[first:end], slice(offsets.item(first), offsets.item(end)))

    def _of(self, forest: Forest, nodes: slice | np.ndarray) -> "Encoded":
        _, ids, categories, inputs, own = self
        return Encoded(
            forest,
            ids[nodes],
            None if categories is None else categories[nodes],
            None if inputs is None else inputs.take(nodes),
            None if own is None else own[nodes],
        )

    def batches(self, groups: Sequence[np.ndarray]) -> Iterator[tuple["Encoded", np.ndarray]]:
        """For each group of tree numbers: those trees' shapes and integers, and their nodes' numbers here."""
        # Shuffling many trees at once leaves each batch a slice. Shuffling all of them would overflow the cache.
        step = max(1, _NODES_AT_ONCE * len(self.forest) // (len(self.ids) * max(map(len, groups))))
        for some in (groups[i : i + step] for i in range(0, len(groups), step)):
            forest, nodes = self.forest.shapes(np.concatenate(some))
            shuffled, first, start = self._of(forest, nodes), 0, 0
            for group in some:
                batch = shuffled.part(first, first + len(group))
                first, end = first + len(group), start + len(batch.ids)
                yield batch, nodes[start:end]
                start = end
