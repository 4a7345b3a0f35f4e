"""`--task trees`: a class for each bracketed tree, and for each of its nodes."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import rvnn_core as rv

from ..console import print_tree, printable
from ..inputs import requested_trees
from ..task import CATEGORIES, NODES, Request, Task


class Trees(Task):
    name, estimator, dataset = "trees", rv.TreeClassifier, "sst"
    read_options, predict_options = (CATEGORIES,), (NODES,)

    def read(self, path: str, encoding: str, categories: bool | None = None, **options: Any) -> rv.Forest:
        return rv.read_trees(path, encoding, categories=categories)

    def load(self, split: str, folder: str | None, categories: bool | None = None, **options: Any) -> rv.Forest:
        if categories:
            raise rv.InputError("SST's trees have no categories")
        return rv.datasets.load_sst(split, folder)

    def implied_options(self, model: rv.TreeClassifier) -> dict[str, Any]:
        return {"categories": model.needs_categories_ or None}

    def predict(
        self,
        model: rv.TreeClassifier,
        request: Request,
        nodes: bool = False,
        categories: bool | None = None,
        **options: Any,
    ) -> None:
        drawn = bool(request.typed) and not (request.as_json or model.network_.cell.reads_chains)
        print_classes(model, requested_trees(request, categories), request.as_json, nodes or drawn)


TASK = Trees()


def print_classes(model: Any, trees: Any, as_json: bool, nodes: bool) -> None:
    if as_json:
        for record in _node_records(model, trees) if nodes else _records(model, model.predict_proba(trees)):
            print(json.dumps(record))
    elif nodes:
        for number, (tree, predictions) in enumerate(zip(trees, model.predict_nodes(trees), strict=True)):
            if number:
                print()
            print_tree(tree, predictions)
    else:
        shown = {label: printable(label) for label in model.classes_.tolist()}
        for label in model.predict(trees).tolist():
            print(shown[label])


def _records(model: rv.TreeClassifier, probabilities: np.ndarray) -> Iterator[dict[str, Any]]:
    classes = model.classes_.tolist()
    for row in probabilities:
        yield {"label": classes[row.argmax()], "probabilities": dict(zip(classes, row.tolist(), strict=True))}


def _node_records(model: rv.TreeClassifier, trees: rv.Forest) -> Iterator[dict[str, Any]]:
    for tree, nodes in zip(trees, model.predict_nodes(trees), strict=True):
        records = list(_records(model, nodes.probabilities))
        spanned = [{"span": span} | record for span, record in zip(nodes.spans.tolist(), records, strict=True)]
        yield records[-1] | {"words": tree.words, "nodes": spanned}
