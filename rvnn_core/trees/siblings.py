"""The left-child right-sibling form of a tree: a node's left child is its first child, and its right the next sibling.

    (a (b (d)) (c))   becomes   (a (b (d) (c))),  where b is a left child, d a left and c a right one

It has the same nodes. Its pre-order is the tree's pre-order, and its in-order the tree's post-order.
"""

from typing import NamedTuple

import numpy as np

from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest

HAS_CHILD, HAS_SIBLING = 1, 2


class Siblings(NamedTuple):
    """For each node of the binary form, in its post-order. The offsets are those of the forest."""

    nodes: np.ndarray  # the same node in the forest
    branches: np.ndarray  # HAS_CHILD + HAS_SIBLING, as it has them
    sides: np.ndarray  # 0 for a first child or a root, 1 for a later sibling
    reading: np.ndarray  # its place in pre-order
    sizes: np.ndarray  # of its subtree in the forest
    covered: np.ndarray  # the size of its subtree in the binary form, which takes in its later siblings

    @property
    def arity(self) -> np.ndarray:
        return (self.branches + 1) // 2


def left_child_right_sibling(forest: Forest) -> Siblings:
    nodes, first, parents = np.arange(forest.n_nodes), shape.first_leaves(forest.arity), forest.parents()
    reading = first + shape.depths(first)
    last_sibling = np.where(parents < 0, nodes, parents - 1)
    covered = last_sibling - first + 1
    ancestors = reading - np.cumsum(np.bincount(reading + covered))[reading]
    order = np.empty_like(nodes)
    order[reading - ancestors + covered - 1] = nodes
    branches = HAS_CHILD * (forest.arity > 0) + HAS_SIBLING * (last_sibling > nodes)
    sides = (parents >= 0) & (first > first[parents])
    return Siblings(
        *(column[order].astype(np.int32) for column in (nodes, branches, sides, reading, nodes - first + 1, covered))
    )


class Level(NamedTuple):
    """Nodes of the binary form at one depth."""

    parents: np.ndarray  # counted from the start of the level above
    sides: np.ndarray


def from_levels(roots: int, levels: list[Level]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The forest whose binary form has these levels below its roots: offsets, arity, and the node of each entry.

    The entries are the roots and then each level's nodes. A root has no right child.
    """
    counts = [roots, *(len(level.parents) for level in levels)]
    # For each node and side: how many nodes lie there, and how many of them are a chain of siblings.
    sizes, chains = ([np.zeros((count, 2), np.int64) for count in counts] for _ in range(2))
    for depth, (parents, sides) in reversed(list(enumerate(levels))):
        sizes[depth][parents, sides] = 1 + sizes[depth + 1][:, 0] + sizes[depth + 1][:, 1]
        chains[depth][parents, sides] = 1 + chains[depth + 1][:, 1]
    offsets = shape.offsets_of(sizes[0][:, 0] + 1)
    places = [offsets[1:] - 1]
    for (parents, sides), below in zip(levels, sizes[1:], strict=True):
        places.append(places[-1][parents] + np.where(sides, 1 + below[:, 0], -1 - below[:, 1]))
    nodes, arity = np.concatenate(places), np.empty(offsets[-1], np.int32)
    arity[nodes] = np.concatenate(chains)[:, 0]
    return offsets, arity, nodes
