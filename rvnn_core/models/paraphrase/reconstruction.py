"""The unfolding autoencoder's loss: every inner node is decoded down to its words."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...autodiff import Tensor
from ...errors import InputError
from ...structure import unfold
from ...training.loop import Task
from ...trees import Forest, shape, subtrees
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder

_TREES_AT_ONCE = 2048  # whose phrases are listed together: enough to hide NumPy's overhead, and it bounds the memory
_TREES_IN_SCORING = 32
_MOST_DECODED_NODES = 1 << 20  # of one tree; they grow with its size times its depth


class Batch(NamedTuple):
    trees: Encoded
    phrases: Forest  # the subtree under each inner node of the trees
    tops: np.ndarray  # for each phrase, that node
    ids: np.ndarray  # for each leaf of the phrases, its word's row, or -1


class Reconstruction:
    """The loss of a network whose head is a `Decoder`."""

    def __init__(self, network: Encoder) -> None:
        self.network, self.decoder = network, network.head
        # A word's vector and a 1. The last row, which the id -1 takes, is zero: a node with no word has no error.
        words = network.embedding.numpy()[:, : network.word_dim]
        self.targets = np.zeros_like(words, shape=(len(words) + 1, network.word_dim + 1))
        self.targets[:-1, :-1], self.targets[:-1, -1] = words, 1

    def decodable(self, forest: Forest, what: str) -> Encoded:
        """The trees that have an inner node, checked against the cell and the decoder."""
        trees = self.network.checked(forest)
        forest, arity = trees.forest, trees.forest.arity
        if arity.max() > self.decoder.max_children:
            node = int(arity.argmax())
            raise InputError(
                f"{forest.locate(node)} has {arity[node]} children; the decoder makes two. Use rv.binarize"
            )
        decoded = _decoded_nodes(forest)
        if decoded.max() > _MOST_DECODED_NODES:
            raise InputError(
                f"{forest.locate(forest.roots[decoded.argmax()])} has {decoded.max():,} nodes in all its phrases, "
                f"and the autoencoder decodes at most {_MOST_DECODED_NODES:,} for a tree; split it into sentences"
            )
        if not decoded.any():
            raise InputError(f"every tree of {what} is a single word, so there is no phrase to decode")
        return next(trees.batches([np.flatnonzero(decoded)]))[0]

    def task(self, trees: Encoded, rng: np.random.Generator) -> Task:
        sizes = _decoded_nodes(trees.forest)
        losses = partial(self.errors, rng=rng)
        return Task(len(sizes), partial(batches, trees), losses, data=[trees], sizes=sizes)

    def errors(self, batch: Batch, rng: np.random.Generator | None = None) -> Tensor:
        """The squared error at each leaf of the batch's phrases. `rng` turns dropout on."""
        vectors = self.network.fold(batch.trees, self.network.cell.output, "nodes", rng=rng)
        targets = self.targets.take(batch.ids, 0)
        return unfold(
            self.decoder,
            batch.phrases,
            vectors,
            batch.tops,
            head=self.decoder.squared_error,
            targets=targets,
            at="leaves",
        )

    def scores(self, trees: Encoded) -> dict[str, float]:
        count = len(trees.forest)
        groups = np.split(np.arange(count), range(_TREES_IN_SCORING, count, _TREES_IN_SCORING))
        error, uses = 0.0, np.zeros(len(self.targets), np.int64)
        for batch in batches(trees, groups):
            error += float(self.errors(batch).numpy().sum(dtype=np.float64))
            np.add.at(uses, batch.ids[batch.ids >= 0], 1)
        words = self.targets[uses > 0, :-1].astype(np.float64)
        uses = uses[uses > 0]
        variance = float(uses @ ((words - uses @ words / uses.sum()) ** 2).sum(1))
        return {"explained_variance": 1 - error / variance if variance else 0.0, "word_error": error / int(uses.sum())}


def _decoded_nodes(forest: Forest) -> np.ndarray:
    """Of each tree, the nodes of all its phrases."""
    sizes = np.arange(1, forest.n_nodes + 1) - shape.first_leaves(forest.arity)
    return np.add.reduceat(sizes * (forest.arity > 0), forest.offsets[:-1])


def batches(trees: Encoded, groups: Sequence[np.ndarray]) -> Iterator[Batch]:
    """For each group of tree numbers, those trees with their phrases."""
    step = max(1, _TREES_AT_ONCE // max(map(len, groups)))
    for start in range(0, len(groups), step):
        some = groups[start : start + step]
        shuffled = next(trees.batches([np.concatenate(some)]))[0]
        tops = np.flatnonzero(shuffled.forest.arity)
        phrases, nodes = subtrees(shuffled.forest, tops)
        is_leaf = phrases.arity == 0
        ids, leaf_cuts = shuffled.ids.take(nodes[is_leaf]), shape.offsets_of(is_leaf)[phrases.offsets]
        tree_cuts = shape.offsets_of(np.array([len(group) for group in some]))
        node_cuts = shuffled.forest.offsets[tree_cuts]
        phrase_cuts = tops.searchsorted(node_cuts)
        for k in range(len(some)):
            first, end = phrase_cuts[k : k + 2]
            yield Batch(
                shuffled.part(*tree_cuts[k : k + 2]),
                phrases[first:end],
                tops[first:end] - node_cuts[k],
                ids[leaf_cuts[first] : leaf_cuts[end]],
            )
