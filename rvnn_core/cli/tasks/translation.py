"""`--task translation`: from a tree to a tree."""

from typing import Any

import rvnn_core as rv

from ..decoding_task import MAX_SIZE, DecodingTask, arguments
from ..task import Request


class Translation(DecodingTask):
    name, estimator, predict_options = "translation", rv.TreeTranslator, (MAX_SIZE,)

    def read(self, path: str, encoding: str, **options: Any) -> rv.TreePairs:
        return rv.datasets.read_tree_pairs(path, encoding)

    def inputs(self, model: Any, request: Request) -> rv.Forest:
        if request.path is None:
            return rv.parse_expressions(request.typed, arguments(request))
        return rv.datasets.read_source_trees(request.path, request.encoding)

    def written(self, outputs: rv.Forest) -> list[str]:
        if outputs.label_names or outputs.category_names:
            raise rv.InputError("this model writes labels or categories, which expressions lack; use it from Python")
        return rv.format_expressions(outputs)


TASK = Translation()
