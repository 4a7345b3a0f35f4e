"""The kernel that replays a program over a schedule: up the trees, down again, then the weights' gradients."""

from functools import cache
from typing import Any

import numpy as np

from ..program import Stage
from .compiling import compile_kernel, helper
from .frame import FRAME_SIZE, set_frame
from .gradients import clear_rows, sum_lanes, sum_own_rows
from .interpreter import run_block
from .job import job_at, routine_at, schedule_at, section
from .memory import at, pointer, stack_integers
from .product import link_product

# Phases: the stages in order, the stages in reverse, each lane's part of the gradients, and their totals.
STAGES = len(Stage)
GRADIENTS, PHASES = 2 * STAGES, 2 * STAGES + 2


@helper
def _run_stage(job: Any, frame: Any, stage: int, backward: bool, lane: int, scratch: Any) -> None:
    plan = schedule_at(job.schedule, 0)
    bounds, read_start = at(section(job, plan.task_start), stage * plan.lanes + lane), section(job, plan.read_start)
    most = job.block_rows
    for turn in range(bounds[1] - bounds[0]):
        task = at(section(job, plan.tasks), 3 * (bounds[1] - 1 - turn if backward else bounds[0] + turn))
        routine, row, end = routine_at(job.routines, task[0]), np.int64(task[1]), task[2]
        start, stop = (routine.backward, routine.end) if backward else (routine.forward, routine.backward)
        while row < end:
            rows = end - row
            if rows > most:
                rows = most if 2 * rows > 3 * most else most // 2  # leave no thin last block
            while read_start[row + rows] - read_start[row] > job.child_rows:
                rows -= 1
            set_frame(frame, job, task[0], row, lane)
            run_block(job, frame, start, stop, row, rows, lane, scratch)
            row += rows


@cache
def replay_kernel(dtype: np.dtype) -> Any:
    zero = dtype.type(0)

    def replay(address: int, phase: int, lane: int) -> None:
        job, frame = job_at(address, 0), stack_integers(FRAME_SIZE)
        scratch = at(pointer(job.scratch, zero), lane * job.lane_scratch)
        if phase < GRADIENTS:
            backward = phase >= STAGES
            if phase == STAGES:
                clear_rows(job, lane, scratch)
            _run_stage(job, frame, GRADIENTS - 1 - phase if backward else phase, backward, lane, scratch)
        elif phase == GRADIENTS:
            sum_own_rows(job, frame, lane, scratch)
        else:
            sum_lanes(job, lane, scratch)

    link_product(dtype)
    return compile_kernel(replay, f"the tree kernels in {dtype}")
