"""Load a program on the GPU and run passes with it. No call here waits for the card."""

import struct
from collections.abc import Callable, Sequence
from operator import is_not
from typing import Any

import numpy as np

from ..program import Program, Schedule
from .barriers import barriers
from .layout import Layout
from .records import CHUNK_ROWS, JOB, PANEL, THREADS, TILE_OUTPUTS
from .runtime import allocate, cupy, kernel, lay_out, upload

_NAMES = JOB.names or ()
_NODES_PER_LANE = 24  # fewer than a sentence has, so that a small batch gets a block for each tree
_ROWS_PER_SPLIT = 128
_NO_ARRIVALS = np.zeros(1, np.int64)  # the grid barrier's counter
_NOTHING = np.zeros(0, np.int32)
_ROWS = np.dtype(np.int32)


def _setter(first: str, last: str) -> Callable[..., None]:
    """A function of (job, values...) that fills a run of fields."""
    start = _NAMES.index(first)
    pack_into = struct.Struct(f"{_NAMES.index(last) - start + 1}q").pack_into
    return lambda job, *values: pack_into(job, 8 * start, *values)


_set_forward, _set_backward = _setter("schedule", "kept"), _setter("output_errors", "splits")
_set_places = _setter("places", "places")


class Pass:
    """One forward pass: its output, and all that the backward pass will need."""

    __slots__ = ("blocks", "job", "needs", "output", "schedule", "uploaded")

    def __init__(
        self, job: bytearray, blocks: int, schedule: Schedule, uploaded: Any, output: Any, needs: tuple
    ) -> None:
        self.job, self.blocks, self.output, self.needs = job, blocks, output, needs
        self.schedule, self.uploaded = schedule, uploaded

    def touched_rows(self) -> Any:
        """That section of the schedule, in the card's copy."""
        start = len(self.schedule.array) - len(self.schedule.section("touched_rows"))
        return cupy().ndarray((self.schedule.touched,), _ROWS, self.uploaded + start * _ROWS.itemsize)


class Machine:
    """A program with its packed weights. It takes and gives CuPy arrays; targets may also be on the host."""

    has_lane_opcodes = False

    @staticmethod
    def align(dtype: np.dtype) -> int:
        return 32 // dtype.itemsize  # a sector of the caches

    def __init__(self, program: Program) -> None:
        self.program, self.itemsize = program, program.dtype.itemsize
        self.replay = kernel("replay", program.dtype, cooperative=True)
        self.outer, self.total, self.pack = (kernel(name, program.dtype) for name in ("outer", "total", "pack"))
        self.layout = layout = Layout(program, self.outer.resident)
        self.kept = program.routines[["kept", "child_kept"]].tolist()
        self.packed = allocate(layout.packed_size * self.itemsize)
        tables = {name: getattr(program, name) for name in ("instructions", "routines", "weights")}
        tables |= {"barriers": barriers(program), "spread": layout.spread}
        self.tables, starts = upload(list(tables.values()))
        fixed = {name: self.tables.ptr + start for name, start in zip(tables, starts, strict=True)}
        fixed |= {"weight_count": len(program.weights), "packed": self.packed.ptr, "node_scratch": program.scratch}
        self.job = bytearray(np.array(tuple(fixed.get(name, getattr(program, name, 0)) for name in _NAMES), JOB).data)
        self.sources: Sequence[Any] = ()
        self.places = None

    def lanes(self, nodes: int, trees: int) -> int:
        """A narrow cell gives each block whole trees. A wide one has a single lane, which the whole grid shares."""
        return 1 if self.layout.wide else max(1, min(self.replay.resident, nodes // _NODES_PER_LANE))

    def load(self, weights: Sequence[Any]) -> None:
        """Pack the weights, which have the program's shapes and dtype."""
        if not weights:
            return
        if len(weights) != len(self.sources) or any(map(is_not, weights, self.sources)):
            self.sources = [weight if weight.flags.c_contiguous else weight.copy(order="C") for weight in weights]
            self.layout.places["source"] = [weight.data.ptr for weight in self.sources]
            self.places, _ = upload([self.layout.places])
            _set_places(self.job, self.places.ptr)
        self.pack((min(self.pack.resident, -(-self.layout.largest // PANEL**2)), len(weights)), self.job)

    def forward(self, schedule: Schedule, inputs: Any, targets: Any, seed: int, categories: np.ndarray | None) -> Pass:
        program, size, wide = self.program, self.itemsize, self.layout.wide
        blocks = self.replay.resident if wide else min(schedule.lanes, self.replay.resident)
        from_host = isinstance(targets, np.ndarray)
        extras = targets if from_host else _NOTHING, _NOTHING if categories is None else categories
        uploaded, sent = upload([schedule.array[: schedule.length], _NO_ARRIVALS, *extras])
        *starts, total = lay_out(
            blocks * CHUNK_ROWS * program.scratch * size,
            schedule.reads * program.child_scratch * size,
            blocks * TILE_OUTPUTS * size * wide,
            schedule.rows * program.state_stride * size,
            schedule.kept_size(self.kept) * size,
        )
        space, results = allocate(total), allocate(schedule.head_rows * program.output_width * size)
        job, base, address = self.job.copy(), space.ptr, uploaded.ptr
        _set_forward(
            job,
            address,
            address + sent[1],
            inputs.data.ptr,
            address + sent[2] if from_host else 0 if targets is None else targets.data.ptr,
            address + sent[3],
            results.ptr,
            seed,
            *[base + start for start in starts],
        )
        self.replay((blocks,), job)
        output = cupy().ndarray((schedule.head_rows, program.output_width), program.dtype, results)
        return Pass(job, blocks, schedule, uploaded, output, (space, inputs, targets, self.places))

    def backward(self, done: Pass, errors: Any) -> tuple[list[Any], Any]:
        """From the output's errors, the gradient of each weight, and of each touched input row."""
        program, schedule, layout, size = self.program, done.schedule, self.layout, self.itemsize
        *starts, total = lay_out(
            schedule.reads * program.state_stride * size,
            schedule.rows * program.input_stride * size,
            layout.partial_size * size,
        )
        row_numbers, rows_start = schedule.touched * program.input_width, layout.gradient_size * size
        space, block, job = allocate(total), allocate(rows_start + row_numbers * size), done.job.copy()
        splits = -(-(schedule.rows + schedule.head_rows) // _ROWS_PER_SPLIT)
        addresses = [space.ptr + start for start in starts]
        _set_backward(job, errors.data.ptr, *addresses, block.ptr, block.ptr + rows_start, splits)
        self.replay((done.blocks,), job)
        if layout.outer_blocks:
            self.outer((layout.outer_blocks,), job)
        blocks = min(self.total.resident, max(layout.largest, row_numbers) // THREADS + 1)
        self.total((blocks, len(layout.gradients) + 1), job)
        dtype, view = program.dtype, cupy().ndarray
        weights = [found and view(found[0], dtype, block + found[1] * size) for found in layout.gradients]
        return weights, view((schedule.touched, program.input_width), dtype, block + rows_start)
