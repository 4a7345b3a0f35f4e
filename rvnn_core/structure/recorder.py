"""A tape that runs nothing: each op on it yields a symbol."""

from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np

from ..autodiff.arrays import Array, Shape
from ..autodiff.elementwise import Add, Flat, Multiply, Subtract
from ..autodiff.linalg import Linear, Quadratic, SummedOverRows, Weighted, linear
from ..autodiff.shaping import Assemble, concat
from ..autodiff.tape import Op, Tape
from ..autodiff.tensor import Tensor
from ..errors import DeviceError, RecordingError
from .attention import Attending, MemoryView
from .scopes import OverChildren, Spread, Structural
from .symbols import Constant, Scope, Symbol, Weight


class Recorder(Tape):
    symbolic = True
    memory: MemoryView | None = None  # what a method's parameter of that name gets

    def __init__(self, dtype: np.dtype, training: bool, device: str) -> None:
        super().__init__()
        self.dtype, self.training, self.device = dtype, training, device
        self.streams = count()
        self.weights: dict[Tensor, Symbol] = {}
        self.begin(0)

    def begin(self, children: int | None, hoists: bool = False) -> None:
        """Start a routine for nodes with that many children, or with any number but none.

        If it `hoists`, the part of a product that is the same for all nodes becomes an op on weights alone.
        """
        self.entries, self.children, self.hoists = [], children, hoists
        self._raised: dict[tuple[int, Scope], Symbol] = {}

    def source(self, op: Op, shape: Shape, scope: Scope = Scope.NODE, requires_grad: bool = False) -> Symbol:
        return Symbol(op, (), shape, self.dtype, scope, requires_grad)

    def constant(self, array: Array) -> Symbol:
        return self.source(Constant(np.array(array, self.dtype, order="C")), array.shape, Scope.SHARED)

    def symbol(self, tensor: Tensor) -> Symbol:
        if isinstance(tensor, Symbol):
            return tensor
        if tensor.dtype != self.dtype:
            raise TypeError(f"a weight is {tensor.dtype} but the inputs are {self.dtype}; convert with .astype()")
        if tensor.device != self.device:
            raise DeviceError(
                f'a weight is on "{tensor.device}" but the inputs are on "{self.device}"; '
                "move the cell, the head's weights and the inputs to one device with .to()"
            )
        if tensor not in self.weights:
            self.weights[tensor] = self.source(Weight(tensor), tensor.shape, Scope.SHARED, tensor.requires_grad)
        return self.weights[tensor]

    def raised(self, symbol: Symbol, scope: Scope) -> Symbol:
        if symbol.scope >= scope:
            return symbol
        if (symbol.serial, scope) not in self._raised:
            self._raised[symbol.serial, scope] = self.apply(Spread(scope), [symbol])
        return self._raised[symbol.serial, scope]

    def apply(self, op: Op, inputs: Sequence[Tensor]) -> Symbol:
        given = [self.symbol(tensor) for tensor in inputs]
        if (simpler := self._simplified(op, given)) is not None:
            return simpler
        scope = needed = max(symbol.scope for symbol in given)
        if isinstance(op, Structural):
            (needed, scope), shape = op.scopes(scope), op.shape(given[0].shape)
        elif isinstance(op, Attending):
            if scope == Scope.CHILD:
                raise RecordingError("a memory takes one query for a node, not one for each child; reduce it first")
            shape = op.shape
        else:
            shape = _result_shape(op, given)
            scope = Scope.SHARED if isinstance(op, SummedOverRows) else scope
        shared = 1 if isinstance(op, Weighted) else 0
        given[shared:] = [self.raised(symbol, needed) for symbol in given[shared:]]
        follows = not isinstance(op, Flat) and any(symbol.requires_grad for symbol in given)
        result = Symbol(op, given, shape, self.dtype, scope, follows)
        if follows and result.per_node:  # ops on weights alone run on the caller's tape, once for each fold
            self.remember(op, given, result)
        return result

    def _simplified(self, op: Op, given: list[Symbol]) -> Symbol | None:
        """Zeros stand for a missing word or missing children, and work on them is dropped."""
        if isinstance(op, OverChildren) and self.children is not None:
            if self.children:
                raise RecordingError("sums and maxima over children belong in a cell's `node` method")
            return self.constant(np.zeros(given[0].shape))
        constants = [symbol.op.array for symbol in given if isinstance(symbol.op, Constant)]
        if len(constants) == len(given) and not isinstance(op, Structural):
            with np.errstate(all="ignore"):
                return self.constant(np.asarray(op.forward(*constants)))
        if isinstance(op, Linear | Quadratic) and _is_zero(given[1]):
            return self.raised(self.constant(np.zeros(_result_shape(op, given))), given[1].scope)
        if isinstance(op, Linear) and self.hoists and not op.transposed:
            return self._hoisted(*given)
        if isinstance(op, Multiply):
            return next(filter(_is_zero, given), None)
        if isinstance(op, Add | Subtract) and _is_zero(given[1]):
            return self.raised(given[0], given[1].scope)
        if isinstance(op, Add) and self.hoists and not given[1].per_node and isinstance(given[0].op, Add):
            varying, bias = given[0].inputs
            if given[0].per_node and _is_spread_weight(bias):
                return self.symbol(varying + (bias.inputs[0] + given[1]))
        if isinstance(op, Add):
            return self.raised(given[1], given[0].scope) if _is_zero(given[0]) else self._merged(*given)
        return None

    def _hoisted(self, weight: Symbol, x: Symbol) -> Symbol | None:
        """W [a; u], where u is the same at every node, is W_a a plus a bias."""
        *varying, last = _pieces(x)
        if not (varying and _is_spread_weight(last)):
            return None
        cut, rest = x.size - last.size, concat(*varying) if len(varying) > 1 else varying[0]
        return self.symbol(linear(weight[:, :cut], rest) + linear(weight[:, cut:], last.inputs[0]))

    def _merged(self, a: Symbol, b: Symbol) -> Symbol | None:
        """The errors of a split's parts are laid side by side instead of padded and added."""
        if not (isinstance(a.op, Assemble) and isinstance(b.op, Assemble) and a.op.axis == b.op.axis):
            return None
        places = a.op.places(a.inputs) + b.op.places(b.inputs)
        pieces = sorted(zip(places, a.inputs + b.inputs, strict=True), key=lambda piece: piece[0].start)
        if any(before.stop > after.start for (before, _), (after, _) in pairwise(pieces)):
            return None
        merged = Assemble(a.op.axis, a.op.length, tuple(place.start for place, _ in pieces))
        return self.apply(merged, [piece for _, piece in pieces])


def _is_zero(symbol: Symbol) -> bool:
    symbol = symbol.inputs[0] if isinstance(symbol.op, Spread) else symbol
    return isinstance(symbol.op, Constant) and not symbol.op.array.any()


def _is_spread_weight(symbol: Symbol) -> bool:
    return isinstance(symbol.op, Spread) and not symbol.inputs[0].per_node


def _pieces(vector: Symbol) -> list[Symbol]:
    """The vectors that it is the concatenation of."""
    if (
        isinstance(vector.op, Assemble)
        and vector.ndim == 1
        and sum(piece.size for piece in vector.inputs) == vector.size
    ):
        return [piece for given in vector.inputs for piece in _pieces(given)]
    return [vector]


def _result_shape(op: Op, given: list[Symbol]) -> Shape:
    """Running an op on zeros saves writing a shape rule for it."""
    with np.errstate(all="ignore"):
        return np.shape(op.forward(*(np.zeros(symbol.shape, symbol.dtype) for symbol in given)))
