"""Two entities in a parsed sentence, and the parts of its tree that join them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.converters.dependencies import from_dependencies
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import Label, as_label, as_list, as_word, describe
from rvnn_core.trees.reshape import subtrees
from rvnn_core.trees.tree import Tree

Span = tuple[int, int]


@dataclass(frozen=True)
class EntityPair:
    """A sentence with two entities, `words[start:end]` for the spans `first` and `second`.

    The sentence is a Tree, or a list of words with dependency `heads`, which count from 1, with 0 for the root.
    Each of the `features` has one entry for each word: a text, a list of texts, or "" for nothing.
    `origin` says where the record came from, for error messages.

    >>> pair = EntityPair(["smoke", "from", "fire"], (0, 1), (2, 3), "Cause-Effect(e2,e1)", heads=[0, 1, 2])
    >>> pair.words[slice(*pair.second)]
    ('fire',)
    """

    sentence: Tree | Sequence[str]
    first: Span
    second: Span
    label: Label | None = None
    _: KW_ONLY
    heads: Sequence[int] | None = None
    features: Mapping[str, Sequence[str | Sequence[str]]] = field(default_factory=dict)
    id: str | None = None
    origin: str | None = field(default=None, compare=False)

    @property
    def words(self) -> tuple[str, ...]:
        return self.sentence.words if isinstance(self.sentence, Tree) else tuple(self.sentence)


def checked_pairs(pairs: Any) -> list[EntityPair]:
    """Copies that hold plain values, each with an origin. A feature's entries become tuples of texts."""
    checked = []
    for number, pair in enumerate([pairs] if isinstance(pairs, EntityPair) else as_list(pairs, "the entity pairs")):
        if not isinstance(pair, EntityPair):
            raise InputError(f"item {number} is {describe(pair)}, not an EntityPair")
        origin = pair.origin or f"pair {number}"
        try:
            checked.append(_checked(pair, origin))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
    return checked


def _checked(pair: EntityPair, origin: str) -> EntityPair:
    sentence = pair.sentence
    if isinstance(sentence, Tree) == (pair.heads is not None):
        raise InputError("the sentence must be either a Tree, or a list of words with their heads")
    if not isinstance(sentence, Tree):
        sentence = tuple(map(as_word, as_list(sentence, "the sentence")))
    count = len(pair.words)
    first, second = _span(pair.first, "first", count), _span(pair.second, "second", count)
    if max(first[0], second[0]) < min(first[1], second[1]):
        raise InputError(f"the entities {first} and {second} overlap; a span's end is not part of it")
    if not isinstance(pair.features, Mapping):
        raise InputError(f"features must be a dict from names to lists, not {describe(pair.features)}")
    return EntityPair(
        sentence,
        first,
        second,
        None if pair.label is None else as_label(pair.label),
        heads=None if pair.heads is None else tuple(as_list(pair.heads, "heads")),
        features={name: _feature(values, name, count) for name, values in pair.features.items()},
        id=pair.id,
        origin=origin,
    )


def _span(span: Any, which: str, count: int) -> Span:
    ends = as_list(span, f"the {which} entity")
    if len(ends) != 2 or not all(isinstance(end, int | np.integer) for end in ends):
        raise InputError(f"the {which} entity must be two integers, a start and an end, not {describe(span)}")
    start, end = map(int, ends)
    if not 0 <= start < end <= count:
        raise InputError(
            f"the {which} entity, {(start, end)}, is empty or outside its sentence of {count} words; "
            "an entity is words[start:end], counted from 0"
        )
    return start, end


def _feature(values: Any, name: str, count: int) -> list[tuple[str, ...]]:
    entries = as_list(values, f"the feature {name!r}")
    if len(entries) != count:
        raise InputError(f"the feature {name!r} has {len(entries)} entries for {count} words")
    texts = [entry if isinstance(entry, list | tuple) else (entry,) if entry != "" else () for entry in entries]
    if not all(isinstance(text, str) for entry in texts for text in entry):
        raise InputError(f"each entry of the feature {name!r} must be a text or a list of texts")
    return list(map(tuple, texts))


