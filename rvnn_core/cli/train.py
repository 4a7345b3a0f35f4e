"""`rvnn train`."""

import inspect
from functools import partial
from typing import Any

import click

import rvnn_core as rv

from . import launcher, options, sources
from .destination import Destination
from .tasks import READ_OPTIONS, TASKS


@options.added(option for task in TASKS.values() for option in options.settings_of(task.estimator))
@options.added(option for task in TASKS.values() for option in task.fit_options)
@options.added(READ_OPTIONS)
@click.command()
@click.argument("cell", required=False, type=click.Choice(list(rv.CELLS), case_sensitive=False))
@click.option("--task", "task_name", type=click.Choice(list(TASKS)), help="[default: trees, or that of --dataset]")
@click.option("--train", "train_path", metavar="FILE", help="Labelled examples, in the task's format.")
@click.option("--dev", "dev_path", metavar="FILE", help="Examples that pick the best epoch and stop training.")
@sources.dataset
@sources.data_folder
@click.option("--out", required=True, metavar="FILE", help="The model file to write.")
@click.option("--force", is_flag=True, help="Replace --out, and an unfinished run's checkpoint.")
@click.option("--vectors", metavar="FILE", help="Word vectors as text (GloVe, word2vec, fastText); glove downloads it.")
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
    task_name: str | None,
    train_path: str | None,
    dev_path: str | None,
    dataset: str | None,
    data_folder: str | None,
    out: str,
    force: bool,
    vectors: str | None,
    vectors_member: str | None,
    vectors_encoding: str | None,
    encoding: str,
    quiet: bool,
    **others: Any,
) -> None:
    """Train a model with the given cell, or with the task's usual one.

    A setting that is left out takes the cell's default. Ctrl-C stops training and saves the best weights so far.
    After that, or a crash, the same command with --resume goes on. Under mpiexec, the processes share each batch.
    """
    if (dataset is None) == (train_path is None) or (dataset and dev_path):
        raise click.UsageError("give either --train FILE, perhaps with --dev FILE, or --dataset NAME")
    if vectors is None and (vectors_member or vectors_encoding):
        raise click.UsageError("--vectors-member and --vectors-encoding describe --vectors, and there is no --vectors")
    task = TASKS[task_name or sources.USUAL_TASKS.get(dataset or "", "trees")]
    if vectors is not None and "vectors" not in inspect.signature(task.estimator).parameters:
        raise click.UsageError(f"--vectors does not apply to the task {task.name}")
    sources.check_dataset(task, dataset, data_folder)
    of_reader, of_fit = options.names(task.read_options), options.names(task.fit_options)
    settings = options.given(others, task, {*of_reader, *of_fit, *inspect.signature(task.estimator).parameters})
    cell = settings.get("cell", getattr(task.estimator, "cell", None))
    reading = task.options_for_cell(rv.CELLS[cell]) if cell in rv.CELLS else {}
    reading |= {name: settings.pop(name) for name in of_reader & settings.keys()}
    fitting = {name: settings.pop(name) for name in of_fit & settings.keys()}
    inputs = [
        *fitting.values(),
        train_path,
        dev_path,
        vectors,
        data_folder,
        reading.get("parses"),
        settings.get("init"),
    ]
    checkpoint, communicator = settings.pop("checkpoint", f"{out}.checkpoint"), launcher.world()
    leads = communicator is None or communicator.Get_rank() == 0
    with launcher.ending_together(communicator):
        destination = Destination(out, force, inputs, checkpoint, settings.get("resume", False)) if leads else None
        if train_path is None:
            examples, dev = (task.load(split, data_folder, **reading) for split in ("train", "dev"))
        else:
            examples = task.read(train_path, encoding, **reading)
            dev = None if dev_path is None else task.read(dev_path, encoding, **reading)
        if vectors is not None:
            settings["vectors"] = sources.read_vectors(vectors, vectors_encoding or encoding, vectors_member)
        settings |= {"checkpoint": destination.checkpoint if destination else checkpoint, "communicator": communicator}
        model = task.estimator(**settings, verbose=leads and not quiet)
        fit = partial(task.fit, model, examples, dev, **fitting)
        destination.train(model, fit) if destination else fit()
