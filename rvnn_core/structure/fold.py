"""`fold`: run a cell from the leaves to the roots, as one entry on the tape."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..autodiff import Op, RowGradient, Tensor
from ..autodiff.arrays import Array
from ..autodiff.tape import Gradient, active_tape
from ..autodiff.tensor import storage
from ..errors import InputError, RecordingError
from ..trees import Forest, as_forest
from ..trees.schedule import schedule
from .cell import Cell
from .plan import Plan, plan_for
from .recording import Head, Mode

MAX_NODES = 1 << 27  # in one call, so that a schedule's positions fit in 32 bits


def fold(
    cell: Cell,
    forest: Any,
    inputs: Tensor | Array,
    ids: Any = None,
    *,
    head: Head | None = None,
    targets: Array = None,
    at: str = "nodes",
    training: bool = False,
    input_dropout: float = 0.0,
    rng: np.random.Generator | None = None,
    runner: str = "auto",
) -> Any:
    """Compute the cell's state at every node, children first. Returns one row for each node, in the forest's order.

    inputs    one row for each node; or, with `ids`, a table such as word vectors
    ids       for each node, its row of the table, or -1 for none
    head      a function of a node's state, recorded and compiled with the cell; its result replaces the state
    targets   one row for each result, passed to the head as a second argument
    at        "nodes", or "roots" for one result for each tree
    training  turns dropout on; `rng` seeds it; `input_dropout` is a rate for each node's input
    runner    "compiled", "reference" (plain array ops), or "auto": compiled unless an op rules that out

    The backward pass is backpropagation through structure, which `reference.py` spells out.
    """
    forest, tape = as_forest(forest), active_tape()
    if tape.symbolic:
        raise RecordingError("fold cannot run inside a cell or a head")
    if at not in ("nodes", "roots"):
        raise ValueError(f'at must be "nodes" or "roots", not {at!r}')
    if not isinstance(inputs, Tensor):
        inputs = Tensor(inputs)
    table, nodes = np.ascontiguousarray(storage(inputs)), forest.n_nodes
    rows = np.arange(nodes, dtype=np.int32) if ids is None else _checked_ids(ids, nodes)
    if ids is None and len(table) != nodes:
        raise InputError(f"inputs has {len(table)} rows for {nodes} nodes; to look rows up in a table, pass ids=")
    if not 0 < nodes <= MAX_NODES:
        raise InputError(f"fold takes from 1 to {MAX_NODES:,} nodes at a time, not {nodes:,}")
    if targets is not None:
        targets = _checked_targets(targets, table.dtype, head, len(forest) if at == "roots" else nodes, at)

    taped, target_shape = tape.is_open, None if targets is None else targets.shape[1:]
    mode = Mode(
        table.dtype, table.shape[1:], target_shape, training, input_dropout, taped, taped and inputs.requires_grad
    )
    plan = plan_for(cell, head, mode, runner)
    recording, weights = plan.recording, plan.weights()
    routing = recording.dense_routing if ids is None else recording.routing
    order = schedule(forest, rows, len(table), routing, plan.runner.lanes(nodes), at == "roots", taped)
    if order.refused >= 0:
        _explain_refusal(plan, forest, rows, len(table), order.refused)
    plan.load(weights)
    seed = int((rng or np.random.default_rng()).random() * 2**32) if recording.uses_noise else 0
    done = plan.runner.forward(order, table, targets, seed)

    shapes = recording.output_shapes
    output = Tensor(done.output if recording.output_is_tuple else done.output.reshape(-1, *shapes[0]))
    if taped:
        tape.remember(_Fold(plan, done, sparse=ids is not None), [inputs, *weights], output)
    return _split(output, shapes) if recording.output_is_tuple else output


def check_forest(cell: Cell, forest: Forest, table: Tensor, ids: np.ndarray) -> None:
    """Raise now the error that `fold` would raise for a tree that the cell cannot take."""
    plan = plan_for(cell, None, Mode(table.dtype, table.shape[1:]), "reference")
    choice = plan.recording.routing.choice
    refused = choice.ravel().take(2 * np.minimum(forest.arity, len(choice) - 1) + (ids >= 0)) < 0
    if refused.any():
        _explain_refusal(plan, forest, ids, len(table), int(refused.argmax()))


class _Fold(Op):
    def __init__(self, plan: Plan, done: Any, sparse: bool) -> None:
        self.plan, self.done, self.sparse = plan, done, sparse
        self.updates = [tensor.updates for tensor in plan.recording.tensors]

    def backward(self, grad: Tensor, out: Tensor, inputs: Tensor, *weights: Tensor) -> Sequence[Gradient | None]:
        if self.updates != [tensor.updates for tensor in self.plan.recording.tensors]:
            raise RuntimeError("the weights were updated after this fold ran; take its gradients before the step")
        errors = np.ascontiguousarray(storage(grad)).reshape(self.done.output.shape)
        gradients, row_values = self.plan.runner.backward(self.done, errors)
        shares: list[Gradient | None] = [None]
        if self.plan.recording.mode.input_gradient:
            order = self.done.schedule
            rows = order.section("touched_rows")[: order.touched]
            share = RowGradient.of_distinct(rows, row_values.reshape(order.touched, *inputs.shape[1:]), inputs.shape)
            shares = [share if self.sparse else share.dense()]
        return shares + [
            g if g is None else g.reshape(storage(w).shape) for g, w in zip(gradients, weights, strict=True)
        ]


def _split(output: Tensor, shapes: list[tuple[int, ...]]) -> tuple[Tensor, ...]:
    parts, start = [], 0
    for shape in shapes:
        parts.append(output[:, start : start + math.prod(shape)].reshape(-1, *shape))
        start += math.prod(shape)
    return tuple(parts)


def _checked_ids(ids: Any, nodes: int) -> np.ndarray:
    ids = np.ascontiguousarray(ids)
    if ids.shape != (nodes,) or ids.dtype.kind not in "iu":
        raise InputError(f"ids must be {nodes} integers, one for each node, not {ids.dtype} of shape {ids.shape}")
    # Clipping keeps a huge id out of range, where a plain cast could wrap it into range.
    return ids if ids.dtype == np.int32 else np.clip(ids, -2, 2**31 - 1, dtype=np.float64).astype(np.int32)


def _checked_targets(targets: Array, dtype: np.dtype, head: Head | None, count: int, at: str) -> Array:
    if head is None:
        raise ValueError("targets are passed to the head, and there is none")
    targets = np.ascontiguousarray(targets, dtype)
    if len(targets) != count or not targets.size:
        raise InputError(f"targets has shape {targets.shape}, and there are {count} {at}")
    return targets


def _explain_refusal(plan: Plan, forest: Forest, ids: np.ndarray, table_rows: int, node: int) -> NoReturn:
    place, children, name = forest.locate(node), int(forest.arity[node]), plan.recording.name
    choice = plan.recording.routing.choice[:, 0]
    if not -1 <= ids[node] < table_rows:
        raise InputError(f"{place} has an id outside the table; ids run from 0 to {table_rows - 1}, or are -1 for none")
    if choice[min(children, len(choice) - 1)] < 0:
        accepted = " or ".join(str(count) for count in np.flatnonzero(choice >= 0))
        raise InputError(
            f"{place} has {children} {'child' if children == 1 else 'children'}; {name} takes {accepted}. "
            "Binarise the trees, or use a cell for any number of children, such as childsum"
        )
    raise InputError(
        f"{place} has both children and a word, and {name} takes words at leaves only. "
        "Use a cell that takes them anywhere, such as childsum"
    )
