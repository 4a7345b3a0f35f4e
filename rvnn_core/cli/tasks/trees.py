"""`--task trees`: a class for each bracketed tree or raw text, and for each of its nodes."""

from typing import Any

import rvnn_core as rv

from ..text_task import TreesOrTexts
from ..tree_output import print_classes


class Trees(TreesOrTexts):
    name, estimator, dataset = "trees", rv.TreeClassifier, "sst"

    def load(self, split: str, folder: str | None, categories: bool | None = None, **options: Any) -> rv.Forest:
        if categories:
            raise rv.InputError("SST's trees have no categories")
        if options:
            raise rv.InputError("SST is read in one way, so the options that describe a file do not apply")
        return rv.datasets.load_sst(split, folder)

    def print_results(self, model: Any, trees: rv.Forest, as_json: bool, nodes: bool) -> None:
        print_classes(model, trees, as_json, nodes)


TASK = Trees()
