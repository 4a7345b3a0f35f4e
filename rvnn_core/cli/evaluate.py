"""`rvnn evaluate`."""

import json
from typing import Any

import click

import rvnn_core as rv

from . import options
from .console import print_scores
from .tasks import READ_OPTIONS, task_of


@options.added(READ_OPTIONS)
@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.encoding
@options.device
@options.threads
def evaluate(model_path: str, file: str, as_json: bool, encoding: str, device: str, **others: Any) -> None:
    """Score MODEL on the labelled examples in FILE."""
    model = rv.load(model_path, device=device)
    task = task_of(model)
    given = options.given(others, task, options.names(task.read_options))
    scores = task.evaluate(model, task.read(file, encoding, **task.implied_options(model) | given))
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores(scores)
