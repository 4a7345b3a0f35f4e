"""Load a program on the CPU and run passes with it."""

import math
import struct
from collections.abc import Callable, Sequence
from operator import is_not
from typing import Any

import numpy as np

from ..program import Program, Schedule
from .job import JOB
from .layout import Layout
from .memory import CACHE_LINE, Workspace, address_of, address_or_none, aligned_zeros, warm_empty
from .packing import pack_kernel
from .replay import GRADIENTS, PHASES, STAGES, replay_kernel
from .threads import get_threads, launch
from .weighted import weighted_kernel

_NAMES = JOB.names or ()


def _setter(first: str, last: str) -> Callable[..., None]:
    """A function of (job, offset, values...) that fills a run of fields."""
    return struct.Struct(f"{_NAMES.index(last) - _NAMES.index(first) + 1}q").pack_into


_set_scratch, _set_forward = _setter("board", "lane_scratch"), _setter("board", "memory")
_set_backward, _BACKWARD = _setter("output_errors", "row_gradients"), 8 * _NAMES.index("output_errors")
_WORK_PER_LANE = 400_000  # multiply-adds that repay waking a thread
_PACKED_PER_LANE = 16_384
_NUMBERS_PER_TREE = 50_000  # with more in the weights than this for each tree, levels are too thin for lanes
_WORK_PER_NODE = 1_000  # what the rest of a node costs, in the same unit


class Pass:
    """One forward pass: its output, and all that the backward pass will need."""

    __slots__ = ("crew", "job", "needs", "output", "schedule")

    def __init__(self, job: bytearray, crew: int, schedule: Schedule, output: np.ndarray, needs: tuple) -> None:
        self.job, self.crew, self.schedule, self.output, self.needs = job, crew, schedule, output, needs


class Machine(Layout):
    """A program with its packed weights. Passes may run from several threads at once."""

    has_lane_opcodes = True

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.kernel = replay_kernel(program.dtype).address
        self.kept = program.routines[["kept", "child_kept"]].tolist()
        self.packed = aligned_zeros(self.packed_end, program.dtype)
        self.sources: Sequence[np.ndarray] = ()
        fixed = {
            "instructions": program.instructions.ctypes.data,
            "routines": program.routines.ctypes.data,
            "weights": program.weights.ctypes.data,
            "places": self.places.ctypes.data,
            "weight_count": len(program.weights),
            "packed": self.packed.ctypes.data,
            "spare_scratch": self.spare_scratch,
            "spare_rows": self.spare_rows,
            "weighted": weighted_kernel(program.dtype).address,
            "partial_size": self.partial_size,
            "block_rows": self.block_rows,
            "node_scratch": program.scratch,
        }
        self.job = bytes(np.array(tuple(fixed.get(name, getattr(program, name, 0)) for name in _NAMES), JOB))

    def crew(self) -> int:
        """The threads of a pass that has one lane."""
        return get_threads() if self.crewed_size else 1

    def lanes(self, nodes: int, trees: float = math.inf) -> int:
        if self.crewed_size and (trees < get_threads() or trees * _NUMBERS_PER_TREE < self.crewed_size):
            return 1
        return max(1, min(get_threads(), nodes * (self.work + _WORK_PER_NODE) // (2 * _WORK_PER_LANE)))

    def load(self, weights: Sequence[np.ndarray]) -> None:
        """Pack the weights, which have the program's shapes and dtype."""
        if len(weights) != len(self.sources) or any(map(is_not, weights, self.sources)):
            self.sources = [np.asarray(weight, order="C") for weight in weights]
            self.places["source"] = [weight.ctypes.data for weight in self.sources]
        kernel, job, lanes, _space = self.prepare_packing()
        launch(kernel, job, 0, 1, lanes)

    def prepare_packing(self) -> tuple[int, bytearray, int, Workspace]:
        lanes = max(1, min(get_threads(), self.packed_size // _PACKED_PER_LANE))
        space, job = Workspace(lanes * self.spare_scratch * self.program.dtype.itemsize), bytearray(self.job)
        _set_scratch(job, 0, 0, 1, lanes, space.address, self.spare_scratch)
        return pack_kernel(self.program.dtype).address, job, lanes, space

    def forward(
        self,
        schedule: Schedule,
        inputs: np.ndarray,
        targets: np.ndarray | None,
        seed: int,
        categories: np.ndarray | None,
        memory: Any = None,
    ) -> Pass:
        done = self.prepare_forward(schedule, inputs, targets, seed, categories, memory, self.crew())
        launch(self.kernel, done.job, 0, STAGES, schedule.lanes, done.crew)
        return done

    def backward(self, done: Pass, errors: np.ndarray) -> tuple[list[np.ndarray | None], np.ndarray]:
        """From the output's errors, the gradient of each weight, and of each touched input row."""
        weights, rows, _space = self.prepare_backward(done, errors)
        if done.crew == 1:
            launch(self.kernel, done.job, STAGES, PHASES, done.schedule.lanes)
        else:
            launch(self.kernel, done.job, STAGES, GRADIENTS, 1, done.crew)
            launch(self.kernel, done.job, GRADIENTS, PHASES, done.crew)
        return weights, rows

    def prepare_forward(
        self,
        schedule: Schedule,
        inputs: np.ndarray,
        targets: np.ndarray | None,
        seed: int,
        categories: np.ndarray | None,
        memory: Any,
        crew: int,
    ) -> Pass:
        program, size = self.program, self.program.dtype.itemsize
        child_rows = max(4 * self.block_rows, schedule.widest)
        scratch = self.spare_scratch + self.block_rows * program.scratch + child_rows * program.child_scratch
        scratch += -scratch % self.line
        states = max(schedule.lanes, crew) * scratch * size
        crew = crew if schedule.lanes == 1 else 1
        kept = states + schedule.rows * program.state_stride * size
        space = Workspace(kept + schedule.kept_size(self.kept) * size if program.differentiable else kept)
        output = warm_empty((schedule.head_rows, program.output_width), program.dtype)
        job = bytearray(self.job)
        _set_forward(
            job,
            0,
            0,
            crew,
            schedule.lanes,
            space.address,
            scratch,
            address_of(schedule.array),
            address_of(inputs),
            address_or_none(targets),
            address_or_none(categories),
            address_of(output),
            seed,
            child_rows,
            space.address + states,
            space.address + kept,
            0 if memory is None else memory.address,
        )
        return Pass(job, crew, schedule, output, (space, inputs, targets, categories, memory))

    def prepare_backward(self, done: Pass, errors: np.ndarray) -> tuple[list[Any], np.ndarray, Workspace]:
        program, schedule, size = self.program, done.schedule, self.program.dtype.itemsize
        messages = schedule.lanes * self.partial_size * size
        input_errors = messages + schedule.reads * program.state_stride * size
        space = Workspace(input_errors + schedule.rows * program.input_stride * size)
        total = self.gradient_size + schedule.touched * program.input_width * bool(program.input_stride)
        block = warm_empty((total + 2 * self.line,), program.dtype)
        address = address_of(block)
        start = -address % CACHE_LINE
        address += start
        _set_backward(
            done.job,
            _BACKWARD,
            address_of(errors),
            space.address + messages,
            space.address + input_errors,
            space.address,
            address,
            address + self.gradient_size * size,
        )
        dtype, view = program.dtype, np.ndarray
        weights = [found and view(found[0], dtype, block, start + found[1], found[2]) for found in self.gradient_views]
        shape = schedule.touched * bool(program.input_stride), program.input_width
        return weights, view(shape, dtype, block, start + self.gradient_size * size), space
