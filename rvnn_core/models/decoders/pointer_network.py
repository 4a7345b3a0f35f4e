"""The weights of a pointer network, its loss, and its search."""

from typing import Any

import numpy as np

from ...autodiff import Tensor, concat, log_softmax, split, where
from ...autodiff.arrays import beside, to_host
from ...autodiff.tensor import storage
from ...cells.translation import LSTMGates
from ...structure import Beam, Cell, Memory, beam_search, fold
from ...structure.beam import Found
from ...trees.inputs.sequences import Runs
from ...trees.reshape import lone_nodes
from ..base.network import Network
from ..base.recipes import Recipe
from .constraints import NEVER, constraint_named
from .reader import Reader

_FARTHEST = 1e9  # spreads from the mean; float32 must hold what the layers make of it
_SHARPNESS = 4.0  # near ties need large scores, which Adam's small steps would take long to reach


class PointerDecoder(Cell):
    """An LSTM on the item that was chosen last. An item's row is its vector y and then its key k.

    Item j scores v · tanh(k_j - k_last + Q h), where v = V h + b.
    """

    def __init__(self, dim: int, features: int, rng: np.random.Generator) -> None:
        super().__init__(dim, 2 * dim, rng)
        self.lstm, self.Q, self.V, self.b = (
            LSTMGates(self, dim),
            *(self.weight(dim, dim) for _ in "QV"),
            self.weight(dim),
        )
        self.K, self.K_input = self.weight(dim, dim), self.weight(dim, features, std=1.0)

    def row(self, state: tuple[Tensor, ...], features: Tensor) -> Tensor:
        """A head of the encoder."""
        return concat(state[0], self.K @ state[0] + self.K_input @ features)

    def leaf(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.unary((np.zeros(self.dim),) * 3, x)

    def unary(self, before: Any, x: Tensor) -> tuple[Tensor, ...]:
        return *self.lstm(x[: self.dim], *before[:2]), x[self.dim :]

    def log_probabilities(self, state: tuple[Tensor, ...], allowed: Tensor, memory: Any) -> Tensor:
        h, _, key = state
        scores = memory[self.dim :].additive(self.Q @ h - key, self.V @ h + self.b)
        return log_softmax(_SHARPNESS * scores, mask=allowed)

    def loss(self, state: tuple[Tensor, ...], marks: Tensor, memory: Any) -> Tensor:
        """A position's mark is 0 if it is ruled out, 1 if it is allowed, and 2 if it is the target."""
        return -where(marks > 1, self.log_probabilities(state, marks, memory), 0).sum()


class Searching(Cell):
    """A step of the decoder, on lone nodes. Hypotheses that chose the same item share its leaf."""

    def __init__(self, decoder: PointerDecoder) -> None:
        super().__init__(decoder.dim)
        self.decoder = decoder

    def leaf(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.decoder.lstm.of_input(x[: self.decoder.dim]), x[self.decoder.dim :]

    def step(self, item: tuple[Tensor, Tensor], carried: Tensor, memory: Any) -> Tensor:
        """A head, from [h; c; the mask of choices] to [h; c; their log-probabilities]."""
        before, allowed = split(carried[: -memory.width], 2), carried[-memory.width :]
        h, c = self.decoder.lstm.given(item[0], *before)
        return concat(h, c, self.decoder.log_probabilities((h, c, item[1]), allowed, memory))


class PointingNetwork(Network):
    """`layout` has the constraint, the mean and the spread of each feature, and the length of the longest target."""

    def __init__(self, recipe: Recipe, layout: dict[str, Any], rng: np.random.Generator) -> None:
        self.recipe, self.layout, self.constraint = recipe, layout, constraint_named(layout["constraint"])
        features = len(layout["mean"]) + 1  # the last marks END, whose vector is learnt from that alone
        self.reader = Reader(recipe.dim, rng, self.feed_forward(features, recipe.dim, rng))
        self.decoder = PointerDecoder(recipe.dim, features, rng)
        self.searching = Searching(self.decoder)

    def encode(self, inputs: Runs, rng: np.random.Generator | None) -> tuple[Memory, np.ndarray]:
        """A row for each item and for END, and where each input's rows start."""
        scaled = np.zeros((len(inputs.values), len(self.layout["mean"]) + 1), self.decoder.b.dtype)
        scaled[:, :-1] = ((inputs.values - self.layout["mean"]) / self.layout["spread"]).clip(-_FARTHEST, _FARTHEST)
        features, offsets = Runs(scaled, inputs.offsets).ended(np.eye(scaled.shape[1])[-1])
        table, ids = Tensor(beside(features, storage(self.decoder.b))), Runs(np.arange(len(features)), offsets)
        return Memory(self.reader(table, ids, rng, head=self.decoder.row, targets=features), offsets), offsets[:-1]

    def losses(self, inputs: Runs, targets: Runs, rng: np.random.Generator | None) -> Tensor:
        (memory, starts), sizes = self.encode(inputs, rng), inputs.sizes
        targets = targets.ended(sizes)
        marks = self.constraint.along(targets, sizes, memory.width).astype(np.int8)
        marks[np.arange(len(marks)), targets.values] = 2
        chosen = targets.values + starts.repeat(targets.sizes)
        previous = np.concatenate([chosen[-1:], chosen[:-1]])
        previous[targets.offsets[:-1]] = starts + sizes  # END's row, which has read the whole input, comes first
        chains = targets.chains()
        return fold(self.decoder, chains, memory.values, previous, memory=memory, head=self.decoder.loss, targets=marks)

    def search(self, inputs: Runs, limits: np.ndarray, width: int) -> Found:
        (memory, starts), sizes = self.encode(inputs, None), inputs.sizes
        cell, table, state = self.searching, memory.values, 2 * self.decoder.dim
        carried = np.zeros_like(storage(table), shape=(len(sizes), state + memory.width))
        chosen_at, step = np.full((len(sizes), memory.width), NEVER, np.int32), 0

        def advance(beam: Beam) -> tuple[np.ndarray, None]:
            nonlocal carried, chosen_at, step
            count, own_sizes = len(beam.rows), sizes[beam.owners]
            carried, last = carried[beam.rows], beam.choices if step else own_sizes
            if self.constraint.distinct and step:
                chosen_at, places = chosen_at.take(beam.rows, 0), (np.arange(count), last)
                chosen_at[places] = np.minimum(chosen_at[places], step - 1)
            carried[:, state:] = beside(self.constraint.allowed(chosen_at, np.full(count, step), own_sizes), carried)
            ids, own, step = starts[beam.owners] + last, memory.select(beam.owners), step + 1
            carried = storage(fold(cell, lone_nodes(count), table, ids, memory=own, head=cell.step, targets=carried))
            return to_host(carried[:, state : state + sizes.max() + 1]), None

        return beam_search(advance, sizes, limits, width)
