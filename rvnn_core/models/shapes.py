"""Fit trees to a cell: only the nodes that it cannot take are binarised."""

import numpy as np

from ..autodiff import Tensor
from ..structure import Cell
from ..structure.plan import plan_for
from ..structure.recording import Mode
from ..structure.words import WordCell
from ..trees import Forest
from ..trees.binarizing import with_added_nodes
from ..trees.reshape import has_input

_MOST_CHILDREN = 8  # unless asked for: an N-ary cell's weights grow with the square of N


def most_children(forest: Forest, has_fields: bool) -> int:
    """The N of an N-ary cell for these trees. It is 2 if they must be binarised anyway."""
    widest, inputs = int(forest.arity.max()), has_input(forest) if has_fields else forest.tokens >= 0
    return 2 if widest > _MOST_CHILDREN or forest.arity[inputs].any() else max(widest, 2)


def accepted_nodes(cell: Cell, table: Tensor) -> np.ndarray:
    """[children, has an input]: whether the cell takes such a node. The last row serves all higher numbers."""
    mode = Mode(table.dtype, table.shape[1:], device=next((w.device for w in cell.parameters()), table.device))
    if hasattr(cell, "word"):
        mode = mode._replace(input_shape=plan_for(WordCell.of(cell), None, mode, "reference").recording.state_shapes[0])
    return plan_for(cell, None, mode, "reference").recording.routing.choice >= 0


def fitted_to(accepted: np.ndarray, forest: Forest) -> tuple[Forest, np.ndarray | None]:
    """The trees with nodes added, and a mask of the old nodes; or the same trees and None."""

    def takes(children: np.ndarray | int, inputs: np.ndarray | int) -> np.ndarray:
        return accepted.ravel().take(2 * np.minimum(children, len(accepted) - 1) + inputs)

    if accepted.all() or not takes(2, 0):
        return forest, None
    inputs = has_input(forest)
    refused = ~takes(forest.arity, inputs)
    if not refused.any():
        return forest, None
    lowered = refused & inputs & ~takes(2, 1)
    children = forest.arity + lowered
    refused &= ~takes(children, inputs & ~lowered)
    binary = with_added_nodes(forest, lowered, refused & (children == 1), refused & (children > 2))
    return binary.forest, ~binary.added
