"""The weights of a pointer-generator, its loss, and its search.

A *choice* is a row of the vocabulary, or past those the position of a source word that the vocabulary lacks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Module, Parameter, Tensor, concat, dot, log, sigmoid, softmax
from ...cells.translation import AttentiveDecoder
from ...structure import Beam, Memory, Step, beam_search, unfold
from ...structure.beam import Found
from ...structure.dropout import uniform
from ...trees.inputs.sequences import Runs
from ..base.layers import FeedForward
from ..base.network import Network
from ..base.recipes import Recipe
from .reader import Reader

UNKNOWN, END = 0, 1  # END is also the decoder's first input
UNKNOWN_WORD = "<unk>"
_TINY = 1e-30  # keeps the log of a probability finite


class Batch(NamedTuple):
    """Each word's choice. Both sides end in END."""

    sources: Runs
    targets: Runs


class CopyGate(Module):
    """P(w) = g P_vocabulary(w) + (1 - g) Σ a_i over the positions i that hold w, where g = sigmoid(w · [e; h] + b)."""

    def __init__(self, layers: FeedForward, dim: int, copies: bool) -> None:
        self.layers, self.gate = layers, Parameter(np.zeros(2 * dim + 1)) if copies else None

    def shares(self, state: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """The probability of generating each word, and of copying each position."""
        h, _, e, a = state
        g = 1.0 if self.gate is None else sigmoid(dot(self.gate, concat(e, h, np.ones(1))))
        return g * softmax(self.layers(e)), (1 - g) * a

    def loss(self, state: tuple[Tensor, ...], answer: Tensor) -> Tensor:
        """`answer` is the word's choice, or -1 for no loss, then a mask of the positions that hold it."""
        generated, copied = self.shares(state)
        chance = dot(generated, answer[0] == np.arange(generated.size)) + dot(copied, answer[1:])
        return -log(chance + _TINY) * (answer[0] >= 0)


class CopyingNetwork(Network):
    """`layout` has the vocabulary's words, whether it copies, and the length of the longest target."""

    def __init__(self, recipe: Recipe, layout: dict[str, Any], rng: np.random.Generator) -> None:
        self.recipe, self.layout, self.words = recipe, layout, (UNKNOWN_WORD, "", *layout["words"])
        self.rows = {word: row for row, word in enumerate(layout["words"], END + 1)}
        self.table = Parameter(rng.normal(0, recipe.word_std, (len(self.words), recipe.dim)))
        self.reader, self.decoder = Reader(recipe.dim, rng), AttentiveDecoder(recipe.dim, recipe.dim, rng, 1, links=1)
        self.head = CopyGate(self.feed_forward(recipe.dim, len(self.words), rng), recipe.dim, layout["copy"])
        self.step = Step(self.decoder, "child", self.head.shares)

    def word_tables(self) -> list[Parameter]:
        return [self.table]

    def choices(self, sources: Sequence[list[str]], targets: Sequence[list[str]]) -> Batch:
        columns: tuple[list[np.ndarray], list[np.ndarray]] = [], []
        for source, target in zip(sources, targets, strict=True):
            own = {word: len(self.words) + place for place, word in reversed(list(enumerate(source)))}
            own = own if self.layout["copy"] else {}
            for column, words in zip(columns, (source, target), strict=True):
                column.append(np.array([*(self.rows.get(word) or own.get(word, UNKNOWN) for word in words), END]))
        return Batch(*map(Runs.of, columns))

    def spelled(self, choices: list[int], source: list[str]) -> list[str]:
        return [self.words[c] if c < len(self.words) else source[c - len(self.words)] for c in choices]

    def _ids(self, choices: np.ndarray, rng: np.random.Generator | None = None, hiding: Any = None) -> np.ndarray:
        """While training, word w is hidden with the chance `hiding[w]`, to teach copying what cannot be read."""
        ids = np.where(choices < len(self.words), choices, UNKNOWN)
        if rng is not None:
            ids[(uniform(ids.shape, rng) < hiding[ids]) & (ids != END)] = UNKNOWN
        return ids

    def encode(self, sources: Runs, rng: np.random.Generator | None, hiding: Any = None) -> tuple[tuple, Memory]:
        """The decoder's first states and its memory, whose link leads to the next word, and from END to the first."""
        rows = self.reader(self.table, Runs(self._ids(sources.values, rng, hiding), sources.offsets), rng)
        following, ends = np.arange(1, len(rows) + 1), sources.offsets[1:] - 1
        following[ends] = sources.offsets[:-1]
        memory, summary = Memory(rows, sources.offsets, following[:, None]), rows[ends]
        return self.decoder.start(summary, summary, sources.sizes - 1, memory.width), memory

    def losses(self, batch: Batch, rng: np.random.Generator | None, hiding: Any = None) -> Tensor:
        (start, memory), sources = self.encode(batch.sources, rng, hiding), batch.sources
        # A chain's root is its last node, so the steps run backwards from a further node that holds the start.
        steps = Runs(batch.targets.values[batch.targets.mirrored()], batch.targets.offsets).ended(-1)
        padded = np.full((len(memory), memory.width), -2)
        padded[sources.owners(), sources.places()] = sources.values
        before = np.roll(steps.values, -1)
        return unfold(
            self.decoder,
            steps.chains(),
            start,
            inputs=self.table,
            input_ids=self._ids(np.where(before < 0, END, before), rng, hiding),
            memory=memory,
            head=self.head.loss,
            targets=np.column_stack([steps.values, padded[steps.owners()] == steps.values[:, None]]),
            training=rng is not None,
            rng=rng,
        )

    def search(self, sources: Runs, limits: np.ndarray, width: int) -> Found:
        states, memory = self.encode(sources, None)

        def advance(beam: Beam) -> tuple[np.ndarray, None]:
            nonlocal states
            ids, own = self._ids(np.where(beam.choices < 0, END, beam.choices)), memory.select(beam.owners)
            states, (generated, copied) = self.step(states, beam.rows, inputs=self.table, ids=ids, memory=own)
            chances, words = np.pad(generated.numpy(), ((0, 0), (0, memory.width))), sources.take(beam.owners)
            rows = words.owners()
            np.add.at(chances.reshape(-1), rows * chances.shape[1] + words.values, copied.numpy()[rows, words.places()])
            with np.errstate(divide="ignore"):
                return np.log(chances), None

        return beam_search(advance, np.full(len(limits), END), limits, width)
