"""Nearest-phrase search over a trained model's node vectors."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import Forest, as_forest, chains, shape, subtrees
from ...trees.forest import Trees
from ...trees.names import describe
from ..encoding.encoder import Encoder
from ..paraphrase.autoencoder import TreeAutoencoder, node_vectors
from ..paraphrase.detector import ParaphraseDetector
from ..tree_model import TreeModel

_CHUNK = 16_384  # nodes in indexing, and phrases in a search
_PRIME, _BASE = 2**127 - 1, 3**79


class Neighbour(NamedTuple):
    """A phrase that a `PhraseIndex` found."""

    distance: float
    words: tuple[str, ...]
    tree: int  # the phrase is trees[tree].words[start:end]
    span: tuple[int, int]
    place: str  # for people: the tree and the node, and the file and line if the trees were read from one


class PhraseIndex:
    """The vector of each distinct phrase of `trees`: the words under a node, where they first occur.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("(1 (1 good) (1 film))  (0 (0 bad) (1 film))")
    >>> index = PhraseIndex(rv.TreeClassifier(dim=8, verbose=False).fit(trees), trees)
    >>> len(index), index.nearest(trees[1], k=1)[0].words
    (5, ('bad', 'film'))

    Attributes:
        nodes: For each phrase, its node in `trees`.
        vectors: (phrases, dim).
    """

    METRICS = ("euclidean", "cosine")

    def __init__(self, model: TreeModel, trees: Trees, *, min_words: int = 1, max_words: int | None = None) -> None:
        network = model.network_ if isinstance(model, TreeModel) else None
        if not isinstance(network, Encoder):
            raise InputError(f"phrases need a trained model on trees of words, not {describe(model)}")
        _check_count("min_words", min_words, 1)
        if max_words is not None:
            _check_count("max_words", max_words, min_words)
        self.network, self.trees = network, as_forest(trees)
        self._spells_unknown_words = isinstance(model, TreeAutoencoder | ParaphraseDetector)
        offsets = self.trees.offsets
        cuts = shape.cuts(offsets, _CHUNK)
        parts = [self.trees[first:end] for first, end in pairwise(cuts)]
        seen: set[int] = set()
        chosen = [_new_phrases(part, seen, min_words, max_words or offsets[-1]) for part in parts]
        if not seen:
            most = "or more" if max_words is None else f"to {max_words}"
            raise InputError(f"the trees have no phrase of {min_words} {most} words")
        network.checked(self.trees)  # to name a tree by its number in the whole
        self.nodes = np.concatenate([offsets[first] + nodes for first, nodes in zip(cuts, chosen, strict=False)])
        self.vectors, filled = np.empty((len(self.nodes), network.cell.dim), network.dtype), 0
        for part, nodes in zip(parts, chosen, strict=True):
            if len(nodes):
                self.vectors[filled : filled + len(nodes)] = self._node_vectors(part, nodes)
                filled += len(nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def nearest(self, query: Trees, k: int = 5, *, metric: str = "euclidean") -> list[Neighbour]:
        """The k phrases nearest to the root of one tree, nearest first. Its own words are among them, if indexed."""
        forest = as_forest(query)
        if len(forest) != 1:
            raise InputError(f"a query is one tree, not {len(forest)}; use search for any other number")
        return next(self.search(forest, k, metric=metric))

    def search(self, queries: Trees, k: int = 5, *, metric: str = "euclidean") -> Iterator[list[Neighbour]]:
        """`nearest` for each of several trees, in turn."""
        _check_count("k", k, 1)
        if metric not in self.METRICS:
            raise InputError(f"metric must be one of {', '.join(self.METRICS)}, not {metric!r}")
        forest = as_forest(queries)
        return (self._around(target, k, metric) for target in (self._vectors(forest) if len(forest) else ()))

    def _around(self, target: np.ndarray, k: int, metric: str) -> list[Neighbour]:
        chunks = (self.vectors[first : first + _CHUNK] for first in range(0, len(self), _CHUNK))
        distances = np.concatenate([_distances(chunk, target, metric) for chunk in chunks])
        last = min(k, len(self)) - 1
        near = np.flatnonzero(distances <= np.partition(distances, last)[last])  # with all ties, so the first wins
        near = near[np.argsort(distances[near], kind="stable")[:k]]
        return [self._neighbour(self.nodes.item(row), distances.item(row)) for row in near]

    def _vectors(self, forest: Forest, at: str = "roots") -> np.ndarray:
        if self._spells_unknown_words:
            return node_vectors(self.network, forest, at)
        return self.network.infer(self.network.encode(forest), self.network.output, at)

    def _node_vectors(self, forest: Forest, nodes: np.ndarray) -> np.ndarray:
        if not self.network.cell.reads_chains:
            return self._vectors(forest, "nodes")[nodes]
        # A chain shares nothing with its phrases, so each is read afresh.
        words = np.diff(forest.spans()[nodes]).cumsum()
        groups = np.split(nodes, np.flatnonzero(np.diff(words // _CHUNK)) + 1)
        return np.concatenate([self._vectors(subtrees(forest, group)[0]) for group in groups])

    def _neighbour(self, node: int, distance: float) -> Neighbour:
        tree = int(self.trees.offsets.searchsorted(node, "right")) - 1
        start, end = self.trees[tree : tree + 1].spans()[node - self.trees.offsets[tree]].tolist()
        return Neighbour(distance, self.trees[tree].words[start:end], tree, (start, end), self.trees.locate(node))


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")


def _new_phrases(forest: Forest, seen: set[int], min_words: int, max_words: int) -> np.ndarray:
    """The nodes whose words are not yet in `seen`, which gets them.

    It holds a polynomial hash of 127 bits for each, as the words themselves grow with the square of a tree's depth.
    """
    text = chains(forest)
    spans = forest.spans() + np.repeat(text.offsets[:-1], np.diff(forest.offsets))[:, None]
    hashes = list(accumulate((text.tokens + 1).tolist(), lambda h, token: (h * _BASE + token) % _PRIME, initial=0))
    lengths = spans[:, 1] - spans[:, 0]
    powers = list(accumulate(range(lengths.max()), lambda power, _: power * _BASE % _PRIME, initial=1))
    candidates, new = np.flatnonzero((lengths >= min_words) & (lengths <= max_words)), []
    for node, (start, end) in zip(candidates.tolist(), spans[candidates].tolist(), strict=True):
        key = (hashes[end] - hashes[start] * powers[end - start]) % _PRIME
        if key not in seen:
            seen.add(key)
            new.append(node)
    return np.array(new, np.int64)


def _distances(vectors: np.ndarray, target: np.ndarray, metric: str) -> np.ndarray:
    if metric == "euclidean":
        return _norms(vectors - target)
    lengths = _norms(vectors) * np.linalg.norm(target)
    cosines = np.divide(vectors @ target, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return np.clip(1 - cosines, 0, 2)


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
