"""One pass of a cell over a forest, up or down, as one entry on the tape."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

import numpy as np

from rvnn_kernels.cpu.schedules import make_schedule
from rvnn_kernels.cuda.machine import Pass as CudaPass

from ..autodiff import Op, RowGradient, Tensor
from ..autodiff.arrays import Array, check_one_device, contiguous, device_of, on_gpu, to_host
from ..autodiff.tape import Gradient, active_tape
from ..autodiff.tensor import storage
from ..errors import InputError, RecordingError
from ..trees import Forest
from ..trees.schedule import PLACES, sided_kinds
from .cell import Cell
from .dropout import noise_seed
from .memory import Memory, Reading
from .plan import Plan, plan_for
from .recording import Head, Mode, Recording, Roots, unflattened
from .stepping import Stepping

MAX_NODES = 125_000_000  # in one call, so that a schedule's positions fit in 32 bits
_shape = attrgetter("_array.shape")


class Options(NamedTuple):
    """As `fold` describes them. `roots` makes the pass go down."""

    training: bool
    input_dropout: float
    rng: np.random.Generator | None
    runner: str
    head: Head | None = None
    targets: Array = None
    at: str = "nodes"
    categories: Any = None
    memory: Memory | None = None
    sides: Any = None
    roots: Roots | None = None


def traverse(cell: Cell, forest: Forest, inputs: Tensor, rows: np.ndarray, sparse: bool, options: Options) -> Any:
    """`rows` gives each node's row of `inputs`. With `sparse`, that is a table of words."""
    training, input_dropout, rng, runner, head, targets, at, categories, memory, sides, roots = options
    tape, table, nodes = active_tape(), contiguous(storage(inputs)), len(rows)
    if tape.symbolic:
        raise RecordingError("fold and unfold cannot run inside a cell or a head")
    if at not in PLACES:
        raise ValueError(f'at must be "nodes", "roots" or "leaves", not {at!r}')
    if not 0 < nodes <= MAX_NODES:
        raise InputError(f"a pass takes from 1 to {MAX_NODES:,} nodes at a time, not {nodes:,}")
    if targets is not None:
        count = nodes if at == "nodes" else len(forest) if at == "roots" else nodes - np.count_nonzero(forest.arity)
        targets = _checked_targets(targets, table, head, int(count), at)

    taped, target_shape = tape.is_open, None if targets is None else targets.shape[1:]
    mode = Mode(
        table.dtype,
        table.shape[1:],
        target_shape,
        training,
        input_dropout,
        taped,
        taped and inputs.requires_grad,
        roots,
        device_of(table),
        None if memory is None else Memory.shape_for(memory, forest, inputs, taped),
        sides is not None,
    )
    plan = plan_for(cell, head, mode, runner)
    recording, weights = plan.recording, plan.weights() if taped else []
    categories = _checked_categories(categories, plan, nodes) if recording.categories else None
    routing = plan.routing if sparse else plan.dense_routing
    if type(tape) is Stepping:
        output = _output(recording, tape.line_up(plan, forest, inputs, rows, routing, at, targets, categories, rng))
        output.requires_grad = True
        return _results(recording, output)
    if plan.can_sweep and at != "leaves":
        plan.load()
        swept = plan.sweep(routing, at)(forest.offsets, forest.arity, rows, table, categories)
        if swept is not None:
            return _results(recording, _output(recording, swept))
    top_down, lanes = roots is not None, plan.runner.lanes(nodes, len(forest))
    kinds = (
        None if sides is None else sided_kinds(forest, checked_ids(sides, nodes, "sides", "node", range(2)), top_down)
    )
    shapes = forest.offsets, forest.arity
    order = make_schedule(*shapes, rows, *routing, len(table), lanes, PLACES[at], taped, top_down, kinds, categories)
    if order.refused >= 0:
        explain_refusal(plan, forest, rows, len(table), order.refused)
    plan.load(weights)
    seed = noise_seed(rng, nodes) if recording.uses_noise else 0
    if memory is not None and recording.attends:
        reading, weights = Reading(memory, forest), [*weights, memory.values]
        done = plan.runner.forward(order, table, targets, seed, categories, reading)
    else:
        reading, done = None, plan.runner.forward(order, table, targets, seed, categories)

    output = _output(recording, done.output)
    if taped:
        tape.remember(_Traversal(plan, done, sparse, reading), [inputs, *weights], output)
    return _results(recording, output)


def _output(recording: Recording, rows: Array) -> Tensor:
    return Tensor(rows if recording.output_is_tuple else rows.reshape(-1, *recording.output_shapes[0]))


