"""A recording joined to the runner that replays it, kept on its cell until something changes."""

import os
import threading
import warnings
from operator import attrgetter
from typing import Any
from weakref import WeakSet

import numpy as np

from rvnn_kernels.cpu import machine as cpu
from rvnn_kernels.cpu.sweep import Sweep
from rvnn_kernels.cuda import machine as cuda

from ..autodiff import Tensor
from ..autodiff.tensor import storage
from ..trees.schedule import PLACES, Routing
from .cell import Cell
from .lowering import Lowering
from .recording import Head, Mode, Recording
from .reference import ReferenceRunner
from .symbols import Constant, Symbol, Weight, ancestry
from .translation import UnsupportedOp
from .watch import Watch

RUNNERS = ("auto", "compiled", "reference")
MACHINES: dict[str, Any] = {"cpu": cpu.Machine, "cuda": cuda.Machine}
_PLANS_KEPT = 16
_WORTH_MERGING = 24_000  # multiply-adds of a node, beside which the search for equal subtrees costs little
# The properties would cost more than a small tree. An array's class tells its device.
_traits = attrgetter("_array.dtype", "_array.shape", "_array.__class__", "requires_grad")


class SlowCellWarning(UserWarning):
    """A cell runs on the reference runner, because the kernels lack one of its ops."""


class Plan:
    def __init__(self, cell: Cell, head: Head | None, mode: Mode, runner: str) -> None:
        if runner not in RUNNERS:
            raise ValueError(f"runner must be one of {RUNNERS}, not {runner!r}")
        self.recording = Recording(cell, head, mode)
        self.watch = Watch(cell, head)
        self.traits = list(map(_traits, self.recording.tensors))
        self.runner, self.symbols = self._choose_runner(cell, runner)
        self.sources = {
            symbol: symbol.op.tensor if isinstance(symbol.op, Weight) else Tensor(symbol.op.array).to(mode.device)
            for symbol in ancestry(self.symbols)
            if isinstance(symbol.op, Weight | Constant)
        }
        self.derived = [symbol for symbol in ancestry(self.symbols) if symbol not in self.sources]
        # A user's op may give another result each time.
        are_ours = all(type(symbol.op).__module__.startswith("rvnn_core.") for symbol in self.derived)
        self.keeps_derived = are_ours and not mode.differentiable
        self.plain_weights = [] if self.derived else [self.sources[symbol] for symbol in self.symbols]
        self.revisions: list[object] | None = None
        self.loading = threading.Lock()
        extras = mode.differentiable, mode.target_shape is not None, mode.roots, mode.sided, self.recording.attends
        self.can_sweep = Sweep.suits(self.runner) and not any(extras) and not self.recording.uses_noise
        self.routing, self.dense_routing = self.recording.routing, self.recording.dense_routing
        if mode.roots is None and type(self.runner) is cpu.Machine and self.runner.work >= _WORTH_MERGING:
            self.routing = self.routing.merging()
        self.sweeps: dict[tuple[int, str], Sweep] = {}
        _all_plans.add(self)

    def _choose_runner(self, cell: Cell, runner: str) -> tuple[Any, list[Symbol]]:
        if runner != "reference":
            try:
                machine = MACHINES[self.recording.mode.device]
                lowering = Lowering(self.recording, machine.align(self.recording.mode.dtype), machine.has_lane_opcodes)
                return machine(lowering.program), lowering.weights
            except UnsupportedOp as error:
                message = f"{type(cell).__name__} uses {error}, which the compiled kernels do not have"
                if runner == "compiled":
                    raise NotImplementedError(message) from None
                if message not in cell._warned:
                    cell._warned.add(message)
                    warnings.warn(f"{message}, so it runs on the much slower reference runner", SlowCellWarning, 6)
        return ReferenceRunner(self.recording), self.recording.weights

    def sweep(self, routing: Routing, at: str) -> Sweep:
        """The routing is one of the plan's."""
        key = id(routing), at
        return self.sweeps.get(key) or self.sweeps.setdefault(key, Sweep(self.runner, *routing, PLACES[at]))

    def is_current(self) -> bool:
        return self.watch.unchanged() and list(map(_traits, self.recording.tensors)) == self.traits

    def weights(self) -> list[Tensor]:
        """The tensors that the runner takes. Ops on weights alone, such as `self.A @ self.B`, run here."""
        if not self.derived:
            return self.plain_weights
        values = dict(self.sources)
        for symbol in self.derived:
            given = [values[source] for source in symbol.inputs]
            with np.errstate(all="ignore"):  # as in the kernels
                # On a tape an op borrows the weights' arrays, and so they count as changed.
                values[symbol] = (
                    Tensor(symbol.op.forward(*map(storage, given))) if self.keeps_derived else symbol.op(*given)
                )
        return [values[symbol] for symbol in self.symbols]

    def load(self, weights: list[Tensor] | None = None) -> None:
        """Bring the runner's copy of the weights up to date. Pass those of `weights()` if they are at hand."""
        revisions = [tensor.revision() for tensor in self.recording.tensors]
        if self.derived and not self.keeps_derived:
            revisions.append(object())
        if revisions != self.revisions:
            with self.loading:
                if revisions != self.revisions:  # or a thread that got here first may be reading them
                    self.revisions = None
                    self.runner.load(list(map(storage, weights or self.weights())))
                    self.revisions = revisions


def _renew_locks() -> None:
    """A thread that was loading at the fork does not exist in the child, and would never let go."""
    for plan in _all_plans:
        plan.loading = threading.Lock()


_all_plans: WeakSet[Plan] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)


def plan_for(cell: Cell, head: Head | None, mode: Mode, runner: str) -> Plan:
    try:
        plans = cell._plans
    except AttributeError:
        if not isinstance(cell, Cell):
            raise TypeError(f"the cell must be an instance of a subclass of rv.Cell, not {cell!r}") from None
        cell._warned = set()
        plans = cell._plans = {}
    key = (head if type(head).__hash__ is not None else id(head), mode, runner)
    plan = plans.get(key)
    if plan is None or not plan.is_current():
        plan = plans[key] = Plan(cell, head, mode, runner)
        for old in list(plans)[:-_PLANS_KEPT]:
            plans.pop(old, None)
    return plan
