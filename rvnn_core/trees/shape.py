"""What follows from the number of children of each node, in post-order, computed without a loop over nodes.

Post-order is a program for a stack machine: each node pops its children and pushes itself. A node's *slot*
is the height of the stack after that. It shares the slot with its first child, and child k sat k slots higher.

    (a (b) (c (d) (e)))     node   b  d  e  c  a
                            arity  0  0  0  2  2
                            slot   1  2  3  2  1
"""

import numpy as np

from rvnn_core.errors import InputError

MAX_NODES = 2**31 - 1
MAX_TREE_NODES = 2_000_000  # of a tree that is made from objects or given to a model; its depth may be as great


def check_size(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise InputError(f"{n_nodes:,} nodes are too many: a tree or forest holds at most {MAX_NODES:,}")


def check_shape(offsets: np.ndarray, arity: np.ndarray) -> None:
    """Raises unless the nodes between each two offsets are exactly one tree."""
    sizes = np.diff(offsets)
    if len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != len(arity) or (sizes <= 0).any():
        raise InputError(f"offsets must rise strictly from 0 to the number of nodes, {len(arity)}")
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    waiting = _slots(arity) - tree_of
    faulty = waiting < 1
    faulty[offsets[1:] - 1] |= waiting[offsets[1:] - 1] > 1
    if faulty.any():
        node = faulty.argmax()
        tree = tree_of[node]
        if waiting[node] > 1:
            raise InputError(f"tree {tree} has {waiting[node]} roots; list its nodes in post-order, the one root last")
        raise InputError(
            f"tree {tree}, node {node - offsets[tree]} has arity {arity[node]}, but only "
            f"{waiting[node] + arity[node] - 1} subtrees come before it; list children before their parent"
        )


def check_numbering(offsets: np.ndarray, numbering: np.ndarray) -> None:
    if len(numbering) != offsets[-1] or (ranks(offsets, numbering) != numbering).any():
        raise InputError("numbering must give the nodes of each tree the numbers from 0 up, each once")


def ranks(offsets: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each node's place in its tree when that is sorted by `keys`, which are from 0 to 2³¹. Ties keep their order."""
    starts = tree_starts(offsets)
    places = np.empty(len(keys), np.int64)
    places[np.argsort((starts << 32) + keys, kind="stable")] = np.arange(len(keys))
    return places - starts


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of some consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def tree_starts(offsets: np.ndarray) -> np.ndarray:
    """For each node, the first node of its tree."""
    return np.repeat(offsets[:-1], np.diff(offsets))


def cuts(offsets: np.ndarray, size: int) -> list[int]:
    """The borders of groups of whole runs, such as trees, that hold about `size` items each."""
    return np.unique([*offsets.searchsorted(range(0, offsets[-1], size)), len(offsets) - 1]).tolist()


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of ``arange(start, start + size)`` over all pairs."""
    offsets = offsets_of(sizes)
    joined = np.repeat(starts - offsets[:-1], sizes)
    joined += np.arange(offsets[-1])
    return joined


def parents(arity: np.ndarray) -> np.ndarray:
    """Each node's parent, or -1 for a root."""
    n_nodes = len(arity)
    slots = _slots(arity)
    by_slot = np.argsort(slots, kind="stable")
    parent = np.repeat(np.arange(n_nodes), arity)
    # A child is the last node to hold its slot before the parent.
    found = np.searchsorted(slots[by_slot] * n_nodes + by_slot, ranges(slots, arity) * n_nodes + parent)
    result = np.full(n_nodes, -1, np.int64)
    result[by_slot[found - 1]] = parent
    return result


def first_leaves(arity: np.ndarray) -> np.ndarray:
    """Each node's leftmost leaf: the subtree of node i is the nodes from ``first_leaves[i]`` to i."""
    by_slot = np.argsort(_slots(arity), kind="stable")
    # Only a leaf opens a slot; its ancestors take it over one after another.
    latest_leaf = np.maximum.accumulate(np.where(arity[by_slot] == 0, np.arange(len(arity)), 0))
    first = np.empty_like(by_slot)
    first[by_slot] = by_slot[latest_leaf]
    return first


def depths(first: np.ndarray) -> np.ndarray:
    """Each node's number of ancestors, given `first_leaves`: the subtrees begun by then, less those ended."""
    return np.cumsum(np.bincount(first, minlength=len(first)) - 1)


def reading_order(first: np.ndarray) -> np.ndarray:
    """The nodes in pre-order, which is the order of their opening brackets, given `first_leaves`."""
    order = np.empty_like(first)
    order[first + depths(first)] = np.arange(len(first))
    return order


def in_reading_order(arity: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The nodes of the mask `chosen`, in pre-order."""
    order = reading_order(first_leaves(arity))
    return order[chosen[order]]


def leaves_first(offsets: np.ndarray, arity: np.ndarray) -> np.ndarray:
    """The nodes tree by tree: the leaves, and then the others in post-order."""
    return np.lexsort((arity > 0, tree_starts(offsets)))


def spans(offsets: np.ndarray, arity: np.ndarray, has_word: np.ndarray) -> np.ndarray:
    """(nodes, 2): where the words of each node's subtree start and end among those of its tree, in pre-order."""
    words_before = offsets_of(has_word)
    first = first_leaves(arity)
    order = reading_order(first)
    start = np.empty_like(first)
    start[order] = offsets_of(has_word[order])[:-1]
    start -= np.repeat(words_before[offsets[:-1]], np.diff(offsets))
    return np.column_stack([start, start + words_before[1:] - words_before[first]])


def _slots(arity: np.ndarray) -> np.ndarray:
    return np.cumsum(1 - arity, dtype=np.int64)
