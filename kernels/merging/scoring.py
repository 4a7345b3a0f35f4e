"""Run the cell's program on a search's rows."""

from typing import Any

import numpy as np

from ..cpu.compiling import helper
from ..cpu.job import JOB, job_at, schedule_at
from ..cpu.memory import call_kernel, pointer
from .records import TRIALS, edge_at, part_at

_JOB_FIELDS = JOB.itemsize // 8


@helper
def integers_at(address: int) -> Any:
    return pointer(address, np.int32(0))


@helper
def first_trial(search: Any) -> int:
    return search.most_leaves * (1 + search.beam)


@helper
def prepare(search: Any, memory: int) -> None:
    """Write the lane's own job, and the parts of its schedule that never change. Every row has two reads."""
    for field in range(_JOB_FIELDS):
        pointer(memory + search.job, memory)[field] = pointer(search.template, memory)[field]
    job, plan = job_at(memory + search.job, 0), schedule_at(memory + search.schedule, 0)
    job.lanes, job.scratch, job.lane_scratch = 1, memory + search.scratch, search.lane_scratch
    job.schedule, job.inputs, job.categories = memory + search.schedule, search.inputs, memory + search.zeros
    job.output, job.child_rows, job.states = memory + search.scores, search.child_rows, memory + search.states
    plan.lanes, plan.rows = 1, 0
    plan.task_start, plan.tasks = (search.task_start - search.schedule) // 4, (search.tasks - search.schedule) // 4
    plan.read_start, plan.source = (search.read_start - search.schedule) // 4, (search.source - search.schedule) // 4
    plan.input = (search.input - search.schedule) // 4
    plan.node = plan.routine_start = plan.routine_reads = (search.zeros - search.schedule) // 4
    head = first_trial(search) + TRIALS
    for row in range(head + TRIALS + 1):
        integers_at(memory + search.read_start)[row], integers_at(memory + search.zeros)[row] = 2 * row, 0
        integers_at(memory + search.input)[row] = max(row - head, -1)
        integers_at(memory + search.source)[2 * row] = row - TRIALS
    integers_at(memory + search.task_start)[0], integers_at(memory + search.task_start)[1] = 0, 1


@helper
def run(search: Any, memory: int, routine: int, first: int, end: int) -> None:
    task = integers_at(memory + search.tasks)
    task[0], task[1], task[2] = routine, first, end
    call_kernel(search.replay, memory + search.job, 0, 0)


@helper
def is_correct(search: Any, memory: int, left: int, right: int) -> bool:
    """Whether some correct tree has this merge. With no gold, every part is in group 0."""
    group = part_at(memory + search.parts, left).group
    return group >= 0 and group == part_at(memory + search.parts, right).group


@helper
def score_waiting(search: Any, memory: int, count: int) -> None:
    """Give each waiting edge its gain: the score of that merge, and the margin if it is wrong."""
    waiting, source = pointer(memory + search.waiting, memory), integers_at(memory + search.source)
    trial = first_trial(search)
    for start in range(0, count, TRIALS):
        rows = min(TRIALS, count - start)
        for k in range(rows):
            edge = edge_at(memory + search.edges, waiting[start + k])
            source[2 * (trial + k)], source[2 * (trial + k) + 1] = edge.left, edge.right
        run(search, memory, search.merge_routine, trial, trial + rows)
        run(search, memory, search.head_routine, trial + TRIALS, trial + TRIALS + rows)
        for k in range(rows):
            edge, scores = edge_at(memory + search.edges, waiting[start + k]), memory + search.scores
            edge.gain = pointer(scores, 0.0)[k] if search.wide else np.float64(pointer(scores, np.float32(0))[k])
            if not is_correct(search, memory, edge.left, edge.right):
                edge.gain += search.margin
