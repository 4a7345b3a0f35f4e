"""Which row of the embedding table each word takes."""

from collections.abc import Iterable
from itertools import repeat
from weakref import WeakKeyDictionary

import numpy as np

from rvnn_kernels.shapes.picking import picked

from ...trees import Forest, Lexicon, Tree, as_forest, spellings

UNKNOWN = 0
_UNTRIED, _NODES_FOR_A_CALL = -2, 10


class Vocabulary:
    """Row 0 stands for unknown words, and `words[i]` has row i + 1.

    A word that has no row tries its other spellings (without treebank escapes, then lower-cased).
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._rows = dict(zip(self.words, range(1, len(self)), strict=True))
        self._translations: WeakKeyDictionary[Lexicon, tuple[np.ndarray, int]] = WeakKeyDictionary()

    @classmethod
    def of(cls, trees: Forest | Iterable[Tree]) -> "Vocabulary":
        """The words of these trees, most frequent first."""
        forest = as_forest(trees)
        tokens = forest.tokens[forest.tokens >= 0]
        counts = np.bincount(tokens, minlength=len(forest.lexicon.words))
        first_use = np.full(len(counts), len(tokens))
        np.minimum.at(first_use, tokens, np.arange(len(tokens)))
        order = np.lexsort((first_use, -counts))[: np.count_nonzero(counts)]
        return cls(map(forest.lexicon.words.__getitem__, order.tolist()))

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.words) + 1

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    def row(self, word: str) -> int:
        return self._rows.get(word) or next(
            (self._rows[form] for form in spellings(word) if form in self._rows), UNKNOWN
        )

    def encode(self, trees: Forest | Iterable[Tree]) -> np.ndarray:
        """Each node's row, or -1 where it has no word: the `ids` that `fold` takes."""
        forest = as_forest(trees)
        words, known = forest.lexicon.words, self._translations.get(forest.lexicon)
        if known is None:
            rows = np.array([*map(self._rows.get, words, repeat(_UNTRIED)), -1], np.int32)
            known = rows, int(np.count_nonzero(rows == _UNTRIED))
        rows, credit = known
        if credit >= 0:
            # Other spellings are slow to try, and a slice shares a large lexicon. All are tried once that has paid.
            credit -= forest.n_nodes + _NODES_FOR_A_CALL
            tokens = np.arange(len(words)) if credit < 0 else np.unique(forest.tokens)
            for token in tokens[rows[tokens] == _UNTRIED].tolist():
                rows[token] = self.row(words[token])
            self._translations[forest.lexicon] = rows, credit
        return picked(rows, forest.tokens)

    def __reduce__(self) -> tuple:
        return Vocabulary, (self.words,)
