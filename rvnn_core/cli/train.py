"""`rvnn train`."""

import inspect
from typing import Any

import click

import rvnn_core as rv

from . import options
from .destination import Destination
from .tasks import READ_OPTIONS, TASKS


@options.added(option for task in TASKS.values() for option in options.settings_of(task.estimator))
@options.added(READ_OPTIONS)
@click.command()
@click.argument("cell", type=click.Choice(list(rv.CELLS), case_sensitive=False))
@click.option("--task", "task_name", type=click.Choice(list(TASKS)), default="trees", show_default=True)
@click.option("--train", "train_path", required=True, metavar="FILE", help="Labelled examples, in the task's format.")
@click.option("--dev", "dev_path", metavar="FILE", help="Examples that pick the best epoch and stop training.")
@click.option("--out", required=True, metavar="FILE", help="The model file to write.")
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
@click.option("--vectors", metavar="FILE", help="Pretrained word vectors: GloVe, word2vec or fastText text.")
@click.option("--vectors-member", metavar="NAME", help="Which file to read, if --vectors is a zip of several.")
@click.option("--vectors-encoding", metavar="NAME", help="If it differs from --encoding.")
@options.encoding
@options.threads
@click.option("--seed", "random_state", type=click.IntRange(0), metavar="N", help="Of all random choices.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@click.option(
    "--learning-rate-of",
    "learning_rates",
    type=(str, float),
    multiple=True,
    callback=options.as_dict,
    metavar="WEIGHT RATE",
    help="The rate of one weight, such as cell.V; 0 freezes it. May be repeated.",
)
@click.option(
    "--cell-option",
    "cell_options",
    type=(str, options.json_or_text),
    multiple=True,
    callback=options.as_dict,
    metavar="NAME VALUE",
    help="An argument of the cell, such as rank 2. May be repeated.",
)
def train(
    task_name: str,
    train_path: str,
    dev_path: str | None,
    out: str,
    force: bool,
    vectors: str | None,
    vectors_member: str | None,
    vectors_encoding: str | None,
    encoding: str,
    quiet: bool,
    **others: Any,
) -> None:
    """Train a model with the given cell.

    A setting that is left out takes the cell's default. Ctrl-C stops training and saves the best weights so far.
    """
    task = TASKS[task_name]
    of_reader = options.names(task.read_options)
    settings = options.given(others, task, {*of_reader, *inspect.signature(task.estimator).parameters})
    reading = {name: settings.pop(name) for name in of_reader & settings.keys()}
    destination = Destination(out, force, [train_path, dev_path, vectors])
    examples = task.read(train_path, encoding, **reading)
    dev = None if dev_path is None else task.read(dev_path, encoding, **reading)
    if vectors is not None:
        settings["vectors"] = rv.read_vectors(vectors, vectors_encoding or encoding, member=vectors_member)
    model = task.estimator(**settings, verbose=not quiet)
    destination.train(model, lambda: task.fit(model, examples, dev))
