"""`Step`: run one method of a cell on chosen rows, for searches that grow a tree as they go."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..autodiff import Tensor, concat
from ..autodiff.arrays import Array, Shape
from ..autodiff.shaping import Assemble
from ..autodiff.tape import active_tape
from ..autodiff.tensor import as_tensors, storage
from ..errors import InputError, RecordingError
from ..trees import Forest
from ..trees.reshape import lone_nodes
from .cell import Cell
from .fold import fold
from .memory import Memory
from .recording import Head, _called, call_head, unflattened

_STATES_READ = {"leaf": 0, "unary": 1, "binary": 2, "child": 1}


class Step:
    """One of a cell's methods, compiled. Keep it, as it keeps its recording.

    method    "leaf", "unary", "binary" or "child". As in `fold`, `branch` or `node` stands in for a missing one.
    head      a function of the new state, and of a target if there are `targets`. Calls then give (state, result).
    position  the second argument of `child`

    >>> import rvnn_core as rv
    >>> cell = rv.TreeRNN(4)
    >>> leaves = Step(cell, "leaf")(inputs=np.eye(4, dtype=np.float32))
    >>> Step(cell, "binary")(leaves, [0, 1, 2], [1, 2, 3]).shape
    (3, 4)
    """

    def __init__(self, cell: Cell, method: str, head: Head | None = None, position: int = 0) -> None:
        if method not in _STATES_READ:
            raise ValueError(f"method must be one of {', '.join(_STATES_READ)}, not {method!r}")
        self.cell, self.report, self.reads = cell, None if head is None else _Report(head), _STATES_READ[method]
        self.arguments = [position] if method == "child" else []
        stand_ins = {"leaf": ["node"], "child": []}.get(method, ["branch", "node"])
        self.method = next((name for name in (method, *stand_ins) if hasattr(cell, name)), "")
        if not self.method:
            raise RecordingError(f"{type(cell).__name__} has no `{method}` method; see rv.Cell")
        self._callers: dict[Any, _Caller] = {}

    def __call__(
        self,
        states: Any = None,
        *rows: Any,
        inputs: Tensor | Array = None,
        ids: Any = None,
        categories: Any = None,
        targets: Array = None,
        memory: Memory | None = None,
        runner: str = "auto",
    ) -> Any:
        """The new states, one row for each entry of the index arrays.

        states      a tensor or array, or a tuple of them such as (h, c), with one state in each row
        rows        for each state that the method reads, an array of rows of `states`; left out, one state is all rows
        inputs      the method's `x`: one row for each result, or with `ids` a table
        categories  one number for each result, if any of the cell's methods takes a `category`
        memory      a run of rows for each result, as from `Memory.select`
        """
        if not self.reads:
            return self._leaves(inputs, ids, categories, targets, memory, runner)
        if len(rows) != self.reads and (rows or self.reads > 1):
            raise InputError(f"this step reads {self.reads} of the states, so it takes as many arrays of rows")
        is_tuple = isinstance(states, tuple)
        parts = as_tensors(*(states if is_tuple else [states]))
        pieces = [part[np.asarray(chosen)] for chosen in rows for part in parts] if rows else list(parts)
        if inputs is not None:
            own = as_tensors(parts[0], inputs)[1]
            pieces.append(own if ids is None else own[np.asarray(ids)])
        count = len(pieces[0])
        if any(len(piece) != count for piece in pieces):
            raise InputError(f"the rows and the inputs differ in number: {[len(piece) for piece in pieces]}")
        flat, size = [piece.reshape(count, -1) for piece in pieces], len(parts)
        read = [_joined(flat[k * size : (k + 1) * size]) for k in range(self.reads)]
        shapes = tuple(part.shape[1:] for part in parts)
        caller = self.caller(shapes, is_tuple, None if inputs is None else pieces[-1].shape[1:])
        forest, table = caller.lay_out(read + flat[self.reads * size :])
        if categories is not None:
            categories = np.repeat(categories, forest.n_nodes // count)
        results = fold(
            caller,
            forest,
            table,
            categories=categories,
            head=self.report,
            targets=targets,
            at="roots",
            memory=memory,
            runner=runner,
        )
        return results if self.report is None else self.report.split(results)

    def caller(self, shapes: tuple[Shape, ...], is_tuple: bool, input_shape: Shape | None) -> "_Caller":
        """The cell that runs the method on such states. Fold it over what its `lay_out` gives."""
        key = shapes, is_tuple, input_shape
        if key not in self._callers:
            self._callers[key] = (_NodeCaller if self.method == "node" else _Caller)(self, *key)
        return self._callers[key]

    def _leaves(
        self, inputs: Tensor | Array, ids: Any, categories: Any, targets: Array, memory: Memory | None, runner: str
    ) -> Any:
        if inputs is None:
            raise InputError("a leaf's step needs inputs=")
        report, forest = self.report, lone_nodes(len(inputs if ids is None else ids))
        results = fold(
            self.cell,
            forest,
            inputs,
            ids,
            categories=categories,
            head=report,
            targets=targets,
            memory=memory,
            runner=runner,
        )
        return results if report is None else report.split(results)


class _Report:
    """A head that gives the state's parts and then another head's results."""

    def __init__(self, head: Head) -> None:
        self.head, self.layout = head, (False, 0, False)

    def __call__(self, state: Any, *target: Tensor) -> tuple[Tensor, ...]:
        result = call_head(self.head, state, *target)
        parts, results = (list(x) if isinstance(x, tuple | list) else [x] for x in (state, result))
        layout = isinstance(state, Tensor), len(parts), isinstance(result, Tensor)
        if layout != self.layout:  # a new object here would look like a changed setting
            self.layout = layout
        return *parts, *results

    def split(self, tensors: tuple[Tensor, ...]) -> tuple[Any, Any]:
        lone_state, parts, lone_result = self.layout
        return tensors[0] if lone_state else tensors[:parts], tensors[parts] if lone_result else tensors[parts:]


class _Caller(Cell):
    """Its leaf calls the method, on an input row that holds the states and then the method's own input."""

    def __init__(self, step: Step, shapes: tuple[Shape, ...], is_tuple: bool, input_shape: Shape | None) -> None:
        self.cell, self.method, self.reads, self.arguments = step.cell, step.method, step.reads, step.arguments
        self.shapes, self.is_tuple, self.input_shape = shapes, is_tuple, input_shape

    def lay_out(self, pieces: list[Tensor]) -> tuple[Forest, Tensor]:
        """`pieces` has flat rows of each state that is read, and then of the input if there is one."""
        return lone_nodes(len(pieces[0])), _joined(pieces)

    def leaf(self, x: Tensor) -> Any:
        count = len(self.shapes)
        cut = unflattened(x, [*self.shapes * self.reads, *([] if self.input_shape is None else [self.input_shape])])
        states = [self.state(cut[k * count : (k + 1) * count]) for k in range(self.reads)]
        return _called(getattr(self.cell, self.method), [*states, *self.arguments], lambda: self.own_input(cut[-1]))

    def state(self, parts: tuple[Tensor, ...]) -> Any:
        return parts if self.is_tuple else parts[0]

    def own_input(self, given: Tensor) -> Tensor:
        """As in `fold`: after the cell's `word`, or zeros if there is none."""
        word = getattr(self.cell, "word", None) if self.method != "child" else None
        x = Tensor(np.zeros(self.cell.input_dim, given.dtype)).to(self.device) if self.input_shape is None else given
        if word is None:
            return x
        return word(x) * 0 if self.input_shape is None else word(x)

    @property
    def device(self) -> str:
        return next((weight.device for weight in self.cell.parameters()), "cpu")


