"""Trees as a translator sees them: in left-child right-sibling form, with one symbol at each node."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...trees import Forest
from ...trees.inputs.sequences import bare_forest
from ...trees.names import decode, encode
from ...trees.siblings import left_child_right_sibling

LINKS = 5
Symbol = Sequence[Any]  # a word, a label and a category, each perhaps None


def symbols_of(forest: Forest) -> tuple[np.ndarray, list[Symbol]]:
    """Each node's number in a list of the distinct symbols."""
    codes, columns = np.zeros(forest.n_nodes, np.int64), (forest.tokens, forest.labels, forest.categories)
    for column in columns:
        if column.max(initial=-1) >= 0:
            codes = _renumbered(codes * (int(column.max()) + 2) + column + 1)
    example = np.zeros(codes.max(initial=-1) + 1, np.int64)
    example[codes] = np.arange(len(codes))
    names = forest.lexicon.words, forest.label_names, forest.category_names
    return codes, list(zip(*(decode(c[example], n) for c, n in zip(columns, names, strict=True)), strict=True))


def _renumbered(codes: np.ndarray) -> np.ndarray:
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return (np.bincount(codes) > 0).cumsum()[codes] - 1


class Symbols:
    """Row 0 stands for an unknown symbol, and `known[i]` has row i + 1."""

    def __init__(self, known: Sequence[Symbol]) -> None:
        self.rows = {tuple(symbol): row for row, symbol in enumerate(known, 1)}
        self.columns = [encode([None, *column]) for column in zip(*known, strict=True)]

    def __len__(self) -> int:
        return len(self.rows) + 1

    def encode(self, forest: Forest) -> np.ndarray:
        codes, symbols = symbols_of(forest)
        return np.array([self.rows.get(tuple(symbol), 0) for symbol in symbols], np.int32)[codes]

    def forest(self, offsets: np.ndarray, arity: np.ndarray, ids: np.ndarray) -> Forest:
        words, labels, categories = ((codes[ids], names) for codes, names in self.columns)
        return Forest.from_arrays(offsets, arity, *words, *labels, None, *categories)


class Sources(NamedTuple):
    forest: Forest
    ids: np.ndarray
    sides: np.ndarray
    steps: np.ndarray  # (nodes, LINKS): how far each link leads, or 0 for nowhere
    is_last: np.ndarray

    @classmethod
    def of(cls, forest: Forest, symbols: Symbols) -> "Sources":
        """The links lead to the next node in reading order, past the subtree, past the parent's subtree, two nodes on,
        and to the subtree before. The first goes round, from the last node to the root."""
        binary, nodes = left_child_right_sibling(forest), np.arange(forest.n_nodes, dtype=np.int32)
        sizes = np.diff(forest.offsets)
        at, ends = np.empty_like(nodes), forest.offsets[1:].repeat(sizes)
        at[binary.reading] = nodes
        steps = np.zeros((len(nodes), LINKS), np.int16)
        for link, distance in enumerate((1, binary.sizes, binary.covered, 2)):
            place = binary.reading + distance
            steps[:, link] = np.where(place < ends, at.take(place, mode="clip") - nodes, 0)
        last = at[forest.offsets[1:] - 1]
        steps[last, 0] = forest.roots - last
        in_order = np.empty_like(nodes)
        in_order[binary.nodes] = nodes
        before = binary.nodes - binary.sizes  # in the forest's post-order, the node before the subtree
        steps[:, -1] = np.where(before >= forest.offsets[:-1].repeat(sizes), in_order[before] - nodes, 0)
        return cls(
            bare_forest(forest.offsets, binary.arity),
            symbols.encode(forest)[binary.nodes],
            binary.sides,
            steps,
            binary.reading == ends - 1,
        )

    def take(self, trees: np.ndarray) -> "Sources":
        forest, nodes = self.forest.shapes(trees)
        return Sources(forest, *(column.take(nodes, 0) for column in self[1:]))

    def last_read(self) -> np.ndarray:
        """Each tree's last node in reading order, counted within the tree. Its first link leads to the root."""
        return np.flatnonzero(self.is_last) - self.forest.offsets[:-1]

    def links(self) -> np.ndarray:
        return np.where(self.steps, self.steps + np.arange(len(self.steps))[:, None], -1)


class Targets(NamedTuple):
    """Each tree hangs, as a left child, from a further node that holds the encoder's state."""

    forest: Forest
    inputs: np.ndarray  # the parent's row of the symbols; 0 for the further node's child
    sides: np.ndarray
    answers: np.ndarray  # (nodes, 2): the symbol's row less 1, and the branches; -1 for no loss

    @classmethod
    def of(cls, forest: Forest, symbols: Symbols) -> "Targets":
        binary, ends = left_child_right_sibling(forest), forest.offsets[1:]
        ids, branches = symbols.encode(forest)[binary.nodes], binary.branches
        # A first child follows its parent in reading order, and a later sibling comes just before it in post-order.
        in_reading = np.empty_like(ids)
        in_reading[binary.reading] = ids
        inputs = np.where(binary.sides, np.roll(ids, -1), in_reading[binary.reading - 1])
        inputs[forest.roots] = 0
        return cls(
            bare_forest(forest.offsets + np.arange(len(forest) + 1), np.insert(binary.arity, ends, 1)),
            np.insert(inputs, ends, 0),
            np.insert(binary.sides, ends, 0),
            np.insert(np.column_stack([ids - 1, branches]), ends, -1, 0),
        )

    def take(self, trees: np.ndarray) -> "Targets":
        forest, nodes = self.forest.shapes(trees)
        return Targets(forest, *(column.take(nodes, 0) for column in self[1:]))
