"""Lay out a search's memory and launch it."""

import ctypes
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..cpu.job import JOB
from ..cpu.machine import Machine
from ..cpu.memory import CACHE_LINE, Workspace, address_of
from ..cpu.threads import launch
from ..program import SCHEDULE, padded
from . import records
from .records import SEARCH, TRIALS
from .search import search_kernel

_BUNCH_LEAVES, _BUNCH_EDGES = 512, 4096  # enough for thick steps, and few enough to stay near the core
_SECTIONS = records.SECTIONS.split()
_pack = struct.Struct(f"{SEARCH.itemsize // 8 - 1}qd").pack
_Kernel = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
LEAF, MERGE, HEAD = range(3)


class Problem(NamedTuple):
    """Valid, contiguous arrays. `ids` and `pairs` are int32, and the other integers int64."""

    offsets: np.ndarray
    edge_offsets: np.ndarray
    pairs: np.ndarray
    inputs: np.ndarray
    ids: np.ndarray
    gold: tuple[np.ndarray, np.ndarray, np.ndarray] | None  # each leaf's node; each node's parent, and size
    margin: float
    only_correct: bool
    beam: int


@lru_cache(256)
def _layout(leaves: int, edges: int, beam: int, scratch_bytes: int, state_bytes: int) -> tuple[int, ...]:
    """The bytes of a lane, and then the offset of each section."""
    parts = leaves * (1 + beam)
    rows = parts + 2 * TRIALS + 1
    sizes = {
        "job": JOB.itemsize,
        "schedule": SCHEDULE.itemsize,
        "task_start": 8,
        "tasks": 12,
        "read_start": 4 * rows,
        "source": 8 * rows,
        "input": 4 * rows,
        "zeros": 4 * rows,
        "scratch": scratch_bytes,
        "states": (parts + TRIALS + 1) * state_bytes,
        "scores": 8 * TRIALS,
        "parts": parts * records.PART.itemsize,
        "edges": 2 * beam * edges * records.EDGE.itemsize,
        "waiting": 8 * beam * edges,
        "hypotheses": 2 * beam * leaves * records.HYPOTHESIS.itemsize,
        "choices": beam * records.CHOICE.itemsize,
        "members": leaves * records.MEMBER.itemsize,
    }
    *offsets, total = accumulate((padded(sizes[name], CACHE_LINE) for name in _SECTIONS), initial=0)
    return total, *offsets


class _Launch:
    def __init__(self, problem: Problem, lanes: int, scratch_bytes: int, state_bytes: int) -> None:
        offsets, edge_offsets = problem.offsets, problem.edge_offsets
        self.problem, self.count = problem, len(offsets) - 1
        leaves, edges = offsets.item(-1), edge_offsets.item(-1)
        if self.count == 1:
            self.order = offsets
        else:  # graphs of like size finish together
            sizes = offsets[1:] - offsets[:-1]
            self.order = sizes.argsort(kind="stable")
            leaves = max(min(leaves, _BUNCH_LEAVES // problem.beam), sizes.item(self.order[-1]))
            edges = max(min(edges, _BUNCH_EDGES // problem.beam), int((edge_offsets[1:] - edge_offsets[:-1]).max()))
        self.room = problem.beam, leaves, edges
        self.lanes, self.layout = (
            min(lanes, self.count),
            _layout(leaves, edges, problem.beam, scratch_bytes, state_bytes),
        )
        self.space = Workspace(self.lanes * self.layout[0])

    def section(self, name: str, dtype: Any) -> np.ndarray:
        """Of the first lane, with all that follows it."""
        return self.space.block[self.layout[1 + _SECTIONS.index(name)] : self.layout[0]].view(dtype)

    def run(self, replay: int, template: np.ndarray, *cell: int) -> np.ndarray:
        problem = self.problem
        results = np.zeros(2 * problem.offsets.item(-1) - self.count, records.RESULT)
        arrays = self.order, problem.offsets, problem.edge_offsets, problem.pairs, problem.ids, problem.inputs, results
        record = _pack(
            self.lanes,
            self.space.address,
            self.count,
            *map(address_of, arrays),
            *((0, 0, 0) if problem.gold is None else map(address_of, problem.gold)),
            problem.only_correct,
            replay,
            address_of(template),
            *cell,
            *self.room,
            *self.layout,
            problem.margin,
        )
        launch(search_kernel().address, bytearray(record), 0, 1, self.lanes)
        return results


def search(problem: Problem, machine: Machine, leaf_routine: int, merge_routine: int) -> np.ndarray:
    """A RESULT for each node of each graph's tree. The machine is loaded, and its head gives one number."""
    program, size = machine.program, machine.program.dtype.itemsize
    child_rows = 4 * machine.block_rows
    scratch = machine.spare_scratch + machine.block_rows * program.scratch + child_rows * program.child_scratch
    lanes = machine.lanes(problem.beam * (len(problem.ids) + 2 * len(problem.pairs)))
    cell = leaf_routine, merge_routine, len(program.routines) - 1, size == 8, scratch, child_rows
    job = _Launch(problem, lanes, scratch * size + CACHE_LINE, program.state_stride * size)
    return job.run(machine.kernel, np.frombuffer(machine.job, np.uint8), *cell)


def search_with(problem: Problem, compute: Callable[[int, slice, np.ndarray], np.ndarray | None]) -> np.ndarray:
    """The same search for a cell that has no program. `compute(LEAF, rows, ids)` and `compute(MERGE, rows, pairs)`
    keep those rows' states, and `compute(HEAD, rows, scored rows)` returns scores.
    """
    job = _Launch(problem, 1, 0, 0)
    failures: list[BaseException] = []
    task, ids, scores = job.section("tasks", np.int32), job.section("input", np.int32), job.section("scores", float)
    pairs = job.section("source", np.int32).reshape(-1, 2)

    @_Kernel
    def replay(address: int, phase: int, lane: int) -> None:
        routine, rows = int(task[0]), slice(*task[1:3].tolist())
        try:
            if not failures and rows.stop > rows.start:
                found = compute(routine, rows, (ids[rows], pairs[rows], pairs[rows, 0])[routine])
                if found is not None:
                    scores[: len(found)] = found
        except BaseException as error:  # it cannot pass through compiled code
            failures.append(error)

    address = ctypes.cast(replay, ctypes.c_void_p).value or 0
    results = job.run(address, np.zeros(1, JOB), LEAF, MERGE, HEAD, True, 0, 0)
    if failures:
        raise failures[0]
    return results
