"""The distances between the nodes of two trees, and their dynamic pooling (Socher et al., 2011)."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import Forest
from ...trees.shape import leaves_first
from ..encoding.encoder import Encoder
from .autoencoder import node_vectors

DISTANCES = ("cosine", "euclidean")
_PAIRS_AT_ONCE = 256  # bounds the memory of their node vectors


class Sentence(NamedTuple):
    """Its nodes are the words from left to right, then the inner nodes in post-order."""

    words: list[str]  # in lower case
    rows: np.ndarray  # each word's, in the vocabulary
    spans: np.ndarray  # (nodes, 2)
    vectors: np.ndarray  # (nodes, dim)


class NodeSimilarity(NamedTuple):
    """A row for each node of the first tree and a column for each of the second: words first, and the root last."""

    distances: np.ndarray
    first_spans: np.ndarray  # (rows, 2): the node covers tree.words[start:end]
    second_spans: np.ndarray


def check_words_are_leaves(forest: Forest) -> None:
    if (odd := (forest.arity == 0) != (forest.tokens >= 0)).any():
        raise InputError(
            f"{forest.locate(int(odd.argmax()))} is a leaf with no word, or has both a word and children; "
            "for a dependency parse, use from_dependencies(..., binary=True)"
        )


def sentences(network: Encoder, forest: Forest) -> Iterator[Sentence]:
    check_words_are_leaves(forest)
    if len(forest) > _PAIRS_AT_ONCE:
        network.checked(forest)  # to name a tree by its number in the whole
    for start in range(0, len(forest), _PAIRS_AT_ONCE):
        part = forest[start : start + _PAIRS_AT_ONCE]
        order = leaves_first(part.offsets, part.arity)
        vectors, spans, tokens = node_vectors(network, part, "nodes")[order], part.spans()[order], part.tokens[order]
        for first, end in pairwise(part.offsets.tolist()):
            leaves = tokens[first : first + spans[end - 1, 1]]
            words = [forest.lexicon.words[token].lower() for token in leaves.tolist()]
            yield Sentence(words, np.array([*map(network.vocabulary.row, words)]), spans[first:end], vectors[first:end])


def distances(first: np.ndarray, second: np.ndarray, kind: str) -> np.ndarray:
    """Between each row of `first` and each of `second`: 1 less their cosine, or their Euclidean distance."""
    first, second = first.astype(np.float64), second.astype(np.float64)  # float32 would leave twins 0.003 apart
    products, squares = first @ second.T, [np.einsum("ij,ij->i", side, side) for side in (first, second)]
    if kind == "cosine":
        return np.maximum(1 - products / np.maximum(np.sqrt(np.outer(*squares)), 1e-30), 0)
    return np.sqrt(np.maximum(np.add.outer(*squares) - 2 * products, 0))


def min_pool(matrix: np.ndarray, size: int) -> np.ndarray:
    """(size, size): the least entry in each cell of a grid laid over the matrix.

    Leftover rows go to the last cells, one each, and too few rows are repeated; columns likewise.

    >>> min_pool(np.array([[4, 3, 2, 1, 0]]), 2).tolist()
    [[3, 0], [3, 0]]
    """
    rows, columns = (_cell_starts(length, size) for length in matrix.shape)
    return np.minimum.reduceat(np.minimum.reduceat(matrix, rows, 0), columns, 1)


@lru_cache(maxsize=1024)
def _cell_starts(length: int, size: int) -> np.ndarray:
    cells, (width, leftover) = np.arange(size), divmod(length, size)
    # Where a start repeats, reduceat gives the entry there.
    return cells * width + np.maximum(cells - (size - leftover), 0) if width else cells * length // size
