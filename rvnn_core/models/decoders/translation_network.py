"""The weights of a tree translator, its loss, and greedy decoding."""

from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Module, Parameter, Tensor, concat, log_softmax, split, where
from ...autodiff.arrays import to_host
from ...autodiff.tensor import storage
from ...cells.translation import AttentiveDecoder, SiblingLSTM
from ...structure import Cell, Memory, fold, unfold
from ...structure.recording import unflattened
from ...training import cross_entropy
from ...trees.inputs.sequences import bare_forest
from ...trees.shape import offsets_of
from ...trees.siblings import HAS_CHILD, HAS_SIBLING, Level, from_levels
from ..base.layers import FeedForward
from ..base.network import Network
from ..base.recipes import Recipe
from .symbols import LINKS, Sources, Symbols, Targets

_BRANCHES = 4  # neither, a child, a sibling, both
_BITS = np.array([HAS_CHILD, HAS_SIBLING])


class NodeHead(Module):
    """A node's symbol, and whether it has a first child and a next sibling."""

    def __init__(self, layers: FeedForward, decoder: AttentiveDecoder) -> None:
        self.layers, self.penalty = layers, decoder.penalty

    def logits(self, state: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        both = self.layers(state[2])
        return both[:-_BRANCHES], both[-_BRANCHES:]

    def loss(self, state: tuple[Tensor, ...], answer: Tensor) -> Tensor:
        symbol, branches = self.logits(state)
        return cross_entropy(symbol, answer[0]) + cross_entropy(branches, answer[1]) + self.penalty(state)


class Growing(Cell):
    """The decoder with its greedy choice, on a state of one row, which the next level reads where it lies.

    A row is the decoder's state, the chosen symbol's vector, its number, its log-probability, and the branches'.
    """

    def __init__(self, decoder: AttentiveDecoder, head: NodeHead, table: Parameter) -> None:
        super().__init__(decoder.dim)
        self.decoder, self.head, self.table = decoder, head, table

    def child(self, parent: Tensor, position: int, memory: Any = None) -> Tensor:
        sizes = [self.decoder.dim] * 3 + ([] if memory is None else [memory.width]) + [self.decoder.input_dim]
        *before, x = unflattened(parent, [(size,) for size in sizes])
        state = self.decoder.child(tuple(before), x, position, memory)
        (symbols, branches), numbers = map(log_softmax, self.head.logits(state)), np.arange(1, len(self.table))
        best = symbols.max(keepdims=True)
        chosen = where(symbols == best, numbers, 1).max(keepdims=True)
        return concat(*state, (chosen == np.arange(len(self.table))) @ self.table, chosen, best, branches)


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
        self.head = NodeHead(self.feed_forward(recipe.dim, len(self.target_symbols) - 1 + _BRANCHES, rng), self.decoder)
        self.growing = Growing(self.decoder, self.head, self.target_table)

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
        (start, memory), count = self.encode(sources), len(limits)
        rows = concat(*start, self.target_table[np.zeros(count, int)], np.zeros((count, 2 + _BRANCHES)))
        level, owners = Level(np.arange(count), np.zeros(count, int)), np.arange(count)
        room, finished, totals = limits - 1, np.ones(count, bool), np.zeros(count)
        levels: list[Level] = []
        chosen: list[np.ndarray] = []
        while len(level.parents):
            rows, owners = self._level(rows, level, owners, memory), owners[level.parents]
            choices = to_host(storage(rows)[:, -2 - _BRANCHES :]).T.copy()
            shapes = choices[2:] if levels else choices[2 : 2 + HAS_SIBLING]  # a root has no sibling
            totals += np.bincount(owners, choices[1] + shapes.max(0), count)
            levels.append(level)
            chosen.append(choices[0])
            parents, sides = np.nonzero(shapes.argmax(0)[:, None] & _BITS)
            room -= np.bincount(owners[parents], minlength=count)
            level = Level(parents, sides)
            if room.min() < 0:  # a tree keeps the first of its new nodes
                from_last = np.searchsorted(owners[parents], owners[parents], "right") - np.arange(len(parents))
                fits = from_last > -room[owners[parents]]
                level, finished, room = Level(parents[fits], sides[fits]), finished & (room >= 0), np.maximum(room, 0)
        offsets, arity, nodes = from_levels(count, levels[1:])
        ids = np.empty(len(nodes), int)
        ids[nodes] = np.concatenate(chosen)
        return Grown(offsets, arity, ids, totals, finished)

    def _level(self, rows: Tensor, level: Level, owners: np.ndarray, memory: Memory | None) -> Tensor:
        """The rows of a level, by unfolding each parent that has children as a tree of its own."""
        counts = np.bincount(level.parents)
        parents = np.flatnonzero(counts)
        offsets = offsets_of(counts[parents] + 1)
        arity, sides = np.zeros((2, offsets[-1]), np.int32)
        arity[offsets[1:] - 1] = counts[parents]
        sides[arity == 0] = level.sides
        own = None if memory is None else memory.select(owners[parents])
        return unfold(self.growing, bare_forest(offsets, arity), rows, parents, memory=own, sides=sides, at="leaves")
