"""What the tasks share that give a tree for each sentence."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import click

import rvnn_core as rv

from .console import note, printable
from .inputs import is_table, requested_texts_or_trees
from .task import Request, Task
from .text_task import TreesOrTexts

TREEBANK: dict[str, Any] = {"strip_traces": True, "strip_function_tags": True}
_OF_TEXTS = (*TreesOrTexts.read_options, *TreesOrTexts.predict_options)
INPUT_OPTIONS = (
    *(option for option in _OF_TEXTS if option.name in ("text_column", "lines")),
    click.Option(
        ["--tokenizer"],
        type=click.Choice(list(rv.TOKENIZERS)),
        help="Parsers: how to cut raw text.  [default: the model's]",
    ),
)


class Result(NamedTuple):
    record: dict[str, Any]  # its "tree" is text, or None
    complaint: str = ""


class ParsingTask(Task):
    """A subclass overrides `read` and `results`."""

    at_once: ClassVar[int]  # sentences

    def results(self, model: Any, sentences: list[list[str]]) -> Iterator[Result]:
        raise NotImplementedError

    def predict(self, model: Any, request: Request, **options: Any) -> None:
        column, lines, path = options.pop("text_column", None), options.pop("lines", False), request.path
        reading = TREEBANK | {"categories": options.pop("categories", None)}
        model.set_params(**options)
        inputs = requested_texts_or_trees(request, True, column, lines, reading)
        if isinstance(inputs, rv.Forest):
            place, sentences = "tree", (list(tree.words) for tree in inputs)
        else:
            place = "argument" if path is None else "row" if is_table(path, column) and not lines else "line"
            sentences = (model.tokenize(text) for text in inputs)
        runs = iter(lambda: list(islice(sentences, self.at_once)), [])
        for number, (record, complaint) in enumerate((one for run in runs for one in self.results(model, run)), 1):
            if request.as_json:
                print(json.dumps(record))
                continue
            if complaint:
                note(f"{place} {number}: {complaint}")
            print(printable(record["tree"]) if record["tree"] else "")
