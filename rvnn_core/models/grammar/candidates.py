"""The k-best lists of some sentences, as one graph in which equal subtrees are shared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvnn_kernels.chart.kbest import EDGE, END, LEFT, RIGHT, SPLIT, START
from rvnn_kernels.chart.search import Derivations
from rvnn_kernels.chart.unpack import subtree_sums, unpacked

from ...trees.shape import offsets_of


class Sentence(NamedTuple):
    """What a grammar makes of a sentence."""

    words: list[str]
    tag_chances: np.ndarray  # (words, plain tags)
    derivations: Derivations


class Candidates:
    """Edges, nodes, candidates and word positions are numbered through all sentences. Each has a candidate."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences, lists = sentences, [sentence.derivations for sentence in sentences]
        self.word_starts = offsets_of(np.array([len(sentence.words) for sentence in sentences]))
        self.edges, self.nodes, self.roots, self.scores = map(np.concatenate, zip(*lists, strict=True))
        edges, nodes, roots, _ = np.array([list(map(len, found)) for found in lists]).T
        self.starts, self.owners = offsets_of(roots), np.repeat(np.arange(len(lists)), roots)
        self.edge_owners = np.repeat(np.arange(len(lists)), edges)
        self.edges[:, [START, SPLIT, END]] += self.word_starts[self.edge_owners, None]
        self.nodes[:, EDGE] += np.repeat(offsets_of(edges)[:-1], nodes)
        self.roots += offsets_of(nodes)[self.owners]
        shift = np.repeat(offsets_of(nodes)[:-1].astype(np.int32), nodes)
        for child in (self.nodes[:, LEFT], self.nodes[:, RIGHT]):
            child += shift * (child >= 0)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the sum of these values of its nodes."""
        return subtree_sums(self.nodes, values)[self.roots]

    def best(self, values: np.ndarray) -> np.ndarray:
        """For each sentence, its first candidate with the highest of these values."""
        return np.lexsort((-values, self.owners))[self.starts[:-1]]

    def unpack(self, chosen: np.ndarray, goal: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These candidates as binarised trees, with or without the goal on top: offsets, arity and each node's edge."""
        listed, offsets = unpacked(self.nodes, self.roots[chosen] if goal else self.nodes[self.roots[chosen], LEFT])
        nodes = self.nodes.take(listed, 0)
        return offsets, (nodes[:, LEFT] >= 0).astype(np.int32) + (nodes[:, RIGHT] >= 0), nodes[:, EDGE]
