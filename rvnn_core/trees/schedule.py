"""The level schedule: which nodes of a forest can be computed together, and in what order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rvnn_kernels.cpu.job import LEAVES, MERGED, NODES, READS_INPUT, ROOTS, SHAREABLE
from rvnn_kernels.program import Schedule, Stage

from ..errors import InputError
from .forest import Forest

__all__ = ["READS_INPUT", "SHAREABLE", "Level", "Routing", "Schedule", "levels"]

RIGHT_ONLY = 3  # with sides, the kind of a node whose only child is a right one
PLACES = {"nodes": NODES, "roots": ROOTS, "leaves": LEAVES}


class Routing(NamedTuple):
    """`choice[kind, has input]` is a node's routine, or -1; its last row serves all higher kinds.

    Bottom-up, the kind is the number of children. Top-down, it is 0 for a root, else 1 + the child's position.
    """

    choice: np.ndarray
    flags: np.ndarray

    def merging(self) -> "Routing":
        """The same, where equal subtrees are computed once. It serves passes that go up."""
        return Routing(self.choice, np.where(self.flags & SHAREABLE, self.flags | MERGED, self.flags))


class Level(NamedTuple):
    """Rows that run one routine and need nothing from each other."""

    routine: int
    rows: slice
    nodes: np.ndarray  # [row] its node in the forest
    inputs: np.ndarray  # [row] its row of the input table, or -1
    children: np.ndarray  # the rows of all their children, in order
    parents: np.ndarray  # [child] its parent, counted from the level's first row
    starts: np.ndarray  # [row] its first entry in `children`


def sided_kinds(forest: Forest, sides: np.ndarray, top_down: bool) -> np.ndarray:
    """The kinds of a binary forest whose only children may be right ones, which `sides` marks with 1."""
    if forest.arity.max() > 2:
        node = int((forest.arity > 2).argmax())
        raise InputError(f"{forest.locate(node)} has {forest.arity[node]} children; sides= is for at most 2")
    # In post-order a last child comes just before its parent, so every other node but a root is a left child.
    right = (forest.arity[1:] == 2) | ((forest.arity[1:] == 1) & (sides[:-1] == 1))
    if not top_down:
        kinds = forest.arity.copy()
        kinds[1:][right & (kinds[1:] == 1)] = RIGHT_ONLY
        return kinds
    kinds = np.ones(forest.n_nodes, np.int32)
    kinds[:-1] += right
    kinds[forest.roots] = 0
    return kinds


def levels(plan: Schedule) -> Iterator[Level]:
    """The schedule's levels from the leaves up. The last is the head's."""
    count = plan.section("task_start")[len(Stage) * plan.lanes]
    nodes, inputs, reads, source = (plan.section(name) for name in ("node", "input", "read_start", "source"))
    for routine, first, end in plan.section("tasks")[: 3 * count].reshape(-1, 3).tolist():
        rows, starts = slice(first, end), reads[first : end + 1]
        parents = np.repeat(np.arange(end - first), np.diff(starts))
        children = source[starts[0] : starts[-1]]
        yield Level(routine, rows, nodes[rows], inputs[rows], children, parents, starts[:-1] - starts[0])
