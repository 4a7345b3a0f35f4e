"""Forests from each node's parent, whatever the nodes' order."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import as_label, as_list, as_word, describe, encode

PerNode = Iterable[Sequence[Any]]
Coded = tuple[np.ndarray, Sequence[Any]]  # for each node, an index into the names or -1


def from_parents(
    parents: PerNode,
    words: PerNode | None = None,
    labels: PerNode | None = None,
    categories: PerNode | None = None,
    fields: Mapping[str, PerNode] | None = None,
    *,
    first: int = 0,
    origins: Sequence[str | None] | None = None,
) -> Forest:
    """A tree for each list of parents. Nodes count from `first`, and the root's parent is `first - 1` or None.

    Every other argument has a list for each tree, with a value or None for each node. Siblings keep their order,
    and results for nodes come in the order given here.

    >>> print(from_parents([[1, -1, 1]], [["dogs", "chase", "cats"]])[0])
    (-1 chase (-1 dogs) (-1 cats))
    """
    trees = as_list(parents, "parents")
    if trees and (trees[0] is None or np.isscalar(trees[0])):
        raise InputError("parents needs a list for each tree; for one tree, write [parents], [words] and so on")
    if origins is not None and len(origins) != len(trees):
        raise InputError(f"there are {len(origins)} origins for {len(trees)} trees; give one per tree")
    trees = [as_list(tree, f"parents[{number}]") for number, tree in enumerate(trees)]
    nodes = Nodes(np.array([len(tree) for tree in trees], np.int64), first, origins)
    order = nodes.post_order(nodes.checked_parents(list(chain.from_iterable(trees))))
    if not isinstance(fields, Mapping | None):
        raise InputError(f"fields must be a dict from names to a list for each tree, not {describe(fields)}")

    def coded(values: PerNode | None, what: str) -> Coded:
        return nodes.coded([None] * len(nodes.starts) if values is None else nodes.flat(values, what), what)

    forest = nodes.forest(order, coded(words, "words"), coded(labels, "labels"), coded(categories, "categories"))
    return forest.with_fields(
        {name: nodes.flat(values, f"the field {name!r}") for name, values in (fields or {}).items()}
    )


class Nodes:
    """All nodes in the caller's order, with the checks that name one."""

    def __init__(self, sizes: np.ndarray, first: int, origins: Sequence[str | None] | None) -> None:
        self.sizes, self.first, self.origins = sizes, first, origins
        self.offsets = shape.offsets_of(self.sizes)
        self.starts = np.repeat(self.offsets[:-1], self.sizes)
        for tree in np.flatnonzero(self.sizes == 0)[:1]:
            raise InputError(f"{self.tree(tree)} has no nodes")

    def tree(self, number: int) -> str:
        return (self.origins[number] if self.origins else None) or f"tree {number}"

    def name(self, node: int) -> str:
        tree = int(self.offsets.searchsorted(node, "right")) - 1
        return f"{self.tree(tree)}: node {node - self.offsets[tree] + self.first}"

    def flat(self, values: PerNode, what: str) -> Any:
        lists = as_list(values, what)
        if len(lists) != len(self.sizes):
            raise InputError(f"{what} has {len(lists)} lists for {len(self.sizes)} trees; give one for each tree")
        lists = [np.asarray(own) if getattr(own, "ndim", 0) > 1 else own for own in lists]
        lists = [own if getattr(own, "ndim", 0) else as_list(own, f"each entry of {what}") for own in lists]
        for tree, (own, size) in enumerate(zip(lists, self.sizes.tolist(), strict=True)):
            if len(own) != size:
                raise InputError(f"{self.tree(tree)} has {size} nodes, but {len(own)} values in {what}")
        if all(isinstance(own, np.ndarray) for own in lists) and len({(o.dtype, o.shape[1:]) for o in lists}) == 1:
            return np.concatenate(lists)
        return list(chain.from_iterable(lists))

    def coded(self, values: Any, what: str) -> Coded:
        values = list(values)
        if not set(map(type, values)) <= {str, type(None)} or "" in values:
            for node, value in enumerate(values):
                try:
                    if value is not None:
                        kind = "word" if what == "words" else "category"
                        values[node] = as_label(value) if what == "labels" else as_word(value, kind)
                except InputError as error:
                    raise InputError(f"{self.name(node)}: {error}") from None
        return encode(values)

    def checked_parents(self, given: list[Any]) -> np.ndarray:
        """Each node's parent among all nodes, or -1."""
        none, sizes = self.first - 1, np.repeat(self.sizes, self.sizes)
        local = np.array([p if type(p) is int and abs(p) < 2**31 else _index(p, none) for p in given], np.int64)
        local -= self.first
        for node in np.flatnonzero((local < -1) | (local >= sizes))[:1]:
            shown = reprlib.repr(given[node].item() if isinstance(given[node], np.generic) else given[node])
            raise InputError(
                f"{self.name(node)} has the parent {shown}; nodes are numbered from {self.first} to "
                f"{none + sizes[node]}, and the root's parent is {none}"
            )
        return self.with_one_root(local)

    def with_one_root(self, local: np.ndarray) -> np.ndarray:
        """The same, from parents that are in range and count from 0 in each tree."""
        roots = np.flatnonzero(local < 0)
        for at in np.flatnonzero(np.diff(self.starts[roots]) == 0)[:1]:
            other = roots[at + 1] - self.starts[roots[at]] + self.first
            raise InputError(f"{self.name(roots[at])} and node {other} both have no parent; a tree has one root")
        return np.where(local < 0, -1, local + self.starts)

    def post_order(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes in that order, and their numbers of children."""
        later = _later_nodes(parents, int(self.sizes.max(initial=0)))
        for node in np.flatnonzero(later < 0)[:1].tolist():
            seen = set()
            while node not in seen:
                seen.add(node)
                node = parents.item(node)
            raise InputError(
                f"{self.name(node)} is its own ancestor, so the parents form a cycle; "
                f"nodes are numbered from {self.first}, and the root's parent is {self.first - 1}"
            )
        order = np.empty_like(parents)
        order[np.repeat(self.offsets[1:] - 1, self.sizes) - later] = np.arange(len(parents))
        return order, np.bincount(parents + 1, minlength=len(parents) + 1)[1:][order]

    def forest(self, shapes: tuple[np.ndarray, np.ndarray], words: Coded, labels: Coded, categories: Coded) -> Forest:
        """`shapes` is from `post_order`."""
        order, arity = shapes
        words, labels, categories = ((codes[order], names) for codes, names in (words, labels, categories))
        numbering = order - self.starts
        return Forest.from_arrays(self.offsets, arity, *words, *labels, self.origins, *categories, numbering=numbering)


def _index(parent: Any, none: int) -> int:
    """Table readers make whole floats, and NaN of an empty cell. Anything else becomes a number out of range."""
    if parent is None or (isinstance(parent, float | np.floating) and np.isnan(parent)):
        return none
    whole = isinstance(parent, np.integer) or (isinstance(parent, float | np.floating) and parent.is_integer())
    return int(parent) if whole and abs(int(parent)) < 2**31 else -(2**31)


def _later_nodes(parents: np.ndarray, largest: int) -> np.ndarray:
    """How many nodes of its tree follow each one in post-order; or -1 where no root lies above it.

    A walk around a tree enters and leaves each node. Each step learns how far the end is, by jumps that double.
    """
    count, end = len(parents), 2 * len(parents)
    children = np.argsort(parents, kind="stable")[np.count_nonzero(parents < 0) :]
    above = parents[children]
    # Step n enters node n, and step count + n leaves it.
    following = np.concatenate([np.arange(count, end), np.where(parents < 0, end, parents + count), [end]])
    is_first = np.diff(above, prepend=-1) != 0
    following[above[is_first]] = children[is_first]
    following[count + children[:-1][~is_first[1:]]] = children[~is_first]
    leavings = np.repeat([0, 1, 0], [count, count, 1])
    for _ in range((2 * largest).bit_length()):
        leavings += leavings.take(following)
        following = following.take(following)
    return np.where(following[count:end] == end, leavings[count:end] - 1, -1)
