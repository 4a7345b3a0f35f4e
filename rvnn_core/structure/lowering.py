"""Turn a recording into a program for the kernels: give every value a place, and every step its integers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rvnn_kernels.program import INSTRUCTION, ROUTINE, WEIGHT, Opcode, Program, Space, padded

from ..autodiff.shaping import Assemble, Reshape, Transpose
from .categories import Pick
from .instructions import Buffer, Instruction, Place, View, fused, nowhere
from .recording import Recording, Routine
from .symbols import ChildState, Input, Symbol
from .translation import WIDE, Translator
from .weights import WeightTable


class Lowering:
    """`program` takes the arrays of `weights`, in that order. Raises UnsupportedOp."""

    def __init__(self, recording: Recording, align: int, lane_opcodes: bool) -> None:
        mode, self.align, self.lane_opcodes = recording.mode, align, lane_opcodes
        heard = {part for _, part in recording.routines[-1].messages}
        self.unheard = set(range(len(recording.state_shapes))) - heard if lane_opcodes else set()  # by the head
        self.table = WeightTable(mode.dtype, align)
        self.part_sizes = [math.prod(shape) for shape in recording.state_shapes]
        *nodes, _ = recording.routines
        self.part_rooms = [self._room_for([own.results[k] for own in nodes], n) for k, n in enumerate(self.part_sizes)]
        *self.part_shifts, self.state_stride = accumulate(self.part_rooms, initial=0)
        self.input_width, self.output_width = math.prod(mode.input_shape), recording.routines[-1].results[0].size
        self.input_stride = self._room_for([own.input_error for own in nodes], self.input_width) * mode.input_gradient
        self.differentiable = mode.differentiable
        self.instructions: list[tuple] = []
        self.terms: dict[int, list[Instruction]] = defaultdict(list)
        self.scratch = [0, 0]
        last = len(recording.routines) - 1
        routines = [self._routine(routine, r, r == last) for r, routine in enumerate(recording.routines)]
        weights = [(*layout, *self._encode(self.terms[w])) for w, layout in enumerate(self.table.layouts)]
        self.weights = self.table.symbols
        self.program = Program(
            dtype=mode.dtype,
            differentiable=mode.differentiable,
            instructions=np.array(self.instructions, INSTRUCTION),
            routines=np.array(routines, ROUTINE),
            weights=np.array(weights, WEIGHT),
            state_stride=self.state_stride,
            input_width=self.input_width,
            input_stride=self.input_stride,
            target_width=math.prod(mode.target_shape or ()),
            output_width=self.output_width,
            scratch=self.scratch[0],
            child_scratch=self.scratch[1],
            row_weights=self.table.row_length,
        )

    def _room_for(self, values: list[Symbol | None], width: int) -> int:
        """Enough to assemble any of these in place, though its last piece is written in whole vectors."""
        starts = [value.op.starts[-1] for value in values if value is not None and isinstance(value.op, Assemble)]
        return padded(width, self.align) + self.align * any(start % self.align for start in starts)

    def _routine(self, routine: Routine, number: int, is_head: bool) -> tuple[int, ...]:
        translator = Translator(self.table, self.part_shifts, is_head, self.unheard, self.lane_opcodes)
        translator.translate(routine.forward())
        if is_head:
            translator.emit(
                Opcode.WRITE_OUTPUT, self.output_width, nowhere(False), translator.views[routine.results[0]]
            )
        else:
            for result_part, shift, room in zip(routine.results, self.part_shifts, self.part_rooms, strict=True):
                place = Place(Space.STATES, 0, shift, self.state_stride)
                self._deliver(translator, result_part, result_part.size, False, place, room)
        forward = translator.take_steps()
        if self.differentiable:
            self._backward(translator, routine)
        terms = [pair for weight, term in routine.terms for pair in translator.term(weight, term, number)]
        backward = translator.take_steps()
        for weight, step in terms:
            self.terms[weight].append(step)

        kept = {buffer for _, step in terms for buffer in step.reads()}
        backward = fused(backward, kept)
        kept |= {buffer for step in backward for buffer in step.reads()} & {step.out.buffer for step in forward}
        forward = fused(forward, kept)
        kept_widths = self._allocate(forward + backward, kept)
        return self._encode(forward)[0], *self._encode(backward), *kept_widths

    def _backward(self, translator: Translator, routine: Routine) -> None:
        translator.translate(_worth_rereading(routine.forward()) + routine.backward())
        positions: Sequence[int | None] = [None] if routine.children is None else range(routine.children)
        for position in () if self._sent_as_one(translator, routine) else positions:
            for part, (size, shift) in enumerate(zip(self.part_sizes, self.part_shifts, strict=True)):
                if translator.is_head and part in self.unheard:
                    continue
                shift += (position or 0) * self.state_stride
                place = Place(Space.MESSAGES, 0, shift, (routine.children or 1) * self.state_stride)
                self._deliver(
                    translator,
                    routine.messages.get((position, part)),
                    size,
                    position is None,
                    place,
                    self.part_rooms[part],
                )
        if self.input_stride and any(isinstance(symbol.op, Input) for symbol in routine.forward()):
            place = Place(Space.INPUT_ERRORS, 0, 0, self.input_stride)
            self._deliver(translator, routine.input_error, self.input_width, False, place, self.input_stride)

    def _sent_as_one(self, translator: Translator, routine: Routine) -> bool:
        """The error of the children's concatenation is their messages, if they lie as those do."""
        children, stride = routine.children or 0, self.state_stride
        if children < 2 or self.part_sizes != [stride] or len(routine.messages) < children:
            return False
        views = [translator.views[routine.messages[position, 0]] for position in range(children)]
        buffer = views[0].buffer
        writers = [step for step in translator.steps if step.out.buffer is buffer]
        fits = writers and buffer.place is None and self._room(writers) == buffer.width == children * stride
        if fits and views == [View(buffer, position * stride) for position in range(children)]:
            buffer.place = Place(Space.MESSAGES, 0, 0, buffer.width)
            return True
        return False

    def _deliver(
        self, translator: Translator, symbol: Symbol | None, width: int, per_child: bool, place: Place, room: int
    ) -> None:
        """Have a value, or zeros, end up in `place`: by living there if it can, else by a copy."""
        if symbol is not None:
            buffer, shift = translator.views[symbol]
            writers = [step for step in translator.steps if step.out.buffer is buffer]
            fits = writers and self._room(writers) <= room
            if fits and not shift and buffer.width == width and buffer.place is None:
                buffer.place = place
                return
        translator.copy(symbol, View(Buffer(width, per_child, place)), width)

    def _room(self, writers: list[Instruction]) -> int:
        """The stride that holds all that these steps write, whole vectors included."""
        return padded(max(step.out.shift + padded(step.width, self.align) for step in writers), self.align)

    def _allocate(self, steps: list[Instruction], kept: set[Buffer]) -> list[int]:
        """Place what has no place yet. Scratch is reused at once, so that it stays in cache."""
        writers: dict[Buffer, list[Instruction]] = defaultdict(list)
        last_read = {buffer: step for step in steps for buffer in step.reads()}
        for step in steps:
            writers[step.out.buffer].append(step)
        widths = dict.fromkeys((Space.SCRATCH, Space.CHILD_SCRATCH, Space.KEPT, Space.CHILD_KEPT), 0)
        free: dict[tuple[Space, int], list[Place]] = defaultdict(list)
        for step in steps:
            buffer = step.out.buffer
            if buffer.place is None:
                space = Space((Space.KEPT if buffer in kept else Space.SCRATCH) + buffer.per_child)
                stride = self._room(writers[buffer])
                stride += 0 if stride % 256 else 16  # rows a power of two apart would share a cache set
                if not free[space, stride]:
                    free[space, stride].append(Place(space, widths[space], 0, stride))
                    widths[space] += stride
                buffer.place = free[space, stride].pop()
            for done in dict.fromkeys(step.reads()):
                if last_read[done] is step and done.place and done.place.space in (Space.SCRATCH, Space.CHILD_SCRATCH):
                    free[done.place.space, done.place.stride].append(done.place)
        self.scratch = [max(self.scratch[0], widths[Space.SCRATCH]), max(self.scratch[1], widths[Space.CHILD_SCRATCH])]
        return [widths[Space.KEPT], widths[Space.CHILD_KEPT]]

    def _encode(self, steps: list[Instruction]) -> tuple[int, int]:
        start = len(self.instructions)
        for step in steps:
            operands = [_operand(view) for view in (step.out, *map(step.operands.get, "abc"))]
            self.instructions.append(
                (step.opcode, step.out.buffer.per_child, step.width, step.depth, step.index, *operands)
            )
        return start, len(self.instructions)


def _worth_rereading(forward: list[Symbol]) -> list[Symbol]:
    """Wide values that only repeat states or weights. The backward pass fetches them again, so they are not kept."""
    copies: dict[Symbol, None] = {}
    for symbol in forward:
        moved = isinstance(symbol.op, Assemble | Reshape | Transpose) and all(
            given in copies for given in symbol.inputs
        )
        if symbol.size >= WIDE and (moved or isinstance(symbol.op, ChildState | Pick)):
            copies[symbol] = None
    return list(copies)


def _operand(view: View | None) -> Place:
    if view is None or view.buffer.place is None:
        return Place(Space.NONE, 0, 0, 0)
    return view.buffer.place._replace(shift=view.buffer.place.shift + view.shift)
