"""`rvnn train`."""

from typing import Any

import click

import rvnn_core as rv

from . import options
from .destination import Destination


@options.settings_of(rv.TreeClassifier)
@click.command()
@click.argument("cell", type=click.Choice(list(rv.CELLS), case_sensitive=False))
@click.option("--train", "train_path", required=True, metavar="FILE", help="Labelled, bracketed trees.")
@click.option("--dev", "dev_path", metavar="FILE", help="Trees that pick the best epoch and stop training early.")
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
    metavar="WEIGHT RATE",
    help="The rate of one weight, such as cell.V; 0 freezes it. May be repeated.",
)
def train(
    train_path: str,
    dev_path: str | None,
    out: str,
    force: bool,
    vectors: str | None,
    vectors_member: str | None,
    vectors_encoding: str | None,
    encoding: str,
    quiet: bool,
    learning_rates: tuple[tuple[str, float], ...],
    **settings: Any,
) -> None:
    """Train a model with the given cell.

    A setting that is left out takes the cell's default. Ctrl-C stops training and saves the best weights so far.
    """
    destination = Destination(out, force, [train_path, dev_path, vectors])
    trees = rv.read_trees(train_path, encoding)
    dev = None if dev_path is None else rv.read_trees(dev_path, encoding)
    if vectors is not None:
        settings["vectors"] = rv.read_vectors(vectors, vectors_encoding or encoding, member=vectors_member)
    chosen = {name: value for name, value in settings.items() if value is not None}
    model = rv.TreeClassifier(**chosen, learning_rates=dict(learning_rates) or None, verbose=not quiet)
    destination.train(model, lambda: model.fit(trees, dev=dev))
