"""One call that times a cell."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from ..autodiff import Tape
from ..errors import InputError
from ..structure import Cell
from ..structure.cell import checked_count
from ..structure.samples import LEAF, NodeKind, folds, forest_of, inner_kinds, recordings
from ..training import AdaGrad
from ..trees import Forest
from ..trees.forest import Trees, nonempty_forest
from .trial import Trial, private_copy

_TREES, _NODES, _WORDS = 250, 39, 2_000  # the default trees are about the size of SST's sentences
_DIM = 32


@dataclass
class CellTiming:
    """What `time_cell` measured."""

    runner: str  # compiled or reference
    nodes_per_tree: float
    first_call_seconds: float  # for recording, and for loading or compiling the kernels
    train_trees_per_second: float
    predict_trees_per_second: float

    def __str__(self) -> str:
        return (
            f"{self.train_trees_per_second:,.0f} trees/s in training and {self.predict_trees_per_second:,.0f} in "
            f"prediction, at {self.nodes_per_tree:.0f} nodes a tree, on the {self.runner} runner; "
            f"the first calls took {self.first_call_seconds:.2f} s"
        )


def time_cell(
    cell: Cell | type[Cell],
    trees: Trees | None = None,
    *,
    batch_size: int = 25,
    seconds: float = 1.0,
    runner: str = "auto",
) -> CellTiming:
    """Time training steps (forward, backward and AdaGrad) and prediction, with no head. The cell is not changed.

    trees    By default, random ones of a sentence's size, with each kind of node that the cell takes.
    seconds  About how long to measure for. The first calls are timed apart.
    """
    batch_size, rng = checked_count("batch_size", batch_size), np.random.default_rng(0)
    if not 0 < seconds < np.inf:
        raise InputError(f"seconds must be a positive number, not {seconds!r}")
    cell = private_copy(cell, dim=_DIM)
    recording = recordings(cell, downward=not folds(cell))[-1]
    forest = _random_forest(inner_kinds(recording), rng) if trees is None else nonempty_forest(trees)
    trial = Trial(cell, recording, forest, rng)
    optimizer = AdaGrad(list(trial.tensors.values()), learning_rate=1e-9)  # the work of a step, without its drift
    batches = [slice(start, min(start + batch_size, len(forest))) for start in range(0, len(forest), batch_size)]

    def predict(batch: slice) -> None:
        trial.run(batch, head=cell.output, runner=runner)[-1].numpy()  # reading waits for a GPU

    def train(batch: slice) -> None:
        with Tape() as tape:
            vectors = trial.run(batch, head=cell.output, training=True, runner=runner)
        optimizer.step(tape.gradients(vectors, 1.0))

    start = time.perf_counter()
    train(batches[0])
    predict(batches[0])
    first_calls = time.perf_counter() - start
    rates = [_rate(step, batches, seconds / 2) for step in (train, predict)]
    return CellTiming(_runner_used(trial, runner), forest.n_nodes / len(forest), first_calls, *rates)


def _rate(step: Callable[[slice], None], batches: list[slice], seconds: float) -> float:
    start, trees, upcoming = time.perf_counter(), 0, cycle(batches)
    while (elapsed := time.perf_counter() - start) < seconds or not trees:
        step(batch := next(upcoming))
        trees += batch.stop - batch.start
    return trees / elapsed


def _runner_used(trial: Trial, runner: str) -> str:
    if runner != "auto":
        return runner
    try:
        trial.run(slice(1), runner="compiled")
    except NotImplementedError:
        return "reference"
    return "compiled"


def _random_forest(kinds: list[NodeKind], rng: np.random.Generator) -> Forest:
    trees = []
    for _ in range(_TREES):
        nodes = [LEAF]
        while kinds and len(nodes) < _NODES:  # a random leaf becomes a parent of leaves
            kind, at = kinds[rng.integers(len(kinds))], rng.integers(len(nodes))
            if nodes[at] is LEAF:
                nodes[at : at + 1] = [*[LEAF] * kind.children, kind]
        trees.append(nodes)
    forest = forest_of(trees)
    tokens = np.where(forest.tokens < 0, -1, rng.integers(_WORDS, size=forest.n_nodes))
    return Forest.from_arrays(forest.offsets, forest.arity, tokens, [f"w{number}" for number in range(_WORDS)])
