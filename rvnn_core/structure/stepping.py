"""A tape on which a fold is not remembered but trained on, batch after batch, without coming back to Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rvnn_kernels.cpu.levels import make_schedules
from rvnn_kernels.cpu.machine import Machine
from rvnn_kernels.cpu.stint import Stint

from ..autodiff import RowGradient, Tape, Tensor
from ..autodiff.tensor import storage
from ..trees import Forest
from ..trees.schedule import PLACES, Routing
from .plan import Plan

_WORK_AT_ONCE = 1 << 32  # multiply-adds of forward passes, which bounds the wait for Ctrl-C


class CannotStep(Exception):
    """This fold needs Python between its steps."""


class Stepping(Tape):
    """The fold's trees are that many equal batches, and its results their losses. With 0 steps it is only tried."""

    def __init__(self, optimizers: Sequence[Any], steps: int) -> None:
        super().__init__()
        self.optimizers, self.steps = optimizers, steps

    def take_steps(
        self,
        plan: Plan,
        forest: Forest,
        table: Tensor,
        rows: np.ndarray,
        routing: Routing,
        at: str,
        targets: np.ndarray | None,
        categories: np.ndarray | None,
        rng: Any,
    ) -> Tensor:
        machine, weights, steps = plan.runner, plan.weights(), max(self.steps, 1)
        if type(machine) is not Machine or plan.derived or len({table, *weights}) <= len(weights):
            raise CannotStep
        trees = len(forest) // steps
        cuts = forest.offsets[::trees]
        lanes = np.array([machine.lanes(nodes, trees) for nodes in np.diff(cuts).tolist()])
        order = make_schedules(forest.offsets, forest.arity, rows, *routing, len(table), lanes, PLACES[at], categories)
        if (order[0][order[1]] >= 0).any():
            raise CannotStep("the scheduler refused a node; the trees must be checked first")
        seeds = (rng.random(steps) * 2**32).astype(np.int64) if plan.recording.uses_noise else 0
        stint = Stint(machine, *order, storage(table), targets, categories, cuts[:-1], seeds, 1 / trees)
        plan.load(weights)

        gradients: dict[Tensor, Any] = {
            weight: gradient.reshape(weight.shape)
            for weight, gradient in zip(weights, stint.gradients, strict=True)
            if gradient is not None
        }
        if plan.recording.mode.input_gradient:
            stand_ins = np.zeros(len(stint.row_gradients), np.int32)  # each step has rows of its own
            gradients[table] = RowGradient.of_distinct(stand_ins, stint.row_gradients, table.shape)
        updates = [
            [one for some in optimizer.updates(gradients).values() for one in some] for optimizer in self.optimizers
        ]
        if not all(one[1].base is stint.row_gradients.base for some in updates for one in some):
            raise CannotStep  # a gradient has to be copied into its weight's shape
        self.most_nodes, self.first_results = _WORK_AT_ONCE // (machine.work + 1), int(stint.headers["head_rows"][0])
        if self.steps:
            rules = [optimizer.next_rules(steps) for optimizer in self.optimizers]
            stint.run([pair for pair in zip(rules, updates, strict=True) if pair[1]])
        return Tensor(stint.output)
