"""What the tasks on pairs of sentences share: their files, and pairs typed as arguments."""

from typing import Any, ClassVar

import click

import rvnn_core as rv

from .inputs import requested_trees
from .task import PIPELINE, Request, Task


class PairTask(Task):
    dataset: ClassVar[str | None] = "sick"
    read_options = (
        click.Option(["--parses"], metavar="FOLDER", help="The sentences' trees, in the treelstm layout."),
        PIPELINE,
        click.Option(
            ["--tree-kind"],
            type=click.Choice(rv.datasets.TREE_KINDS),
            help="For pairs.  [default: what suits the cell, or what the model was trained on]",
        ),
    )

    def read(self, path: str, encoding: str, **options: Any) -> rv.TreePairs:
        return rv.datasets.read_sick(path, encoding, **options)

    def load(self, split: str, folder: str | None, **options: Any) -> rv.TreePairs:
        return rv.datasets.load_sick(split, folder, **options)

    def options_for_cell(self, cell: type[rv.Cell]) -> dict[str, Any]:
        # Only `node` takes a word above other words, and a chain needs them in the sentence's order.
        return {"tree_kind": "dependency" if hasattr(cell, "node") and not cell.reads_chains else "binarised"}

    def implied_options(self, model: Any) -> dict[str, Any]:
        return {"tree_kind": model.tree_kind_} if model.tree_kind_ else self.options_for_cell(type(model.network_.cell))

    def requested_pairs(self, request: Request, **options: Any) -> rv.TreePairs:
        if request.path is not None:
            return self.read(request.path, request.encoding, **options)
        if len(request.typed) % 2:
            raise click.UsageError("give two arguments for each pair, each a sentence or a tree in quotes")
        if any(text.lstrip().startswith("(") and text.rstrip().endswith(")") for text in request.typed):
            trees = requested_trees(request)
            return rv.TreePairs(trees[::2], trees[1::2])
        texts = list(zip(request.typed[::2], request.typed[1::2], strict=True))
        return rv.datasets.parse_pairs(texts, request.encoding, **options)
