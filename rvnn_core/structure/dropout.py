"""Dropout. Inside a cell, its mask is a hash of the node and column, so it is never stored."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from rvnn_kernels.noise import noise, row_key
from rvnn_kernels.program import NOISE_RANGE

from ..autodiff import Tensor
from ..autodiff.arrays import Array, Shape, beside
from ..autodiff.tape import active_tape
from .recorder import Recorder
from .scopes import Context, Structural
from .symbols import Scope

# Set while processes share a batch: from this one's rows to its first row in the whole batch, and the total.
# With it, each row gets the noise that it would get in one process.
placing: ContextVar[Callable[[int], tuple[int, int]]] = ContextVar("placing", default=lambda rows: (0, rows))


@dataclass
class Drop(Structural):
    threshold: int
    stream: int  # tells apart the dropouts of one recording

    def scopes(self, given: Scope) -> tuple[Scope, Scope]:
        return max(given, Scope.NODE), max(given, Scope.NODE)

    def run(self, x: Array, scope: Scope, context: Context) -> Array:
        level, seed, _ = context
        nodes, positions = level.nodes, np.zeros_like(level.nodes)
        if scope == Scope.CHILD:
            nodes, positions = nodes[level.parents], np.arange(len(x)) - level.starts[level.parents]
        with np.errstate(over="ignore"):
            drawn = noise(row_key(seed, self.stream, nodes, positions)[:, None], np.arange(x[0].size))
        return np.where(beside(drawn.reshape(x.shape) >= self.threshold, x), x, 0)

    def backward(self, grad: Tensor, out: Tensor, x: Tensor) -> list[Tensor]:
        return [self(grad)]


def noise_keys(rng: np.random.Generator | None, shape: Shape) -> np.ndarray:
    """One for each pass. Drawing them together or one by one gives the same."""
    return np.int64((rng or np.random.default_rng()).random(shape) * 2**32)  # type: ignore[return-value]


def noise_seed(rng: np.random.Generator | None, nodes: int) -> int:
    return int(noise_keys(rng, ())) + (placing.get()(nodes)[0] << 32)


def uniform(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    rows = shape[0] if shape else 1
    first, total = placing.get()(rows)
    return rng.random((total, *shape[1:]))[first : first + rows].reshape(shape)


def is_training() -> bool:
    """Whether this cell or head is being run by `fold(..., training=True)`."""
    tape = active_tape()
    return isinstance(tape, Recorder) and tape.training


def dropout(x: Tensor, rate: float, rng: np.random.Generator | None = None) -> Tensor:
    """Zero each number with probability `rate`, and scale up the others.

    In a cell or head it acts when `fold` is called with `training=True`. Elsewhere it acts when given `rng`.
    """
    if not 0 <= rate < 1:
        raise ValueError(f"a dropout rate is at least 0 and below 1, not {rate}")
    tape = active_tape()
    if not isinstance(tape, Recorder):
        return x * ((uniform(x.shape, rng) >= rate) / (1 - rate)) if rng is not None and rate else x
    if not (tape.training and rate):
        return x
    return Drop(round(rate * NOISE_RANGE), next(tape.streams))(x) * (1 / (1 - rate))
