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
from .replay import GRADIENTS, PHASES
from .threads import LAUNCH, launch_all


class _Largest(Schedule):
    """Has the greatest of each size among some schedules."""

    def kept_size(self, widths: list[tuple[int, int]]) -> int:
        per_row, per_child = np.max(widths, 0).tolist()
        return (self.rows + self.head_rows) * per_row + self.reads * per_child


class Stint:
    """`gradients` and `row_gradients` are where each step leaves its gradients, as from `Machine.backward`."""

    def __init__(
        self,
        machine: Machine,
        schedules: np.ndarray,
        starts: np.ndarray,
        inputs: np.ndarray,
        targets: np.ndarray | None,
        categories: np.ndarray | None,
        first_nodes: np.ndarray,
        seeds: np.ndarray | int,
        error: float,
    ) -> None:
        """Step k's schedule is at `starts[k]`, and its nodes in `categories` from `first_nodes[k]` on."""
        self.machine, program = machine, machine.program
        headers = schedules[starts[:, None] + np.arange(SCHEDULE.itemsize // 4)]
        self.headers = headers.view(SCHEDULE)[:, 0]
        self.largest = _Largest(headers.max(0))
        crew = machine.crew()  # once, as another thread may change it
        self.done = machine.prepare_forward(self.largest, inputs, targets, 0, categories, None, crew)
        self.errors = np.full_like(self.done.output, error)
        self.gradients, self.row_gradients, self.space = machine.prepare_backward(self.done, self.errors)
        ends = self.headers["head_rows"].cumsum(dtype=np.int64)
        results = (ends - self.headers["head_rows"]) * program.dtype.itemsize
        self.output = warm_empty((int(ends[-1]), program.output_width), program.dtype)
        self.schedules, self.jobs = schedules, np.frombuffer(self.done.job * len(starts), JOB)
        self.jobs["lanes"], self.jobs["seed"] = self.headers["lanes"], seeds
        self.jobs["crew"] = np.where(self.jobs["lanes"] == 1, crew, 1)
        self.jobs["schedule"] = address_of(schedules) + 4 * starts
        self.jobs["output"] = address_of(self.output) + results * program.output_width
        self.jobs["targets"] += results * program.target_width
        self.jobs["categories"] += 4 * first_nodes

    def run(self, optimizers: Sequence[tuple[Sequence[Rule], Sequence[Update]]]) -> None:
        """Each optimiser has a rule for each step. An update that has rows takes those that the step touched."""
        machine, jobs, dtype = self.machine, self.jobs, self.machine.program.dtype
        touched = self.headers["touched"], jobs["schedule"] + 4 * self.headers["touched_rows"].astype(np.int64)
        updates = [update.repeated(dtype, rules, own, *touched) for rules, own in optimizers]
        pack, pack_job, pack_lanes, _space = machine.prepare_packing()
        passes = address_of(jobs) + JOB.itemsize * np.arange(len(jobs))
        stages: list[tuple[Any, ...]] = [
            (pack, address_of(np.frombuffer(pack_job)), 0, 1, pack_lanes),
            (machine.kernel, passes, 0, GRADIENTS, jobs["lanes"]),
            (machine.kernel, passes, GRADIENTS, PHASES, jobs["lanes"] * jobs["crew"]),
            *(
                (kernel, address_of(records) + records.strides[0] * np.arange(len(jobs)), 0, 1, lanes)
                for kernel, records, lanes in updates
            ),
        ]
        launches = np.empty((len(jobs), len(stages), len(LAUNCH)), np.int64)
        for number, stage in enumerate(stages):
            for field, values in enumerate(stage):
                launches[:, number, field] = values
        launch_all(launches, jobs["board"])
