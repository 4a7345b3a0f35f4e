"""How near each node of one tree is to each node of another, by any trained model."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ...errors import InputError
from ...trees import Forest, Tree
from ...trees.inputs.pairs import Pairs, TreePairs, as_pairs
from ...trees.names import as_list, describe
from ...trees.shape import leaves_first
from ..encoding.encoder import Encoder
from ..paraphrase.autoencoder import TreeAutoencoder, node_vectors
from ..paraphrase.similarity import NodeSimilarity, distances
from ..text.model import trees_for

_Pair = tuple[Tree | str, Tree | str]
GivenPairs = Pairs | _Pair | Iterable[_Pair]


def node_similarity(model: Any, pairs: GivenPairs) -> list[NodeSimilarity]:
    """For any trained model of trees. The distance is 1 less the cosine, unless the model has one of its own."""
    if hasattr(model, "similarity"):
        return model.similarity(pairs_for(model, pairs))
    network = model.network_ if hasattr(model, "get_params") else None
    if not isinstance(network, Encoder) or network.cell.reads_chains:
        raise InputError(f"expected a trained model that gives each node of a tree a vector, not {describe(model)}")

    def each_tree(forest: Forest) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if isinstance(model, TreeAutoencoder):
            vectors = node_vectors(network, forest, "nodes")
        else:
            vectors = network.results(forest, network.output, "nodes", network.cell.dim)
        order, spans = leaves_first(forest.offsets, forest.arity), forest.spans()
        return ((vectors[order[a:b]], spans[order[a:b]]) for a, b in pairwise(forest.offsets.tolist()))

    listed = pairs_for(model, pairs)
    return [
        NodeSimilarity(distances(first, second, "cosine"), rows, columns)
        for (first, rows), (second, columns) in zip(each_tree(listed.first), each_tree(listed.second), strict=True)
    ]


def pairs_for(model: Any, pairs: Any) -> TreePairs:
    """A lone pair or several, of trees or of texts."""
    if isinstance(pairs, TreePairs):
        return pairs

    def parsed(pair: Any) -> Any:
        if not isinstance(pair, tuple | list):
            return pair
        return [trees_for(model, [side])[0] if isinstance(side, str) else side for side in pair]

    listed = as_list(pairs, "pairs")
    is_lone = len(listed) == 2 and isinstance(listed[0], Tree | str)
    return as_pairs(list(map(parsed, [listed] if is_lone else listed)))
