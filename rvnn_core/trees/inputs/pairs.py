"""Pairs of trees, with what is known of each pair."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest, as_forest
from rvnn_core.trees.integers import Selection
from rvnn_core.trees.names import as_list, describe
from rvnn_core.trees.tree import Tree


@dataclass(eq=False, repr=False)
class TreePairs:
    """A sequence of (tree, tree). `scores` and `labels` are targets, and `origins` name the pairs in messages.

    `tree_kind` says which kind of tree a reader made, so that a model can ask for the same kind again.

    >>> pairs = TreePairs([Tree(word="dog"), Tree(word="cat")], [Tree(word="hound"), Tree(word="car")], scores=[5, 1])
    >>> len(pairs), pairs[1][1].words, pairs[1:].scores
    (2, ('car',), [1])
    """

    first: Forest
    second: Forest
    _: KW_ONLY
    scores: list[Any] | None = None
    labels: list[Any] | None = None
    origins: list[str] | None = None
    tree_kind: str | None = None

    def __post_init__(self) -> None:
        self.first, self.second = as_forest(self.first), as_forest(self.second)
        if len(self.first) != len(self.second):
            raise InputError(f"there are {len(self.first)} first trees and {len(self.second)} second ones")
        if self.first.lexicon is not self.second.lexicon:  # with one lexicon, any slice's two sides join quickly
            both = Forest.concatenate([self.first, self.second])
            self.first, self.second = both[: len(self)], both[len(self) :]
        for name, column in self._columns().items():
            setattr(self, name, values := as_list(column, name))
            if len(values) != len(self):
                raise InputError(f"there are {len(values)} {name} for {len(self)} pairs; give one for each pair")

    def locate(self, pair: int) -> str:
        return f"pair {pair}" if self.origins is None else self.origins[pair]

    def __len__(self) -> int:
        return len(self.first)

    def __iter__(self) -> Iterator[tuple[Tree, Tree]]:
        return zip(self.first, self.second, strict=True)

    def __getitem__(self, key: int | np.integer | Selection) -> Any:
        first: Any = self.first[key]
        second: Any = self.second[key]
        if isinstance(first, Tree):
            return first, second
        rows = np.arange(len(self))[key if isinstance(key, slice) else list(np.ravel(key))].tolist()
        columns: dict[str, Any] = {name: [column[row] for row in rows] for name, column in self._columns().items()}
        return replace(self, first=first, second=second, **columns)

    def __repr__(self) -> str:
        known = " and ".join(name for name in self._columns() if name != "origins")
        return f"<TreePairs: {len(self):,}{f', with {known}' if known else ''}>"

    def _columns(self) -> dict[str, list[Any]]:
        return {name: column for name in ("scores", "labels", "origins") if (column := getattr(self, name)) is not None}


Pairs = TreePairs | Iterable[tuple[Tree, Tree]]


def as_pairs(pairs: Pairs) -> TreePairs:
    """Whatever a user may pass as pairs."""
    if isinstance(pairs, TreePairs):
        return pairs
    listed = as_list(pairs, "pairs")
    for number, pair in enumerate(listed):
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(tree, Tree) for tree in pair)):
            raise InputError(f"pair {number} is {describe(pair)}; give (tree, tree) for each pair, or an rv.TreePairs")
    return TreePairs(Forest([pair[0] for pair in listed]), Forest([pair[1] for pair in listed]))
