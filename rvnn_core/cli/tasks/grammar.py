"""`--task grammar`: a labelled parse of each sentence."""

from collections.abc import Iterator
from typing import Any

import click

import rvnn_core as rv

from ..parsing_task import INPUT_OPTIONS, TREEBANK, ParsingTask, Result


class Grammar(ParsingTask):
    name, estimator, at_once = "grammar", rv.GrammarParser, 256
    predict_options = (
        *INPUT_OPTIONS,
        click.Option(["--max-length"], type=int, metavar="N", help="Grammar: the most words of a parsed sentence."),
    )

    def read(self, path: str, encoding: str, **options: Any) -> rv.Forest:
        return rv.read_trees(path, encoding, categories=True, **TREEBANK)

    def results(self, model: rv.GrammarParser, sentences: list[list[str]]) -> Iterator[Result]:
        complaints = {
            "no parse": "no parse, so its tree is flat",
            "too long": f"too long (--max-length is {model.max_length} words), so its tree is flat",
        }
        for tree, status, score in zip(*model.parse(sentences), strict=True):
            written, known = None if status == "empty" else str(tree), float(score) if status == "parsed" else None
            yield Result({"tree": written, "status": status, "score": known}, complaints.get(status, ""))


TASK = Grammar()
