"""Forests from dependency parses."""

from collections.abc import Iterable, Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import encode

_JOIN = -1  # in an order of nodes: the two subtrees before it get a parent


def from_dependencies(
    words: Iterable[Sequence[str]],
    heads: Iterable[Sequence[int]],
    *,
    binary: bool = False,
    origins: Sequence[str] | None = None,
) -> tuple[Forest, np.ndarray]:
    """One tree for each sentence, and each node's position in its sentence, or -1 if it has no word.

    `heads` count from 1, with 0 for the one root. By default each word is a node above its dependents. With
    `binary`, words are leaves: a head joins its right dependents, nearest first, and then its left ones.
    Where arcs cross, the leaves are then not in the sentence's order.

    >>> print(from_dependencies([["dogs", "chase", "cats"]], [[2, 0, 2]], binary=True)[0][0])
    (-1 (-1 dogs) (-1 (-1 chase) (-1 cats)))
    """
    offsets, arity, positions, tokens = [0], [], [], []
    for number, (sentence, parents) in enumerate(zip(words, heads, strict=True)):
        dependents = _dependents(parents, len(sentence), origins[number] if origins else f"sentence {number}")
        order = _post_order(dependents, binary)
        arity += [(2 if node == _JOIN else 0) if binary else len(dependents[node]) for node in order]
        tokens += [None if node == _JOIN else sentence[node] for node in order]
        positions += order
        offsets.append(len(arity))
    return Forest.from_arrays(offsets, arity, *encode(tokens), origins=origins), np.array(positions, np.int64)


def _dependents(heads: Sequence[int], count: int, place: str) -> list[list[int]]:
    """Each word's dependents from left to right, counted from 0. The last entry holds the root."""
    if len(heads) != count or not count:
        raise InputError(f"{place} has {count} words and {len(heads)} heads; it needs a head for each, and a word")
    dependents: list[list[int]] = [[] for _ in range(count + 1)]
    for word, head in enumerate(heads):
        if not isinstance(head, int | np.integer) or not 0 <= head <= count:
            raise InputError(f"{place}: word {word + 1} has the head {head!r}; heads run from 0 to {count}")
        dependents[head - 1].append(word)
    if len(dependents[-1]) != 1:
        raise InputError(f"{place} has {len(dependents[-1])} words with the head 0; a tree has one root")
    reached = list(dependents[-1])
    for word in reached:
        reached += dependents[word]
    if len(reached) < count:
        raise InputError(f"{place}: the heads of word {min(set(range(count)) - set(reached)) + 1} lead into a cycle")
    return dependents


def _post_order(dependents: list[list[int]], binary: bool) -> list[int]:
    order, waiting = [], [(dependents[-1][0], True)]
    while waiting:
        node, expand = waiting.pop()
        if not expand:
            order.append(node)
            continue
        left, right = ([(word, True) for word in dependents[node] if (word > node) == side] for side in (False, True))
        if binary:
            steps = [*left, (node, False), *(step for word in right for step in (word, (_JOIN, False)))]
            waiting += reversed(steps + [(_JOIN, False)] * len(left))
        else:
            waiting += reversed([*left, *right, (node, False)])
    return order
