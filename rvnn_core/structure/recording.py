"""Record each method of a cell for one node, and derive its backward pass from the ops' own rules."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..autodiff import Tensor, concat
from ..autodiff.arrays import Shape
from ..autodiff.elementwise import Add
from ..autodiff.tape import active_tape, backpropagate
from ..errors import RecordingError
from ..trees.schedule import READS_INPUT, RIGHT_ONLY, SHAREABLE, Routing
from .attention import Attending, MemoryShape, MemoryView, Rows
from .categories import Category, Pick
from .cell import Cell
from .dropout import Drop, dropout
from .recorder import Recorder
from .symbols import ChildState, Error, Input, Scope, Symbol, Target, ancestry

Head = Callable[..., Any]
BRANCHES = {1: "unary", 2: "binary"}


class Roots(NamedTuple):
    """What a top-down pass is given."""

    state_shapes: tuple[Shape, ...]
    state_is_tuple: bool
    input_shape: Shape | None


class Mode(NamedTuple):
    """All that a recording depends on, apart from the cell and its head."""

    dtype: np.dtype
    input_shape: Shape
    target_shape: Shape | None = None
    training: bool = False
    input_dropout: float = 0.0
    differentiable: bool = False
    input_gradient: bool = False
    roots: Roots | None = None  # None for a bottom-up pass
    device: str = "cpu"
    memory: MemoryShape | None = None
    sided: bool = False  # an only child is a left or a right one


@dataclass
class Routine:
    """What happens at one kind of node. The last four fields are its backward pass."""

    children: int | None  # None for any number but none
    results: list[Symbol]
    messages: dict[tuple[int | None, int], Symbol] = field(default_factory=dict)  # by child position and state part
    input_error: Symbol | None = None
    terms: list[tuple[Symbol, Symbol]] = field(default_factory=list)  # a weight, and one term of its gradient
    memory_terms: list[Symbol] = field(default_factory=list)  # computing one adds to the memory's gradient

    def forward(self) -> list[Symbol]:
        return [symbol for symbol in ancestry(self.results) if symbol.per_node]

    def backward(self) -> list[Symbol]:
        wanted = [*self.messages.values(), *(term for _, term in self.terms), *self.memory_terms]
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
        self._recorder = Recorder(mode.dtype, mode.training, mode.device)
        if mode.memory:
            rows = self._recorder.source(Rows(), (1,), requires_grad=mode.memory.requires_grad)
            self._recorder.memory = MemoryView(rows, mode.memory, range(mode.memory.columns))
        with self._recorder:
            choice = self._record_upward(cell) if mode.roots is None else self._record_downward(cell, mode.roots)
            self._route(choice)
            self._record_head(head)
        self.uses_noise = next(self._recorder.streams) > 0
        tables = [len(s.inputs[0]) for routine in self.routines for s in routine.forward() if isinstance(s.op, Pick)]
        self.categories = min(tables, default=0)  # how many there may be; 0 if the cell has no use for them
        self.attends = any(isinstance(s.op, Attending) for routine in self.routines for s in routine.forward())
        self.tensors = list(self._recorder.weights)
        used = (symbol for routine in self.routines for symbol in routine.forward() + routine.backward())
        self.weights = list(dict.fromkeys(given for symbol in used for given in symbol.inputs if not given.per_node))

    def _record_upward(self, cell: Cell) -> np.ndarray:
        if not (hasattr(cell, "leaf") or hasattr(cell, "node")):
            raise RecordingError(f"{self.name} needs a `leaf` or a `node` method; see rv.Cell")
        methods = dict.fromkeys(range(1, cell.max_children + 1), cell.branch) if hasattr(cell, "branch") else {}
        methods |= {children: getattr(cell, name) for children, name in BRANCHES.items() if hasattr(cell, name)}
        if self.mode.sided:
            if not hasattr(cell, "binary"):
                raise RecordingError(f"{self.name} needs a `binary` method to be folded with sides=")
            methods = dict.fromkeys((1, 2, RIGHT_ONLY), cell.binary)
        choice = np.full((max(methods, default=0) + 2, 2), -1, np.int32)
        if hasattr(cell, "leaf"):
            self._recorder.begin(0)
            choice[0] = self._finish_state(cell.leaf, 0, _called(cell.leaf, [self._input()]))
        if hasattr(cell, "node"):
            if not hasattr(cell, "leaf"):
                choice[0] = self._record_general(cell.node, 0, has_input=True)
            choice[1:] = [self._record_general(cell.node, None, has_input) for has_input in (False, True)]
        for kind, method in methods.items():
            choice[kind] = self._record_branch(method, kind, has_input=True)
            if not self.mode.sided and _flags(self.routines[-1]) & READS_INPUT:
                choice[kind, 0] = self._record_branch(method, kind, has_input=False)
        return choice

    def _record_branch(self, method: Any, kind: int, has_input: bool) -> int:
        children = 1 if self.mode.sided and kind == RIGHT_ONLY else kind
        # Ops on weights alone run in Python. That repays only in prediction, where it happens once.
        self._recorder.begin(children, hoists=not has_input and not self.mode.differentiable)
        states = [self._child(position) for position in range(children)]
        if self.mode.sided and children == 1:
            states.insert(kind != RIGHT_ONLY, self._missing_child())
        return self._finish_state(method, children, _called(method, states, self._input if has_input else self._zeros))

    def _record_downward(self, cell: Cell, roots: Roots) -> np.ndarray:
        """A root's state is its row of the input. Any other node reads its parent, as if that were its one child."""
        if not hasattr(cell, "child"):
            raise RecordingError(f"{self.name} needs a `child` method to be unfolded; see rv.unfold")
        self.state_shapes, self._state_is_tuple = list(roots.state_shapes), roots.state_is_tuple

        def own_input() -> Tensor:
            if roots.input_shape is None:
                raise RecordingError(f"{self.name}.child takes x, so unfold needs inputs=")
            return unflattened(self._input(), [roots.input_shape])[0]

        self._recorder.begin(0)
        choice = [self._finish(0, self._parts(unflattened(self._input(), self.state_shapes), "a root"))]
        for position in range(cell.max_children):
            self._recorder.begin(1)
            choice.append(self._finish_state(cell.child, 1, _called(cell.child, [self._child(0), position], own_input)))
        return np.array([[routine] * 2 for routine in (*choice, -1)], np.int32)

    def _route(self, choice: np.ndarray) -> None:
        flags = np.array([_flags(routine) for routine in self.routines], np.int32)
        self.dense_routing = Routing(choice, flags)
        # A word on a node whose routine takes none would be lost without a trace.
        strict = choice.copy()
        strict[1:, 1] = np.where(flags[choice[1:, 1]] & READS_INPUT, choice[1:, 1], -1)
        self.routing = Routing(strict, flags)

    def _input(self) -> Tensor:
        x = self._recorder.source(Input(), self.mode.input_shape, requires_grad=self.mode.input_gradient)
        return dropout(x, self.mode.input_dropout)

    def _zeros(self) -> Tensor:
        """The input of a node that has none."""
        zeros = self._recorder.constant(np.zeros(self.mode.input_shape))
        return zeros if self._recorder.hoists else self._recorder.raised(zeros, Scope.NODE)

    def _child(self, position: int | None) -> Any:
        scope = Scope.CHILD if position is None else Scope.NODE
        parts = tuple(
            self._recorder.source(ChildState(position, part), shape, scope, requires_grad=True)
            for part, shape in enumerate(self.state_shapes)
        )
        return parts if self._state_is_tuple else parts[0]

    def _missing_child(self) -> Any:
        parts = tuple(self._recorder.constant(np.zeros(shape)) for shape in self.state_shapes)
        return parts if self._state_is_tuple else parts[0]

    def _record_general(self, method: Any, children: int | None, has_input: bool) -> int:
        self._recorder.begin(children)
        x = self._input() if has_input else self._recorder.constant(np.zeros(self.mode.input_shape))
        return self._finish_state(method, children, _called(method, [x, self._child(None)]))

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
            result = call_head(head, result, *([] if target_shape is None else [self._target(target_shape)]))
        parts = self._parts(result, "the head")
        self.output_shapes, self.output_is_tuple = [part.shape for part in parts], not isinstance(result, Tensor)
        flat = [part.reshape(part.size) for part in parts]
        self._finish(1, [self._recorder.symbol(concat(*flat) if len(flat) > 1 else flat[0])])

    def _target(self, shape: Shape) -> Tensor:
        return self._recorder.source(Target(), shape)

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
            elif isinstance(source.op, Rows):
                routine.memory_terms = list(_summands(gradient))
            elif isinstance(source.op, ChildState):
                routine.messages[source.op.position, source.op.part] = self._recorder.raised(gradient, source.scope)
            elif isinstance(source.op, Input) and source.requires_grad:
                routine.input_error = self._recorder.raised(gradient, Scope.NODE)


