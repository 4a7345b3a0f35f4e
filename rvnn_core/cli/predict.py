"""`rvnn predict`."""

from typing import Any

import click

import rvnn_core as rv

from . import options
from .task import Request
from .tasks import PREDICT_OPTIONS, READ_OPTIONS, task_of


@options.added([*READ_OPTIONS, *PREDICT_OPTIONS])
@click.command()
@click.argument("typed", metavar="[INPUT]...", nargs=-1)
@click.option("--model", "model_path", metavar="FILE", help="A file from rvnn train.  [default: the bundled one]")
@click.option("--input", "path", metavar="FILE", help="Lines of text, a table or the task's format; - is stdin.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, with probabilities.")
@options.encoding
@options.device
@options.threads
def predict(
    typed: tuple[str, ...],
    model_path: str | None,
    path: str | None,
    as_json: bool,
    encoding: str,
    device: str,
    **others: Any,
) -> None:
    """Run a model on raw text, such as "The plot is not very good.", or on a tree, such as '((-1 not) (-1 good))'.

    Labels in the input are ignored. Typed inputs are drawn; a file gets one result a line.
    """
    if bool(typed) == (path is not None):
        raise click.UsageError("give either inputs as arguments or --input FILE")
    model = rv.load(rv.pretrained.SENTIMENT if model_path is None else model_path, device=device)
    task = task_of(model)
    given = options.given(others, task, options.names([*task.read_options, *task.predict_options]))
    task.predict(model, Request(typed, path, as_json, encoding, model_path), **task.implied_options(model) | given)
