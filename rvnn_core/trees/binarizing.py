"""Give every inner node two children, and take that back. Nodes are only added: each old one keeps its label."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest, Trees, as_forest
from rvnn_core.trees.reshape import has_input

BRANCHINGS = ("balanced", "left", "right")
_LOWERED, _EMPTY, _OLD = range(3)  # the kinds of node


class Binarized(NamedTuple):
    forest: Forest
    added: np.ndarray  # bool. The other nodes are the old ones, in their old order.
    sources: np.ndarray  # for each node, the old one that it is or that it was added to


def binarize(trees: Trees, branching: str = "balanced", *, keep_unary: bool = False) -> Binarized:
    """Three rules, in this order. An added node has no label and no category.

    1. The word and the fields of an inner node move to an added leaf, its new first child.
    2. A node with one child gets an added empty leaf as its second, unless `keep_unary`.
    3. More than two children are joined in pairs by added nodes: "balanced", or branching "left" or "right".

    >>> from rvnn_core.trees import Tree
    >>> print(binarize(Tree.parse("(3 saw (2 I) (2 it))")).forest[0])
    (3 (-1 (-1 saw) (2 I)) (2 it))
    """
    forest = as_forest(trees)
    if branching not in BRANCHINGS:
        raise InputError(f"branching must be one of {', '.join(BRANCHINGS)}, not {branching!r}")
    lowered = has_input(forest) & (forest.arity > 0)
    children = forest.arity + lowered
    return with_added_nodes(forest, lowered, (children == 1) & (not keep_unary), children > 2, branching)


def with_added_nodes(
    forest: Forest, lowered: np.ndarray, padded: np.ndarray, split: np.ndarray, branching: str = "balanced"
) -> Binarized:
    """The three rules of `binarize`, each applied to the nodes of its mask."""
    old, first = np.arange(forest.n_nodes), shape.first_leaves(forest.arity)
    # A first child goes before its parent's leftmost leaf, the highest parent's first. A last one goes just before it.
    owners = np.concatenate([old[lowered][::-1], old[padded], old])
    kinds = np.repeat([_LOWERED, _EMPTY, _OLD], [lowered.sum(), padded.sum(), len(old)])
    order = np.argsort(np.where(kinds == _LOWERED, first[owners], owners), kind="stable")
    owners, kinds = owners[order], kinds[order]
    arity = np.where(kinds == _OLD, (forest.arity + lowered + padded)[owners], 0)

    is_split, parents = split[owners] & (kinds == _OLD), shape.parents(arity)
    copies = 1 + _joins_after(parents, arity, is_split, branching)
    nodes, is_join = np.repeat(np.arange(len(arity)), copies), np.ones(copies.sum(), bool)
    is_join[shape.offsets_of(copies)[:-1]] = False
    sources, kinds = owners[np.where(is_join, parents[nodes], nodes)], np.where(is_join, _EMPTY, kinds[nodes])
    arity = np.where(is_join | is_split[nodes], 2, arity[nodes])

    is_old = kinds == _OLD
    offsets = np.append(0, np.flatnonzero(is_old)[forest.roots] + 1)
    inputs = np.where((kinds == _LOWERED) | (is_old & ~lowered[sources]), sources, -1)
    # Added nodes are numbered after all old ones.
    keys = None if forest.numbering is None else np.where(is_old, forest.numbering[sources], shape.MAX_NODES)
    return Binarized(_rebuilt(forest, offsets, arity, np.where(is_old, sources, -1), inputs, keys), ~is_old, sources)


def unbinarize(forest: Forest, added: ArrayLike) -> Forest:
    """Remove the nodes of the mask `added`. Their children, words and fields pass to the nearest node above."""
    added = np.asarray(added)
    if added.dtype != bool or added.shape != (forest.n_nodes,):
        raise InputError(f"added must be {forest.n_nodes} booleans, one for each node")
    for root in forest.roots[added[forest.roots]][:1]:
        raise InputError(f"{forest.locate(root)} is a root, so it cannot be removed")
    parents = forest.parents()
    heirs = np.where(added, parents, np.arange(forest.n_nodes))
    while added[heirs].any():
        heirs = heirs[heirs]
    kept, givers = np.flatnonzero(~added), np.flatnonzero(has_input(forest))
    for node in np.flatnonzero(np.bincount(heirs[givers]) > 1)[:1]:
        raise InputError(f"{forest.locate(node)} would get the words or fields of several nodes, and has room for one")
    inputs = np.full(forest.n_nodes, -1)
    inputs[heirs[givers]] = givers
    arity = np.bincount(heirs[parents[kept][parents[kept] >= 0]], minlength=forest.n_nodes)[kept]
    keys = None if forest.numbering is None else forest.numbering[kept]
    return _rebuilt(forest, shape.offsets_of(~added)[forest.offsets], arity, kept, inputs[kept], keys)


def _joins_after(parents: np.ndarray, arity: np.ndarray, is_split: np.ndarray, branching: str) -> np.ndarray:
    """In post-order, how many added nodes follow each child of a split node. The last join is that node itself."""
    children = np.flatnonzero(is_split[parents] & (parents >= 0))
    children = children[np.argsort(parents[children], kind="stable")]
    counts = arity[is_split]
    place, total = shape.ranges(np.ones_like(counts), counts), np.repeat(counts, counts)
    if branching == "balanced":  # as the carries of a binary counter
        joins = np.bitwise_count((place & -place) - 1) + (place == total) * (np.bitwise_count(total) - 1)
    else:
        joins = (place > 1) * 1 if branching == "left" else (place == total) * (total - 1)
    after = np.zeros(len(arity), np.int64)
    after[children] = joins.astype(np.int64) - (place == total)
    return after


def _rebuilt(
    forest: Forest, offsets: np.ndarray, arity: np.ndarray, own: np.ndarray, inputs: np.ndarray, keys: np.ndarray | None
) -> Forest:
    """A node has the label and category of the old node `own`, and the word and fields of `inputs`. -1 is none."""

    def of(codes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return np.append(codes, -1)[nodes]

    return Forest.from_arrays(
        offsets,
        arity,
        of(forest.tokens, inputs),
        forest.lexicon,
        of(forest.labels, own),
        forest.label_names,
        forest.origins,
        of(forest.categories, own),
        forest.category_names,
        forest._fields_of(inputs),
        None if keys is None else shape.ranks(offsets, keys),
    )
