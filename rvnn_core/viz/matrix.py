"""How near each node of one tree is to each node of another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rvnn_core.models.analysis.node_similarity import GivenPairs, node_similarity, pairs_for
from rvnn_core.trees import Tree, as_forest
from rvnn_core.trees.shape import leaves_first

from .colors import SEQUENTIAL, Ramp
from .diagram import phrases
from .figure import MARGIN, SMALL_SIZE, Box, Figure, Row, Spot, line, rect, small_text
from .legend import color_bar
from .lettering import width_of
from .picture import Picture, check_marks
from .terminal import painted

_CELL, _GAP, _CAPTION, _LABEL_EMS = 20, 6, 64, 18
_SLANT = 0.5**0.5  # the sine and cosine of the columns' labels


class _Side(NamedTuple):
    """One tree of a pair."""

    labels: list[str]
    leaves: int  # they come first
    sentence: str

    @classmethod
    def of(cls, tree: Tree) -> "_Side":
        forest = as_forest(tree)
        ranks = None if forest.numbering is None else forest.numbering.tolist()
        texts = phrases(tree, ranks, _LABEL_EMS)
        order = leaves_first(forest.offsets, forest.arity).tolist()
        labels = [texts[node] or f"node {ranks[node] if ranks else node}" for node in order]
        return cls(labels, int((forest.arity == 0).sum()), phrases(tree, ranks, 80)[-1])

    def places(self, start: float) -> list[int]:
        return [round(start) + _CELL * at + _GAP * (at >= self.leaves) for at in range(len(self.labels))]


class _Matrix(NamedTuple):
    distances: np.ndarray
    rows: _Side
    columns: _Side


def plot_similarity(pairs: GivenPairs, model: Any, *, title: str | None = None) -> Picture:
    """For each pair, a row for each node of the first tree and a column for each of the second. Dark is near."""
    listed = pairs_for(model, pairs)
    check_marks(int(np.diff(listed.first.offsets) @ np.diff(listed.second.offsets)), "pairs of nodes")
    matrices = [
        _Matrix(found.distances, *map(_Side.of, trees))
        for trees, found in zip(listed, node_similarity(model, listed), strict=True)
    ]
    ramp = Ramp(0, max((float(matrix.distances.max()) for matrix in matrices), default=0) or 1, SEQUENTIAL[::-1])

    def figures() -> Iterator[Figure]:
        return (_figure(matrix, ramp) for matrix in matrices)

    return Picture(
        f"the distances between the nodes of {len(listed):,} pair{'s' * (len(listed) != 1)}",
        title,
        lambda color: "\n\n".join(_text(matrix, ramp, color) for matrix in matrices),
        lambda: color_bar("distance", ramp),
        figures,
    )


def _figure(matrix: _Matrix, ramp: Ramp) -> Figure:
    sentences = matrix.rows.sentence, matrix.columns.sentence
    figure = Figure(" / ".join(sentences))
    for y, name, sentence in zip((MARGIN + 14, MARGIN + 31), ("rows", "columns"), sentences, strict=True):
        figure.shapes += [small_text(MARGIN, y, f"{name}:" * bool(sentence)), small_text(_CAPTION, y, sentence)]
    left = MARGIN + max(width_of(label, SMALL_SIZE) for label in matrix.rows.labels) + _GAP
    slanted = [_SLANT * width_of(label, SMALL_SIZE) for label in matrix.columns.labels]
    top = MARGIN + 52 + max(slanted)
    xs, ys = matrix.columns.places(left), matrix.rows.places(top)
    ends = [x + _CELL + reach for x, reach in zip(xs, slanted, strict=True)]
    figure.width = max(*ends, *(_CAPTION + width_of(sentence, SMALL_SIZE) for sentence in sentences)) + MARGIN
    figure.height = ys[-1] + _CELL + 2 * MARGIN
    for x, label in zip(xs, matrix.columns.labels, strict=True):
        figure.shapes.append(
            f'<g transform="translate({x + 10} {top - 5:.0f}) rotate(-45)">{small_text(0, 0, label)}</g>'
        )
    for y, label, distances in zip(ys, matrix.rows.labels, matrix.distances.tolist(), strict=True):
        figure.shapes.append(small_text(left - _GAP, y + 14, label, "end"))
        for x, other, distance in zip(xs, matrix.columns.labels, distances, strict=True):
            figure.shapes.append(rect(Box(x, y, _CELL - 1, _CELL - 1), f'fill="{ramp.color(distance) or "none"}"'))
            frame = line(f"M{x - 0.5} {y - 0.5}h{_CELL}v{_CELL}h-{_CELL}z", 1, 'stroke-width="2"')
            rows = [Row("row", label), Row("column", other), Row("distance", f"{distance:.3f}")]
            figure.spots.append(Spot(Box(x, y, _CELL, _CELL), "", rows, frame))
    return figure


def _text(matrix: _Matrix, ramp: Ramp, color: bool) -> str:
    """The labels end the lines, where neither their width nor their direction can move a number."""
    width = max(len(ramp.label(ramp.high)), len(str(len(matrix.columns.labels)))) + 1
    lines = ["".join(f"{column:>{width}}" for column in range(1, len(matrix.columns.labels) + 1))]
    for label, distances in zip(matrix.rows.labels, matrix.distances.tolist(), strict=True):
        cells = (painted(f"{ramp.label(x):>{width}}", ramp.color(x) if color else None) for x in distances)
        lines.append(f"{''.join(cells)}  {label}")
    return "\n".join(
        [*lines, "columns:", *(f"{at:>{width}}  {label}" for at, label in enumerate(matrix.columns.labels, 1))]
    )
