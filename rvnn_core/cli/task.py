"""What the commands need to know of a task."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import click

import rvnn_core as rv

PIPELINE = click.Option(["--pipeline"], metavar="NAME", help="The spaCy pipeline that parses raw sentences.")
CATEGORIES = click.Option(
    ["--categories/--no-categories"],
    default=None,
    help="Nodes have categories: (NP ...), or with a label (NP::3 ...).  [default: a treebank's tags are]",
)
NODES = click.Option(["--nodes", "--phrases"], is_flag=True, help="Give each node's result, not only the root's.")


class Request(NamedTuple):
    """What `rvnn predict` was given: either `typed` arguments or a `path`."""

    typed: tuple[str, ...]
    path: str | None
    as_json: bool
    encoding: str
    model_path: str | None = None


class Task:
    """A subclass overrides `read` and `predict`, and the others if its examples do not hold their own labels."""

    name: ClassVar[str]
    estimator: ClassVar[type]
    dataset: ClassVar[str | None] = None  # the --dataset that `load` gives
    # Each one that is given reaches `read` and `predict` as a keyword. Tasks may share one, as the same object.
    read_options: ClassVar[Sequence[click.Option]] = ()
    # These name files, and reach `fit` alone.
    fit_options: ClassVar[Sequence[click.Option]] = ()
    # These reach `predict` alone.
    predict_options: ClassVar[Sequence[click.Option]] = ()

    def read(self, path: str, encoding: str, **options: Any) -> Any:
        """The labelled examples of --train, --dev or `rvnn evaluate`."""
        raise NotImplementedError

    def load(self, split: str, folder: str | None, **options: Any) -> Any:
        """The same from a split of `dataset`."""
        raise NotImplementedError

    def options_for_cell(self, cell: type[rv.Cell]) -> dict[str, Any]:
        """The read options that training this cell calls for."""
        return {}

    def implied_options(self, model: Any) -> dict[str, Any]:
        """The read options that a trained model calls for."""
        return {}

    def fit(self, model: Any, train: Any, dev: Any) -> None:
        model.fit(train, dev=dev)

    def evaluate(self, model: Any, examples: Any) -> dict[str, float]:
        return model.evaluate(examples)

    def predict(self, model: Any, request: Request, **options: Any) -> None:
        """Print one result for each input, in order. A user's text goes through `console.printable`."""
        raise NotImplementedError
