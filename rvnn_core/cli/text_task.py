"""What the tasks share whose examples are either trees or raw texts."""

import re
import sys
from collections.abc import Iterable
from typing import Any, ClassVar

import click

import rvnn_core as rv

from . import text_output
from .console import note, printable
from .inputs import is_table, requested_texts_or_trees
from .outputs import check_output
from .task import NODES, Request
from .tree_task import TreeTask, reading

_CSV, _PICTURE = (re.compile(rf"\.({suffixes})\Z", re.IGNORECASE) for suffixes in (r"csv|csv\.gz", "html?|svg"))


class TreesOrTexts(TreeTask):
    numeric: ClassVar[bool] = False  # of a table's labels
    read_options = (
        *TreeTask.read_options,
        click.Option(["--text-column"], metavar="NAME", help="Of a table's raw texts.  [default: text, review, ...]"),
        click.Option(["--label-column"], metavar="NAME", help="Of a table's labels.  [default: label, rating, ...]"),
    )
    predict_options = (
        NODES,
        click.Option(["--lines"], is_flag=True, help="Each line or argument is raw text, whatever it looks like."),
        click.Option(["--csv"], is_flag=True, help="Print the results for raw text as CSV."),
        click.Option(["--out"], metavar="FILE", help="Write a table (.csv) or a picture (.html, .svg)."),
        click.Option(["--force"], is_flag=True, help="Replace --out if it exists."),
    )

    def read(self, path: str, encoding: str, **options: Any) -> rv.Forest | rv.datasets.LabelledTexts:
        columns = options.get("text_column"), options.get("label_column")
        if is_table(path, *columns):
            return rv.datasets.read_texts(path, *columns, encoding, numeric=self.numeric)
        try:
            return super().read(path, encoding, **options)
        except rv.InputError as error:
            advice = "; for a table of raw texts, pass --text-column" * ("outside any brackets" in str(error))
            raise rv.InputError(f"{error}{advice}") from None

    def fit(self, model: Any, train: Any, dev: Any) -> None:
        held_out, dev_y = _arguments(dev)
        if model.verbose:
            _name_columns(train, dev)
        model.fit(*_arguments(train), dev=held_out, dev_y=dev_y)
        is_bare = model.init is None and model.vectors is None and model.tokenizer is None
        if model.verbose and is_bare and isinstance(train, rv.datasets.LabelledTexts):
            note("it learnt from these texts alone; for English, --init sentiment is usually more accurate")

    def evaluate(self, model: Any, examples: Any) -> dict[str, float]:
        if isinstance(examples, rv.Forest):
            return model.evaluate(examples)
        trees = model.parse(examples.texts)
        # Only the roots have labels, so the scores over nodes would repeat theirs.
        scores = {name: score for name, score in model.evaluate(trees, examples.labels).items() if "root" in name}
        _name_columns(examples)
        return scores | {"unknown_word_rate": model.unknown_rate(trees)}

    def predict(self, model: Any, request: Request, **options: Any) -> None:
        out, nodes, as_csv = options.get("out"), options.get("nodes", False), options.get("csv", False)
        if out is not None:
            if not (_CSV.search(out) or _PICTURE.search(out)):
                raise click.UsageError("the name of --out must end in .csv, .csv.gz, .html or .svg")
            check_output(out, options.get("force", False), [request.path, request.model_path])
        as_picture = bool(out and _PICTURE.search(out))
        as_csv = as_csv or bool(out and not as_picture)
        if request.as_json + as_csv + as_picture > 1:
            raise click.UsageError("choose one of JSON, CSV and a picture")
        inputs = requested_texts_or_trees(
            request, model.reads_text_, options.get("text_column"), options.get("lines", False), reading(options)
        )
        nodes = nodes or (bool(request.typed) and not (request.as_json or as_csv or model.network_.cell.reads_chains))
        if not isinstance(inputs, rv.Forest):
            _predict_texts(model, inputs, request.as_json, as_csv, nodes, out)
        elif as_csv:
            raise rv.InputError("CSV is written for raw text, and the input holds trees; use --json")
        elif out:
            rv.plot_trees(inputs, model).save(out)
        else:
            self.print_results(model, inputs, request.as_json, nodes)
        if out:
            print(printable(f"saved {out}"))

    def print_results(self, model: Any, trees: rv.Forest, as_json: bool, nodes: bool) -> None:
        raise NotImplementedError


def _arguments(examples: Any) -> tuple[Any, Any]:
    return examples if isinstance(examples, rv.datasets.LabelledTexts) else (examples, None)


def _name_columns(*sets: Any) -> None:
    """They may have been guessed."""
    for text, label in dict.fromkeys(s.texts.read_from for s in sets if isinstance(s, rv.datasets.LabelledTexts)):
        note(f"texts are from the column {text}, and labels from {label}")


def _predict_texts(model: Any, texts: Iterable[str], as_json: bool, as_csv: bool, nodes: bool, out: str | None) -> None:
    results = text_output.Tally(model.stream_phrases(texts))
    if as_json:
        text_output.print_json(results, model, nodes)
    elif as_csv:
        text_output.write_csv(results, model, nodes, out or "-")
    elif out:
        text_output.picture(results).save(out)
    elif nodes:
        text_output.print_trees(results)
    else:
        text_output.print_labels(results)
    sys.stdout.flush()  # so that the summary comes last
    results.report()
