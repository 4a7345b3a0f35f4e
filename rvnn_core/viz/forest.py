"""A picture of trees, given what to show of each node."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rvnn_core.errors import InputError
from rvnn_core.trees import Forest, Tree
from rvnn_core.trees.names import as_list

from .diagram import Mark, diagram
from .figure import Figure, Row
from .lettering import visible
from .picture import Picture, check_marks
from .terminal import draw


class Marking(NamedTuple):
    """`mark` and `rows` take a node's number in the forest. `rows` are those of its card."""

    mark: Callable[[int], Mark]
    rows: Callable[[int], list[Row]]
    legend: Callable[[], Figure | None]


def forest_picture(forest: Forest, marking: Marking, title: str | None, captions: Sequence[object] | None) -> Picture:
    headings = [None] * len(forest) if captions is None else [str(text) for text in as_list(captions, "captions")]
    if len(headings) != len(forest):
        raise InputError(f"there are {len(headings)} captions for {len(forest)} trees; give one per tree")

    def each_tree() -> Iterator[tuple[Tree, range, str | None]]:
        return zip(forest, map(range, forest.offsets[:-1], forest.offsets[1:]), headings, strict=True)

    def text(color: bool) -> str:
        blocks = []
        for tree, nodes, heading in each_tree():
            marks = list(map(marking.mark, nodes))
            colors = [mark.color for mark in marks] if color else None
            lines = draw(tree, [mark.text + mark.detail for mark in marks], colors)
            blocks.append(lines if heading is None else f"{visible(heading)}\n{lines}")
        return "\n\n".join(blocks)

    def figures() -> Iterator[Figure]:
        check_marks(forest.n_nodes, "nodes")
        return (
            diagram(tree, list(map(marking.mark, nodes)), list(map(marking.rows, nodes)), None, heading)
            for tree, nodes, heading in each_tree()
        )

    return Picture(f"{len(forest):,} tree{'s' * (len(forest) != 1)}", title, text, marking.legend, figures)
