"""Translate the ops of one routine into the kernels' opcodes."""

import math
from collections.abc import Callable

from rvnn_kernels.program import Form, Opcode, padded

from ..autodiff import elementwise, linalg
from ..autodiff.arrays import Shape
from ..autodiff.reductions import Max, Repeat, Sum
from ..autodiff.shaping import Assemble, Reshape, Slice, Transpose
from .attention import Attending, Rows
from .categories import Pick, SumByCategory
from .dropout import Drop
from .instructions import Buffer, Instruction, View, nowhere
from .scopes import MaxChildren, Spread, SumChildren, SumRows
from .symbols import ChildState, Error, Input, Scope, Symbol, Target
from .weights import WeightTable

WIDE = 512  # numbers: keeping such a value for every node costs more than working on it
_ONE_FOR_ONE: dict[type, Opcode] = {
    elementwise.Add: Opcode.ADD,
    elementwise.Subtract: Opcode.SUBTRACT,
    elementwise.Multiply: Opcode.MULTIPLY,
    elementwise.Divide: Opcode.DIVIDE,
    elementwise.Negate: Opcode.NEGATE,
    elementwise.Maximum: Opcode.MAXIMUM,
    elementwise.Greater: Opcode.GREATER,
    elementwise.Equal: Opcode.EQUAL,
    elementwise.Where: Opcode.WHERE,
    elementwise.Absolute: Opcode.ABSOLUTE,
    elementwise.Sqrt: Opcode.SQRT,
    elementwise.Exp: Opcode.EXP,
    elementwise.Tanh: Opcode.TANH,
    elementwise.Sigmoid: Opcode.SIGMOID,
    elementwise.Log: Opcode.LOG,
    Spread: Opcode.SPREAD,
    SumChildren: Opcode.SUM_CHILDREN,
    MaxChildren: Opcode.MAX_CHILDREN,
    Input: Opcode.READ_INPUT,
    Target: Opcode.READ_TARGET,
}


class UnsupportedOp(Exception):
    """The kernels cannot run this op."""


