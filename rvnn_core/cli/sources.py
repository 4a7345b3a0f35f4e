"""The options that name public data in place of files."""

import os

import click

import rvnn_core as rv

from .task import Task

USUAL_TASKS = {"sst": "trees", "sick": "relatedness"}

dataset = click.option(
    "--dataset", type=click.Choice(list(USUAL_TASKS), case_sensitive=False), help="Public data, downloaded once."
)
data_folder = click.option("--data-folder", metavar="FOLDER", help="A local copy of --dataset; nothing is downloaded.")


def check_dataset(task: Task, name: str | None, folder: str | None) -> None:
    if name is None and folder is not None:
        raise click.UsageError("--data-folder says where --dataset is, and there is no --dataset")
    if name not in (None, task.dataset):
        raise click.UsageError(f"--dataset {name} has no examples of the task {task.name}")


def read_vectors(source: str, encoding: str, member: str | None) -> rv.Vectors:
    """A file; or else GloVe, from a folder or by its name."""
    if os.path.isdir(source):
        return rv.datasets.load_glove(source)
    if source.lower() == "glove" and not os.path.exists(source):
        return rv.datasets.load_glove()
    return rv.read_vectors(source, encoding, member=member)
