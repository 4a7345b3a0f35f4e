"""Where a program's packed weights and their gradients lie on the card, and how the grid shares its work."""

import numpy as np

from ..program import Form, Opcode, Program, padded
from .barriers import PRODUCTS
from .records import OUTER_COLUMNS, PANEL, PLACE

# One block reads a routine's weights once a level. Beyond this, that takes longer than the grid's barriers do.
WIDE_BYTES = 640 << 10
# In a wide program, routines with less than this still run block by block.
SPREAD_BYTES = 64 << 10
_MOST_SPLITS = 64


class Layout:
    """Sizes and offsets count numbers. `blocks` is how many blocks of the gradient kernel fill the card."""

    def __init__(self, program: Program, blocks: int) -> None:
        self.places = np.zeros(len(program.weights), PLACE)
        self.gradients: list[tuple[tuple[int, ...], int] | None] = []  # shape and offset
        self.packed_size = padded(program.row_weights, PANEL)
        self.gradient_size = self.partial_size = self.outer_blocks = self.largest = 0
        self._panels: dict[tuple[int, bool], int] = {}  # their sizes, by weight and whether they are transposed
        self._products = [
            (index, opcode in (Opcode.LINEAR_TRANSPOSED, Opcode.QUADRATIC_SLOPE)) if opcode in PRODUCTS else None
            for opcode, index in program.instructions[["opcode", "index"]].tolist()
        ]
        for w, (form, _, rows, columns, _, terms, end) in enumerate(program.weights.tolist()):
            quadratic = form == Form.QUADRATIC
            features = (columns + 1) // 2 * (columns + 1) if quadratic else columns  # pairs.cuh lists them
            shape = (rows, columns, columns) if quadratic else (rows, columns)
            size = rows * columns * (columns if quadratic else 1)
            panels = self._pack(w, False, features * padded(rows, PANEL))
            transposed_panels = self._pack(w, True, size // columns * padded(columns, PANEL))
            height = 8 if rows <= 8 else 32 if rows <= 32 else 64
            tiles = -(-rows // height) * -(-features // OUTER_COLUMNS)
            splits = min(_MOST_SPLITS, -(-blocks // tiles)) if terms < end else 0
            gradient = self.gradient_size, self.partial_size, self.outer_blocks, splits, height
            self.places[w] = 0, features, panels, transposed_panels, *gradient
            self.gradients.append((shape, self.gradient_size) if splits else None)
            self.gradient_size += padded(size, PANEL) if splits else 0
            self.partial_size += splits * rows * features
            self.outer_blocks += splits * tiles
            self.largest = max(self.largest, size)

        loads = program.dtype.itemsize * np.array(
            [
                max(self._load(forward, backward), self._load(backward, end))
                for forward, backward, end in program.routines[["forward", "backward", "end"]].tolist()
            ]
        )
        self.wide = bool(loads.max() > WIDE_BYTES)
        self.spread = (self.wide & (loads > SPREAD_BYTES)).astype(np.int32)

    def _pack(self, weight: int, transposed: bool, size: int) -> int:
        if (weight, transposed) not in self._products:
            return -1
        self._panels[weight, transposed] = size
        self.packed_size += size
        return self.packed_size - size

    def _load(self, start: int, stop: int) -> int:
        return sum(self._panels[product] for product in self._products[start:stop] if product)
