"""Which weights an untied cell uses at each node."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from rvnn_kernels.shapes.children import first_children

from ...errors import InputError
from ...trees import Forest

SHARED = 0
_LEAST_USES, _MOST_PAIRS = 10, 255
_PLAIN = ("(word)", "(phrase)")  # what a node with no category counts as


class CategoryPairs:
    """Numbers the pairs of categories of a node's first and last child. Rare and unseen pairs share number 0."""

    def __init__(self, pairs: Iterable[Iterable[str]]) -> None:
        self.pairs = [tuple(pair) for pair in pairs]
        self._known = _with_plain(name for pair in self.pairs for name in pair)
        self._numbers = np.full((len(self._known) + 1,) * 2, SHARED, np.int32)  # the last stands for all others
        for number, (first, last) in enumerate(self.pairs, 1):
            self._numbers[self._known.index(first), self._known.index(last)] = number

    @classmethod
    def of(cls, forest: Forest) -> "CategoryPairs":
        names = _with_plain(forest.category_names)
        keys, counts = np.unique(_keys(forest, names, True)[forest.arity > 0], return_counts=True)
        codes = zip(*np.divmod(keys, len(names) + 1), counts.tolist(), strict=True)
        return cls.commonest({(names[first], names[last]): count for first, last, count in codes})

    @classmethod
    def commonest(cls, counts: Mapping[tuple[str, str], int]) -> "CategoryPairs":
        common = sorted((-count, pair) for pair, count in counts.items() if count >= _LEAST_USES)
        return cls(pair for _, pair in common[:_MOST_PAIRS])

    @property
    def uses_categories(self) -> bool:
        """If not, only words and phrases are told apart, whatever categories the trees have."""
        return len(self._known) > len(_PLAIN)

    def __len__(self) -> int:
        return len(self.pairs) + 1

    def table(self, names: tuple[str, ...]) -> np.ndarray:
        """The number of each pair of these names."""
        codes = _codes(names, self._known)
        return self._numbers[np.ix_(codes, codes)]

    def encode(self, forest: Forest) -> np.ndarray:
        if self.uses_categories and not forest.category_names and forest.arity.any():
            raise InputError(
                f"the model chooses its weights by categories such as {self._known[len(_PLAIN)]!r}, and "
                f"{forest.locate(int(forest.arity.argmax()))} has none, nor has any other node. Give trees "
                "such as (NP (DT a) (NN cat)), and in Python read them with categories=True"
            )
        return self._numbers.take(_keys(forest, self._known, self.uses_categories)) * (forest.arity > 0)


def _with_plain(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*_PLAIN, *names)))


def _keys(forest: Forest, known: tuple[str, ...], by_category: bool) -> np.ndarray:
    """Each inner node's place in a flat, square table with a row for each known name and one for all others."""
    codes = (forest.arity > 0).astype(np.intp)
    if by_category and forest.category_names:
        codes = np.where(forest.categories < 0, codes, _codes(forest.category_names, known).take(forest.categories))
    keys = codes.take(first_children(forest.arity)) * (len(known) + 1)
    keys[1:] += codes[:-1]  # the last child comes just before its parent
    return keys


@lru_cache(maxsize=16)
def _codes(names: tuple[str, ...], known: tuple[str, ...]) -> np.ndarray:
    code_of = {name: code for code, name in enumerate(known)}
    return np.array([code_of.get(name, len(known)) for name in names], np.intp)
