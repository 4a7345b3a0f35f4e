"""A Tree-LSTM's forget gates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rvnn_core.models.analysis.gates import forget_gates
from rvnn_core.models.text.model import Examples, trees_for

from .colors import Ramp
from .diagram import Mark
from .figure import Row
from .forest import Marking, forest_picture
from .legend import color_bar
from .picture import Picture, check_marks

_RAMP, _BINS = Ramp(0, 1), 5
_BARS = [(f"units at {at / _BINS:g} to {(at + 1) / _BINS:g}", _RAMP.color((at + 0.5) / _BINS)) for at in range(_BINS)]


def plot_gates(
    trees: Examples, model: Any, *, title: str | None = None, captions: Sequence[object] | None = None
) -> Picture:
    """Each node shows the mean of its forget gate, which is how much of its memory its parent keeps."""
    given = trees_for(model, trees)
    check_marks(given.n_nodes, "nodes")
    forest, gates = forget_gates(model, given)
    means = gates.mean(1)

    def mark(node: int) -> Mark:
        mean = means.item(node)
        return Mark("", None) if np.isnan(mean) else Mark(_RAMP.label(mean), _RAMP.color(mean), strength=mean)

    def rows(node: int) -> list[Row]:
        if np.isnan(means[node]):
            return []
        shares = np.bincount((gates[node] * _BINS).astype(int).clip(0, _BINS - 1), minlength=_BINS) / gates.shape[1]
        bars = (Row(name, f"{x:.0%}", x, color) for (name, color), x in zip(_BARS, shares.tolist(), strict=True))
        return [Row("mean forget gate", f"{means[node]:.3f}"), *bars]

    marking = Marking(mark, rows, lambda: color_bar("forget gate: the share that the parent keeps", _RAMP))
    ranks = np.arange(forest.n_nodes) if model.network_.cell.reads_chains else forest.numbering
    return forest_picture(forest, marking, ranks, title, captions)
