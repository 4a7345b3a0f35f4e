"""A frame says where each Space lies for one block of rows, which turns an operand into a pointer."""

from typing import Any

from ..program import Space
from .compiling import helper
from .job import routine_at, schedule_at, section
from .memory import at, pointer

FRAME_SIZE = 4 * len(Space)


@helper
def _set(frame: Any, space: Any, address: int, offset: int, rows: int, first: int) -> None:
    entry = at(frame, 4 * space.value)
    entry[0], entry[1], entry[2], entry[3] = address, offset, rows, first


@helper
def set_frame(frame: Any, job: Any, routine: int, row: int, lane: int) -> None:
    """Point the frame at the block of `routine` that starts at `row`."""
    plan = schedule_at(job.schedule, 0)
    rows, reads = section(job, plan.routine_start), section(job, plan.routine_reads)
    read = section(job, plan.read_start)[row]
    kept = 0
    for r in range(routine + 1):
        _set(frame, Space.KEPT, job.kept, kept, rows[r + 1] - rows[r], row - rows[r])
        kept += (rows[r + 1] - rows[r]) * routine_at(job.routines, r).kept
        _set(frame, Space.CHILD_KEPT, job.kept, kept, reads[r + 1] - reads[r], read - reads[r])
        kept += (reads[r + 1] - reads[r]) * routine_at(job.routines, r).child_kept
    scratch = lane * job.lane_scratch + job.spare_scratch
    _set(frame, Space.NONE, job.packed, 0, 0, 0)
    _set(frame, Space.SCRATCH, job.scratch, scratch, job.block_rows, 0)
    _set(frame, Space.CHILD_SCRATCH, job.scratch, scratch + job.block_rows * job.node_scratch, job.child_rows, 0)
    _set(frame, Space.STATES, job.states, 0, 0, row)
    _set(frame, Space.MESSAGES, job.messages, read * job.state_stride, 0, 0)
    _set(frame, Space.INPUT_ERRORS, job.input_errors, 0, 0, row)
    _set(frame, Space.WEIGHTS, job.packed, 0, 0, 0)


@helper
def locate(frame: Any, operand: Any, like: Any) -> Any:
    entry = at(frame, 4 * operand.space)
    return at(pointer(entry[0], like), entry[1] + operand.column * entry[2] + entry[3] * operand.stride + operand.shift)