def sentence_trees(pairs: Sequence[EntityPair]) -> tuple[Forest, np.ndarray]:
    """Each sentence's tree, binarised if it has heads; and each node's position in its sentence, or -1."""
    origins = [str(pair.origin) for pair in pairs]
    if len({pair.heads is None for pair in pairs}) > 1:
        odd = next(pair for pair in pairs if (pair.heads is None) != (pairs[0].heads is None))
        raise InputError(f"{odd.origin}: some sentences are trees and some have heads; give them all in one form")
    if pairs[0].heads is not None:
        words, heads = [pair.words for pair in pairs], [pair.heads or () for pair in pairs]
        return from_dependencies(words, heads, binary=True, origins=origins)
    given = Forest(pair.sentence for pair in pairs if isinstance(pair.sentence, Tree))
    arrays = given.offsets, given.arity, given.tokens, given.lexicon, given.labels, given.label_names
    forest = Forest.from_arrays(*arrays, origins, given.categories, given.category_names)
    return forest, np.where(given.tokens >= 0, given.spans()[:, 0], -1)


def smallest_constituents(pairs: Sequence[EntityPair]) -> tuple[Forest, np.ndarray]:
    """Like `sentence_trees`, but only the smallest subtree that holds every word of both entities."""
    forest, positions = sentence_trees(pairs)
    first_leaves, tops = shape.first_leaves(forest.arity), []
    for pair, start, end in zip(pairs, forest.offsets, forest.offsets[1:], strict=False):
        own = positions[start:end]
        nodes = start + np.flatnonzero(sum((a <= own) & (own < b) for a, b in (pair.first, pair.second)))
        tops.append(nodes[-1] + np.argmax(first_leaves[nodes[-1] : end] <= nodes[0]))
    constituents, nodes = subtrees(forest, np.array(tops))
    return constituents, positions[nodes]


def dependency_path(pair: EntityPair) -> tuple[list[int], int, list[int]]:
    """The positions from the first entity up to the word that governs both, that word, and those from the second.

    The heads must form a tree.
    """
    heads = pair.heads or ()

    def ancestry(word: int) -> list[int]:
        line = [word]
        while heads[line[-1]]:
            line.append(heads[line[-1]] - 1)
        return line

    # An entity's head is its highest word, and among equals the last.
    left, right = (min(map(ancestry, reversed(range(*span))), key=len) for span in (pair.first, pair.second))
    shared = len(set(left) & set(right))
    return left[:-shared], left[-shared], right[:-shared]


def path_trees(pairs: Sequence[EntityPair]) -> tuple[Forest, np.ndarray]:
    """Like `sentence_trees`, but only the entities and the words on the dependency path between them."""
    sentence_trees(pairs)  # refuses heads that form no tree, in which a path might never end
    kept_positions, words, heads = [], [], []
    for pair in pairs:
        if pair.heads is None:
            raise InputError(f'{pair.origin} has no dependency heads, so it has no path; use scope="constituent"')
        left, top, right = dependency_path(pair)
        governors: dict[int, int] = {}
        for span, line in ((pair.first, [*left, top]), (pair.second, [*right, top])):
            governors |= dict.fromkeys(range(*span), line[0])
        governors |= {word: pair.heads[word] - 1 for word in left + right} | {top: -1}
        kept = sorted(governors)
        numbers = {word: number for number, word in enumerate([-1, *kept])}
        kept_positions.append(kept)
        words.append([pair.words[word] for word in kept])
        heads.append([numbers[governors[word]] for word in kept])
    forest, positions = from_dependencies(words, heads, binary=True, origins=[str(pair.origin) for pair in pairs])
    starts = np.repeat(shape.offsets_of(np.array(list(map(len, words))))[:-1], np.diff(forest.offsets))
    return forest, np.where(positions >= 0, np.concatenate(kept_positions)[starts + positions], -1)
