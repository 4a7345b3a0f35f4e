"""`fold`: run a cell from the leaves to the roots, as one entry on the tape."""

from typing import Any

import numpy as np

from rvnn_kernels.shapes.bags import bag_sums

from ..autodiff import Tensor
from ..autodiff.arrays import Array, contiguous
from ..autodiff.tape import active_tape
from ..autodiff.tensor import storage
from ..errors import InputError
from ..trees import Forest, as_forest
from ..trees.reshape import lone_nodes
from .cell import Cell
from .memory import Memory
from .plan import Plan, plan_for
from .recording import Head, Mode
from .traversal import Options, checked_ids, explain_bad_id, explain_refusal, traverse
from .words import BagCell, WordCell, word_pass

_LEAST_BAGGED = 256  # nodes; on fewer, the further call costs more than visiting them


def fold(
    cell: Cell,
    forest: Any,
    inputs: Tensor | Array,
    ids: Any = None,
    *,
    categories: Any = None,
    memory: Memory | None = None,
    sides: Any = None,
    head: Head | None = None,
    targets: Array = None,
    at: str = "nodes",
    training: bool = False,
    input_dropout: float = 0.0,
    rng: np.random.Generator | None = None,
    runner: str = "auto",
) -> Any:
    """Compute the cell's state at every node, children first. Returns one row for each node, in the forest's order.

    inputs      one row for each node; or, with `ids`, a table such as word vectors
    ids         for each node, its row of the table, or -1 for none
    categories  for each node, the number that the cell's `category` stands for, or -1 for weights of zero
    memory      rows that each tree attends to; a method or head with a parameter of this name gets them
    sides       for binary trees with children missing: for each node 0 if it is a left child and 1 if a right one.
                A node with one child then runs `binary`, with zeros for the other
    head        a function of a node's state, recorded and compiled with the cell; its result replaces the state
    targets     one row for each result, passed to the head as a second argument
    at          "nodes"; "roots", for one result for each tree; or "leaves"
    training    turns dropout on; `rng` seeds it; `input_dropout` is a rate for each node's input
    runner      "compiled", "reference" (plain array ops), or "auto": compiled unless an op rules that out

    The backward pass is backpropagation through structure, which `reference.py` spells out.
    """
    forest = as_forest(forest)
    if not isinstance(inputs, Tensor):
        inputs = Tensor(inputs)
    nodes, sparse = forest.n_nodes, ids is not None
    if not sparse and len(inputs) != nodes:
        raise InputError(f"inputs has {len(inputs)} rows for {nodes} nodes; to look rows up in a table, pass ids=")
    rows = checked_ids(ids, nodes, "ids", "node") if sparse else np.arange(nodes, dtype=np.int32)
    options = Options(training, input_dropout, rng, runner, head, targets, at, categories, memory, sides)
    if nodes >= _LEAST_BAGGED and _can_bag(cell, inputs, options):
        sums = bag_sums(forest.offsets, rows, contiguous(storage(inputs)))
        if sums is not None:
            own = np.arange(len(sums), dtype=np.int32)
            return traverse(BagCell.of(cell), lone_nodes(len(sums)), Tensor(sums), own, False, options)
    if hasattr(cell, "word"):
        if not -1 <= rows.min(initial=0) <= rows.max(initial=-1) + 1 <= len(inputs):
            explain_bad_id(forest, len(inputs), int(((rows < -1) | (rows >= len(inputs))).argmax()))
        words = WordCell.of(cell)
        # Noise must differ between the uses of a word.
        noisy = (
            training
            and plan_for(words, None, _plain_mode(inputs, training, input_dropout), "reference").recording.uses_noise
        )
        leaves, chosen, rows = word_pass(forest, rows, shared=sparse and not noisy)
        inputs = traverse(words, leaves, inputs, chosen, sparse, Options(training, input_dropout, rng, runner))
        options = options._replace(input_dropout=0.0)
    return traverse(cell, forest, inputs, rows, sparse, options)


def _can_bag(cell: Cell, inputs: Tensor, options: Options) -> bool:
    """A subclass may have changed the other methods, so the class must define `root_from_sum` itself."""
    if (
        "root_from_sum" not in vars(type(cell))
        or options.at != "roots"
        or options.training
        or options.runner == "reference"
    ):
        return False
    is_plain = options.categories is None and options.memory is None and options.sides is None
    return is_plain and not active_tape().is_open and inputs.device == "cpu" and inputs.shape[1:] == (cell.input_dim,)


def plain_plan(cell: Cell, table: Tensor) -> Plan:
    """The cell recorded for rows like the table's, with no head. Its routing says which nodes the cell takes."""
    mode = _plain_mode(table)
    if hasattr(cell, "word"):
        mode = mode._replace(input_shape=plan_for(WordCell.of(cell), None, mode, "reference").recording.state_shapes[0])
    return plan_for(cell, None, mode, "reference")


def check_forest(cell: Cell, forest: Forest, table: Tensor, ids: np.ndarray) -> None:
    """Raise now the error that `fold` would raise for a tree that the cell cannot take."""
    plan = plain_plan(cell, table)
    choice = plan.recording.routing.choice
    refused = choice.ravel().take(2 * np.minimum(forest.arity, len(choice) - 1) + (ids >= 0)) < 0
    if refused.any():
        explain_refusal(plan, forest, ids, len(table), int(refused.argmax()))


def _plain_mode(table: Tensor, training: bool = False, input_dropout: float = 0.0) -> Mode:
    return Mode(table.dtype, table.shape[1:], None, training, input_dropout, device=table.device)
