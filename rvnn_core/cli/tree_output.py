"""What `rvnn predict` prints for trees, and for other examples that get a class."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import rvnn_core as rv

from .console import plain, shown


def print_classes(model: Any, trees: Any, as_json: bool, nodes: bool) -> None:
    if as_json:
        for record in _node_records(model, trees) if nodes else _root_records(model, trees):
            print(json.dumps(record))
    elif nodes:
        rv.plot_trees(trees, model).print()
    else:
        for label in model.predict(trees).tolist():
            print(shown(label))


def _records(model: Any, labels: np.ndarray, probabilities: np.ndarray) -> Iterator[dict[str, Any]]:
    classes = model.classes_.tolist()
    for label, row in zip(labels.tolist(), probabilities, strict=True):
        yield {"label": plain(label), "probabilities": dict(zip(classes, row.tolist(), strict=True))}


def _root_records(model: Any, trees: Any) -> Iterator[dict[str, Any]]:
    probabilities = model.predict_proba(trees)
    labels = model.predict(trees) if getattr(model, "multilabel_", None) else model.classes_[probabilities.argmax(1)]
    return _records(model, labels, probabilities)


def _node_records(model: rv.TreeClassifier, trees: rv.Forest) -> Iterator[dict[str, Any]]:
    for tree, nodes in zip(trees, model.predict_nodes(trees), strict=True):
        yield tree_record(tree, nodes.spans, list(_records(model, nodes.labels, nodes.probabilities)))


def tree_record(tree: rv.Tree, spans: np.ndarray, records: list[dict[str, Any]]) -> dict[str, Any]:
    """The root's record, with those of all nodes, which are in the order of `predict_nodes`."""
    numbering = rv.Forest([tree]).numbering
    spanned = [{"span": span} | record for span, record in zip(spans.tolist(), records, strict=True)]
    return records[-1 if numbering is None else numbering[-1]] | {"words": tree.words, "nodes": spanned}
