"""What the paraphrase classifier reads. No feature changes when the two sentences change places."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from numbers import Integral

import numpy as np

from ...errors import InputError
from ..encoding.vocabulary import UNKNOWN
from .similarity import DISTANCES, Sentence, distances, min_pool

GROUPS = ("pooling", "numbers", "minima", "overlap", "edits", "words")

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_PHRASE_LENGTHS = (2, 3, 5, 9)  # the least number of words in each class of phrases
_STRETCHES = (3, 6)  # of words in a row
# The vocabulary lists its words by falling frequency, so a row is a rank.
_COMMON_WORDS = 500
_RAREST = 2000  # from here on, all words count as equally rare
_GRAM_LENGTHS = (1, 2, 3, 4)


@dataclass(frozen=True)
class PairFeatures:
    groups: Sequence[str]
    distance: str
    pool_size: int

    def __post_init__(self) -> None:
        if not self.groups or not set(self.groups) <= set(GROUPS):
            raise InputError(f"features must be some of {','.join(GROUPS)}, not {','.join(self.groups)!r}")
        if self.distance not in DISTANCES:
            raise InputError(f"distance must be {' or '.join(DISTANCES)}, not {self.distance!r}")
        if isinstance(self.pool_size, bool) or not isinstance(self.pool_size, Integral) or self.pool_size < 1:
            raise InputError(f"pool_size must be a whole number, at least 1, not {self.pool_size!r}")

    def scales(self, table: np.ndarray) -> np.ndarray:
        """What to multiply each column of the training pairs' features by. Weight decay makes the choice matter."""
        spread = table.std(0, dtype=np.float64)
        scales = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
        if "pooling" in self.groups:  # its entries are many and noisy, so together they weigh as much as one feature
            pooled = self.pool_size * (self.pool_size + 1) // 2
            scales[:pooled] /= np.sqrt(pooled)
        if "words" in self.groups:  # standardising would favour the rarest words
            scales[-2 * _COMMON_WORDS :] = spread[-2 * _COMMON_WORDS :] > 0
        return scales

    def of(self, first: Sentence, second: Sentence) -> np.ndarray:
        matrix = distances(first.vectors, second.vectors, self.distance)
        parts: list[Sequence[float] | np.ndarray] = []
        if "pooling" in self.groups:
            grid = min_pool(matrix, self.pool_size)
            parts.append((grid + grid.T)[np.tri(self.pool_size, dtype=bool)] / 2)
        if "numbers" in self.groups:
            parts.append(number_features(first.words, second.words))
        if "minima" in self.groups:
            parts.append(_unordered(_minima(matrix.min(1), first, second), _minima(matrix.min(0), second, first)))
        if "overlap" in self.groups:
            parts.append(_overlap(tuple(first.words), tuple(second.words)))
            parts.append(_overlap(*(f" {' '.join(side.words)} " for side in (first, second))))
        if "edits" in self.groups:
            parts.append(_edits(first.words, second.words))
        if "words" in self.groups:
            a, b = (_common_words(side.rows) for side in (first, second))
            parts += [a ^ b, a & b]
        return np.concatenate(parts)


def number_features(first: Sequence[str], second: Sequence[str]) -> list[bool]:
    """Whether the sentences have the same numbers (or none), share one, or one has only some of the other's.

    >>> number_features(["up", "1,200", "in", "2003"], ["1200-point", "rise"])
    [False, True, True]
    """
    a, b = ({number.replace(",", "") for number in _NUMBER.findall(" ".join(words))} for words in (first, second))
    return [a == b, bool(a & b), a < b or b < a]


def _minima(nearest: np.ndarray, own: Sentence, other: Sentence) -> list[float]:
    """Summaries of the distance from each of a sentence's nodes to the nearest node of the other."""
    count, root, others = len(own.words), nearest[-1], set(other.words)
    words, missing = nearest[:count], np.array([word not in others for word in own.words])
    rarity = np.log1p(np.where(own.rows == UNKNOWN, _RAREST, np.minimum(own.rows, _RAREST)))
    weighted = [rarity @ words, rarity @ missing]
    classes = np.searchsorted(_PHRASE_LENGTHS, own.spans[:, 1] - own.spans[:, 0], "right")  # words are class 0
    counts, sums = (np.bincount(classes, weights, len(_PHRASE_LENGTHS) + 1) for weights in (None, nearest))
    totals, found = np.concatenate([[0], words.cumsum()]), np.concatenate([[-1], np.flatnonzero(~missing), [count]])
    return [
        *np.where(counts, sums / np.maximum(counts, 1), root),
        root,
        words.sum(),
        nearest[count:].sum(),
        words.max(),
        *weighted,
        *(total / rarity.sum() for total in weighted),
        rarity @ ~missing,
        *((totals[min(n, count) :] - totals[: -min(n, count)]).max() for n in _STRETCHES),
        np.diff(found).max() - 1,  # the longest run of words that the other sentence lacks
    ]


def _overlap(first: Sequence[str], second: Sequence[str]) -> np.ndarray:
    """The lengths of two sequences, and the share of each one's n-grams that the other has too."""
    sides: list[list[float]] = [[len(first)], [len(second)]]
    for n in _GRAM_LENGTHS:
        a, b = (Counter([items[i : i + n] for i in range(len(items) - n + 1)]) for items in (first, second))
        shared = (a & b).total()
        for side, grams in zip(sides, (a, b), strict=True):
            side.append(shared / max(grams.total(), 1))
    return _unordered(*sides)


def _edits(first: Sequence[str], second: Sequence[str]) -> np.ndarray:
    """Once the words are aligned in order, without punctuation: how many each sentence adds or replaces, and where."""
    # Sorted, as the alignment may depend on which comes first.
    a, b = sorted([word for word in words if word[:1].isalnum()] for words in (first, second))
    steps = SequenceMatcher(None, a, b, autojunk=False).get_opcodes() or [("equal", 0, 0, 0, 0)]
    kinds = np.array([kind for kind, *_ in steps])
    changed = np.array([(i_end - i, j_end - j) for _, i, i_end, j, j_end in steps]) * (kinds != "equal")[:, None]
    sides = np.array([changed[kinds != "replace"].sum(0), changed[kinds == "replace"].sum(0), changed[0], changed[-1]])
    return np.append(_unordered(*sides.T), (kinds != "equal").sum())


def _common_words(rows: np.ndarray) -> np.ndarray:
    """For each of the most frequent words, whether it is among these."""
    return np.bincount(rows[rows <= _COMMON_WORDS], minlength=_COMMON_WORDS + 1)[1:] > 0


def _unordered(first: Sequence[float], second: Sequence[float]) -> np.ndarray:
    """The mean of each measure over the two sentences, and the gap between them."""
    return np.concatenate([np.add(first, second) / 2, np.abs(np.subtract(first, second))])
