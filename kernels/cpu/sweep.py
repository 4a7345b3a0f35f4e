"""A forward pass of a small cell over many trees, where scheduling costs as much as computing.

Each thread schedules and runs its own trees, a cacheful at a time, and never waits for another.
"""

import struct
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from ..program import SCHEDULE, Schedule, integers, padded
from . import levels
from .compiling import compile_kernel, helper
from .job import JOB, job_at, schedule_at
from .machine import Machine
from .memory import CACHE_LINE, Workspace, address_of, call_kernel, pointer, record_reader
from .replay import STAGES
from .threads import get_threads, launch

_GROUP_NODES, _MOST_WORK = 2048, 16_384
_SWEEP = integers(
    "refused lanes memory lane_bytes scheduler replay job request schedule offsets space pass_start itemsize"
)
_sweep_at, _pack = record_reader(_SWEEP), struct.Struct(f"{_SWEEP.itemsize // 8}q").pack
_JOB_BYTES, _REQUEST_BYTES = JOB.itemsize, levels.REQUEST.itemsize


def suits(machine: Any, nodes: int, trees: int) -> bool:
    return nodes >= 2 * _GROUP_NODES and type(machine) is Machine and machine.work <= _MOST_WORK and trees >= 32


@helper
def _copy(out: int, source: int, size: int) -> None:
    for field in range(size // 8):
        pointer(out, out)[field] = pointer(source, out)[field]


def _sweep(address: int, phase: int, lane: int) -> None:
    sweep = _sweep_at(address, 0)
    own = sweep.memory + lane * sweep.lane_bytes
    _copy(own, sweep.job, _JOB_BYTES)
    _copy(own + _JOB_BYTES, sweep.request, _REQUEST_BYTES)
    job, request = job_at(own, 0), levels.request_at(own + _JOB_BYTES, 0)
    whole, asked = job_at(sweep.job, 0), levels.request_at(sweep.request, 0)
    job.scratch, job.states = own + sweep.pass_start, own + sweep.pass_start + whole.states - whole.scratch
    job.schedule = request.out = own + sweep.schedule
    request.offsets, request.memory = own + sweep.offsets, own + sweep.space
    offsets, rebased, tree = pointer(asked.offsets, address), pointer(request.offsets, address), 0
    start, end = offsets[asked.trees] * lane // sweep.lanes, offsets[asked.trees] * (lane + 1) // sweep.lanes
    while offsets[tree] < start:
        tree += 1
    while offsets[tree] < end:
        first, node, rebased[0] = tree, offsets[tree], 0
        while offsets[tree] < min(end, node + _GROUP_NODES):
            tree += 1
            rebased[tree - first] = offsets[tree] - node
        request.trees, request.arity, request.ids = tree - first, asked.arity + 4 * node, asked.ids + 4 * node
        call_kernel(sweep.scheduler, own + _JOB_BYTES, 0, 0)
        if schedule_at(job.schedule, 0).refused >= 0:
            sweep.refused = 1
            return
        job.categories = whole.categories + 4 * node
        job.output = (
            whole.output + (first if asked.scored == levels.ROOTS else node) * job.output_width * sweep.itemsize
        )
        for stage in range(STAGES):
            call_kernel(sweep.replay, own, stage, 0)


@cache
def _kernel() -> Any:
    return compile_kernel(_sweep, "the pass over many trees")


def sweep(
    machine: Machine,
    offsets: np.ndarray,
    arity: np.ndarray,
    ids: np.ndarray,
    choice: np.ndarray,
    flags: np.ndarray,
    inputs: np.ndarray,
    categories: np.ndarray | None,
    scored: int,
) -> np.ndarray | None:
    """The head's results at the nodes or the roots, or None if the scheduler refuses a node. The machine is loaded."""
    most, lanes = _GROUP_NODES + int((offsets[1:] - offsets[:-1]).max()), get_threads()
    header = np.zeros(1, SCHEDULE)
    header["lanes"], header["rows"], header["widest"] = 1, most, arity.max()
    header["head_rows"] = len(offsets) - 1 if scored == levels.ROOTS else len(arity)
    done = machine.prepare_forward(Schedule(header.view(np.int32)), inputs, None, 0, categories, None, 1)
    request = levels.request(offsets, arity, ids, choice, flags, len(inputs), 1, scored, False, False)
    length, room = levels.room(most, len(flags), 1, False)
    sizes = _JOB_BYTES + _REQUEST_BYTES, 4 * length, 8 * (most + 1), room, done.needs[0].size
    *starts, lane_bytes = accumulate(padded(size, CACHE_LINE) + CACHE_LINE for size in sizes)
    memory, templates = Workspace(lanes * lane_bytes), [np.frombuffer(record) for record in (done.job, request)]
    kernels = levels.scheduler().address, machine.kernel
    record = bytearray(
        _pack(0, lanes, memory.address, lane_bytes, *kernels, *map(address_of, templates), *starts, inputs.itemsize)
    )
    launch(_kernel().address, record, 0, 1, lanes)
    return None if any(record[:8]) else done.output
