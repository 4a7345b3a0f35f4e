"""`--task regression`: a number for each bracketed tree or raw text, and for each of its nodes."""

import json
from typing import Any

import rvnn_core as rv

from ..console import shown
from ..text_task import TreesOrTexts
from ..tree_output import tree_record


class Regression(TreesOrTexts):
    name, estimator, numeric = "regression", rv.TreeRegressor, True

    def print_results(self, model: Any, trees: rv.Forest, as_json: bool, nodes: bool) -> None:
        if not nodes:
            for value in model.predict(trees).tolist():
                print(json.dumps({"value": value}) if as_json else shown(value))
        elif as_json:
            for tree, (spans, values) in zip(trees, model.predict_nodes(trees), strict=True):
                print(json.dumps(tree_record(tree, spans, [{"value": value} for value in values.tolist()])))
        else:
            rv.plot_trees(trees, model).print()


TASK = Regression()
