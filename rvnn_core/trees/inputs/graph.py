"""One graph with features on its nodes, as a user gives it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.converters.objects import from_nested
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.inputs.graphs import MAX_EDGES, MAX_LEAVES, Graphs
from rvnn_core.trees.names import Label, as_label, as_list, compact, describe, encode
from rvnn_core.trees.tree import Tree


@dataclass(eq=False, repr=False)
class Graph:
    """A connected graph, whose nodes a `GraphParser` merges into a tree.

    features  (nodes, width): the numbers that describe each node
    edges     pairs of node numbers, from 0; their direction does not matter
    labels    each node's class, with None or -1 for none; or a dict from each class to every node's amount of it,
              such as its pixels. It is kept as the latter.
    tree      the hierarchy to learn, as nested lists of node numbers. Without it, a connected set of nodes of one
              class is to be merged before it joins another.
    origin    where it came from, for messages

    >>> Graph([[0.1], [0.2], [0.9]], [(0, 1), (1, 2)], ["low", "low", "high"])
    <Graph of 3 nodes and 2 edges>
    """

    features: Any
    edges: Any
    labels: Any = None
    _: KW_ONLY
    tree: Any = None
    origin: str | None = None

    def __post_init__(self) -> None:
        try:
            self.features = _checked_features(self.features)
            size = len(self.features)
            self.edges = Graphs([size], [np.sort(Graphs([size], [self.edges]).pairs)]).pairs
            if len(self.edges) > MAX_EDGES // 2:
                raise InputError(f"the graph has {len(self.edges):,} edges; the limit is {MAX_EDGES // 2:,}")
            self.labels = None if self.labels is None else _amounts(self.labels, size)
            self.tree = None if self.tree is None else _checked_tree(self.tree, size)
        except InputError as error:
            cause = str(error).replace("graph 0", "the graph")
            raise InputError(f"{self.origin}: {cause}" if self.origin else cause) from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.features):,} nodes and {len(self.edges):,} edges>"


def leaf_nodes(trees: Forest) -> np.ndarray:
    """The graph's node at each leaf of such trees, where it is the leaf's word."""
    tokens, words = compact(
        trees.tokens[trees.arity == 0], trees.lexicon.words
    )  # a lexicon may have other trees' words
    return np.array(words, int).take(tokens)


def _numbers(values: Any, dimensions: int) -> np.ndarray | None:
    """As finite float32, or None."""
    try:
        given = np.asarray(values)
        with np.errstate(over="ignore"):
            array = given.astype(np.float32)
    except (TypeError, ValueError, OverflowError):
        return None
    return array if array.ndim == dimensions and given.dtype.kind not in "SUc" and np.isfinite(array).all() else None


def _checked_features(given: Any) -> np.ndarray:
    features = _numbers(given, 2)
    if features is None or not features.size:
        raise InputError(f"features must be a row of finite numbers for each node, all as long, not {describe(given)}")
    if len(features) > MAX_LEAVES:
        raise InputError(f"the graph has {len(features):,} nodes, and the limit is {MAX_LEAVES:,}")
    return features


def _amounts(labels: Any, size: int) -> dict[Label, np.ndarray]:
    if not isinstance(labels, Mapping):
        listed = [None if label is None else as_label(label) for label in as_list(labels, "labels")]
        if len(listed) != size:
            raise InputError(f"there are {len(listed)} labels for {size} nodes; give one for each, or None for none")
        codes, names = encode([None if label == -1 else label for label in listed])
        return {name: (codes == code).astype(np.float32) for code, name in enumerate(names)}
    amounts = {}
    for label, given in labels.items():
        column = _numbers(given, 1)
        if column is None or len(column) != size or column.min() < 0:
            raise InputError(f"the amounts of {label!r} must be {size} numbers, none negative, not {describe(given)}")
        amounts[as_label(label)] = column
    return amounts


def _checked_tree(given: Any, size: int) -> Tree:
    tree = given if isinstance(given, Tree) else from_nested([given])[0]
    forest = Forest([tree])
    if sorted(tree.words) != sorted(map(str, range(size))) or ((forest.arity == 0) != (forest.tokens >= 0)).any():
        raise InputError(f"the leaves of tree must be the node numbers from 0 to {size - 1}, each once")
    return tree
