"""Markovisation: from a treebank's categories to a grammar's symbols (Johnson, 1998; Klein and Manning, 2003)."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from rvnn_kernels.shapes.children import first_children

from ...errors import InputError
from ...trees import Forest
from ...trees.binarizing import binarize
from ...trees.formats.tags import TRACE
from ...trees.names import decode, encode
from ...trees.vectors import unescaped

TAG, PHRASE, PART, GOAL = range(4)  # symbols are sorted, so the tags come first and the goal last
_LEAST_USES = 10  # a rarer history is shortened, and a rarer word gets no tags of its own
_UNARY, _UNNAMED = "unary", "X"  # the latter is the Penn Treebank's category for a phrase that has none


class Symbol(NamedTuple):
    kind: int
    category: str
    ancestors: tuple[str, ...] = ()  # nearest first
    history: tuple[str, ...] = ()  # a PART is a phrase's first few children; these are the last of them, last first
    mark: str = ""  # a tag's word, or that a phrase has one child

    @property
    def label(self) -> str:
        """The symbol without its annotations. Categories have no spaces, so it is never taken for one."""
        return self.category if self.kind in (TAG, PHRASE) else f"{self.category} ..."

    def __str__(self) -> str:
        history = f"[{' '.join(['...', *reversed(self.history)])}]" * (self.kind == PART)
        return "^".join([self.category, *self.ancestors]) + history + f"~{self.mark}" * bool(self.mark)


def folded(word: str) -> str:
    return unescaped(word).lower()


class Treebank:
    """Trees that are binarised to the left, with a symbol on each node."""

    def __init__(self, trees: Forest, vertical: int, horizontal: int, split_words: int) -> None:
        check_treebank(trees)
        self.forest, added, sources = binarize(trees, "left", keep_unary=True)
        parents, above, ancestors = np.append(trees.parents(), -1), np.arange(trees.n_nodes), []
        categories = np.append(np.array([*trees.category_names, _UNNAMED], object)[trees.categories], "")
        for _ in range(vertical - 1):
            above = parents[above]
            ancestors.append(categories[above][sources])
        kinds = np.where(added, PART, np.where(self.forest.arity > 0, PHRASE, TAG))
        self.left = first_children(self.forest.arity)
        own = categories[sources]
        lineages = [tuple(filter(None, line)) for line in zip(*ancestors, strict=True)] or [()] * len(own)
        histories = self._histories(own, added, horizontal)
        codes, found = encode(
            list(zip(kinds.tolist(), own, lineages, histories, self._marks(split_words), strict=True))
        )
        order = sorted(range(len(found)), key=found.__getitem__)
        self.symbols = [*(Symbol(*found[code]) for code in order), Symbol(GOAL, "(goal)")]
        self.codes = np.argsort(order).astype(np.int32)[codes]

    def _histories(self, own: np.ndarray, added: np.ndarray, length: int) -> list[tuple[str, ...]]:
        """In post-order a node's last child comes just before it."""
        histories: list[tuple[str, ...]] = [()] * len(own)
        parts = np.flatnonzero(added).tolist()
        for part, left in zip(parts, self.left[parts].tolist(), strict=True):
            histories[part] = (own[part - 1], *(histories[left] if added[left] else [own[left]]))[:length]
        for size in range(length, 1, -1):
            uses = Counter((own[part], histories[part]) for part in parts)
            for part in parts:
                if uses[own[part], histories[part]] < _LEAST_USES:
                    histories[part] = histories[part][: size - 1]
        return histories

    def _marks(self, split_words: int) -> list[str]:
        words = decode(self.forest.tokens, [folded(word) for word in self.forest.lexicon.words])
        common = {word for word, uses in Counter(filter(None, words)).most_common(split_words) if uses >= _LEAST_USES}
        lone = self.forest.arity == 1
        lone[self.forest.roots] = False
        return [str(word) if word in common else _UNARY * one for word, one in zip(words, lone.tolist(), strict=True)]

    def counts(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over the trees of this mask: rows of (parent, left, right or -1, count), and of
        (word in the forest's lexicon, whether it begins its sentence, tag, count).
        """
        forest, codes = self.forest, self.codes
        counted = np.repeat(chosen, np.diff(forest.offsets))
        inner, leaves = np.flatnonzero(counted & (forest.arity > 0)), np.flatnonzero(counted & (forest.arity == 0))
        tops = codes[forest.roots[chosen]]
        parents = np.append(codes[inner], np.full_like(tops, len(self.symbols) - 1))
        rights = np.append(np.where(forest.arity[inner] == 2, codes[inner - 1], -1), np.full_like(tops, -1))
        return (
            _tally(parents, np.append(codes[self.left[inner]], tops), rights),
            _tally(forest.tokens[leaves], np.isin(leaves, forest.offsets), codes[leaves]),
        )


def _tally(*columns: np.ndarray) -> np.ndarray:
    """The distinct rows, each with its count. No entry is below -1."""
    sizes = [int(column.max()) + 2 for column in columns]
    keys, counts = np.unique(np.ravel_multi_index([column + 1 for column in columns], sizes), return_counts=True)
    return np.column_stack([*(column - 1 for column in np.unravel_index(keys, sizes)), counts])


def check_treebank(trees: Forest) -> Forest:
    if TRACE in trees.category_names:
        for node in np.flatnonzero(trees.categories == trees.category_names.index(TRACE))[:1]:
            raise InputError(
                f"{trees.locate(node)} is a trace, which is no word; read the trees with strip_traces=True"
            )
    for node in np.flatnonzero((trees.tokens >= 0) != (trees.arity == 0))[:1]:
        raise InputError(f"{trees.locate(node)}: a grammar needs a word on each leaf, and on no other node")
    for node in np.flatnonzero((trees.categories < 0) & (trees.arity == 0))[:1]:
        raise InputError(
            f"{trees.locate(node)} has no category. A grammar needs trees such as (NP (DT a) (NN cat)); "
            "in Python, read them with categories=True"
        )
    return trees
