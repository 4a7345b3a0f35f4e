"""`--task copying`: from words to words, with a copy gate."""

from typing import Any

import rvnn_core as rv

from ..decoding_task import SEARCH_OPTIONS, DecodingTask, arguments
from ..task import Request


class Copying(DecodingTask):
    name, estimator, predict_options = "copying", rv.PointerGenerator, SEARCH_OPTIONS

    def read(self, path: str, encoding: str, **options: Any) -> rv.WordPairs:
        return rv.datasets.read_word_pairs(path, encoding)

    def inputs(self, model: Any, request: Request) -> rv.WordPairs:
        if request.path is None:
            return rv.WordPairs(request.typed, None, arguments(request))
        return rv.datasets.read_word_pairs(request.path, request.encoding, targets=False)

    def written(self, outputs: list[list[str]]) -> list[list[str]]:
        return outputs


TASK = Copying()
