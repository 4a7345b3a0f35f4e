"""A forest as lists with an entry for each node, which is how the formats that name each node's parent hold it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats import atoms
from rvnn_core.trees.names import compact, decode


class Listing:
    """The nodes in `order`, tree by tree. Readers take siblings in the order listed.

    So by default it is the caller's order only if that has siblings from left to right, and else post-order.
    """

    def __init__(self, forest: Forest, order: np.ndarray | None = None) -> None:
        self.forest, parents = forest, forest.parents()
        if order is None:
            order = forest.node_order()
            by_parent = order[np.argsort(parents[order], kind="stable")]
            if (by_parent != np.argsort(parents, kind="stable")).any():
                order = np.arange(forest.n_nodes)
        self.order = order
        places = np.argsort(order) - shape.tree_starts(forest.offsets)
        self.parents = np.append(places, -1)[parents[order]]  # counted from 0 in each tree, with -1 for the root

    def by_tree(self, values: Sequence[Any] | np.ndarray) -> list[Any]:
        return [values[start:end] for start, end in pairwise(self.forest.offsets.tolist())]

    def values(self, codes: np.ndarray, names: Sequence[Any]) -> list[Any]:
        return decode(codes[self.order], names)

    def texts(self, codes: np.ndarray, names: Sequence[str], special: str, none: str) -> list[str]:
        """The names as `atoms`, for a file in which `none` stands for no value."""
        codes, used = compact(codes[self.order], names)
        written = [atoms.NOTHING * (name == none) + atoms.escaped(name, special) for name in used] + [none]
        return [written[code] for code in codes.tolist()]

    def words(self, special: str) -> list[str]:
        return self.texts(self.forest.tokens, self.forest.lexicon.words, special, atoms.NOTHING)

    def labels(self, special: str, none: str) -> list[str]:
        codes, used = compact(self.forest.labels[self.order], self.forest.label_names)
        written = [*atoms.written_labels(used, special, [none]), none]
        return [written[code] for code in codes.tolist()]


def like(lists: Sequence[Sequence[Any]], values: Sequence[Any]) -> list[Sequence[Any]]:
    """The values in lists of the same lengths as these."""
    return [values[start:end] for start, end in pairwise(np.cumsum([0, *map(len, lists)]).tolist())]
