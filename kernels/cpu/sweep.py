"""A forward pass of a small cell, where scheduling costs as much as computing, and on few trees Python more than both.

In one call, each thread schedules and runs its own trees, a cacheful at a time, and never waits for another.
"""

import struct
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from ..program import SCHEDULE, Schedule, integers, padded
from . import levels, schedules
from .compiling import compile_kernel, helper
from .job import JOB, REQUEST, ROOTS, job_at, request_at, schedule_at
from .machine import Machine
from .memory import CACHE_LINE, Workspace, address_of, address_or_none, call_kernel, pointer, record_reader, warm_empty
from .replay import STAGES
from .threads import launch

_FEWEST_NODES, _MOST_NODES, _GROUP_BYTES = 128, 2048, 1 << 20  # of a group, and of its states
_SWEEP = integers(
    "refused lanes memory trees offsets arity ids inputs table_rows categories output "
    # These are fixed. The last five are places in a lane's memory.
    "group_nodes scheduler replay job request result_bytes schedule own_offsets space pass_start lane_bytes"
)
_sweep_at, _pack = record_reader(_SWEEP), struct.Struct(f"{_SWEEP.itemsize // 8}q").pack
_JOB_BYTES, _REQUEST_BYTES = JOB.itemsize, REQUEST.itemsize


@helper
def _copy(out: int, source: int, size: int) -> None:
    for field in range(size // 8):
        pointer(out, out)[field] = pointer(source, out)[field]


def _sweep(address: int, phase: int, lane: int) -> None:
    sweep = _sweep_at(address, 0)
    own = sweep.memory + lane * sweep.lane_bytes
    _copy(own, sweep.job, _JOB_BYTES)
    _copy(own + _JOB_BYTES, sweep.request, _REQUEST_BYTES)
    job, request = job_at(own, 0), request_at(own + _JOB_BYTES, 0)
    job.scratch, job.states = own + sweep.pass_start, own + sweep.pass_start + job.states - job.scratch
    job.schedule = request.out = own + sweep.schedule
    job.inputs, request.table_rows = sweep.inputs, sweep.table_rows
    request.offsets, request.memory = own + sweep.own_offsets, own + sweep.space
    offsets, rebased, tree = pointer(sweep.offsets, address), pointer(request.offsets, address), 0
    start, end = offsets[sweep.trees] * lane // sweep.lanes, offsets[sweep.trees] * (lane + 1) // sweep.lanes
    while offsets[tree] < start:
        tree += 1
    while offsets[tree] < end:
        first, node, rebased[0] = tree, offsets[tree], 0
        while offsets[tree] < min(end, node + sweep.group_nodes):
            tree += 1
            rebased[tree - first] = offsets[tree] - node
        request.trees, request.arity, request.ids = tree - first, sweep.arity + 4 * node, sweep.ids + 4 * node
        job.categories = request.categories = sweep.categories + 4 * node if sweep.categories else 0
        call_kernel(sweep.scheduler, own + _JOB_BYTES, 0, 0)
        if schedule_at(job.schedule, 0).refused >= 0:
            sweep.refused = -1
            return
        job.output = sweep.output + (first if request.scored == ROOTS else node) * sweep.result_bytes
        for stage in range(STAGES):
            call_kernel(sweep.replay, own, stage, 0)


@cache
def _kernel() -> Any:
    return compile_kernel(_sweep, "the pass over many trees")


class Sweep:
    """For a machine that `suits`, with its head at the nodes or the roots."""

    def __init__(self, machine: Machine, choice: np.ndarray, flags: np.ndarray, scored: int) -> None:
        self.machine, self.choice, self.flags, self.scored = machine, choice, flags, scored
        fitting = _GROUP_BYTES // (machine.program.state_stride * machine.program.dtype.itemsize)
        self.group = min(max(fitting, _FEWEST_NODES), _MOST_NODES)
        self.kernel, self.usual = _kernel().address, self._layout(self.group, self.group)

    @staticmethod
    def suits(machine: Any) -> bool:
        return type(machine) is Machine and not machine.crewed_size

    def _layout(self, largest_tree: int, widest: int) -> tuple[list[int], Any]:
        """The record's fixed fields, and what they point to."""
        machine, most, header = self.machine, self.group + largest_tree, np.zeros(1, SCHEDULE)
        header["lanes"], header["rows"], header["widest"] = 1, most, widest
        unset, program = np.zeros(1), machine.program
        done = machine.prepare_forward(Schedule(header.view(np.int32)), unset, None, 0, None, None, 1)
        request = schedules.request(unset, unset, unset, self.choice, self.flags, 0, 1, self.scored, False, False)
        length, room = schedules.room(most, len(self.flags), 1, False)
        sizes = _JOB_BYTES + _REQUEST_BYTES, 4 * length, 8 * (most + 1), room, done.needs[0].size
        templates = [np.frombuffer(record) for record in (done.job, request)]
        fields = [self.group, levels.scheduler().address, machine.kernel, *map(address_of, templates)]
        places = accumulate(padded(size, CACHE_LINE) + CACHE_LINE for size in sizes)
        return [*fields, program.output_width * program.dtype.itemsize, *places], templates

    def __call__(
        self, offsets: np.ndarray, arity: np.ndarray, ids: np.ndarray, inputs: np.ndarray, categories: np.ndarray | None
    ) -> np.ndarray | None:
        """The head's results, or None if the scheduler refuses a node. The machine is loaded."""
        nodes, trees, program, (fixed, _kept) = len(arity), len(offsets) - 1, self.machine.program, self.usual
        if nodes > self.group and (largest := int((offsets[1:] - offsets[:-1]).max())) > self.group:
            fixed, _kept = self._layout(largest, int(arity.max()))
        lanes = 1 if trees == 1 else min(self.machine.lanes(nodes), trees)
        output = warm_empty((trees if self.scored == ROOTS else nodes, program.output_width), program.dtype)
        memory, chosen = Workspace(lanes * fixed[-1]), address_or_none(categories)
        arrays = address_of(offsets), address_of(arity), address_of(ids), address_of(inputs)
        record = bytearray(
            _pack(0, lanes, memory.address, trees, *arrays, len(inputs), chosen, address_of(output), *fixed)
        )
        launch(self.kernel, record, 0, 1, lanes)
        return None if record[0] else output
