"""Methods that need only the inputs: `word`, for each distinct word in a batch, and `root_from_sum`, for each tree."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from rvnn_kernels.shapes.distinct import distinct_rows

from ..autodiff import Tensor
from ..autodiff.tape import active_tape
from ..errors import RecordingError
from ..trees import Forest
from ..trees.reshape import lone_nodes
from .cell import Cell
from .stepping import Stepping


class _Method(Cell):
    """Runs one of a cell's methods as a leaf."""

    def __init__(self, cell: Any) -> None:
        self.cell = cell

    @classmethod
    def of(cls, cell: Cell) -> Self:
        """The same one each time, as it keeps its recordings."""
        if not hasattr(cell, "_method_cells"):
            cell._method_cells = {}
        return cell._method_cells.get(cls) or cell._method_cells.setdefault(cls, cls(cell))


class BagCell(_Method):
    def leaf(self, x: Tensor) -> Any:
        """`x` is a row of `bag_sums`."""
        return self.cell.root_from_sum(x[: self.cell.input_dim], x[-1])


class WordCell(_Method):
    def leaf(self, x: Tensor) -> Tensor:
        result = self.cell.word(x)
        if not isinstance(result, Tensor):
            raise RecordingError(f"{type(self.cell).__name__}.word must return one tensor; join several with rv.concat")
        return result


def word_pass(forest: Forest, rows: np.ndarray, shared: bool) -> tuple[Forest, np.ndarray, np.ndarray]:
    """A forest of lone words, the input row of each, and for each of `rows` its place among them, or -1."""
    tape = active_tape()
    borders = tape.borders(forest) if type(tape) is Stepping else [0, len(rows)]  # each step has words of its own
    words, places, cuts = [], [], [0]
    for first, end in pairwise(borders):
        own = rows[first:end]
        chosen, numbers = distinct_rows(own) if shared else (own[own >= 0], (own >= 0).cumsum(dtype=np.int32) - 1)
        words.append(chosen if len(chosen) else own[:1])  # a pass needs a node
        places.append((numbers + cuts[-1]) | (own >> 31))  # -1 sets every bit
        cuts.append(cuts[-1] + len(words[-1]))
    if type(tape) is Stepping:
        tape.cut_next_fold(cuts)
    return lone_nodes(cuts[-1]), np.concatenate(words), np.concatenate(places)
