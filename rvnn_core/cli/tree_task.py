"""What the tasks share whose examples are files of trees."""

from collections.abc import Sequence
from typing import Any, ClassVar

import click

import rvnn_core as rv

from .task import CATEGORIES, Task

_TREE_OPTIONS = (
    CATEGORIES,
    click.Option(
        ["--format"],
        type=click.Choice(["brackets", "conll", "jsonl", "parents"]),
        help="Of a file of trees.  [default: what it looks like]",
    ),
    click.Option(["--tagged/--untagged"], default=None, help="Whether a bracket starts with a tag, or with a word."),
    click.Option(
        ["--several-words"], type=click.Choice(["refuse", "join", "split"]), help="For a bracket that has several."
    ),
    click.Option(["--strip-traces"], is_flag=True, help="Remove a treebank's -NONE- leaves."),
    click.Option(["--strip-function-tags"], is_flag=True, help="Read a treebank's NP-SBJ as NP."),
    click.Option(["--conll-labels"], metavar="COLUMN", help="CoNLL: the column or key that gives the labels."),
    click.Option(["--conll-fields"], metavar="COLUMN", multiple=True, help="CoNLL: read this as a field too."),
)


class TreeTask(Task):
    read_options: ClassVar[Sequence[click.Option]] = _TREE_OPTIONS

    def read(self, path: str, encoding: str, **options: Any) -> Any:
        return rv.read_trees(path, encoding, **reading(options))

    def implied_options(self, model: Any) -> dict[str, Any]:
        return {"categories": model.needs_categories_ or None}


def reading(options: dict[str, Any]) -> dict[str, Any]:
    """The given options of `rv.read_trees`."""
    names = {option.name for option in _TREE_OPTIONS}
    return {name.removeprefix("conll_"): value for name, value in options.items() if name in names}
