"""From a user's graphs to the flat arrays that a parser of graphs runs on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Tensor
from ...cells import TreeRNN
from ...errors import InputError
from ...structure.merging import NoCorrectTree, search_merges
from ...trees import Forest, Label
from ...trees.inputs.graph import Graph, leaf_nodes
from ...trees.inputs.graphs import Gold, Graphs
from ..base import labels
from ..encoding.scaling import Scaler
from .graph_network import GraphNetwork


class Examples(NamedTuple):
    graphs: Graphs
    features: np.ndarray
    amounts: Any = None  # (leaves, classes)
    gold: Any = None
    gold_classes: Any = None  # of each gold node, or -1

    @classmethod
    def of(
        cls, given: Sequence[Graph], scaler: Scaler, network: GraphNetwork, classes: list[Label] | None
    ) -> "Examples":
        """With `classes` of None, labels and trees are not read."""
        _check_width(given, len(scaler.centre), "the model reads")
        both = not getattr(network.cell, "symmetric", False)
        edges = [np.vstack([graph.edges, graph.edges[:, ::-1]]) if both else graph.edges for graph in given]
        graphs = Graphs([len(graph.features) for graph in given], edges)
        features = np.empty((graphs.n_leaves, len(scaler.centre)), network.dtype)
        for graph, (start, end) in zip(given, pairwise(graphs.offsets), strict=True):
            features[start:end] = scaler.scale(graph.features)
        if classes is None:
            return cls(graphs, features)
        amounts = _amounts(given, graphs, classes)
        likeliest = np.column_stack([np.zeros(len(amounts)), amounts]).argmax(1) - 1
        if any(graph.tree is not None for graph in given):
            gold = _gold_trees(given, graphs)
        elif amounts.any():
            gold = Gold.of_labels(graphs, likeliest)
        else:
            raise InputError(f"{_name(given, 0)} has no tree and no labels that the model knows, and nor has any other")
        gold_classes = np.full(len(gold.sizes), -1)
        gold_classes[gold.leaves] = likeliest
        return cls(graphs, features, amounts, gold, gold_classes)


def classes_in(given: Sequence[Graph]) -> list[Label]:
    return labels.in_order(label for graph in given for label, amounts in (graph.labels or {}).items() if amounts.any())


def fitted_scaler(given: Sequence[Graph]) -> Scaler:
    _check_width(given, given[0].features.shape[1], f"{_name(given, 0)} has")
    return Scaler.fitted(np.concatenate([graph.features for graph in given]), "standard")


def _name(given: Sequence[Graph], number: int) -> str:
    origin = given[number].origin
    return f"{type(given[number]).__name__.lower()} {number}" + (f" ({origin})" if origin else "")


def _check_width(given: Sequence[Graph], width: int, source: str) -> None:
    for number, graph in enumerate(given):
        if graph.features.shape[1] != width:
            raise InputError(f"{_name(given, number)} has {graph.features.shape[1]} features, but {source} {width}")


def _amounts(given: Sequence[Graph], graphs: Graphs, classes: list[Label]) -> np.ndarray:
    amounts = np.zeros((graphs.n_leaves, len(classes)), np.float32)
    columns = {str(label): column for column, label in enumerate(classes)}
    for number, (graph, start) in enumerate(zip(given, graphs.offsets.tolist(), strict=False)):
        for label, column in (graph.labels or {}).items() if classes else ():
            if str(label) in columns:
                amounts[start : start + len(column), columns[str(label)]] += column
            elif column.any():
                raise InputError(f"{_name(given, number)} has the label {label!r}, which training never saw")
    return amounts


def _gold_trees(given: Sequence[Graph], graphs: Graphs) -> Gold:
    for number, graph in enumerate(given):
        if graph.tree is None:
            raise InputError(f"{_name(given, number)} has no tree, but others have; give one for each, or for none")
    trees = Forest([graph.tree for graph in given])
    order = (leaf_nodes(trees) + np.repeat(graphs.offsets[:-1], np.diff(graphs.offsets))).argsort()
    gold, blank = Gold.of_trees(trees, order), np.zeros((graphs.n_leaves, 1), np.float32)
    try:  # now, as in training the graph would be known only by its place in a batch
        search_merges(TreeRNN(1, rng=0), Tensor.sum, graphs, blank, gold=gold, only_correct=True)
    except NoCorrectTree as error:
        raise InputError(
            f"{_name(given, error.graph)} has a tree that its edges do not allow: "
            "the nodes under each bracket must be connected"
        ) from None
    return gold
