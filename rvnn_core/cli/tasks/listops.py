"""`--task listops`: the value of each expression."""

from typing import Any

import click

import rvnn_core as rv

from ..task import NODES, Request, Task
from ..tree_output import print_classes


class ListOps(Task):
    name, estimator = "listops", rv.ListOpsClassifier
    read_options = (
        click.Option(["--inner-labels"], is_flag=True, help="ListOps: label each inner node with its value so far."),
    )
    predict_options = (NODES,)

    def read(self, path: str, encoding: str, **options: Any) -> rv.Forest:
        return rv.datasets.read_listops(path, encoding, **options)

    def predict(self, model: rv.TreeClassifier, request: Request, nodes: bool = False, **options: Any) -> None:
        trees = (
            rv.datasets.parse_listops(request.typed)
            if request.typed
            else self.read(str(request.path), request.encoding)
        )
        print_classes(model, trees, request.as_json, nodes)


TASK = ListOps()