def _results(recording: Recording, output: Tensor) -> Any:
    return unflattened(output, recording.output_shapes) if recording.output_is_tuple else output


class _Traversal(Op):
    def __init__(self, plan: Plan, done: Any, sparse: bool, reading: Reading | None) -> None:
        self.plan, self.done, self.sparse, self.reading = plan, done, sparse, reading
        self.updates = [tensor.updates for tensor in plan.recording.tensors]

    def backward(self, grad: Tensor, out: Tensor, inputs: Tensor, *weights: Tensor) -> Sequence[Gradient | None]:
        if self.updates != [tensor.updates for tensor in self.plan.recording.tensors]:
            raise RuntimeError("the weights were updated after this fold ran; take its gradients before the step")
        errors = contiguous(storage(grad)).reshape(self.done.output.shape)
        if self.reading:
            self.reading.clear_errors(self.done.schedule.lanes)
        gradients, row_values = self.plan.runner.backward(self.done, errors)
        if self.reading:
            gradients.append(self.reading.take_errors())
        shares: list[Gradient | None] = [None]
        if self.plan.recording.mode.input_gradient:
            order = self.done.schedule
            rows = order.section("touched_rows")[: order.touched]
            uploaded = self.done.touched_rows() if type(self.done) is CudaPass else None
            values = row_values.reshape(order.touched, *inputs.shape[1:])
            share = RowGradient.of_distinct(rows, values, inputs.shape, uploaded)
            shares = [share if self.sparse else share.whole()]
        return shares + [
            g if g is None or g.shape == shape else g.reshape(shape)
            for g, shape in zip(gradients, map(_shape, weights), strict=True)
        ]


def checked_ids(ids: Any, count: int, name: str, each: str, allowed: range | None = None) -> np.ndarray:
    ids = np.ascontiguousarray(ids if type(ids) is np.ndarray else to_host(ids))
    if ids.shape != (count,) or ids.dtype.kind not in "iu":
        raise InputError(f"{name} must be {count} integers, one for each {each}, not {ids.dtype} of shape {ids.shape}")
    if allowed is not None and count and not allowed.start <= ids.min() <= ids.max() < allowed.stop:
        bad = int(((ids < allowed.start) | (ids >= allowed.stop)).argmax())
        raise InputError(f"{name} run from {allowed.start} to {allowed.stop - 1}, but {each} {bad} has {ids[bad]}")
    if allowed is not None:
        return ids.astype(np.int32, copy=False)
    # Clipping keeps a huge id out of range, where a plain cast could wrap it into range.
    return ids if ids.dtype == np.int32 else np.clip(ids, -2, 2**31 - 1, dtype=np.float64).astype(np.int32)


def _checked_categories(categories: Any, plan: Plan, nodes: int) -> np.ndarray:
    if categories is None:
        raise InputError(f"{plan.recording.name} chooses weights by category, so it needs categories=")
    # A copy, as the backward pass indexes with them again.
    return checked_ids(categories, nodes, "categories", "node", range(-1, plan.recording.categories)).copy()


def _checked_targets(targets: Array, table: Array, head: Head | None, count: int, at: str) -> Array:
    if head is None:
        raise ValueError("targets are passed to the head, and there is none")
    given = storage(targets) if isinstance(targets, Tensor) else targets
    if on_gpu(given):
        check_one_device([given, table], "the targets and the inputs")
        targets = contiguous(given.astype(table.dtype, copy=False))
    else:
        targets = np.ascontiguousarray(targets, table.dtype)
    if len(targets) != count or not targets.size:
        raise InputError(f"targets has shape {targets.shape}, and there are {count} {at}")
    return targets


def explain_bad_id(forest: Forest, table_rows: int, node: int) -> NoReturn:
    raise InputError(
        f"{forest.locate(node)} has an id outside the table; ids run from 0 to {table_rows - 1}, or are -1 for none"
    )


def explain_refusal(plan: Plan, forest: Forest, ids: np.ndarray, table_rows: int, node: int) -> NoReturn:
    place, children, name = forest.locate(node), int(forest.arity[node]), plan.recording.name
    choice = plan.recording.routing.choice[:, 0]
    if plan.recording.mode.roots:
        parent, most = int(forest.parents()[node]), len(choice) - 2
        raise InputError(f"{forest.locate(parent)} has {forest.arity[parent]} children; {name}.max_children is {most}")
    if not -1 <= ids[node] < table_rows:
        explain_bad_id(forest, table_rows, node)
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
