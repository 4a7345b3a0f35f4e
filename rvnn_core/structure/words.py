"""A cell's `word` method: the work that needs only a node's input, done once for each distinct word in a batch."""

from typing import Any

import numpy as np

from rvnn_kernels.shapes.distinct import distinct_rows

from ..autodiff import Tensor
from ..errors import RecordingError
from ..trees import Forest
from ..trees.reshape import lone_nodes
from .cell import Cell


class WordCell(Cell):
    """Runs that method as a leaf."""

    def __init__(self, cell: Any) -> None:
        self.cell = cell

    @classmethod
    def of(cls, cell: Cell) -> "WordCell":
        """The same one each time, as it keeps its recordings."""
        if not hasattr(cell, "_word_cell"):
            cell._word_cell = cls(cell)
        return cell._word_cell

    def leaf(self, x: Tensor) -> Tensor:
        result = self.cell.word(x)
        if not isinstance(result, Tensor):
            raise RecordingError(f"{type(self.cell).__name__}.word must return one tensor; join several with rv.concat")
        return result


def word_pass(rows: np.ndarray, shared: bool) -> tuple[Forest, np.ndarray, np.ndarray]:
    """A forest of lone words, the input row of each, and for each of `rows` its place among them, or -1."""
    places, worded = np.full(len(rows), -1, np.int32), np.flatnonzero(rows >= 0)
    if shared:
        chosen, places[worded] = distinct_rows(rows[worded])
    else:
        chosen, places[worded] = rows[worded], np.arange(len(worded))
    chosen = chosen if len(chosen) else places[:1].copy()  # a pass needs a node
    return lone_nodes(len(chosen)), chosen, places
