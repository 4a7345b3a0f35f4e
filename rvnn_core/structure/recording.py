"""Record each method of a cell for one node, and derive its backward pass from the ops' own rules."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..autodiff import Tensor, concat
from ..autodiff.arrays import Shape
from ..autodiff.elementwise import Add
from ..autodiff.tape import backpropagate
from ..errors import RecordingError
from ..trees.schedule import READS_INPUT, SHAREABLE, Routing
from .cell import Cell
from .dropout import Drop, dropout
from .recorder import Recorder
from .symbols import ChildState, Error, Input, Scope, Symbol, Target, ancestry

Head = Callable[..., Any]
BRANCHES = {1: "unary", 2: "binary"}


class Mode(NamedTuple):
    """All that a recording depends on, apart from the cell and its head."""

    dtype: np.dtype
    input_shape: Shape
    target_shape: Shape | None = None
    training: bool = False
    input_dropout: float = 0.0
    differentiable: bool = False
    input_gradient: bool = False


@dataclass
class Routine:
    """What happens at one kind of node. The last three fields are its backward pass."""

    children: int | None  # None for any number but none
    results: list[Symbol]
    messages: dict[tuple[int | None, int], Symbol] = field(default_factory=dict)  # by child position and state part
    input_error: Symbol | None = None
    terms: list[tuple[Symbol, Symbol]] = field(default_factory=list)  # a weight, and one term of its gradient

    def forward(self) -> list[Symbol]:
        return [symbol for symbol in ancestry(self.results) if symbol.per_node]

    def backward(self) -> list[Symbol]:
        wanted = [*self.messages.values(), *(term for _, term in self.terms)]
        wanted += [] if self.input_error is None else [self.input_error]
        known = set(self.forward())
        return [symbol for symbol in ancestry(wanted) if symbol.per_node and symbol not in known]


class Recording:
    """A cell's routines, with the head's last, and which node takes which."""

    def __init__(self, cell: Cell, head: Head | None, mode: Mode) -> None:
        self.mode, self.name = mode, type(cell).__name__
        self.routines: list[Routine] = []
        self.state_shapes: list[Shape] = [] if hasattr(cell, "leaf") else list(cell.state_shapes())
        self._state_is_tuple = len(self.state_shapes) > 1
        self._recorder = Recorder(mode.dtype, mode.training)
        with self._recorder:
            self._record_cell(cell)
            self._record_head(head)
        self.uses_noise = next(self._recorder.streams) > 0
        self.tensors = list(self._recorder.weights)
        used = (symbol for routine in self.routines for symbol in routine.forward() + routine.backward())
        self.weights = list(dict.fromkeys(given for symbol in used for given in symbol.inputs if not given.per_node))

    def _record_cell(self, cell: Cell) -> None:
        choice = np.full((len(BRANCHES) + 2, 2), -1, np.int32)
        if hasattr(cell, "leaf"):
            choice[0] = self._record_fixed(cell.leaf, 0)
        if hasattr(cell, "node"):
            if not hasattr(cell, "leaf"):
                choice[0] = self._record_general(cell.node, 0, has_input=True)
            choice[1:] = [self._record_general(cell.node, None, has_input) for has_input in (False, True)]
        for children, name in BRANCHES.items():
            if hasattr(cell, name) and choice[0, 0] >= 0:
                choice[children] = self._record_fixed(getattr(cell, name), children)
        if choice[0, 0] < 0:
            raise RecordingError(f"{self.name} needs a `leaf` or a `node` method; see rv.Cell")
        flags = np.array([_flags(routine) for routine in self.routines], np.int32)
        self.dense_routing = Routing(choice, flags)
        # A word on a node whose routine takes none would be lost without a trace.
        strict = choice.copy()
        strict[1:, 1] = np.where(flags[choice[1:, 1]] & READS_INPUT, choice[1:, 1], -1)
        self.routing = Routing(strict, flags)

    def _input(self) -> Tensor:
        x = self._recorder.source(Input(), self.mode.input_shape, requires_grad=self.mode.input_gradient)
        return dropout(x, self.mode.input_dropout)

    def _child(self, position: int | None) -> Any:
        scope = Scope.CHILD if position is None else Scope.NODE
        parts = tuple(
            self._recorder.source(ChildState(position, part), shape, scope, requires_grad=True)
            for part, shape in enumerate(self.state_shapes)
        )
        return parts if self._state_is_tuple else parts[0]

    def _record_fixed(self, method: Any, children: int) -> int:
        self._recorder.begin(children)
        arguments = [self._child(position) for position in range(children)]
        names = list(inspect.signature(method).parameters)
        if not children or (len(names) > children and "x" in names):
            arguments.insert(names.index("x") if children else 0, self._input())
        return self._finish_state(method, children, method(*arguments))

    def _record_general(self, method: Any, children: int | None, has_input: bool) -> int:
        self._recorder.begin(children)
        x = self._input() if has_input else self._recorder.constant(np.zeros(self.mode.input_shape))
        return self._finish_state(method, children, method(x, self._child(None)))

    def _finish_state(self, method: Any, children: int | None, state: Any) -> int:
        where = f"{self.name}.{method.__name__}"
        parts = self._parts(state, where)
        shapes = [part.shape for part in parts]
        if not self.state_shapes:
            self.state_shapes, self._state_is_tuple = shapes, not isinstance(state, Tensor)
        if shapes != self.state_shapes:
            raise RecordingError(
                f"{where} returns a state of shapes {shapes}, but the cell's state has shapes {self.state_shapes} "
                "(those that `leaf` returns, or else `state_parts` vectors of `dim`)"
            )
        return self._finish(children, parts)

    def _record_head(self, head: Head | None) -> None:
        self._recorder.begin(1)
        result = self._child(0)
        if head is not None:
            target_shape = self.mode.target_shape
            result = (
                head(result) if target_shape is None else head(result, self._recorder.source(Target(), target_shape))
            )
        parts = self._parts(result, "the head")
        self.output_shapes, self.output_is_tuple = [part.shape for part in parts], not isinstance(result, Tensor)
        flat = [part.reshape(part.size) for part in parts]
        self._finish(1, [self._recorder.symbol(concat(*flat) if len(flat) > 1 else flat[0])])

    def _parts(self, result: Any, where: str) -> list[Symbol]:
        parts = result if isinstance(result, tuple | list) else [result]
        if not parts or not all(isinstance(part, Tensor) and part.size for part in parts):
            raise RecordingError(f"{where} must return a tensor or a tuple of tensors, not {result!r}")
        symbols = [self._recorder.raised(self._recorder.symbol(part), Scope.NODE) for part in parts]
        if any(symbol.scope == Scope.CHILD for symbol in symbols):
            raise RecordingError(f"{where} returns a value for each child; reduce it, as with rv.sum_children")
        return symbols

    def _finish(self, children: int | None, results: list[Symbol]) -> int:
        routine = Routine(children, results)
        if self.mode.differentiable:
            self._derive_backward(routine)
        self.routines.append(routine)
        return len(self.routines) - 1

    def _derive_backward(self, routine: Routine) -> None:
        errors: dict[Tensor, Any] = {}
        for part, result in enumerate(routine.results):
            error = self._recorder.source(Error(part), result.shape)
            errors[result] = errors[result] + error if result in errors else error
        for source, gradient in backpropagate(list(self._recorder.entries), errors).items():
            assert isinstance(source, Symbol) and isinstance(gradient, Symbol)
            if not source.per_node:
                routine.terms += [(source, term) for term in _summands(gradient)]
            elif isinstance(source.op, ChildState):
                routine.messages[source.op.position, source.op.part] = self._recorder.raised(gradient, source.scope)
            elif isinstance(source.op, Input) and source.requires_grad:
                routine.input_error = self._recorder.raised(gradient, Scope.NODE)


def _flags(routine: Routine) -> int:
    ops = [symbol.op for symbol in routine.forward()]
    shareable = routine.children == 0 and not any(isinstance(op, Drop) for op in ops)
    return READS_INPUT * any(isinstance(op, Input) for op in ops) + SHAREABLE * shareable


def _summands(gradient: Symbol) -> Iterator[Symbol]:
    waiting = [gradient]
    while waiting:
        symbol = waiting.pop()
        if isinstance(symbol.op, Add):
            waiting += symbol.inputs
        else:
            yield symbol
