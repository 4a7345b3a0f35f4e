"""Forests from dependency parses."""

from collections.abc import Iterable, Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import as_list, encode

_JOIN = -1  # in an order of nodes: the two subtrees before it get a parent
_EXPAND, _EMIT, _CLOSE = range(3)  # what is to be done with a word


def from_dependencies(
    words: Iterable[Sequence[str]],
    heads: Iterable[Sequence[int]],
    *,
    relations: Iterable[Sequence[str]] | None = None,
    binary: bool = False,
    origins: Sequence[str] | None = None,
) -> tuple[Forest, np.ndarray]:
    """One tree for each sentence, and each node's position in its sentence, or -1 if it has no word.

    `heads` count from 1, with 0 for the one root. By default each word is a node above its dependents. With
    `binary`, words are leaves: a head joins its right dependents, nearest first, and then its left ones.
    Where arcs cross, the leaves are then not in the sentence's order.

    A word's entry in `relations` becomes the category of the top node of its phrase. So with `binary`, a
    join has one child with a category, the dependent, and one without, the head.

    >>> print(from_dependencies([["dogs", "chase", "cats"]], [[2, 0, 2]], binary=True)[0][0])
    (-1 (-1 dogs) (-1 (-1 chase) (-1 cats)))
    """
    sentences, all_heads = as_list(words, "words"), as_list(heads, "heads")
    all_relations = None if relations is None else as_list(relations, "relations")
    for what, given in (("heads", all_heads), ("relations", all_relations), ("origins", origins)):
        if given is not None and len(given) != len(sentences):
            raise InputError(f"there are words for {len(sentences)} sentences, and {what} for {len(given)}")
    offsets, arity, positions, tokens = [0], [], [], []
    categories: list[str | None] = []
    for number, (sentence, parents) in enumerate(zip(sentences, all_heads, strict=True)):
        place = origins[number] if origins else f"sentence {number}"
        dependents = _dependents(parents, len(sentence), place)
        order, tops = _post_order(dependents, binary)
        categories += [None] * len(order)
        if all_relations is not None:
            if len(all_relations[number]) != len(sentence):
                raise InputError(f"{place} has {len(sentence)} words and {len(all_relations[number])} relations")
            for top, relation in zip(tops, all_relations[number], strict=True):
                categories[offsets[-1] + top] = relation
        arity += [(2 if node == _JOIN else 0) if binary else len(dependents[node]) for node in order]
        tokens += [None if node == _JOIN else sentence[node] for node in order]
        positions += order
        offsets.append(len(arity))
    forest = Forest.from_arrays(offsets, arity, *encode(tokens), None, (), origins, *encode(categories))
    return forest, np.array(positions, np.int64)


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


def _post_order(dependents: list[list[int]], binary: bool) -> tuple[list[int], list[int]]:
    """The nodes in order, and for each word the place in that order where its phrase ends."""
    order: list[int] = []
    tops, waiting = [0] * (len(dependents) - 1), [(dependents[-1][0], _EXPAND)]
    while waiting:
        node, action = waiting.pop()
        if action == _EMIT:
            order.append(node)
        elif action == _CLOSE:
            tops[node] = len(order) - 1
        else:
            left, right = ([(w, _EXPAND) for w in dependents[node] if (w > node) == side] for side in (False, True))
            if binary:
                steps = [*left, (node, _EMIT), *(step for word in right for step in (word, (_JOIN, _EMIT)))]
                steps += [(_JOIN, _EMIT)] * len(left)
            else:
                steps = [*left, *right, (node, _EMIT)]
            waiting += [(node, _CLOSE), *reversed(steps)]
    return order, tops
