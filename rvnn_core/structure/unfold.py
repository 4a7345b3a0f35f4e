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
from .memory import Memory
from .recording import Head, Roots
from .traversal import Options, checked_ids, traverse


def unfold(
    cell: Cell,
    forest: Any,
    states: Any,
    ids: Any = None,
    *,
    inputs: Tensor | Array = None,
    input_ids: Any = None,
    categories: Any = None,
    memory: Memory | None = None,
    sides: Any = None,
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

    states     the roots' states, one row for each tree: a tensor, or a tuple such as (h, c). They get gradients.
    ids        for each tree, its row of `states`, if that is not its own number
    input_ids  for each node, its row of `inputs`, which is then a table, or -1 for zeros
    sides      for binary trees with children missing: the position of each only child, 0 or 1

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
    if own is None and input_ids is not None:
        raise InputError("input_ids are rows of inputs=, and there is none")
    if own is not None:
        if input_ids is not None:
            own, rows = _rows_in_use(own, input_ids, forest.n_nodes, count)
        elif len(own) == forest.n_nodes:
            rows = np.arange(count, count + len(own), dtype=np.int32)
        else:
            raise InputError(f"inputs has {len(own)} rows for {forest.n_nodes} nodes")
        halves = table, own.reshape(len(own), -1)
        widen = Assemble(-1, max(half.shape[1] for half in halves), (0,))
        table = concat(*map(widen, halves), axis=0)
    rows[forest.roots] = chosen
    roots = Roots(tuple(part.shape[1:] for part in parts), is_tuple, None if own is None else own.shape[1:])
    options = Options(training, 0.0, rng, runner, head, targets, at, categories, memory, sides, roots)
    return traverse(cell, forest, table, rows, False, options)


def _rows_in_use(table: Tensor, ids: Any, nodes: int, first: int) -> tuple[Tensor, np.ndarray]:
    """The part of a table that the ids pick, and the ids in it if its rows are numbered from `first`."""
    ids = checked_ids(ids, nodes, "input_ids", "node", range(-1, len(table)))
    used, places = np.unique(np.maximum(ids, 0), return_inverse=True)
    return table[used], np.where(ids < 0, -1, places + first).astype(np.int32)
