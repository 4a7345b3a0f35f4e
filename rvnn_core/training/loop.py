"""The one training loop."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np

from rvnn_kernels.cpu.threads import get_threads

from ..autodiff import Parameter, Tape, Tensor
from ..autodiff.arrays import Array, to_host
from ..autodiff.tensor import storage
from ..errors import DivergenceError
from ..structure.dropout import placing
from ..structure.stepping import CannotStep, Stepping
from .checkpoint import Checkpoint, Saved
from .interrupts import deferred_interrupt
from .optimizers import Gradients, clip_factor
from .parts import Turn, added, planned, share
from .progress import Progress
from .ranks import Ranks
from .run_state import Position, RunState

_STEPS_BETWEEN_CHECKS = 16
_MOST_STEPS_AT_ONCE, _PARTS_AT_ONCE = 256, 4  # between steps only their schedules take memory
_MOST_GROWTH = 1000  # of the loss, over that of the first step


@dataclass
class Task:
    """What a model gives the loop.

    `batches` may draw random numbers before its first batch, or for each batch as it comes, but not ahead for later
    ones: a resumed run could not draw the same again.
    """

    examples: int
    batches: Callable[[Sequence[np.ndarray]], Iterable[Any]]  # from each batch's example numbers
    losses: Callable[[Any], Tensor]  # of one batch; they are summed, and divided by its number of examples
    validate: Callable[[], dict[str, float]] | None = None  # the first score picks the epoch
    lower_is_better: bool = False  # of that score
    data: Any = None  # all that it trains and validates on: arrays, forests, plain values, and lists of them
    sizes: np.ndarray | None = None  # each example's nodes
    rows: Mapping[Parameter, int] = field(default_factory=dict)  # of a table, how many of its first rows are used
    only_folds: bool = False  # `losses` suits `Stepping`, so many steps can go in one call


@dataclass
class Loop(RunState):
    epochs: int
    batch_size: int
    batch_nodes: int  # a batch with more is computed in parts
    patience: int | None
    clip: float | None
    progress: Progress
    decay: float = 1.0  # of the learning rates, after each epoch
    averaging: float = 0.0  # the share of the earlier epochs in the weights that are scored and kept
    checkpoint: Checkpoint | None = None
    ranks: Ranks = field(default_factory=Ranks)

    def run(self, task: Task) -> None:
        """Train. However it ends, the weights are the best on dev, or without dev the last that were finite."""
        self.begin(task.rows)
        saved = self.checkpoint and self.ranks.of_first(self.checkpoint.begin)
        if saved and self._resume(saved):
            return
        self.steps_at_once = self._steps_at_once(task)
        try:
            with deferred_interrupt(self.checkpoint is not None or self.ranks.count > 1) as self.interrupted:
                while self.at.epoch <= self.epochs and not self._out_of_patience():
                    self._epoch(task)
        finally:
            if self.at.best_score > -math.inf or not self.copies.are_finite():
                self.copies.put(self.copies.saved)
        self._write(None, self.copies.live(), finished=True)
        if task.validate:
            self.progress.say(f"kept the weights of epoch {self.at.best_epoch}")

    @property
    def has_trained(self) -> bool:
        """In this run, or in the one that it resumed."""
        return bool(self.steps or self.history)

    def _resume(self, saved: Saved) -> bool:
        """Returns whether the run has finished."""
        if saved.state is None and not saved.run["finished"]:
            return False
        if saved.state is None:
            self.copies.put(saved.arrays)
        else:
            self.restore(saved.state, saved.arrays)
        self.history += saved.history
        if saved.state is None:
            self.progress.say("the run had finished already")
            return True
        self.progress.say(f"resuming in epoch {self.at.epoch}, after {self.steps:,} steps")
        if saved.run["threads"] != (now := [get_threads(), self.ranks.count]):
            self.progress.say(
                f"[threads, processes] were {saved.run['threads']} and are {now}, so rounding will differ"
            )
        return False

    def _steps_at_once(self, task: Task) -> int:
        if not task.only_folds or task.sizes is None or self.clip is not None or self.ranks.count > 1:
            return 1
        state, nodes = self.rng.bit_generator.state, self.batch_size * task.sizes.mean()
        try:
            with Stepping(self.optimizers, 1) as trial:
                task.losses(next(iter(task.batches([np.arange(1)]))))
            trial.updates()
        except CannotStep:
            return 1
        finally:
            self.rng.bit_generator.state = state
        steps = int(np.clip(min(_PARTS_AT_ONCE * self.batch_nodes, trial.most_nodes) // nodes, 1, _MOST_STEPS_AT_ONCE))
        return steps - steps % get_threads() or steps  # threads make the steps' schedules side by side

    def _out_of_patience(self) -> bool:
        if self.patience is None or self.at.epoch - 1 - self.at.best_epoch < self.patience:
            return False
        self.progress.say(f"stopping: no better dev score for {self.patience} epochs")
        return True

    def _epoch(self, task: Task) -> None:
        at, generator = self.at, self.rng.bit_generator
        self.start = time.perf_counter() - at.seconds
        self.copies.put_current()
        reached = generator.state
        generator.state = at.first_state = at.first_state or self.ranks.of_first(lambda: reached)
        order = self.rng.permutation(task.examples)
        groups = [order[i : i + self.batch_size] for i in range(0, task.examples, self.batch_size)]
        turns, done = self._turns(task, groups), 0
        while done < at.batches:
            turn = next(turns)
            done += turn.steps
            deque(turn.parts, 0)
            generator.state = reached if done == at.batches else generator.state
        with np.errstate(all="ignore"):  # divergence is reported once, below
            for turn in self.progress.bar(turns, len(groups) - done, f"epoch {at.epoch}", attrgetter("steps")):
                stop = self._step(task, turn)
                self.steps += turn.steps
                at.batches += turn.steps
                if self.steps % _STEPS_BETWEEN_CHECKS < turn.steps or at.batches == len(groups):
                    self._read_losses()
                    if not math.isfinite(at.loss):
                        break
                if self.checkpoint and (stop or self.checkpoint.is_due()):
                    at.seconds = time.perf_counter() - self.start
                    self._write(*self.capture())
                if stop:
                    raise KeyboardInterrupt
        self._end_epoch(task)

    def _turns(self, task: Task, groups: list[np.ndarray]) -> Iterator[Turn]:
        ranks = self.ranks
        plan = planned(groups, task.sizes, self.batch_nodes, self.steps_at_once, self.at.batches)
        whole = [part for turn in plan for part in turn.parts]
        own = whole if ranks.count == 1 else [share(part, task.sizes, ranks.rank, ranks.count) for part in whole]
        # A process with no share goes through the motions, so that all exchange the same messages.
        batches = task.batches([mine if len(mine) else part[:1] for mine, part in zip(own, whole, strict=True)])
        counted = zip(batches, map(bool, map(len, own)), strict=True)
        return (Turn(steps, examples, islice(counted, len(parts))) for steps, examples, parts in plan)

    def _step(self, task: Task, turn: Turn) -> bool:
        """Here a part is a batch, and whether it counts. Returns whether to stop for Ctrl-C."""
        steps, examples, parts = turn
        if steps > 1:
            ((batch, _),) = parts
            with Stepping(self.optimizers, steps) as stepping:
                task.losses(batch)
            self.unread += stepping.run()  # the first step's set the ceiling
            return bool(self.interrupted)
        gradients: Gradients = {}
        losses, stop = [], bool(self.interrupted)
        for batch, counts in parts:
            with Tape() as tape:
                loss = task.losses(batch) if self.ranks.count == 1 else self._shared_losses(task, batch, counts)
            if counts:
                own = tape.gradients(loss, 1 / examples)
                gradients = added([gradients, own]) if gradients else own
                losses.append(storage(loss).ravel())
        if self.ranks.count > 1:
            report = list(map(to_host, losses)), stop
            gradients, reports = self.ranks.summed(gradients, list(self.parameters.values()), report)
            losses, stop = [loss for some, _ in reports for loss in some], any(asked for _, asked in reports)
        scale = 1.0 if self.clip is None else clip_factor(gradients.values(), self.clip)
        for optimizer in self.optimizers:
            optimizer.step(gradients, scale)
        self.unread += losses
        return stop

    def _shared_losses(self, task: Task, batch: Any, counts: bool) -> Tensor:
        def place(rows: int) -> tuple[int, int]:
            first, total = self.ranks.place(rows * counts)
            return (first, total) if counts else (0, max(rows, total))

        token = placing.set(place)
        try:
            return task.losses(batch)
        finally:
            placing.reset(token)

    def _read_losses(self) -> None:
        """The epoch's loss becomes infinite if these have exploded, which they can do for long within float32."""
        at, losses = self.at, to_host(np.concatenate(self.unread))
        at.ceiling = at.ceiling or _MOST_GROWTH * max(1.0, float(abs(losses[: len(self.unread[0])]).mean()))
        self.unread.clear()
        total = float(losses.sum(dtype=np.float64))
        at.loss += total if total <= at.ceiling * len(losses) else math.inf

    def _end_epoch(self, task: Task) -> None:
        at, copies, epoch = self.at, self.copies, self.at.epoch
        if not (math.isfinite(at.loss) and copies.are_finite()):
            copies.put(copies.saved)
            raise DivergenceError(
                f"training diverged in epoch {epoch}: the loss has exploded, or a weight is no longer finite. "
                "Lower the learning rate, or set clip. The model keeps its weights from "
                + (f"epoch {at.best_epoch}" if at.best_epoch else "the start")
            )
        for optimizer in self.optimizers:
            optimizer.rate_scale *= self.decay
        if self.averaging:
            copies.put_average(epoch, self.averaging)
        record = {"epoch": epoch, "loss": at.loss / task.examples, "seconds": time.perf_counter() - self.start}
        scores = self.ranks.of_first(task.validate) if task.validate else {}
        self.history.append(record | {f"dev_{name}": score for name, score in scores.items()})
        shown = "".join(f"  dev {name.replace('_', ' ')} {score:.4f}" for name, score in list(scores.items())[:2])
        self.progress.say(f"epoch {epoch}/{self.epochs}  loss {record['loss']:.4f}{shown}  {record['seconds']:.1f} s")
        score = next((-score if task.lower_is_better else score for score in scores.values()), -math.inf)
        if score > at.best_score or (not scores and epoch < self.epochs):
            copies.saved, at.best_score, at.best_epoch = copies.take(), score, epoch
        self.at = Position(epoch + 1, at.best_epoch, at.best_score, at.ceiling)

    def _write(self, state: dict[str, Any] | None, arrays: Mapping[str, Array], finished: bool = False) -> None:
        if self.checkpoint and self.ranks.rank == 0:
            try:
                self.checkpoint.write(self.history, state, arrays, finished)
            except OSError as error:  # to stop here would lose more
                Progress(True).say(f"the checkpoint could not be written, and training goes on: {error}")
