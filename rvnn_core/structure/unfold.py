"""`unfold`: run a cell from the roots to the leaves. It is `fold`'s machinery on the opposite schedule."""

from typing import Any

import numpy as np

from ..autodiff import Tensor, concat
from ..autodiff.arrays import Array
from ..autodiff.shaping import Assemble
from ..autodiff.tensor import as_tensors
from ..errors import InputError
from ..trees import as_forest
from .cell import Cell
from .recording import Head, Roots
from .traversal import checked_ids, traverse


def unfold(
    cell: Cell,
    forest: Any,
    states: Any,
    ids: Any = None,
    *,
    inputs: Tensor | Array = None,
    categories: Any = None,
    head: Head | None = None,
    targets: Array = None,
    at: str = "nodes",
    training: bool = False,
    rng: np.random.Generator | None = None,
    runner: str = "auto",
) -> Any:
    """Compute a state at every node, parents first. Returns one row for each node, in the forest's order.

    The cell's method `child(self, parent, position)` gives the state of the child at that position, an int
    below `cell.max_children`. With a parameter named `x` it also gets the child's row of `inputs`.

    states  the roots' states, one row for each tree: a tensor, or a tuple such as (h, c). They get gradients.
    ids     for each tree, its row of `states`, if that is not its own number

    The other arguments are those of `fold`.
    """
    forest, is_tuple = as_forest(forest), isinstance(states, tuple)
    parts = as_tensors(*(states if is_tuple else [states]), *([] if inputs is None else [inputs]))
    own = None if inputs is None else parts.pop()
    count = len(parts[0])
    if not len(forest):
        raise InputError("there are no trees to unfold")
    if any(len(part) != (len(forest) if ids is None else count) for part in parts):
        raise InputError(f"states has {[len(part) for part in parts]} rows for {len(forest)} trees")
    chosen = np.arange(count) if ids is None else checked_ids(ids, len(forest), "ids", "tree", range(count))

    # One table serves both kinds of input: the roots' states, then a row for each node.
    flat = [part.reshape(count, -1) for part in parts]
    table, rows = concat(*flat) if len(flat) > 1 else flat[0], np.full(forest.n_nodes, -1, np.int32)
    if own is not None:
        if len(own) != forest.n_nodes:
            raise InputError(f"inputs has {len(own)} rows for {forest.n_nodes} nodes")
        halves = table, own.reshape(len(own), -1)
        widen = Assemble(-1, max(half.shape[1] for half in halves), (0,))
        table, rows = concat(*map(widen, halves), axis=0), np.arange(count, count + len(own), dtype=np.int32)
    rows[forest.roots] = chosen
    roots = Roots(tuple(part.shape[1:] for part in parts), is_tuple, None if own is None else own.shape[1:])
    return traverse(cell, forest, table, rows, False, categories, head, targets, at, training, 0.0, rng, runner, roots)
