"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..autodiff import Parameter, Tape, Tensor
from ..autodiff.arrays import Array, aligned_copy, to_host
from ..autodiff.tensor import storage
from ..errors import DivergenceError
from .optimizers import Optimizer, clip_factor
from .progress import Progress

_STEPS_BETWEEN_CHECKS = 16
_MOST_GROWTH = 1000  # of the loss, over that of the first step


@dataclass
class Task:
    """What a model gives the loop."""

    examples: int
    batches: Callable[[Sequence[np.ndarray]], Iterable[Any]]  # from each batch's example numbers
    losses: Callable[[Any], Tensor]  # of one batch; they are summed, and divided by its number of examples
    validate: Callable[[], dict[str, float]] | None = None  # the first score picks the epoch
    lower_is_better: bool = False  # of that score
    data: Any = None  # all that it trains and validates on: arrays, forests, plain values, and lists of them


@dataclass
class Loop:
    optimizers: Sequence[Optimizer]
    epochs: int
    batch_size: int
    patience: int | None
    clip: float | None
    rng: np.random.Generator
    progress: Progress
    decay: float = 1.0  # of the learning rates, after each epoch
    averaging: float = 0.0  # the share of the earlier epochs in the weights that are scored and kept
    history: list[dict[str, float]] = field(default_factory=list)
    steps: int = 0

    def run(self, task: Task) -> None:
        """Train. However it ends, the weights are the best on dev, or without dev the last that were finite."""
        self.parameters = [parameter for optimizer in self.optimizers for parameter in optimizer.parameters]
        self.best_score, self.best_epoch = -math.inf, 0
        self.saved = _copies(self.parameters)
        self.ceiling: float | None = None  # of the mean loss
        self.average: list[Array] = []
        self.current: list[Array] = []  # where training goes on from, while the average stands in its place
        try:
            for epoch in range(1, self.epochs + 1):
                self._epoch(task, epoch)
                if self.patience is not None and epoch - self.best_epoch >= self.patience and epoch < self.epochs:
                    self.progress.say(f"stopping: no better dev score for {self.patience} epochs")
                    break
        finally:
            if self.best_score > -math.inf or not _finite(self.parameters):
                self._put(self.saved)
        if task.validate:
            self.progress.say(f"kept the weights of epoch {self.best_epoch}")

    def _epoch(self, task: Task, epoch: int) -> None:
        start, total = time.perf_counter(), 0.0
        unread: list[Array] = []  # reading a loss waits for a GPU
        if self.current:
            self._put(self.current)
        order = self.rng.permutation(task.examples)
        groups = [order[i : i + self.batch_size] for i in range(0, task.examples, self.batch_size)]
        batches = self.progress.bar(zip(groups, task.batches(groups), strict=True), len(groups), f"epoch {epoch}")
        with np.errstate(all="ignore"):  # divergence is reported once, below
            for group, batch in batches:
                unread.append(self._step(task, batch, len(group)))
                self.steps += 1
                if self.steps % _STEPS_BETWEEN_CHECKS == 0 or group is groups[-1]:
                    total += self._read(unread)
                    if not math.isfinite(total):
                        break
        if not (math.isfinite(total) and _finite(self.parameters)):
            self._diverged(epoch)
        for optimizer in self.optimizers:
            optimizer.rate_scale *= self.decay
        if self.averaging:
            self._put_average(epoch)
        record = {"epoch": epoch, "loss": float(total) / task.examples, "seconds": time.perf_counter() - start}
        scores = task.validate() if task.validate else {}
        self.history.append(record | {f"dev_{name}": score for name, score in scores.items()})
        shown = "".join(f"  dev {name.replace('_', ' ')} {score:.4f}" for name, score in list(scores.items())[:2])
        self.progress.say(f"epoch {epoch}/{self.epochs}  loss {record['loss']:.4f}{shown}  {record['seconds']:.1f} s")
        score = next((-score if task.lower_is_better else score for score in scores.values()), -math.inf)
        if score > self.best_score or (not scores and epoch < self.epochs):
            self.saved, self.best_score, self.best_epoch = _copies(self.parameters), score, epoch

    def _step(self, task: Task, batch: Any, examples: int) -> Array:
        with Tape() as tape:
            losses = task.losses(batch)
        gradients = tape.gradients(losses, 1 / examples)
        scale = 1.0 if self.clip is None else clip_factor(gradients.values(), self.clip)
        for optimizer in self.optimizers:
            optimizer.step(gradients, scale)
        return storage(losses).ravel()

    def _read(self, unread: list[Array]) -> float:
        """The sum of these losses, or infinity if they have exploded, which they can do for long within float32."""
        losses = to_host(np.concatenate(unread))
        if self.ceiling is None:
            self.ceiling = _MOST_GROWTH * max(1.0, float(abs(losses[: len(unread[0])]).mean()))
        unread.clear()
        total = float(losses.sum(dtype=np.float64))
        return total if total <= self.ceiling * len(losses) else math.inf

    def _put_average(self, epoch: int) -> None:
        self.current = _copies(self.parameters)
        self.average = self.average or _copies(self.parameters)
        share = (1 - self.averaging) / (1 - self.averaging**epoch)  # so that the shares of all epochs sum to one
        for average, array in zip(self.average, self.current, strict=True):
            average += share * (array - average)
        self._put(self.average)

    def _put(self, arrays: Sequence[Array]) -> None:
        for parameter, array in zip(self.parameters, arrays, strict=True):
            parameter.overwriting()[...] = array

    def _diverged(self, epoch: int) -> None:
        self._put(self.saved)
        kept = f"epoch {self.best_epoch}" if self.best_epoch else "the start"
        raise DivergenceError(
            f"training diverged in epoch {epoch}: the loss has exploded, or a weight is no longer finite. "
            f"Lower the learning rate, or set clip. The model keeps its weights from {kept}"
        )


def _copies(parameters: Sequence[Parameter]) -> list[Array]:
    return [aligned_copy(storage(parameter), parameter.dtype) for parameter in parameters]


def _finite(parameters: Sequence[Parameter]) -> bool:
    return all(np.isfinite(storage(parameter)).all() for parameter in parameters)
