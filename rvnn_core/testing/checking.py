"""One call that checks a new cell."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..autodiff import Tape, Tensor, gradcheck
from ..autodiff.arrays import to_host
from ..autodiff.elementwise import StopGradient
from ..structure import Cell
from ..structure.recording import Recording
from ..structure.samples import LEAF, forest_of, grown, inner_kinds, method_for, recordings
from ..structure.symbols import ancestry
from ..trees import Forest
from ..trees.forest import Trees, nonempty_forest
from .trial import Trial, directions, private_copy

# As a share of the largest number.
_TOLERANCES: dict[Any, float] = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-3}


@dataclass
class CellReport:
    """What `check_cell` saw in a cell that passed."""

    methods: list[str] = field(default_factory=list)  # those that ran
    idle_weights: list[str] = field(default_factory=list)  # those whose gradient was always zero
    slow_because: str | None = None  # why the cell runs on the reference runner; None if it is compiled


def check_cell(
    cell: Cell | type[Cell], trees: Trees | None = None, *, seed: int = 0, gradients: bool = True
) -> CellReport:
    """Check each of a cell's methods, or raise AssertionError naming the first at fault. The cell is not changed.

    Results must be finite and the same in any batch, gradients must match finite differences, and the compiled
    runner must match the reference runner, with dropout off and on.

    trees      Check on these. By default, on small trees with each kind of node that the cell takes.
    gradients  False leaves out finite differences, for a cell that departs from its true gradient on purpose.

    >>> import rvnn_core as rv
    >>> check_cell(rv.TreeRNN)
    CellReport(methods=['leaf', 'binary'], idle_weights=[], slow_because=None)
    """
    given, rng = None if trees is None else nonempty_forest(trees), np.random.default_rng(seed)
    report, moved = CellReport(), set()
    with np.errstate(all="ignore"):  # numbers that are not finite are reported by name
        _check_ownership(private_copy(cell))
        for dtype in _TOLERANCES:
            own = _shaken(private_copy(cell, dtype), rng)
            for downward in directions(own):
                recorded = recordings(own, downward, dtype)
                for methods, place, forest in _cases(own, recorded[-1], given):
                    case = _Case(own, recorded, forest, rng, report)
                    try:
                        moved |= case.check(gradients)
                    except AssertionError as error:
                        raise AssertionError(f"{type(own).__name__}{place}: {error}") from None
                    report.methods += [name for name in methods if name not in report.methods]
    report.idle_weights = [name for name, w in own.named_parameters().items() if w.requires_grad and name not in moved]
    return report


def _check_ownership(cell: Cell) -> None:
    known = set(cell.parameters())
    for downward in directions(cell):
        for tensor in (tensor for recording in recordings(cell, downward) for tensor in recording.tensors):
            if tensor.requires_grad and tensor not in known:
                raise AssertionError(
                    f"{type(cell).__name__} uses a weight of shape {tensor.shape} that is not among its parameters(), "
                    "so a model would neither train nor save it. Reach it through self: as an attribute, or in a list, "
                    "tuple, dict or rv.Module, and not through a global or a closure"
                )


def _shaken(cell: Cell, rng: np.random.Generator) -> Cell:
    """Weights that start at zero, or at the identity, would hide mistakes."""
    for weight in cell.parameters():
        if weight.requires_grad:
            weight.data = weight.numpy() + rng.normal(0, 0.3 / np.sqrt(np.prod(weight.shape[1:])), weight.shape)
    return cell


def _cases(cell: Cell, recording: Recording, given: Forest | None) -> Iterator[tuple[list[str], str, Forest]]:
    """Methods, their place for a message, and a forest. Small trees come first, as a fault there has one suspect."""
    kinds, word = inner_kinds(recording), ["word"] * hasattr(cell, "word")
    if recording.mode.roots:
        yield ["child"], ".child", given or forest_of([grown(kinds), grown(kinds[::-1])])
    elif given:
        yield word + [method_for(cell, children) for children in np.unique(given.arity).tolist()], "", given
    else:
        methods = [*word, method_for(cell, 0)]
        yield methods, f".{' or .'.join(methods)}, at {LEAF}", forest_of([[LEAF]] * 3)
        for kind in kinds:
            name = method_for(cell, kind.children)
            yield [name], f".{name}, at {kind}", forest_of([grown([kind])] * 2)
        yield [], ", on deeper trees", forest_of([grown(kinds * 2), [LEAF], grown(kinds[::-1])])


@dataclass
class _Case:
    cell: Cell
    recorded: list[Recording]
    forest: Forest
    rng: np.random.Generator
    report: CellReport

    def check(self, differences: bool) -> set[str]:
        """Returns the names of the tensors that got a gradient."""
        trial, moved, exact = self._trial(), set(), self.recorded[-1].mode.dtype == np.float64
        for training in (False, True):
            expected = _results(trial, runner="reference", training=training)
            self._check_finite(expected)
            moved |= {name for name, array in expected.items() if array.any()}
            if exact and not training:
                self._check_repeatable(trial, expected["the state"])
                self._check_output(trial)
            if exact and differences:
                self._check_gradients(trial, training)
            self._check_runners(trial, expected, training)
        return moved

    def _trial(self) -> Trial:
        return Trial(self.cell, self.recorded[-1], self.forest, self.rng)

    def _check_finite(self, results: dict[str, np.ndarray]) -> None:
        for name, array in results.items():
            if not np.isfinite(array).all():
                raise AssertionError(
                    f"{_worded(name)} is not finite in {array.dtype}. Look for a division by zero, "
                    "or a log or sqrt of a number that may be zero or less"
                )

    def _check_repeatable(self, trial: Trial, taped: np.ndarray) -> None:
        together, alone = (trial.states(trees, runner="reference").numpy() for trees in (slice(None), slice(1)))
        if gap := _gap(together, taped):
            raise AssertionError(
                f"the states differ by {gap:.3g} when the cell is recorded again. Its methods run only while it is "
                "recorded, so they must not count calls or draw random numbers; for noise, use rv.dropout"
            )
        if gap := _gap(alone, together[: len(alone)]):
            raise AssertionError(
                f"a tree's states differ by {gap:.3g} when it is run without the other trees. In a cell, "
                "the arrays that an op's forward gets have a leading axis for the nodes; keep those apart"
            )

    def _check_output(self, trial: Trial) -> None:
        if not trial.downward:
            vectors = trial.run(head=self.cell.output, runner="reference")
            shape = vectors.shape[1:] if isinstance(vectors, Tensor) else "a tuple"
            if shape != (self.cell.dim,):
                raise AssertionError(f"output(state) gives {shape}, and a model's head needs ({self.cell.dim},)")

    def _check_gradients(self, trial: Trial, training: bool) -> None:
        # A step across a kink, such as relu's, spoils the differences. That is not likely to happen twice.
        for attempt in (trial, self._trial()):
            try:
                states = partial(attempt.states, runner="reference", training=training)
                gradcheck(states, attempt.tensors, directions=1, seed=int(self.rng.integers(2**32)))
                return
            except AssertionError as error:
                problem = str(error)
        raise AssertionError(f"the gradient is wrong{' in training' * training} for {problem}.{self._suspects()}")

    def _suspects(self) -> str:
        results = [
            result for recording in self.recorded for routine in recording.routines for result in routine.results
        ]
        ops = {type(symbol.op) for symbol in ancestry(results)}
        if own := sorted(op.__name__ for op in ops if not op.__module__.startswith("rvnn_core.")):
            return f" Check the backward method of {' and '.join(own)}"
        if StopGradient in ops:
            return " If that is what its stop_gradient is for, pass gradients=False"
        return " Look for a jump or a kink that its inputs always land on"

    def _check_runners(self, trial: Trial, expected: dict[str, np.ndarray], training: bool) -> None:
        try:
            found = _results(trial, runner="compiled", training=training)
        except NotImplementedError as error:
            self.report.slow_because = str(error)
            return
        found["the state with no tape"] = trial.states(runner="compiled", training=training).numpy()
        for name, array in found.items():
            if gap := _gap(array, expected.get(name, expected["the state"])):
                raise AssertionError(
                    f"the compiled and the reference runner differ by {gap:.3g} in {_worded(name)}, in {array.dtype}"
                    f"{' and in training' * training}. Look for a step that magnifies rounding errors, such as "
                    "a difference of large numbers; if there is none, the fault is the library's"
                )


def _results(trial: Trial, **options: Any) -> dict[str, np.ndarray]:
    """The states, and the gradients of a fixed random mix of them."""
    with Tape() as tape:
        states = trial.states(**options)
    found = tape.gradients(states, np.random.default_rng(0).normal(size=states.shape))
    gradients = {name: np.array(to_host(found[tensor])) for name, tensor in trial.tensors.items() if tensor in found}
    return {"the state": states.numpy()} | gradients


def _worded(name: str) -> str:
    return name if name.startswith("the state") else f"the gradient of {name}"


def _gap(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, or zero if rounding explains it."""
    gap = float(np.abs(found - expected).max(initial=0))
    return 0.0 if gap <= _TOLERANCES[found.dtype] * np.abs(expected).max(initial=1) else gap
