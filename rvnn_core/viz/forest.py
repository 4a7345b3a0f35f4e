"""A picture of trees, given what to show of each node."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import Forest, Tree
from rvnn_core.trees.names import as_list

from .diagram import Mark, diagram
from .figure import CARD_EMS, MOST_ROWS, Figure, Row
from .lettering import number, shortened, visible
from .picture import Picture, check_marks
from .terminal import draw


class Marking(NamedTuple):
    """`mark` and `rows` take a node's number in the forest. `rows` are those of its card."""

    mark: Callable[[int], Mark]
    rows: Callable[[int], list[Row]]
    legend: Callable[[], Figure | None]


def forest_picture(
    forest: Forest, marking: Marking, ranks: np.ndarray | None, title: str | None, captions: Sequence[object] | None
) -> Picture:
    """A node's word comes after those of its children that have a lower rank."""
    marking = _with_inputs(marking, forest)
    headings = [None] * len(forest) if captions is None else [str(text) for text in as_list(captions, "captions")]
    if len(headings) != len(forest):
        raise InputError(f"there are {len(headings)} captions for {len(forest)} trees; give one per tree")

    def each_tree() -> Iterator[tuple[Tree, range, str | None]]:
        return zip(forest, map(range, forest.offsets[:-1], forest.offsets[1:]), headings, strict=True)

    def ranks_of(nodes: range) -> list[int] | None:
        return None if ranks is None else ranks[nodes].tolist()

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
            diagram(tree, list(map(marking.mark, nodes)), list(map(marking.rows, nodes)), ranks_of(nodes), heading)
            for tree, nodes, heading in each_tree()
        )

    return Picture(f"{len(forest):,} tree{'s' * (len(forest) != 1)}", title, text, marking.legend, figures)


def _with_inputs(marking: Marking, forest: Forest) -> Marking:
    """Cards list the category and the fields. A node is named by its category, or if it has no word by a field."""
    if not (forest.category_names or forest.fields):
        return marking

    def inputs(node: int) -> list[tuple[str, object]]:
        code = forest.categories.item(node)
        own = ((name, field[node : node + 1].tolist()[0]) for name, field in forest.fields.items())
        values = [(name, value) for name, value in own if value is not None][:MOST_ROWS]
        return values if code < 0 else [("category", forest.category_names[code]), *values]

    def mark(node: int) -> Mark:
        plain, named = marking.mark(node), forest.categories[node] >= 0 or forest.tokens[node] < 0
        names = [
            shortened(_written(value), 7 if plain.text else CARD_EMS)
            for _, value in inputs(node)[:1]
            if named and np.isscalar(value)
        ]
        return plain._replace(text=": ".join(filter(None, [*names, plain.text])))

    def rows(node: int) -> list[Row]:
        return marking.rows(node) + [Row(name, _written(value)) for name, value in inputs(node)]

    return Marking(mark, rows, marking.legend)


def _written(value: object) -> str:
    if isinstance(value, str):
        return shortened(value, CARD_EMS)
    return shortened(" ".join(number(x, 6) for x in np.ravel(np.asarray(value))[:CARD_EMS].tolist()), CARD_EMS)
