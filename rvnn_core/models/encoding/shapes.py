"""Fit trees to a cell: only the nodes that it cannot take are binarised."""

from functools import cache

import numpy as np

from ...autodiff import Tensor
from ...structure import Cell
from ...structure.fold import plain_plan
from ...trees import Forest
from ...trees.binarizing import rules_for, with_added_nodes
from ...trees.reshape import has_input, renumbered

_MOST_CHILDREN = 8  # unless asked for: an N-ary cell's weights grow with the square of N


def most_children(forest: Forest, has_fields: bool) -> int:
    """The N of an N-ary cell for these trees. It is 2 if they must be binarised anyway."""
    widest, inputs = int(forest.arity.max()), has_input(forest) if has_fields else forest.tokens >= 0
    return 2 if widest > _MOST_CHILDREN or forest.arity[inputs].any() else max(widest, 2)


def takes_binary(cell: Cell) -> bool:
    """Quicker than asking its recording."""
    return hasattr(cell, "binary") or hasattr(cell, "node") or (hasattr(cell, "branch") and cell.max_children >= 2)


def accepted_nodes(cell: Cell, table: Tensor) -> np.ndarray:
    """[children, has an input]: whether the cell takes such a node. The last row serves all higher numbers."""
    return plain_plan(cell, table).recording.routing.choice >= 0


def fitted_to(accepted: np.ndarray, forest: Forest) -> tuple[Forest, np.ndarray | None]:
    """The trees with nodes added, and a mask of the old nodes; or the same trees and None."""
    rules = _rules(accepted.tobytes())
    if rules is None:
        return forest, None
    # Results are put in the caller's order from the old trees, so the new ones need no numbering.
    binary = with_added_nodes(forest if forest.numbering is None else renumbered(forest, None), rules)
    return (forest, None) if binary.forest.n_nodes == forest.n_nodes else (binary.forest, ~binary.added)


@cache
def _rules(accepted: bytes) -> np.ndarray | None:
    """None if binarising is not needed, or would not help."""
    table = np.frombuffer(accepted, bool).reshape(-1, 2)
    return None if table.all() or not table[min(2, len(table) - 1), 0] else rules_for(accepted)
