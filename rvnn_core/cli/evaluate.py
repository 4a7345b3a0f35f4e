"""`rvnn evaluate`."""

import json

import click

import rvnn_core as rv

from . import options
from .console import print_scores


@click.command()
@click.argument("model")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.encoding
@options.threads
def evaluate(model: str, file: str, as_json: bool, encoding: str) -> None:
    """Score MODEL on the labelled trees in FILE."""
    scores = rv.load(model).evaluate(rv.read_trees(file, encoding))
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores(scores)