def unflattened(row: Tensor, shapes: Sequence[Shape]) -> tuple[Tensor, ...]:
    """Tensors of these shapes, cut one after another from the last axis."""
    ends = accumulate(map(math.prod, shapes))
    return tuple(
        row[..., end - math.prod(shape) : end].reshape(*row.shape[:-1], *shape)
        for shape, end in zip(shapes, ends, strict=True)
    )


def call_head(head: Head, *arguments: Any) -> Any:
    """Call a head while recording, with the memory too if there is one and the head has a parameter of that name."""
    memory = getattr(active_tape(), "memory", None)
    wanted = memory is not None and "memory" in inspect.signature(head).parameters
    return head(*arguments, memory=memory) if wanted else head(*arguments)


def _called(method: Any, arguments: list[Any], own_input: Callable[[], Tensor] | None = None) -> Any:
    """Call a cell's method, with the extras that it has parameters for: `x`, `category` and `memory`."""
    parameters = inspect.signature(method).parameters
    extras: dict[str, Callable[[], Any]] = {"category": Category}
    # In a pass without a memory, that is a name like any other.
    if (memory := getattr(active_tape(), "memory", None)) is not None:
        extras["memory"] = lambda: memory
    elif "memory" in parameters and parameters["memory"].default is inspect.Parameter.empty:
        _check_memory_is_given(method, parameters.keys() - {"category", "x" if own_input else ""}, arguments)
    # In `binary(self, x, y)` there is no room for an input, so x is a child.
    spread = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters.values())
    if own_input and (spread or len(parameters.keys() - extras) > len(arguments)):
        extras["x"] = own_input
    keywords = {}
    for position, (name, parameter) in enumerate(parameters.items()):
        if name in extras and parameter.kind is parameter.KEYWORD_ONLY:
            keywords[name] = extras[name]()
        elif name in extras:
            arguments.insert(position, extras[name]())
    return method(*arguments, **keywords)


def _check_memory_is_given(method: Any, names: set[str], arguments: list[Any]) -> None:
    if len(names) > len(arguments):
        raise RecordingError(f"{method.__qualname__} takes a memory, so the pass needs memory=")


def _flags(routine: Routine) -> int:
    ops = [symbol.op for symbol in routine.forward()]
    shareable = not any(isinstance(op, Drop | Pick | Attending) for op in ops)
    return READS_INPUT * any(isinstance(op, Input) for op in ops) + SHAREABLE * shareable


def _summands(gradient: Symbol) -> Iterator[Symbol]:
    waiting = [gradient]
    while waiting:
        symbol = waiting.pop()
        if isinstance(symbol.op, Add):
            waiting += symbol.inputs
        else:
            yield symbol
