"""The score of each word under each tag, for known and unknown words alike."""

from collections.abc import Hashable, Sequence

import numpy as np

from ...trees.names import encode
from ...trees.shape import offsets_of, ranges
from .symbols import Symbol, folded

Use = tuple[str, bool]  # a word, and whether it begins its sentence
_ENDINGS = 4
# Each level of evidence is smoothed toward the one before, which counts as this many observations.
_PRIOR_WEIGHTS = (*[4.0] * (1 + _ENDINGS), 0.7, 0.7)
_ANNOTATION_WEIGHT = 4.0
_LEAST_CHANCE = 1e-30
_LEAST_SHARE = 1e-4  # of the probability of a word's likeliest tag; a tag with less is ruled out


def _evidence(word: str, begins: bool) -> list[Hashable]:
    """From the vaguest to the most exact: the word's look, its ever longer endings, its letters, and itself."""
    plain, capital = folded(word), word[0].isupper()
    look = (capital, capital and begins, word.isupper(), any(map(str.isalpha, plain)), any(map(str.isdigit, word)))
    endings = [(look, "-" in plain, plain[max(0, len(plain) - size) :]) for size in range(1 + _ENDINGS)]
    return [*endings, (plain, word.istitle() and not begins), word]


def _numbered(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    return {key: number for number, key in enumerate(keys)}


class TagModel:
    """P(word | tag) by Bayes' rule, from P(plain tag | word) and P(annotations | plain tag, word).

    `entries` has rows of (index into `words`, whether it begins a sentence, index into `tags`, count).
    """

    def __init__(self, tags: Sequence[Symbol], words: Sequence[str], entries: np.ndarray) -> None:
        self.plain, self.categories = encode([tag.category for tag in tags])
        marks, marked = encode(["", *(tag.mark for tag in tags)])
        self.marks, self.mark_of = marks[1:], _numbered(marked)
        word, begins, tag, count = entries.T
        self.totals = np.bincount(tag, count, len(tags))
        group = self.plain * len(marked) + self.marks
        self.usual = (self.totals / np.maximum(np.bincount(group, self.totals)[group], 1)).astype(np.float32)

        # For a word's look and endings each distinct word counts once, since unknown words are like rare ones.
        share, width = count / np.bincount(word, count)[word], len(self.categories)
        self.prior = np.bincount(self.plain[tag], share, width) / share.sum()
        use, uses = encode(list(zip(word.tolist(), begins.astype(bool).tolist(), strict=True)))
        self.levels = []
        for level, keys in enumerate(zip(*(_evidence(words[w], first) for w, first in uses), strict=True)):
            codes, known = encode(keys)
            weights = share if level <= _ENDINGS else count
            table = np.bincount(codes[use] * width + self.plain[tag], weights, (len(known) + 1) * width)
            self.levels.append((_numbered(known), table.reshape(-1, width).astype(np.float32)))

        codes, known = encode([folded(text) for text in words])
        order = np.argsort(codes[word], kind="stable")
        self.form_of = _numbered(known)
        self.starts = offsets_of(np.bincount(codes[word], minlength=len(known) + 1))
        self.seen_tags, self.seen_counts = tag[order], count[order]

    def lookup(self, uses: Sequence[Use]) -> tuple[np.ndarray, np.ndarray]:
        """float32, with a row for each word: P(plain tag | word), and log P(word | tag)."""
        chances = np.tile(self.prior.astype(np.float32), (len(uses), 1))
        evidence = zip(*(_evidence(*use) for use in uses), strict=True)
        for keys, (known, table), weight in zip(evidence, self.levels, _PRIOR_WEIGHTS, strict=True):
            counts = table[[known.get(key, -1) for key in keys]]  # the last row is zeros
            chances = (counts + weight * chances) / (counts.sum(1, keepdims=True) + weight)

        plain = [folded(word) for word, _ in uses]
        forms = np.array([self.form_of.get(word, len(self.form_of)) for word in plain])
        sizes = self.starts[forms + 1] - self.starts[forms]
        seen, rows = ranges(self.starts[forms], sizes), np.repeat(np.arange(len(uses)), sizes)
        marks = np.array([self.mark_of.get(word, 0) for word in plain])
        scores = (marks[:, None] == self.marks) * (_ANNOTATION_WEIGHT * self.usual)
        np.add.at(scores, (rows, self.seen_tags[seen]), self.seen_counts[seen])
        counts = np.zeros_like(chances)
        np.add.at(counts, (rows, self.plain[self.seen_tags[seen]]), self.seen_counts[seen])
        likely = chances * (chances >= _LEAST_SHARE * chances.max(1, keepdims=True))
        scores *= (likely * np.maximum(counts.sum(1, keepdims=True), 1) / (counts + _ANNOTATION_WEIGHT))[:, self.plain]
        scores /= np.maximum(self.totals, 1).astype(np.float32)
        return chances, np.log(scores, out=np.full_like(scores, -np.inf), where=scores > 0)

    def lenient(self, chances: np.ndarray) -> np.ndarray:
        """From the first table of `lookup`, a second that rules no tag out: any word may take another's own tags."""
        totals = np.maximum(np.bincount(self.plain, self.totals), 1)
        return np.log(np.maximum(chances / totals, _LEAST_CHANCE)).astype(np.float32).take(self.plain, 1)
