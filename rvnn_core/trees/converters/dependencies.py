"""Forests from dependency parses."""

from collections.abc import Iterable, Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import as_list, compact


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
    for number, (sentence, own) in enumerate(zip(sentences, all_heads, strict=True)):
        for what, values in (("heads", own), ("relations", own if all_relations is None else all_relations[number])):
            if len(values) != len(sentence):
                place = origins[number] if origins else f"sentence {number}"
                raise InputError(f"{place} has {len(sentence)} words and {len(values)} {what}")
    forest = from_parents(all_heads, sentences, None, all_relations, first=1, origins=origins)
    positions = np.argsort(forest.node_order()) - shape.tree_starts(forest.offsets)
    if binary:
        return _binarised(forest, positions)
    return _with_nodes(forest, forest.offsets, forest.arity, forest.tokens, forest.categories), positions


def _with_nodes(
    forest: Forest, offsets: np.ndarray, arity: np.ndarray, tokens: np.ndarray, categories: np.ndarray
) -> Forest:
    """Trees in plain post-order, with the forest's words, categories and origins."""
    words, kinds = compact(tokens, forest.lexicon.words), compact(categories, forest.category_names)
    return Forest.from_arrays(offsets, arity, *words, None, (), forest.origins, *kinds)


def _binarised(forest: Forest, positions: np.ndarray) -> tuple[Forest, np.ndarray]:
    """A phrase of n words becomes a run of 2n - 1 nodes, in which each dependent's phrase is a run of its own.

    The left dependents come first, then the head, each right dependent and its join, and last the left ones' joins.
    """
    sizes = 2 * (np.arange(forest.n_nodes) - shape.first_leaves(forest.arity)) + 1
    offsets = shape.offsets_of(sizes[forest.roots])
    parents, lengths, places = forest.parents().tolist(), sizes.tolist(), positions.tolist()
    n_left, left_length = [0] * len(parents), [0] * len(parents)
    for word, head in enumerate(parents):
        if head >= 0 and places[word] < places[head]:
            n_left[head] += 1
            left_length[head] += lengths[word]

    # Backwards, a head comes before its dependents, which fill its run from the right.
    ends, free, end_of_tree = [0] * len(parents), [0] * len(parents), int(offsets[-1])
    for word in reversed(range(len(parents))):
        if (head := parents[word]) < 0:
            ends[word], end_of_tree = end_of_tree, end_of_tree - lengths[word]
        else:
            if places[word] > places[head]:
                free[head] -= 1  # for its join
            else:
                free[head] = min(free[head], ends[head] - lengths[head] + left_length[head])
            ends[word] = free[head]
            free[head] -= lengths[word]
        free[word] = ends[word] - n_left[word]

    tops = np.array(ends, np.int64) - 1
    leaves = tops + 1 - sizes + np.array(left_length, np.int64)
    tokens, categories, new_positions = np.full((3, offsets[-1]), -1)
    tokens[leaves], categories[tops], new_positions[leaves] = forest.tokens, forest.categories, positions
    return _with_nodes(forest, offsets, 2 * (new_positions < 0), tokens, categories), new_positions
