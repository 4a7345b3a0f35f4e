"""Many training steps in one call. For a small cell, Python would take longer over a step than the kernels do.

The steps are those that `Machine` and `update` would launch one by one, with the same results. They share one layout,
made for the largest of them, and differ in a few fields of their jobs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..program import SCHEDULE, Schedule
from ..rule import Rule, Update
from . import update
from .job import JOB
from .machine import Machine
from .memory import address_of, warm_empty
from .replay import GRADIENTS, PHASES, STAGES
from .threads import LAUNCH, launch_all


class _Largest(Schedule):
    """Has the greatest of each size among some schedules."""

    def kept_size(self, widths: list[tuple[int, int]]) -> int:
        per_row, per_child = np.max(widths, 0).tolist()
        return (self.rows + self.head_rows) * per_row + self.reads * per_child


class Stint:
    """One pass in each of many steps. Each leaves its `gradients` and `row_gradients` as `Machine.backward` does."""

    def __init__(
        self,
        machine: Machine,
        schedules: np.ndarray,
        starts: np.ndarray,
        inputs: np.ndarray,
        targets: np.ndarray | None,
        categories: np.ndarray | None,
        first_nodes: np.ndarray,
    ) -> None:
        """Step k's schedule is at `starts[k]`, and its nodes in `categories` from `first_nodes[k]` on."""
        self.machine, program = machine, machine.program
        headers = schedules[starts[:, None] + np.arange(SCHEDULE.itemsize // 4)]
        self.headers = headers.view(SCHEDULE)[:, 0]
        self.largest = _Largest(headers.max(0))
        crew = machine.crew()  # once, as another thread may change it
        self.done = machine.prepare_forward(self.largest, inputs, targets, 0, categories, None, crew)
        self.errors = warm_empty(self.done.output.shape, program.dtype)
        self.gradients, self.row_gradients, self.space = machine.prepare_backward(self.done, self.errors)
        ends = self.headers["head_rows"].cumsum(dtype=np.int64)
        self.bytes_before = (ends - self.headers["head_rows"]) * program.dtype.itemsize  # for each column of results
        self.output = np.empty((ends[-1], program.output_width), program.dtype)  # of all steps
        self.schedules, self.jobs = schedules, np.frombuffer(self.done.job * len(starts), JOB)
        self.jobs["lanes"] = self.headers["lanes"]
        self.jobs["crew"] = np.where(self.jobs["lanes"] == 1, crew, 1)
        self.jobs["schedule"] = address_of(schedules) + 4 * starts
        self.jobs["output"] = address_of(self.output) + self.bytes_before * program.output_width
        self.jobs["targets"] += self.bytes_before * program.target_width
        self.jobs["categories"] += 4 * first_nodes

    def feed(self, following: "Stint") -> None:
        """Each step's results are the input of its next pass, which first uses them in order: all of them, or none.

        They then stay in the cache, in one step's room, and `output` is never written.
        """
        room, is_used = address_of(self.done.output), following.headers["touched"] > 0
        if not is_used.all():
            self.errors[...] = 0
        self.jobs["output"], self.jobs["output_errors"][is_used] = room, address_of(following.row_gradients)
        following.jobs["inputs"] = room - self.bytes_before * self.output.shape[1]


def run_steps(stints: Sequence[Stint], optimizers: Sequence[tuple[Sequence[Rule], Sequence[Update]]]) -> None:
    """Each optimiser has a rule for each step. An update that has rows takes those that the first pass touched."""
    first = stints[0]
    touched = first.headers["touched"], first.jobs["schedule"] + 4 * first.headers["touched_rows"].astype(np.int64)
    updates = [update.repeated(first.output.dtype, rules, own, *touched) for rules, own in optimizers]
    packings = [stint.machine.prepare_packing() for stint in stints]
    stages: list[tuple[Any, ...]] = [
        (kernel, address_of(np.frombuffer(job)), 0, 1, lanes) for kernel, job, lanes, _ in packings
    ]
    stages += [(stint.machine.kernel, _each(stint.jobs), 0, STAGES, stint.jobs["lanes"]) for stint in stints]
    for stint in reversed(stints):
        kernel, jobs = stint.machine.kernel, stint.jobs
        stages.append((kernel, _each(jobs), STAGES, GRADIENTS, jobs["lanes"]))
        stages.append((kernel, _each(jobs), GRADIENTS, PHASES, jobs["lanes"] * jobs["crew"]))
    stages += [(kernel, _each(records), 0, 1, lanes) for kernel, records, lanes in updates]
    launches = np.empty((len(first.jobs), len(stages), len(LAUNCH)), np.int64)
    for number, stage in enumerate(stages):
        for field, values in enumerate(stage):
            launches[:, number, field] = values
    launch_all(launches, [stint.jobs["board"] for stint in stints])


def _each(records: np.ndarray) -> np.ndarray:
    return address_of(records) + records.strides[0] * np.arange(len(records))
