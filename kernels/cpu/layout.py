"""Where a program's weights and their gradients lie, and how much room and work it needs."""

from typing import Any

import numpy as np

from ..program import Form, Opcode, Program, padded
from . import categories, gradients, matrices, quadratic, symmetry
from .job import PLACE
from .memory import CACHE_LINE
from .product import TILE_ROWS
from .vectors import VECTOR_BYTES

_BLOCK_ROWS = 48  # the most rows that go through a routine together
_CACHE_BYTES = 1 << 18
_LEAST_CREWED = 32_768  # numbers in a weight, for a share of one row's product to repay the exchange
_LEAST_DIVIDED = 100_000
_LAYERS_IN_A_LEVEL = 4  # of a stack, as a guess


class Layout:
    """Sizes count numbers. `work` is the multiply-adds of a node that takes every routine."""

    def __init__(self, program: Program) -> None:
        self.program, self.count = program, self.align(program.dtype)
        self.line = CACHE_LINE // program.dtype.itemsize
        self.gradient_views: list[Any] = []  # shape, offset and strides, for the weights that have a gradient
        self.packed_end, self.packed_size = padded(program.row_weights, self.line), program.row_weights
        self.gradient_size = self.partial_size = self.work = self.spare_rows = self.crewed_size = 0
        steps = program.instructions
        products = steps[np.isin(steps["opcode"], (Opcode.MATMUL, Opcode.MATMUL_TRANSPOSED))]
        sizes = [matrices.scratch_size(size, n, self.count) for size, n in products[["width", "index"]].tolist()]
        self.spare_scratch = max([gradients.SCRATCH_SIZE, program.input_stride, *sizes])
        self.places = np.array([self._place(*weight) for weight in program.weights.tolist()], PLACE)
        self.spare_scratch = padded(self.spare_scratch, self.line) + self.spare_rows
        # Large weights want many rows at a time, and large values want few.
        room = max(_CACHE_BYTES // program.dtype.itemsize, self.work)
        widest = program.scratch + int(program.routines["kept"].max())
        self.block_rows = TILE_ROWS * int(np.clip(room // (TILE_ROWS * max(1, widest)), 2, _BLOCK_ROWS // TILE_ROWS))
        self.work += int((products["width"] * products["depth"]).sum()) // (3 if program.differentiable else 1)

    @staticmethod
    def align(dtype: np.dtype) -> int:
        return VECTOR_BYTES // dtype.itemsize

    def _place(self, form: int, layers: int, rows: int, columns: int, _: int, terms: int, end: int) -> tuple[int, ...]:
        """Make room for the next weight."""
        depth, stride, copies, panel = columns, padded(columns, self.count), max(1, layers), 2 * self.count
        axes, scratch = [(rows, stride), (columns, 1)], 0  # the length and stride of each, in the gradient
        if layers:
            axes, scratch = [(layers, rows * stride), *axes], categories.scratch_size(rows, columns, self.count)
        elif form == Form.QUADRATIC:
            depth, stride = symmetry.pair_count(columns, self.count), columns**2
            axes, scratch = (
                [(rows, stride), (columns, columns), (columns, 1)],
                quadratic.scratch_size(columns, self.count),
            )
            self.spare_rows = max(self.spare_rows, quadratic.ROWS_AT_ONCE * padded(max(rows, columns), self.line))
        size = 0 if form in (Form.ROW, Form.TABLE) else padded(rows, panel) * padded(depth, panel)
        crewed, divided, whole = size >= _LEAST_CREWED, size * copies >= _LEAST_DIVIDED, size * (layers + 1)
        packed = self.packed_end, self.packed_end + whole, size * bool(layers)
        place = 0, *packed, self.gradient_size, self.partial_size, crewed, divided

        self.spare_scratch = max(self.spare_scratch, scratch)
        self.crewed_size += size * crewed * min(copies, _LAYERS_IN_A_LEVEL)
        self.packed_end += 2 * whole
        self.packed_size += size * copies
        self.work += size
        itemsize, (shape, strides) = self.program.dtype.itemsize, zip(*axes, strict=True)
        view = shape, self.gradient_size * itemsize, tuple(itemsize * step for step in strides)
        self.gradient_views.append(view if terms < end else None)
        if terms < end:
            self.gradient_size += padded(copies * rows * stride, self.line)
            if form == Form.QUADRATIC or not divided:
                self.partial_size += padded(copies * rows * padded(depth, panel), self.line)
        return place
