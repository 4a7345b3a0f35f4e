"""Find the instructions before which a block's threads must wait for each other.

The thread that computes a number is fixed by its row, its column and the instruction's width. An instruction that
only meets numbers which the same thread met before needs no barrier, and most of a cell's are of that kind.
"""

from typing import NamedTuple

import numpy as np

from ..program import Opcode, Program, Space

PRODUCTS = (Opcode.LINEAR, Opcode.LINEAR_TRANSPOSED, Opcode.QUADRATIC, Opcode.QUADRATIC_SLOPE)
_NUMBER_BY_NUMBER = (*range(Opcode.LOG + 1), Opcode.DROPOUT, Opcode.WRITE_OUTPUT)


class _Access(NamedTuple):
    buffer: tuple[int, int]
    writes: bool
    columns: tuple[int, int] | None  # if each is met by the thread that owns it; None for any, by any thread

    def races_with(self, other: "_Access") -> bool:
        if self.buffer != other.buffer or not (self.writes or other.writes):
            return False
        if self.columns is None or other.columns is None:
            return True
        apart = self.columns[1] <= other.columns[0] or other.columns[1] <= self.columns[0]
        return not apart and self.columns != other.columns


def _accesses(instruction: np.void) -> set[_Access]:
    opcode, width, found = int(instruction["opcode"]), int(instruction["width"]), set()
    for slot in ("out", "a", "b", "c"):
        space, column, shift, _ = instruction[slot].tolist()
        owned = opcode not in PRODUCTS if slot == "out" else opcode in _NUMBER_BY_NUMBER
        if space not in (Space.NONE, Space.WEIGHTS):
            found.add(_Access((space, column), slot == "out", (shift, shift + width) if owned else None))
    return found


def barriers(program: Program) -> np.ndarray:
    """1 for each instruction that needs a barrier before it."""
    needed = np.zeros(len(program.instructions), np.int32)
    for forward, backward, end in program.routines[["forward", "backward", "end"]].tolist():
        for numbers in (range(forward, backward), range(backward, end)):
            since: set[_Access] = set()
            for number in numbers:
                own = _accesses(program.instructions[number])
                if any(access.races_with(earlier) for access in own for earlier in since):
                    needed[number], since = 1, set()
                since |= own
    return needed
