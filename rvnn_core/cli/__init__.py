"""The `rvnn` command. It uses the public API only."""

import click

import rvnn_core as rv

from .console import Commands
from .demo import demo
from .evaluate import evaluate
from .history import history
from .nearest import nearest
from .predict import predict
from .train import train


@click.group(
    cls=Commands,
    commands=[demo, train, evaluate, predict, nearest, history],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(rv.__version__, prog_name="rvnn")
def main() -> None:
    """Train and run recursive (tree) neural networks. Start with `rvnn demo`."""
