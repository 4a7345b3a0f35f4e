"""The weights of a tree translator, its loss, and greedy decoding."""

from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Module, Parameter, Tensor, concat, log_softmax, split
from ...cells.translation import AttentiveDecoder, SiblingLSTM
from ...structure import Memory, Step, fold, unfold
from ...training import cross_entropy
from ...trees.siblings import HAS_CHILD, HAS_SIBLING, Level, from_levels
from ..layers import FeedForward
from ..network import Network
from ..recipes import Recipe
from .symbols import LINKS, Sources, Symbols, Targets

_BRANCHES = 4  # neither, a child, a sibling, both


class NodeHead(Module):
    """A node's symbol, and whether it has a first child and a next sibling."""

    def __init__(self, layers: FeedForward) -> None:
        self.layers = layers

    def logits(self, state: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        both = self.layers(state[2])
        return both[:-_BRANCHES], both[-_BRANCHES:]

    def loss(self, state: tuple[Tensor, ...], answer: Tensor) -> Tensor:
        symbol, branches = self.logits(state)
        return cross_entropy(symbol, answer[0]) + cross_entropy(branches, answer[1])

    def log_probabilities(self, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(map(log_softmax, self.logits(state)))


class Grown(NamedTuple):
    """Decoded trees, as arrays of a forest."""

    offsets: np.ndarray
    arity: np.ndarray
    ids: np.ndarray
    log_probabilities: np.ndarray
    finished: np.ndarray


def _joined(state: tuple[Tensor, Tensor]) -> Tensor:
    return concat(*state)


class TranslationNetwork(Network):
    """`layout` has the symbols of both sides, the two switches of attention, and the size of the largest target."""

    def __init__(self, recipe: Recipe, layout: dict[str, Any], rng: np.random.Generator) -> None:
        self.recipe, self.layout = recipe, layout
        self.source_symbols, self.target_symbols = Symbols(layout["sources"]), Symbols(layout["targets"])
        self.source_table, self.target_table = (
            Parameter(rng.normal(0, recipe.word_std, (len(symbols), recipe.word_dim or recipe.dim)))
            for symbols in (self.source_symbols, self.target_symbols)
        )
        self.encoder = SiblingLSTM(recipe.dim, recipe.word_dim, rng)
        self.decoder = AttentiveDecoder(
            recipe.dim, recipe.word_dim, rng, 2, LINKS * layout["moves"], layout["attention"]
        )
        self.head = NodeHead(self.feed_forward(recipe.dim, len(self.target_symbols) - 1 + _BRANCHES, rng))
        self.steps = [Step(self.decoder, "child", self.head.log_probabilities, side) for side in (0, 1)]

    def word_tables(self) -> list[Parameter]:
        return [self.source_table, self.target_table]

    def encode(self, sources: Sources) -> tuple[tuple[Any, ...], Memory | None]:
        """The decoder's first states and its memory."""
        forest = sources.forest
        states = fold(self.encoder, forest, self.source_table, sources.ids, sides=sources.sides, head=_joined)
        memory = Memory(states, forest, sources.links() if self.layout["moves"] else None)
        h, c = split(states[forest.roots], 2)
        start = self.decoder.start(h, c, sources.last_read(), memory.width)
        return start, memory if self.layout["attention"] else None

    def losses(self, sources: Sources, targets: Targets, rng: np.random.Generator | None) -> Tensor:
        start, memory = self.encode(sources)
        return unfold(
            self.decoder,
            targets.forest,
            start,
            inputs=self.target_table,
            input_ids=targets.inputs,
            memory=memory,
            sides=targets.sides,
            head=self.head.loss,
            targets=targets.answers,
            training=rng is not None,
            rng=rng,
        )

    def grow(self, sources: Sources, limits: np.ndarray) -> Grown:
        """Decode all trees together, a level of the binary form at a time."""
        (states, memory), count = self.encode(sources), len(limits)
        level, owners, ids = Level(np.arange(count), np.zeros(count, int)), np.arange(count), np.zeros(count, int)
        room, finished, totals = limits - 1, np.ones(count, bool), np.zeros(count)
        levels: list[Level] = []
        chosen: list[np.ndarray] = []
        while len(level.parents):
            owners = owners[level.parents]
            states, (symbols, shapes) = self._level(states, level, ids, owners, memory)
            if not levels:
                shapes[:, HAS_SIBLING:] = -np.inf  # a root has none
            ids, branches, rows = symbols.argmax(1) + 1, shapes.argmax(1), np.arange(len(owners))
            totals += np.bincount(owners, symbols[rows, ids - 1] + shapes[rows, branches], count)
            levels.append(level)
            chosen.append(ids)
            sides, parents = np.nonzero(branches & np.array([[HAS_CHILD], [HAS_SIBLING]]))
            fits = _within(room, owners[parents])
            finished[owners[parents[~fits]]] = False
            level = Level(parents[fits], sides[fits])
        offsets, arity, nodes = from_levels(count, levels[1:])
        ids = np.empty(len(nodes), int)
        ids[nodes] = np.concatenate(chosen)
        return Grown(offsets, arity, ids, totals, finished)

    def _level(
        self, states: tuple[Any, ...], level: Level, ids: np.ndarray, owners: np.ndarray, memory: Memory | None
    ) -> tuple[tuple[Any, ...], list[np.ndarray]]:
        """The states and log-probabilities of a level, whose left children come first."""
        results, lefts = [], len(level.sides) - int(level.sides.sum())
        for step, part in zip(self.steps, (slice(lefts), slice(lefts, None)), strict=True):
            if len(parents := level.parents[part]):
                own = None if memory is None else memory.select(owners[part])
                state, chances = step(states, parents, inputs=self.target_table, ids=ids[parents], memory=own)
                results.append([tensor.data for tensor in (*state, *chances)])
        *state, symbols, shapes = (Tensor(np.concatenate(pieces)) for pieces in zip(*results, strict=True))
        return tuple(state), [symbols.numpy(), shapes.numpy()]


def _within(room: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Which new nodes their trees have room for, the earlier first. It takes that room."""
    room -= np.bincount(owners, minlength=len(room))
    fits = np.ones(len(owners), bool)
    if room.min() < 0:
        order = np.argsort(owners, kind="stable")
        from_last = np.searchsorted(owners[order], owners[order], "right") - np.arange(len(owners))
        fits[order] = from_last > -room[owners[order]]
        np.maximum(room, 0, out=room)
    return fits
