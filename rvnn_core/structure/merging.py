"""Let a cell choose its own trees: the search of Socher, Lin, Ng and Manning (2011).

The cell gives each candidate merge a state, `score` turns that into a number, and a tree's score is their sum.
"""

import math
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from rvnn_kernels.cpu.machine import Machine
from rvnn_kernels.merging import machine

from ..autodiff import Tensor
from ..autodiff.arrays import Array, contiguous
from ..autodiff.tensor import storage
from ..errors import DeviceError, InputError, RecordingError
from ..trees import Forest
from ..trees.inputs.graphs import Gold, Graphs
from ..trees.reshape import lone_nodes
from .beam import checked_width
from .cell import Cell
from .fold import _plain_mode, fold
from .plan import plan_for
from .recording import Head
from .step import Step
from .traversal import checked_ids
from .words import WordCell

_MOST_BEAM_LEAVES = 1 << 18  # the beam times a graph's leaves: that many states are kept


class NoCorrectTree(InputError):
    graph: int


def _column(name: str) -> Any:
    return property(lambda merges: merges._nodes[name])


class Merges:
    """One binary tree for each graph. The arrays have an entry for each node, in post-order.

    leaves  the leaf's number among all the graphs' leaves, or -1 for a merge
    sizes   the number of leaves under it
    steps   when the merge was made, counted from 0 in each graph; -1 for a leaf
    scores  the merge's own score, without any margin; 0 for a leaf
    gold    the gold node that it fills, in whole or in part, or -1 if it is in no correct tree
    """

    leaves, sizes, steps, scores, gold = map(_column, ("leaf", "size", "step", "score", "gold"))

    def __init__(self, graphs: Graphs, nodes: np.ndarray, rows: np.ndarray) -> None:
        self._graphs, self._nodes, self._rows = graphs, nodes, rows

    @cached_property
    def offsets(self) -> np.ndarray:
        """Tree t is the nodes `offsets[t]:offsets[t + 1]`."""
        return 2 * self._graphs.offsets - np.arange(len(self._graphs) + 1)

    @property
    def rivals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """After `only_correct`: the two nodes of the best wrong merge that each merge was chosen over, and its score
        with the margin; or -1, -1 and minus infinity.
        """
        return self._nodes["rival_left"], self._nodes["rival_right"], self._nodes["rival_gain"]

    @property
    def arity(self) -> np.ndarray:
        return (self.leaves < 0) * 2

    @cached_property
    def forest(self) -> Forest:
        """The trees' shapes."""
        return Forest.from_arrays(self.offsets, self.arity, np.full(len(self.leaves), -1), ())

    @property
    def ids(self) -> np.ndarray:
        """What `fold` takes with `forest`: each node's row of the search's inputs, or -1."""
        return np.where(self.leaves < 0, np.int32(-1), self._rows.take(self.leaves))

    @property
    def totals(self) -> np.ndarray:
        """Each tree's score."""
        return np.add.reduceat(self.scores, self.offsets[:-1])

    def fold(self, cell: Cell, inputs: Tensor | Array, **options: Any) -> Any:
        """`rv.fold` on these trees, with the inputs that the search had."""
        return fold(cell, self.forest, inputs, self.ids, categories=np.zeros(len(self.leaves), np.int32), **options)


