"""`--task graphs`: a tree over each graph, and a class for each of its nodes."""

import json
from typing import Any

import rvnn_core as rv

from ..console import printable
from ..task import Request, Task


class Graphs(Task):
    name, estimator = "graphs", rv.GraphParser

    def read(self, path: str, encoding: str, **options: Any) -> list[rv.Graph]:
        return rv.datasets.read_graphs(path, encoding)

    def predict(self, model: rv.GraphParser, request: Request, **options: Any) -> None:
        typed = [rv.datasets.parse_graph(text, f"argument {number}") for number, text in enumerate(request.typed, 1)]
        graphs = typed or self.read(str(request.path), request.encoding)
        labels = [row.tolist() for row in model.predict(graphs)] if len(model.classes_) else [None] * len(graphs)
        for tree, row in zip(model.parse(graphs), labels, strict=True):
            print(json.dumps({"labels": row, "tree": str(tree)}) if request.as_json else printable(tree))


TASK = Graphs()
