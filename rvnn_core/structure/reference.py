"""Backpropagation through structure (Goller and Küchler, 1996), in array ops, one level at a time.

This runner defines the right answer. The kernels do the same, faster.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..autodiff.arrays import Array, beside, combine_at, sum_rows
from ..trees.schedule import Level, Schedule, levels
from .attention import Attending, Rows
from .memory import Reading, Window
from .recording import Recording
from .scopes import Context, Structural
from .symbols import ChildState, Error, Input, Symbol, Target

Values = dict[Symbol, Array]


@dataclass
class Pass:
    schedule: Schedule
    inputs: Array
    targets: Array
    seed: int
    categories: Array
    memory: Reading | None
    states: list[Array]  # for each part of the state, one row for each node
    visited: list[tuple[Level, Values]] = field(default_factory=list)
    output: Array = None


class ReferenceRunner:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.weights = recording.weights
        self.steps = [(routine.forward(), routine.backward()) for routine in recording.routines]

    def lanes(self, nodes: int, trees: int) -> int:
        return 1

    def load(self, arrays: Sequence[Array]) -> None:
        self.shared = dict(zip(self.weights, arrays, strict=True))

    def forward(
        self,
        schedule: Schedule,
        inputs: Array,
        targets: Array,
        seed: int,
        categories: Array,
        memory: Reading | None = None,
    ) -> Pass:
        states = [
            np.zeros_like(inputs, shape=(schedule.rows, *shape), order="C") for shape in self.recording.state_shapes
        ]
        targets = None if targets is None else beside(targets, inputs)
        done = Pass(schedule, inputs, targets, seed, categories, memory, states)
        for level in levels(schedule):
            values = dict(self.shared)
            self._evaluate(self.steps[level.routine][0], values, level, done)
            results = [values[result] for result in self.recording.routines[level.routine].results]
            if level.rows.start >= schedule.rows:
                done.output = np.empty_like(results[0], order="C")
                done.output[level.inputs] = results[0]
            else:
                for part, result in zip(states, results, strict=True):
                    part[level.rows] = result
            if self.recording.mode.differentiable:
                done.visited.append((level, values))
        return done

    def backward(self, done: Pass, output_errors: Array) -> tuple[list[Array], Array]:
        errors = [np.zeros_like(part) for part in done.states]
        gradients = {weight: np.zeros_like(array) for weight, array in self.shared.items() if weight.requires_grad}
        input_errors = np.zeros_like(done.inputs, shape=(done.schedule.rows, *done.inputs.shape[1:]))

        # The head comes first, and gives each node the error of its own loss. Then come the levels, from
        # the roots down. By a node's turn, its parent has added its message, so its error is complete.
        for level, values in reversed(done.visited):
            routine, is_head = self.recording.routines[level.routine], level.rows.start >= done.schedule.rows
            own = [output_errors[level.inputs]] if is_head else [part[level.rows] for part in errors]
            self._evaluate(self.steps[level.routine][1], values, level, done, own)

            # The derivative is split among the children...
            for (position, part), message in routine.messages.items():
                combine_at(np.add, errors[part], _children(level, position), values[message])
            if routine.input_error is not None:
                input_errors[level.rows] = values[routine.input_error]

            # ...and every node adds to the gradient of the weights that they all share.
            self._evaluate([term for _, term in routine.terms], values, level, done)
            for weight, term in routine.terms:
                gradients[weight] += values[term]

        return [gradients.get(weight) for weight in self.weights], _sum_by_input_row(input_errors, done.schedule)

    def _evaluate(
        self, symbols: list[Symbol], values: Values, level: Level, done: Pass, errors: Sequence[Array] = ()
    ) -> None:
        for symbol in symbols:
            op, given = symbol.op, [values[source] for source in symbol.inputs]
            if isinstance(op, ChildState):
                values[symbol] = done.states[op.part][_children(level, op.position)]
            elif isinstance(op, Input):
                values[symbol] = np.zeros_like(done.inputs, shape=(len(level.inputs), *symbol.shape))
                present = np.flatnonzero(level.inputs >= 0)
                values[symbol][present] = done.inputs[level.inputs[present]]
            elif isinstance(op, Target):
                values[symbol] = done.targets[level.inputs]
            elif isinstance(op, Error):
                values[symbol] = errors[op.part]
            elif isinstance(op, Rows):
                values[symbol] = None
            elif isinstance(op, Attending):
                assert done.memory is not None
                values[symbol] = op.run(Window(done.memory, level.nodes), *given[1:])
            elif isinstance(op, Structural):
                values[symbol] = op.run(given[0], symbol.inputs[0].scope, Context(level, done.seed, done.categories))
            else:
                values[symbol] = op.forward(*given)


def _children(level: Level, position: int | None) -> np.ndarray:
    return level.children if position is None else level.children[level.starts + position]


def _sum_by_input_row(errors: Array, schedule: Schedule) -> Array:
    starts = schedule.section("user_start")[: schedule.touched + 1]
    touched = np.repeat(np.arange(schedule.touched), np.diff(starts))
    return sum_rows(errors[schedule.section("users")[: len(touched)]], touched, schedule.touched)
