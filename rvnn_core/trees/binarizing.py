"""Give every inner node two children, and take that back. Nodes are only added: each old one keeps its label."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest, Trees, as_forest
from rvnn_core.trees.integers import INT64, frozen
from rvnn_core.trees.reshape import has_input
from rvnn_kernels.shapes.adding import LOWERED, PADDED, SPLIT, added_nodes
from rvnn_kernels.shapes.picking import picked

BRANCHINGS = ("balanced", "left", "right")


class Binarized(NamedTuple):
    """What `binarize` returns."""

    forest: Forest
    added: np.ndarray  # bool. The other nodes are the old ones, in their old order.
    sources: np.ndarray  # for each node, the old one that it is or that it was added to


def binarize(trees: Trees, branching: str = "balanced", *, keep_unary: bool = False) -> Binarized:
    """Give every inner node two children, in a way that `unbinarize` undoes.

    Three rules, in this order. An added node has no label and no category.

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
    accepted = np.array([[1, 1], [keep_unary, 0], [1, 0], [0, 0]], bool)
    return with_added_nodes(forest, rules_for(accepted.tobytes()), branching)


@cache
def rules_for(accepted: bytes) -> np.ndarray:
    """The rules that leave only the kinds of node in a table of booleans, [children, has an input].

    Its last row serves all higher numbers, and it must accept two children.
    """
    table = np.frombuffer(accepted, bool).reshape(-1, 2)
    rules = np.zeros((max(len(table), 4), 2), np.int32)
    takes = table[np.minimum(np.arange(len(rules) + 1), len(table) - 1)]
    for arity, own in np.argwhere(~takes[1:-1]) + np.array([1, 0]):
        lowered = bool(own and not takes[2, 1])
        children = arity + lowered
        rules[arity, own] = LOWERED * lowered
        if not takes[children, int(own and not lowered)]:
            rules[arity, own] += PADDED if children == 1 else SPLIT
    return rules


def with_added_nodes(forest: Forest, rules: np.ndarray, branching: str = "balanced") -> Binarized:
    given = forest.arity, len(forest), has_input(forest)
    offsets, arity, sources, own, inputs = added_nodes(*given, rules, BRANCHINGS.index(branching))
    added = own < 0
    if len(added) == forest.n_nodes:
        return Binarized(forest, added, sources)
    shape.check_size(len(added))
    # Added nodes are numbered after all old ones.
    keys = None if forest.numbering is None else np.where(added, shape.MAX_NODES, forest.numbering[sources])
    return Binarized(_rebuilt(forest, offsets, arity, own, inputs, keys), added, sources)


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
    inputs = np.full(forest.n_nodes, -1, np.int32)
    inputs[heirs[givers]] = givers
    arity = np.bincount(heirs[parents[kept][parents[kept] >= 0]], minlength=forest.n_nodes)[kept]
    keys = None if forest.numbering is None else forest.numbering[kept]
    return _rebuilt(forest, shape.offsets_of(~added)[forest.offsets], arity, kept.astype(np.int32), inputs[kept], keys)


def _rebuilt(
    forest: Forest, offsets: np.ndarray, arity: np.ndarray, own: np.ndarray, inputs: np.ndarray, keys: np.ndarray | None
) -> Forest:
    """A node has the label and category of the old node `own`, and the word and fields of `inputs`. -1 is none."""

    return forest._replaced(
        offsets=frozen(offsets, INT64),
        arity=frozen(arity),
        tokens=frozen(picked(forest.tokens, inputs)),
        labels=frozen(picked(forest.labels, own)),
        categories=frozen(picked(forest.categories, own)),
        fields=forest.fields and forest._fields_of(inputs),
        numbering=None if keys is None else frozen(shape.ranks(offsets, keys)),
        known_binary=False,
    )
