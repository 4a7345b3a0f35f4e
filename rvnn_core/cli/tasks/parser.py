"""`--task parser`: a binary tree for each sentence."""

from collections.abc import Iterator
from typing import Any

import rvnn_core as rv

from ..parsing_task import INPUT_OPTIONS, TREEBANK, ParsingTask, Result
from ..task import CATEGORIES


class Parser(ParsingTask):
    name, estimator, at_once = "parser", rv.SentenceParser, 1024
    read_options, predict_options = (CATEGORIES,), INPUT_OPTIONS

    def read(self, path: str, encoding: str, categories: bool | None = None, **options: Any) -> rv.Forest:
        return rv.read_trees(path, encoding, categories=categories, **TREEBANK)

    def results(self, model: rv.SentenceParser, sentences: list[list[str]]) -> Iterator[Result]:
        trees = model.predict([words if len(words) <= model.MAX_WORDS else [] for words in sentences])
        for words, tree in zip(sentences, trees, strict=True):
            if len(words) > model.MAX_WORDS:
                complaint = f"too long ({len(words):,} words, and the limit is {model.MAX_WORDS:,}), so it has no tree"
                yield Result({"tree": None, "status": "too long"}, complaint)
            else:
                yield Result({"tree": str(tree) if words else None, "status": "parsed" if words else "empty"})


TASK = Parser()