def search_merges(
    cell: Cell,
    score: Head,
    graphs: Graphs,
    inputs: Tensor | Array,
    ids: Any = None,
    *,
    beam: int = 1,
    gold: Gold | None = None,
    margin: float = 0.0,
    only_correct: bool = False,
    runner: str = "auto",
) -> Merges:
    """Merge the best pair of neighbours in each graph until one tree is left. Dropout is off.

    score         a function from a merge's state to one number; it is recorded and compiled with the cell
    inputs        one row for each leaf; or, with `ids`, a table
    beam          how many sets of merges to keep at each step; 1 is greedy
    gold          says which merges are correct
    margin        is added to the score of each that is not: the search is then loss-augmented
    only_correct  makes no other merges, so it finds the best correct tree

    A cell that takes a `category` gets 0 at every node.

    >>> import rvnn_core as rv
    >>> words = np.array([[1.0], [-1.0], [2.0]], np.float32)
    >>> search_merges(rv.TreeRNN(1), lambda state: state.sum(), Graphs.sequences([3]), words).arity.tolist()
    [0, 0, 0, 2, 2]
    """
    table = inputs if isinstance(inputs, Tensor) else Tensor(inputs)
    rows = _checked_rows(graphs, table, ids)
    _check_settings(graphs, checked_width(beam, "beam"), gold, margin, only_correct)
    leaf_inputs, leaf_rows = table, rows
    if hasattr(cell, "word"):
        leaf_inputs = fold(WordCell.of(cell), lone_nodes(len(rows)), table, rows, runner=runner)
        leaf_rows = np.arange(len(rows), dtype=np.int32)
    plan = plan_for(cell, score, _plain_mode(leaf_inputs), runner)
    choice = plan.recording.routing.choice
    leaf, merge = choice.item(0, 1), choice.item(min(2, len(choice) - 1), 0)
    if merge < 0:
        raise RecordingError(f"{plan.recording.name} cannot merge two children; give it a `binary` method")
    if plan.recording.output_shapes not in ([()], [(1,)]):
        raise RecordingError(f"score must return one number, not shapes {plan.recording.output_shapes}")
    arrays = *graphs._arrays, contiguous(storage(leaf_inputs)), leaf_rows
    problem = machine.Problem(*arrays, None if gold is None else gold._arrays, margin, only_correct, int(beam))
    if isinstance(plan.runner, Machine):
        plan.load()
        nodes = machine.search(problem, plan.runner, leaf, merge)
    else:
        nodes = machine.search_with(problem._replace(ids=rows), _Stepper(cell, score, table))
    found = Merges(graphs, nodes, rows)
    if only_correct and not found.sizes.all():
        graph = int(found.offsets.searchsorted(found.sizes.argmin(), "right")) - 1
        error = NoCorrectTree(f"graph {graph} has no correct tree: its edges do not connect the parts of a gold node")
        error.graph = graph
        raise error
    return found


def _checked_rows(graphs: Graphs, table: Tensor, ids: Any) -> np.ndarray:
    if not isinstance(graphs, Graphs) or not len(graphs):
        raise InputError(f"graphs must be an rv.Graphs that holds at least one, not {graphs!r}")
    if table.device != "cpu":
        raise DeviceError('the search over merges runs on the CPU only; use device="cpu"')
    if ids is not None:
        rows = checked_ids(ids, graphs.n_leaves, "ids", "leaf").copy()
        unsigned = rows.view(np.uint32)  # one quick pass finds a bad id of either sign
        if unsigned.item(unsigned.argmax()) >= len(table):
            checked_ids(ids, graphs.n_leaves, "ids", "leaf", range(len(table)))
        return rows
    if len(table) != graphs.n_leaves:
        raise InputError(f"inputs has {len(table)} rows for {graphs.n_leaves} leaves; to look rows up, pass ids=")
    return np.arange(len(table), dtype=np.int32)


def _check_settings(graphs: Graphs, beam: int, gold: Gold | None, margin: float, only_correct: bool) -> None:
    if beam > 1 and beam * (largest := int(np.diff(graphs.offsets).max())) > _MOST_BEAM_LEAVES:
        raise InputError(f"a graph of {largest:,} leaves allows a beam of at most {_MOST_BEAM_LEAVES // largest}")
    if gold is None and (margin or only_correct):
        raise InputError("margin and only_correct need gold=, which says what is correct")
    if gold is not None and len(gold.leaves) != graphs.n_leaves:
        raise InputError(f"gold has {len(gold.leaves)} leaves, but the graphs have {graphs.n_leaves}")
    if gold is not None and not (isinstance(margin, Real) and 0 <= margin < math.inf):
        raise InputError(f"margin must be a finite number, not negative, not {margin!r}")


class _Stepper:
    """Computes the search's rows for a cell that has an op outside the kernels' set."""

    def __init__(self, cell: Cell, score: Head, table: Tensor) -> None:
        self.leaf, self.merge, self.table = Step(cell, "leaf"), Step(cell, "binary", score), table
        self.states: dict[int, list[np.ndarray]] = {}
        self.scores: dict[int, float] = {}

    def __call__(self, routine: int, rows: slice, given: np.ndarray) -> np.ndarray | None:
        if routine == machine.HEAD:
            return np.array([self.scores[row] for row in given.tolist()])
        count, numbers = len(given), range(rows.start, rows.stop)
        options: dict[str, Any] = {"categories": np.zeros(count, np.int32), "runner": "reference"}
        if routine == machine.LEAF:
            new = self.leaf(inputs=self.table, ids=given, **options)
            self.is_tuple = isinstance(new, tuple)
        else:
            parts = tuple(map(np.stack, zip(*(self.states[row] for row in given.ravel().tolist()), strict=True)))
            new, scores = self.merge(
                parts if self.is_tuple else parts[0], *np.arange(2 * count).reshape(-1, 2).T, **options
            )
            self.scores.update(zip(numbers, scores.numpy().ravel().tolist(), strict=True))
        arrays = [part.numpy() for part in (new if self.is_tuple else [new])]
        self.states.update((row, [array[k] for array in arrays]) for k, row in enumerate(numbers))
        return None
