"""Instructions before they have addresses, and the rewrites that save passes over memory."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rvnn_kernels.program import Opcode, Space

_PRODUCTS = (Opcode.LINEAR, Opcode.LINEAR_TRANSPOSED, Opcode.QUADRATIC, Opcode.QUADRATIC_SLOPE)
_WITH_EFFECTS = (Opcode.MEMORY_OUTER, Opcode.MEMORY_SLOPE)  # each must run exactly once


class Place(NamedTuple):
    space: Space
    column: int
    shift: int
    stride: int


@dataclass(eq=False)
class Buffer:
    """Storage for one value: `width` numbers for each row, or for each child of a row."""

    width: int
    per_child: bool
    place: Place | None = None


class View(NamedTuple):
    buffer: Buffer
    shift: int = 0

    def moved(self, shift: int) -> "View":
        return View(self.buffer, self.shift + shift)


def nowhere(per_child: bool) -> View:
    """The `out` of a step that writes outside the routine."""
    return View(Buffer(0, per_child, Place(Space.NONE, 0, 0, 0)))


@dataclass(eq=False)
class Instruction:
    opcode: Opcode
    width: int
    out: View
    operands: dict[str, View] = field(default_factory=dict)  # under "a", "b" and "c"
    depth: int = 0
    index: int = 0

    def reads(self) -> list[Buffer]:
        return [view.buffer for view in self.operands.values()]


def fused(steps: list[Instruction], needed_later: set[Buffer]) -> list[Instruction]:
    """Fold additions into the products before them, and have steps write straight to where they are copied."""
    reads = Counter([*needed_later, *(buffer for step in steps for buffer in step.reads())])
    writes = Counter(step.out.buffer for step in steps)
    makers: dict[Buffer, Instruction] = {}

    def maker(step: Instruction, slot: str) -> Instruction | None:
        """The step that makes this operand, if it can be done here instead."""
        view = step.operands[slot]
        found = makers.get(view.buffer)
        if found is None or view.shift or view.buffer.width != step.width or view.buffer.place:
            return None
        return found if reads[view.buffer] == 1 or found.opcode == Opcode.READ_CHILD else None

    def rewritten(step: Instruction) -> Instruction:
        if step.opcode == Opcode.COPY and (source := maker(step, "a")):
            return replace(source, out=step.out)
        if step.opcode == Opcode.SUBTRACT and (source := maker(step, "b")) and source.opcode == Opcode.MULTIPLY:
            return Instruction(
                Opcode.MULTIPLY_SUBTRACT, step.width, step.out, source.operands | {"c": step.operands["a"]}
            )
        if (
            step.opcode == Opcode.MULTIPLY
            and (source := maker(step, "b"))
            and source.opcode == Opcode.MULTIPLY_SUBTRACT
        ):
            a, b, c = map(source.operands.__getitem__, "abc")
            if a == b:
                return Instruction(Opcode.SQUASHED_SLOPE, step.width, step.out, step.operands | {"b": b, "c": c})
        if step.opcode == Opcode.ADD:
            for slot, other in ("ab", "ba"):
                source = maker(step, slot)
                if source and source.opcode in (Opcode.MULTIPLY, *_PRODUCTS):
                    if "c" in source.operands:
                        continue
                    opcode = Opcode.MULTIPLY_ADD if source.opcode == Opcode.MULTIPLY else source.opcode
                    return replace(
                        source, opcode=opcode, out=step.out, operands=source.operands | {"c": step.operands[other]}
                    )
        return step

    result = []
    for step in map(rewritten, steps):
        result.append(step)
        if writes[step.out.buffer] == 1 and step.opcode not in _WITH_EFFECTS:
            makers[step.out.buffer] = step
    return _without_dead(result, needed_later)


def _without_dead(steps: list[Instruction], needed_later: set[Buffer]) -> list[Instruction]:
    needed, alive = set(needed_later), []
    for step in reversed(steps):
        if step.out.buffer.place or step.out.buffer in needed or step.opcode in _WITH_EFFECTS:
            needed.update(step.reads())
            alive.append(step)
    return alive[::-1]
