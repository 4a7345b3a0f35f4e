"""`--task parser`: a binary tree for each sentence."""

import json
from itertools import islice
from typing import Any

import rvnn_core as rv

from ..console import note, printable
from ..task import CATEGORIES, Request, Task

_LINES_AT_ONCE = 1024


class Parser(Task):
    name, estimator, read_options = "parser", rv.SentenceParser, (CATEGORIES,)

    def read(self, path: str, encoding: str, categories: bool | None = None, **options: Any) -> rv.Forest:
        return rv.read_trees(path, encoding, categories=categories, strip_traces=True, strip_function_tags=True)

    def predict(self, model: rv.SentenceParser, request: Request, **options: Any) -> None:
        path, place = request.path, "argument" if request.path is None else "line"
        lines = enumerate(request.typed, 1) if path is None else rv.each_line(path, request.encoding)
        while some := list(islice(lines, _LINES_AT_ONCE)):
            sentences = [rv.tokenize(text, model.tokenizer).words for _, text in some]
            trees = model.predict([words if len(words) <= model.MAX_WORDS else [] for words in sentences])
            for (number, _), words, tree in zip(some, sentences, trees, strict=True):
                status = "too long" if len(words) > model.MAX_WORDS else "parsed" if words else "empty"
                written = str(tree) if status == "parsed" else None
                if status == "too long":
                    note(f"{place} {number} has {len(words):,} words, so no tree; the limit is {model.MAX_WORDS:,}")
                line = printable(written) if written else ""
                print(json.dumps({"tree": written, "status": status}) if request.as_json else line)


TASK = Parser()