def _around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """A value is stored flat: `outer` blocks, each `length` runs of `inner` numbers."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[len(shape) + axis + 1 :])


def _joins_wide_states(symbol: Symbol) -> bool:
    if not (isinstance(symbol.op, Assemble) and symbol.op.axis == -symbol.ndim):
        return False
    are_states = all(isinstance(piece.op, ChildState) and piece.size >= WIDE for piece in symbol.inputs)
    return are_states and sum(piece.size for piece in symbol.inputs) == symbol.size


class _Views(dict[Symbol, View]):
    def __init__(self, make: Callable[[Symbol], View]) -> None:
        self.make = make

    def __missing__(self, symbol: Symbol) -> View:
        return self.setdefault(symbol, self.make(symbol))


class Translator:
    def __init__(
        self, weights: WeightTable, part_shifts: list[int], is_head: bool, unheard: set[int], lane_opcodes: bool
    ) -> None:
        self.unheard, self.lane_opcodes = unheard, lane_opcodes
        self.weights, self.part_shifts, self.is_head = weights, part_shifts, is_head
        self.views = _Views(self._translated)
        self.steps: list[Instruction] = []

    def translate(self, symbols: list[Symbol]) -> None:
        read = {given: None for symbol in filter(_joins_wide_states, symbols) for given in self._read_joined(symbol)}
        for symbol in (symbol for symbol in symbols if symbol not in read):
            if not symbol.size:
                raise UnsupportedOp(f"{type(symbol.op).__name__} with an empty result")
            if self._stack_of(symbol) is None:
                self.views[symbol] = self._translated(symbol)
            else:
                self.views.pop(symbol, None)  # a product needs no copy of it, so it is made on demand

    def _read_joined(self, joined: Symbol) -> list[Symbol]:
        """Read the children's states straight into their concatenation, where their other uses find them too."""
        self.views[joined], start = View(Buffer(joined.size, joined.scope == Scope.CHILD)), 0
        for state in joined.inputs:
            self.views[state], start = self.views[joined].moved(start), start + state.size
            self._compute(state, self.views[state])
        return [joined, *joined.inputs]

    def _translated(self, symbol: Symbol) -> View:
        view = self._as_view(symbol)
        if view is None:
            view = View(Buffer(symbol.size, symbol.scope == Scope.CHILD))
            self._compute(symbol, view)
        return view

    def _stack_of(self, matrix: Symbol) -> Symbol | None:
        """The weight, if this is its layer for the node's category, or the transpose of that."""
        layer = matrix.inputs[0] if isinstance(matrix.op, Transpose) else matrix
        return layer.inputs[0] if isinstance(layer.op, Pick) and self._is_worth_packing(layer) else None

    def _is_worth_packing(self, layer: Symbol) -> bool:
        """Padding would make a stack of small matrices many times as large."""
        packed = math.prod(padded(length, 2 * self.weights.align) for length in layer.shape)
        return self.lane_opcodes and layer.ndim == 2 and packed <= 2 * layer.size

    def take_steps(self) -> list[Instruction]:
        steps, self.steps = self.steps, []
        return steps

    def emit(self, opcode: Opcode, width: int, out: View, *operands: View, depth: int = 0, index: int = 0) -> None:
        self.steps.append(Instruction(opcode, width, out, dict(zip("abc", operands, strict=False)), depth, index))

    def copy(self, symbol: Symbol | None, out: View, width: int) -> None:
        """Write a value, or zeros."""
        self.emit(Opcode.COPY, width, out, self.weights.filled(0, width) if symbol is None else self.views[symbol])

    def term(self, weight: Symbol, term: Symbol, routine: int) -> list[tuple[int, Instruction]]:
        """The steps that add `term` to the gradient of `weight`, each with the weight's number."""
        sizes = [source.shape[-1] if source.ndim else 1 for source in term.inputs]
        given = [self.views[source] for source in term.inputs]
        opcode, form, count = Opcode.OUTER, Form.MATRIX, term.inputs[0].size // sizes[0]
        if isinstance(term.op, SumRows):
            form, count, sizes, given = Form.ROW, 1, [1, term.size], [self.weights.filled(1, 1), given[0]]
        elif isinstance(term.op, SumByCategory) and (factors := self._outer_factors(term.inputs[0])):
            count, given = 1, factors
        elif isinstance(term.op, SumByCategory):
            opcode, form, count, sizes, given = Opcode.SCATTER_ROWS, Form.TABLE, 1, [0, 0], given * 2
        elif isinstance(term.op, linalg.QuadraticOuter):
            opcode, form = Opcode.QUADRATIC_OUTER, Form.QUADRATIC
        out, number = nowhere(term.inputs[0].scope == Scope.CHILD), self.weights.number(weight, form)
        if self.lane_opcodes and form in (Form.ROW, Form.TABLE) and term.inputs[0].size >= WIDE:
            self.emit(Opcode.ACCUMULATE, term.inputs[0].size, out, given[1], given[1], index=number)
            return [
                (number, Instruction(Opcode.ACCUMULATE, 0, out, index=routine))
            ]  # says that the weight has a gradient
        operands = ({"a": given[0].moved(k * sizes[0]), "b": given[1].moved(k * sizes[-1])} for k in range(count))
        return [(number, Instruction(opcode, 0, out, pair, index=routine)) for pair in operands]

    def _outer_factors(self, matrix: Symbol) -> list[View]:
        """The two vectors of an outer product, which then need not be made for each node."""
        is_outer = isinstance(matrix.op, linalg.MatMul) and matrix.inputs[0].shape[-1] == 1
        return [self.views[factor] for factor in matrix.inputs] if is_outer and self._is_worth_packing(matrix) else []

    def _as_view(self, symbol: Symbol) -> View | None:
        op = symbol.op
        if isinstance(op, Rows):
            return nowhere(False)
        if isinstance(op, Spread) and not symbol.inputs[0].per_node:
            return self.weights.row(symbol.inputs[0])
        if isinstance(op, Reshape | elementwise.StopGradient) or (isinstance(op, Transpose) and 1 in symbol.shape[-2:]):
            return self.views[symbol.inputs[0]]
        if isinstance(op, Slice):
            outer, _, inner = _around(symbol.shape, op.axis)
            return self.views[symbol.inputs[0]].moved(op.start * inner) if outer == 1 else None
        return None

    def _compute(self, symbol: Symbol, out: View) -> None:
        op, width = symbol.op, symbol.size
        if (
            isinstance(op, linalg.MatMul)
            and symbol.shape[1:] == (1,)
            and (stack := self._stack_of(symbol.inputs[0])) is not None
        ):
            matrix, x = symbol.inputs
            opcode = Opcode.LINEAR_TRANSPOSED if isinstance(matrix.op, Transpose) else Opcode.LINEAR
            self.emit(opcode, width, out, self.views[x], depth=x.size, index=self.weights.number(stack, Form.MATRIX))
            return
        given = [self.views[source] for source in symbol.inputs if source.per_node]
        if type(op) in _ONE_FOR_ONE:
            self.emit(_ONE_FOR_ONE[type(op)], width, out, *given)
        elif isinstance(op, ChildState):
            self.emit(Opcode.READ_CHILD, width, out, depth=self.part_shifts[op.part], index=op.position or 0)
        elif isinstance(op, Error):
            opcode = Opcode.READ_SEED if self.is_head else Opcode.READ_MESSAGES
            self.emit(opcode, width, out, depth=self.part_shifts[op.part], index=int(op.part in self.unheard))
        elif isinstance(op, Pick):
            self.emit(Opcode.READ_TABLE, width, out, index=self.weights.number(symbol.inputs[0], Form.TABLE))
        elif isinstance(op, Drop):
            self.emit(Opcode.DROPOUT, width, out, *given, depth=op.threshold, index=op.stream)
        elif isinstance(op, Attending):
            if not self.lane_opcodes:
                raise UnsupportedOp("attention over a memory")
            self.emit(op.opcode, width, out, *given[1:], depth=op.count, index=op.first)
        elif type(op) in _ALONG_AXES:
            _ALONG_AXES[type(op)](self, symbol, out, *given)
        else:
            raise UnsupportedOp(type(op).__name__)

    def _weighted(self, symbol: Symbol, out: View, *given: View) -> None:
        op, width, depth = symbol.op, symbol.shape[-1], symbol.inputs[-1].shape[-1]
        if isinstance(op, linalg.Linear):
            opcode, form = Opcode.LINEAR_TRANSPOSED if op.transposed else Opcode.LINEAR, Form.MATRIX
        else:
            opcode, form = (
                Opcode.QUADRATIC if isinstance(op, linalg.Quadratic) else Opcode.QUADRATIC_SLOPE,
                Form.QUADRATIC,
            )
        number = self.weights.number(symbol.inputs[0], form)
        for k in range(symbol.size // width):
            rows = (view.moved(k * source.shape[-1]) for view, source in zip(given, symbol.inputs[1:], strict=True))
            self.emit(opcode, width, out.moved(k * width), *rows, depth=depth, index=number)

    def _matmul(self, symbol: Symbol, out: View, a: View, b: View) -> None:
        (height, width), left, opcode = symbol.shape[-2:], symbol.inputs[0], Opcode.MATMUL
        depth = left.shape[-1]
        if isinstance(left.op, Transpose):
            opcode, left = Opcode.MATMUL_TRANSPOSED, left.inputs[0]
            a = self.views[left]
        for k in range(symbol.size // (height * width)):
            factors = a.moved(k * height * depth), b.moved(k * depth * width)
            self.emit(opcode, height * width, out.moved(k * height * width), *factors, depth=depth, index=width)

    def _transpose(self, symbol: Symbol, out: View, x: View) -> None:
        size = math.prod(symbol.shape[-2:])
        for start in range(0, symbol.size, size):
            self.emit(Opcode.TRANSPOSE, size, out.moved(start), x.moved(start), index=symbol.shape[-1])

    def _slice(self, symbol: Symbol, out: View, whole: View) -> None:
        assert isinstance(symbol.op, Slice)
        outer, length, inner = _around(symbol.inputs[0].shape, symbol.op.axis)
        width = symbol.size // outer
        for k in range(outer):
            self.emit(Opcode.COPY, width, out.moved(k * width), whole.moved((k * length + symbol.op.start) * inner))

    def _assemble(self, symbol: Symbol, out: View, *pieces: View) -> None:
        assert isinstance(symbol.op, Assemble)
        outer, length, inner = _around(symbol.shape, symbol.op.axis)
        written = 0
        for k in range(outer):
            for place, piece in zip(symbol.op.places(symbol.inputs), pieces, strict=True):
                start, width = (k * length + place.start) * inner, (place.stop - place.start) * inner
                if written < start:
                    self.copy(None, out.moved(written), start - written)
                self.emit(Opcode.COPY, width, out.moved(start), piece.moved(k * width))
                written = start + width
        if written < symbol.size:
            self.copy(None, out.moved(written), symbol.size - written)

    def _repeat(self, symbol: Symbol, out: View, x: View) -> None:
        assert isinstance(symbol.op, Repeat)
        outer, length, inner = _around(symbol.shape, symbol.op.axis)
        for k in range(outer):
            if inner == 1:
                self.emit(Opcode.REPEAT, length, out.moved(k * length), x.moved(k))
                continue
            for i in range(length):
                self.emit(Opcode.COPY, inner, out.moved((k * length + i) * inner), x.moved(k * inner))

    def _reduce(self, symbol: Symbol, out: View, x: View) -> None:
        assert isinstance(symbol.op, Sum | Max)
        outer, length, inner = _around(symbol.inputs[0].shape, symbol.op.axis)
        across, between = (Opcode.SUM, Opcode.ADD) if isinstance(symbol.op, Sum) else (Opcode.MAX, Opcode.MAXIMUM)
        for k in range(outer):
            total = x.moved(k * length * inner)
            if inner == 1:
                self.emit(across, 1, out.moved(k), total, depth=length)
                continue
            for i in range(1, length):
                before, total = total, View(Buffer(inner, out.buffer.per_child))
                self.emit(between, inner, total, before, x.moved((k * length + i) * inner))
            self.emit(Opcode.COPY, inner, out.moved(k * inner), total)


_ALONG_AXES: dict[type, Callable[..., None]] = {
    linalg.Linear: Translator._weighted,
    linalg.Quadratic: Translator._weighted,
    linalg.QuadraticSlope: Translator._weighted,
    linalg.MatMul: Translator._matmul,
    Transpose: Translator._transpose,
    Slice: Translator._slice,
    Assemble: Translator._assemble,
    Repeat: Translator._repeat,
    Sum: Translator._reduce,
    Max: Translator._reduce,
}
