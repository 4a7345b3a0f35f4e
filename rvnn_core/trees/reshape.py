"""New forests from the nodes of another."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.trees import shape
from rvnn_core.trees.fields import Field
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.integers import INT64, checked_integers, frozen


def subtrees(forest: Forest, roots: ArrayLike) -> tuple[Forest, np.ndarray]:
    """The subtree under each of these nodes, as a tree of its own; and for each new node, the old one."""
    roots = checked_integers(roots, "roots", 0, forest.n_nodes - 1)
    first = shape.first_leaves(forest.arity)[roots]
    sizes = roots - first + 1
    shape.check_size(sizes.sum())
    return forest._gathered(first, sizes, forest.offsets.searchsorted(roots, "right") - 1)


def chains(forest: Forest) -> Forest:
    """Each tree's words from left to right, each the parent of the one before. Only the root keeps its label.

    A node with fields counts as a word.
    """
    has_word = has_input(forest)
    counts = np.add.reduceat(has_word, forest.offsets[:-1], dtype=np.int64) if len(forest) else forest.offsets[1:]
    if not counts.all():  # a tree with no words stays, as one empty node
        has_word[forest.roots[counts == 0]], counts = True, np.maximum(counts, 1)
    nodes, offsets = has_word.nonzero()[0], shape.offsets_of(counts)
    if forest.arity.take(nodes).any():  # the word of an inner node comes before its children's
        nodes = shape.in_reading_order(forest.arity, has_word)
    arity, labels = np.empty((2, len(nodes)), np.int32)
    arity[:], labels[:] = 1, -1
    arity[offsets[:-1]], labels[offsets[1:] - 1] = 0, forest.labels[forest.roots]
    return forest._replaced(
        offsets=frozen(offsets, INT64),
        arity=frozen(arity),
        tokens=frozen(forest.tokens.take(nodes)),
        labels=frozen(labels),
        categories=frozen(forest.categories.take(nodes)),
        fields=forest._fields_of(nodes),
        numbering=None,
        known_binary=False,
    )


def has_input(forest: Forest) -> np.ndarray:
    """Which nodes have a word or a field."""
    found = forest.tokens >= 0
    for field in forest.fields.values():
        found |= field.present
    return found


def lone_nodes(count: int) -> Forest:
    """Trees of one bare node each. Folding them runs a cell's `leaf`, compiled, on each row of its input."""
    return _lone_nodes(1 << count.bit_length())[:count]


@cache
def _lone_nodes(count: int) -> Forest:
    return Forest.from_arrays(np.arange(count + 1), np.zeros(count, int), np.full(count, -1), ())


def renumbered(forest: Forest, numbers: Sequence[int] | None) -> Forest:
    """The forest with these places in their trees for its nodes, as it lists them now; or else in post-order."""
    if numbers is None:
        return forest._replaced(numbering=None)
    return forest._replaced(numbering=frozen(np.array(numbers)[np.argsort(forest.node_order())]))


def with_only_fields(forest: Forest, fields: Mapping[str, Field]) -> Forest:
    """The same trees with these fields in place of their own. Each must have a value for every node."""
    return forest._replaced(fields=fields)