class _NodeCaller(_Caller):
    """`node` reduces over children, so it needs real ones: leaves that hold the given states."""

    def lay_out(self, pieces: list[Tensor]) -> tuple[Forest, Tensor]:
        count, nodes = len(pieces[0]), [*pieces[: self.reads], pieces[-1]]
        widen = Assemble(-1, max(node.shape[1] for node in nodes), (0,))
        table = concat(*map(widen, nodes)).reshape(count * len(nodes), -1)
        return twigs(count, self.reads), table

    def leaf(self, x: Tensor) -> Any:
        return self.state(unflattened(x, self.shapes))

    def node(self, x: Tensor, children: Any) -> Any:
        given = x if self.input_shape is None else unflattened(x, [self.input_shape])[0]
        return _called(self.cell.node, [self.own_input(given), children])  # type: ignore[attr-defined]


def _joined(pieces: list[Tensor]) -> Tensor:
    return concat(*pieces) if len(pieces) > 1 else pieces[0]


class _Copy(Cell):
    def leaf(self, x: Tensor) -> Tensor:
        return x


COPY = _Copy(1)  # folded over lone nodes, it runs a head on each row


def take_rows(table: Tensor, rows: np.ndarray) -> Tensor:
    """`table[rows]` for valid rows. The kernels sum its gradient several times faster than NumPy does."""
    if active_tape().is_open:
        return fold(COPY, lone_nodes(len(rows)), table, rows)
    return Tensor(storage(table).take(rows, 0))


def twigs(count: int, leaves: int) -> Forest:
    """Trees of a root over that many bare leaves."""
    return _twigs(1 << count.bit_length(), leaves)[:count]


@lru_cache(maxsize=32)
def _twigs(count: int, leaves: int) -> Forest:
    arity = np.tile([*[0] * leaves, leaves], count)
    return Forest.from_arrays(np.arange(count + 1) * (leaves + 1), arity, np.full(len(arity), -1), ())
