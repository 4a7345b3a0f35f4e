"""A tape on which folds are not run but lined up, and then trained on, batch after batch, without Python between."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rvnn_kernels.cpu.machine import Machine
from rvnn_kernels.cpu.memory import address_of
from rvnn_kernels.cpu.schedules import make_schedules
from rvnn_kernels.cpu.stint import Stint, run_steps

from ..autodiff import Op, RowGradient, Tape, Tensor
from ..autodiff.shaping import Reshape
from ..autodiff.tensor import storage
from ..trees import Forest
from ..trees.schedule import PLACES, READS_INPUT, Routing
from .dropout import noise_keys
from .plan import Plan

_WORK_AT_ONCE = 1 << 32  # multiply-adds of forward passes, which bounds the wait for Ctrl-C


class CannotStep(Exception):
    """These folds need Python between their steps."""


class Stepping(Tape):
    """Each fold's trees are that many equal batches. A later fold's input is all the results of the one before.

    The last one's results are the losses. Nothing is computed before `run`.
    """

    def __init__(self, optimizers: Sequence[Any], steps: int) -> None:
        super().__init__()
        self.optimizers, self.steps = optimizers, steps
        self.stints: list[Stint] = []
        self.noisy: list[Stint] = []
        self.places: dict[Tensor, Any] = {}  # where each step leaves the gradients
        self.used: set[Tensor] = set()
        self.cuts: np.ndarray | None = None
        self.trees = 0  # in a batch of the latest fold
        self.rng: np.random.Generator | None = None

    def borders(self, forest: Forest) -> list[int]:
        """The first node of each step's trees, and the end."""
        return forest.offsets[:: len(forest) // self.steps].tolist()

    def cut_next_fold(self, cuts: list[int]) -> None:
        """The next fold's batches are not equal, but start at these trees."""
        self.cuts = np.array(cuts)

    def apply(self, op: Op, inputs: Sequence[Tensor]) -> Tensor:
        if not isinstance(op, Reshape):
            raise CannotStep
        return super().apply(op, inputs)

    def line_up(
        self,
        plan: Plan,
        forest: Forest,
        table: Tensor,
        rows: np.ndarray,
        routing: Routing,
        at: str,
        targets: np.ndarray | None,
        categories: np.ndarray | None,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        """Returns the place of the fold's results."""
        machine, tensors = plan.runner, [table, *plan.plain_weights]
        if (
            type(machine) is not Machine
            or plan.derived
            or len(self.used.union(tensors)) < len(self.used) + len(tensors)
        ):
            raise CannotStep  # a gradient would have to be summed over its uses
        self.used.update(tensors)
        self.trees = len(forest) // self.steps
        cuts, self.cuts = np.arange(self.steps + 1) * self.trees if self.cuts is None else self.cuts, None
        firsts = forest.offsets[cuts]
        lanes = np.array(list(map(machine.lanes, np.diff(firsts).tolist(), np.diff(cuts).tolist())))
        shapes = forest.offsets, forest.arity
        order = make_schedules(*shapes, rows, *routing, len(table), cuts, lanes, PLACES[at], categories)
        if (order[0][order[1]] >= 0).any():
            raise CannotStep("the scheduler refused a node; the trees must be checked first")
        stint = Stint(machine, *order, storage(table), targets, categories, firsts[:-1])
        plan.load()
        for weight, gradient in zip(plan.plain_weights, stint.gradients, strict=True):
            if gradient is not None:
                self.places[weight] = gradient.reshape(weight.shape)
        if self.stints and not routing.flags[routing.choice[0, 1]] & READS_INPUT:
            raise CannotStep  # some of the results before would go unused
        if self.stints:
            self._join(self.stints[-1], stint, storage(table))
        elif plan.recording.mode.input_gradient:
            stand_ins = np.zeros(len(stint.row_gradients), np.int32)  # each step has rows of its own
            values = stint.row_gradients.reshape(-1, *table.shape[1:])
            self.places[table] = RowGradient.of_distinct(stand_ins, values, table.shape)
        self.stints.append(stint)
        if plan.recording.uses_noise:
            self.noisy, self.rng = [*self.noisy, stint], rng
        return stint.output

    def _join(self, before: Stint, stint: Stint, table: np.ndarray) -> None:
        given, taken = before.headers["head_rows"] * before.output.shape[1], stint.headers["touched"] * table[0].size
        if address_of(table) != address_of(before.output) or ((given != taken) & (taken > 0)).any():
            raise CannotStep
        before.feed(stint)

    @property
    def most_nodes(self) -> int:
        """That should go in one call."""
        return _WORK_AT_ONCE // sum(stint.machine.work + 1 for stint in self.stints)

    def updates(self) -> list[list[Any]]:
        """For each optimiser. They read the gradients where each step leaves them."""
        found = [[one for some in each.updates(self.places).values() for one in some] for each in self.optimizers]
        blocks = {id(stint.row_gradients.base) for stint in self.stints}
        if not all(id(one[1].base) in blocks for some in found for one in some):
            raise CannotStep  # a gradient has to be copied into its weight's shape
        return found

    def run(self) -> list[np.ndarray]:
        """Take the steps. Returns the first one's losses, and then all the others'."""
        last, updates = self.stints[-1], self.updates()
        last.errors[...] = 1 / self.trees
        for stint, keys in zip(self.noisy, noise_keys(self.rng, (self.steps, len(self.noisy))).T, strict=True):
            stint.jobs["seed"] = keys
        rules = [optimizer.next_rules(self.steps) for optimizer in self.optimizers]
        run_steps(self.stints, [pair for pair in zip(rules, updates, strict=True) if pair[1]])
        return np.split(last.output.ravel(), last.headers["head_rows"][:1])
