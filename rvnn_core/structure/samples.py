"""Trees and inputs that suit a cell, for code that runs a cell which it has never seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..autodiff import Tensor
from ..trees import Forest
from .cell import Cell
from .recording import BRANCHES, Mode, Recording, Roots
from .words import WordCell


class NodeKind(NamedTuple):
    children: int
    has_word: bool

    def __str__(self) -> str:
        if not self.children:
            return "a leaf"
        count = "one child" if self.children == 1 else f"{self.children} children"
        return f"a node with {count}{' and a word' if self.has_word else ''}"


LEAF = NodeKind(0, True)


def folds(cell: Cell) -> bool:
    """Whether the cell runs bottom-up. One with only `child` does not."""
    return hasattr(cell, "leaf") or hasattr(cell, "node") or not hasattr(cell, "child")


def input_width(cell: Cell) -> int:
    return cell.input_dim + cell.word_extras(0).shape[1]


def recordings(cell: Cell, downward: bool = False, dtype: np.dtype | None = None) -> list[Recording]:
    """Of the cell's `word` method, if this direction runs one, and then of its other methods."""
    weight = next(iter(cell.parameters()), Tensor(np.float32(0)))
    mode = Mode(weight.dtype if dtype is None else dtype, (input_width(cell),), device=weight.device)
    if downward:
        shapes = tuple(recordings(cell, False, dtype)[-1].state_shapes if folds(cell) else cell.state_shapes())
        width = max(sum(map(math.prod, shapes)), cell.input_dim)
        roots = Roots(shapes, len(shapes) > 1, (cell.input_dim,))
        return [Recording(cell, None, mode._replace(input_shape=(width,), roots=roots))]
    if not hasattr(cell, "word"):
        return [Recording(cell, None, mode)]
    words = Recording(WordCell(cell), None, mode)
    return [words, Recording(cell, None, mode._replace(input_shape=words.state_shapes[0]))]


def takes(recording: Recording, kind: NodeKind) -> bool:
    choice = recording.routing.choice
    return choice[min(kind.children, len(choice) - 1), int(kind.has_word)] >= 0


def inner_kinds(recording: Recording) -> list[NodeKind]:
    """The inner nodes that the cell takes. If it takes any number of children, a few numbers stand for all."""
    routes = len(recording.routing.choice)
    if recording.mode.roots:
        return [NodeKind(children, False) for children in range(1, routes - 1)]
    kinds = (NodeKind(children, has_word) for children in range(1, routes + 2) for has_word in (False, True))
    return [kind for kind in kinds if takes(recording, kind)]


def method_for(cell: Cell, children: int) -> str:
    """The name of the method that `fold` runs at a node with that many children."""
    names = [BRANCHES.get(children, ""), "branch" * (children <= cell.max_children)] if children else ["leaf"]
    return next((name for name in names if hasattr(cell, name)), "node")


def grown(kinds: Sequence[NodeKind]) -> list[NodeKind]:
    """A tree in post-order with these inner nodes, each a child of the next, and leaves for all other children."""
    nodes = [LEAF]
    for number, kind in enumerate(kinds):
        before = number % kind.children
        nodes = [*[LEAF] * before, *nodes, *[LEAF] * (kind.children - before - 1), kind]
    return nodes


def forest_of(trees: Sequence[Sequence[NodeKind]]) -> Forest:
    """Each tree lists its nodes in post-order. All words differ."""
    arity, has_word = np.array([node for tree in trees for node in tree], int).T
    offsets, tokens = np.cumsum([0, *map(len, trees)]), np.where(has_word, has_word.cumsum() - 1, -1)
    return Forest.from_arrays(offsets, arity, tokens, [f"w{number}" for number in range(has_word.sum())])
