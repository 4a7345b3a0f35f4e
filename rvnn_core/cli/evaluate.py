"""`rvnn evaluate`."""

import json
from typing import Any

import click

import rvnn_core as rv

from . import options, sources
from .console import print_scores
from .decoding_task import SEARCH_OPTIONS, apply_search_options
from .tasks import READ_OPTIONS, task_of


@options.added([*READ_OPTIONS, *SEARCH_OPTIONS])
@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("file", required=False)
@sources.dataset
@sources.data_folder
@click.option("--split", type=click.Choice(rv.datasets.SPLITS), help="Of --dataset.  [default: test]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@options.encoding
@options.device
@options.threads
def evaluate(
    model_path: str,
    file: str | None,
    dataset: str | None,
    data_folder: str | None,
    split: str | None,
    as_json: bool,
    encoding: str,
    device: str,
    **others: Any,
) -> None:
    """Score MODEL on the labelled examples in FILE, or on a split of --dataset. The bundled MODEL is sentiment."""
    if (dataset is None) == (file is None) or (split and file):
        raise click.UsageError("give either FILE, or --dataset NAME, perhaps with --split")
    model = rv.load(model_path, device=device)
    task = task_of(model)
    sources.check_dataset(task, dataset, data_folder)
    searching = [option for option in SEARCH_OPTIONS if option in task.predict_options]
    given = options.given(others, task, options.names([*task.read_options, *searching]))
    reading = task.implied_options(model) | apply_search_options(model, given)
    examples = (
        task.load(split or "test", data_folder, **reading) if file is None else task.read(file, encoding, **reading)
    )
    scores = task.evaluate(model, examples)
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores(scores)
