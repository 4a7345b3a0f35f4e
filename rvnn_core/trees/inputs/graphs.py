"""Adjacency graphs, which say what may merge, and the gold that says which merges are correct."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest, Trees, as_forest
from rvnn_core.trees.integers import INT64, checked_integers, frozen
from rvnn_core.trees.names import as_list, describe
from rvnn_kernels.merging.components import components

MAX_LEAVES = 10_000  # of one graph: a search takes time in proportion to its leaves times its edges
MAX_EDGES = 200_000  # with an entry for each direction


class Graphs:
    """Many graphs as flat, read-only arrays. `sizes` has each one's number of leaves, and `edges` its pairs of them.

    A pair (a, b) lets the parts that hold a and b merge, with a's on the left. To allow either order, list both.

    >>> Graphs([3, 2], [[(0, 1), (1, 2), (0, 2)], [(1, 0)]]).offsets.tolist()
    [0, 3, 5]

    Attributes:
        offsets: int64 (graphs + 1,). Graph g has the leaves ``offsets[g]:offsets[g + 1]``.
        edge_offsets: The same for its edges.
        pairs: int32 (edges, 2). Leaves are counted within their graph.
    """

    __slots__ = ("_arrays",)
    _arrays: tuple[np.ndarray, np.ndarray, np.ndarray]
    offsets = property(lambda self: self._arrays[0])
    edge_offsets = property(lambda self: self._arrays[1])
    pairs = property(lambda self: self._arrays[2])

    def __init__(self, sizes: ArrayLike, edges: Iterable[ArrayLike]) -> None:
        sizes, edges = _checked_sizes(sizes), as_list(edges, "edges")
        if len(edges) != len(sizes):
            raise InputError(f"there are {len(edges)} lists of edges for {len(sizes)} graphs; give one for each")
        pairs = [_checked_pairs(*given) for given in zip(range(len(sizes)), sizes.tolist(), edges, strict=True)]
        self._set(sizes, np.array([len(some) for some in pairs], int), np.concatenate([np.zeros((0, 2)), *pairs]))
        first = components(self.n_leaves, self.joined_pairs())
        for leaf in np.flatnonzero(first != np.repeat(self.offsets[:-1], sizes))[:1]:
            graph = self.offsets.searchsorted(leaf, "right") - 1
            raise InputError(
                f"graph {graph} is not connected: no edges lead from node 0 to node {leaf - self.offsets[graph]}, "
                "so it has no tree. Add an edge, or make each piece a graph"
            )

    def _set(self, sizes: np.ndarray, edges: np.ndarray, pairs: np.ndarray) -> "Graphs":
        offsets, edge_offsets = (frozen(shape.offsets_of(counts), INT64) for counts in (sizes, edges))
        self._arrays = offsets, edge_offsets, frozen(pairs).reshape(-1, 2)
        return self

    @classmethod
    def sequences(cls, lengths: ArrayLike) -> "Graphs":
        """Sentences of these lengths: each word may merge with the next, and stays on its left."""
        sizes = _checked_sizes(lengths)
        left = shape.ranges(np.zeros_like(sizes), sizes - 1)
        return object.__new__(cls)._set(sizes, sizes - 1, left[:, None] + (0, 1))

    @property
    def n_leaves(self) -> int:
        return self.offsets.item(-1)

    def joined_pairs(self) -> np.ndarray:
        """The edges with their leaves counted through all graphs."""
        return self.pairs + np.repeat(self.offsets[:-1], np.diff(self.edge_offsets))[:, None]

    def take(self, numbers: np.ndarray) -> tuple["Graphs", np.ndarray]:
        """Those graphs, and their leaves here."""
        (leaves, sizes), (edges, counts) = (_runs(offsets, numbers) for offsets in (self.offsets, self.edge_offsets))
        return object.__new__(Graphs)._set(sizes, counts, self.pairs.take(edges, 0)), leaves

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Graphs, (np.diff(self.offsets), np.split(self.pairs, self.edge_offsets[1:])[:-1])

    def __repr__(self) -> str:
        return f"<Graphs: {len(self):,}, with {self.n_leaves:,} leaves and {len(self.pairs):,} edges>"


class _Hierarchy(NamedTuple):
    leaves: np.ndarray  # [leaf] the lowest gold node that holds it
    parents: np.ndarray  # [gold node] a later node, or -1
    sizes: np.ndarray  # [gold node] its number of leaves


class Gold:
    """A hierarchy over the leaves. A tree is correct if it has every node of it as a subtree.

    So the children of one gold node may merge in any order, and none joins anything else before that node is whole.
    """

    __slots__ = ("_arrays",)
    _arrays: _Hierarchy
    leaves = property(lambda self: self._arrays.leaves)
    sizes = property(lambda self: self._arrays.sizes)

    def __init__(self) -> None:
        raise TypeError("make it with Gold.of_trees or Gold.of_labels")

    @classmethod
    def _of(cls, *arrays: np.ndarray) -> "Gold":
        gold = object.__new__(cls)
        gold._arrays = _Hierarchy(*(frozen(array, INT64) for array in arrays))
        return gold

    @classmethod
    def of_trees(cls, trees: Trees, order: ArrayLike | None = None) -> "Gold":
        """The gold nodes are the trees' own, with any number of children.

        `order[i]` is the place of the graphs' leaf i among all the trees' leaves; by default it is i.
        """
        forest: Forest = as_forest(trees)
        before, leaves = shape.offsets_of(forest.arity == 0), np.flatnonzero(forest.arity == 0)
        if order is not None:
            leaves = leaves[checked_integers(order, "order", 0, len(leaves) - 1)]
        return cls._of(leaves, forest.parents(), before[1:] - before[shape.first_leaves(forest.arity)])

    @classmethod
    def of_labels(cls, graphs: Graphs, labels: ArrayLike) -> "Gold":
        """Each connected region of one label is a gold node, numbered as its first leaf. After them come the roots.

        Labels are whole numbers, one for each leaf. A leaf with -1 has none, and is a region of its own.
        """
        labels, pairs = checked_integers(labels, "labels", -1, shape.MAX_NODES), graphs.joined_pairs()
        if len(labels) != graphs.n_leaves:
            raise InputError(f"there are {len(labels)} labels for {graphs.n_leaves} leaves; give one for each")
        ends, sizes = labels[pairs], np.diff(graphs.offsets)
        regions = components(len(labels), pairs[(ends[:, 0] == ends[:, 1]) & (ends[:, 0] >= 0)])
        parents = np.concatenate([len(labels) + np.repeat(np.arange(len(sizes)), sizes), np.full(len(sizes), -1)])
        return cls._of(regions, parents, np.concatenate([np.bincount(regions, minlength=len(labels)), sizes]))

    def take(self, leaves: np.ndarray) -> "Gold":
        """For the graphs that have these leaves. Gold nodes keep their numbers."""
        gold = object.__new__(Gold)
        gold._arrays = self._arrays._replace(leaves=frozen(self.leaves.take(leaves), INT64))
        return gold

    def __reduce__(self) -> tuple[Any, ...]:
        return Gold._of, tuple(self._arrays)


def _runs(offsets: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = offsets[:-1][numbers]
    sizes = offsets[1:][numbers] - starts
    return shape.ranges(starts, sizes), sizes


def _checked_sizes(sizes: ArrayLike) -> np.ndarray:
    return checked_integers(sizes, "the graphs' sizes", 1, MAX_LEAVES, INT64)


def _checked_pairs(graph: int, size: int, edges: Any) -> np.ndarray:
    """Without repeats, and without edges from a node to itself."""
    try:
        pairs = np.array(edges if isinstance(edges, np.ndarray) else list(edges))
    except (TypeError, ValueError):
        pairs = np.array(None)
    if not pairs.size:
        return np.zeros((0, 2))
    whole = pairs.dtype.kind in "iu" or (pairs.dtype.kind == "f" and (pairs == np.floor(pairs)).all())
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not whole:
        raise InputError(f"the edges of graph {graph} must be pairs of node numbers, not {describe(edges)}")
    if len(pairs) > MAX_EDGES:
        raise InputError(f"graph {graph} has {len(pairs):,} edges; the limit is {MAX_EDGES:,}")
    for a, b in pairs[((pairs < 0) | (pairs >= size)).any(1)][:1]:
        raise InputError(f"graph {graph} has the edge ({a}, {b}), but its nodes run from 0 to {size - 1}")
    pairs = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64)
    return np.column_stack(np.divmod(np.unique(pairs[:, 0] * size + pairs[:, 1]), size))
