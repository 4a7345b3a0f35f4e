"""`--task grammar`: a labelled parse of each sentence."""

import json
from itertools import islice
from typing import Any

import click

import rvnn_core as rv

from ..console import note, printable
from ..task import Request, Task

_LINES_AT_ONCE = 256


class Grammar(Task):
    name, estimator = "grammar", rv.GrammarParser
    predict_options = (
        click.Option(
            ["--tokenizer"],
            type=click.Choice(list(rv.TOKENIZERS)),
            help="How to cut raw text.  [default: the model's]",
        ),
    )

    def read(self, path: str, encoding: str, **options: Any) -> rv.Forest:
        return rv.read_trees(path, encoding, categories=True, strip_traces=True, strip_function_tags=True)

    def predict(self, model: rv.GrammarParser, request: Request, tokenizer: str = "", **options: Any) -> None:
        model.tokenizer = tokenizer or model.tokenizer
        path, place = request.path, "argument" if request.path is None else "line"
        lines = enumerate(request.typed if path is None else rv.datasets.stream_lines(path, request.encoding), 1)
        while some := list(islice(lines, _LINES_AT_ONCE)):
            parses = model.parse([text for _, text in some])
            for (number, _), tree, status, score in zip(some, *parses, strict=True):
                written = "" if status == "empty" else str(tree)
                if request.as_json:
                    known = float(score) if status == "parsed" else None
                    print(json.dumps({"tree": written or None, "status": status, "score": known}))
                    continue
                if status not in ("parsed", "empty"):
                    limit = f" (the limit is {model.max_length} words)" * (status == "too long")
                    note(f"{place} {number}: {status}{limit}, so its tree is flat")
                print(written and printable(written))


TASK = Grammar()
