"""Predictions in terms of the text that they are about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ...trees import Forest, Tree
from ...trees.names import encode
from ..encoding.vocabulary import UNKNOWN, Vocabulary
from .reader import BLANK, TOO_LONG, Parsed, phrase_offsets

_SHOWN_TEXTS = 10  # in a notebook, which keeps all its output


@dataclass(repr=False, eq=False)
class TextPrediction:
    """One text's phrases, in post-order, so that the whole text is last. Printing it draws the tree.

    status         ok; cut, if a sentence was parsed in pieces; or blank or too long, and then there are no phrases.
    offsets        (phrases, 2): a phrase is ``text[start:end]``.
    labels         Of each phrase. A regressor's are its values.
    probabilities  (phrases, classes), or None from a regressor.
    classes        The name of each column of probabilities.
    n_words        How many words the text has.
    n_unknown      How many of them the model does not know.
    """

    text: str
    status: str
    offsets: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray | None
    classes: Sequence[Any] | None
    n_words: int
    n_unknown: int
    _arity: np.ndarray
    _word_offsets: np.ndarray

    _plot: ClassVar[Callable[..., Any]]  # drawing builds on the models, so `viz` hands its function down

    @property
    def label(self) -> Any:
        """Of the whole text, or None if it has no phrases."""
        return self.labels[-1:].tolist()[0] if len(self.labels) else None

    @property
    def phrases(self) -> list[str]:
        return [self.text[start:end] for start, end in self.offsets.tolist()]

    @property
    def tree(self) -> Tree | None:
        """With the words as they were typed."""
        if not len(self._arity):
            return None
        tokens, words = encode([self.text[start:end] or None for start, end in self._word_offsets.tolist()])
        return Forest.from_arrays([0, len(tokens)], self._arity, tokens, words)[0]

    def __repr__(self) -> str:
        answer = f"{self.label!r}, {len(self.labels):,} phrases" if len(self.labels) else self.status
        return f"<TextPrediction of {self.text[:60] + '...' * (len(self.text) > 60)!r}: {answer}>"

    def __str__(self) -> str:
        return str(TextPrediction._plot([self], captions=False)) if len(self.labels) else f"({self.status})"

    def _repr_html_(self) -> str | None:
        return TextPredictions([self])._repr_html_()


class TextPredictions(list[TextPrediction]):
    """A list that draws itself, in a terminal and in Jupyter."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))

    def _repr_html_(self) -> str | None:
        shown = self[:_SHOWN_TEXTS]
        if not any(len(result.labels) for result in shown):
            return None
        title = f"The first {len(shown)} of {len(self):,} texts" if len(shown) < len(self) else None
        return TextPrediction._plot(shown, title=title)._repr_html_()


def predictions_of(
    parsed: Parsed,
    vocabulary: Vocabulary,
    labels: np.ndarray,
    probabilities: np.ndarray | None,
    classes: Sequence[Any] | None,
) -> Iterator[TextPrediction]:
    """The answers have a row for each node; or for each tree, and then a whole text is its only phrase."""
    forest, word_offsets = parsed.forest, parsed.word_offsets()
    offsets, arity, cuts = phrase_offsets(forest, word_offsets), forest.arity, forest.offsets
    has_word = word_offsets[:, 1] > 0
    masks = has_word, has_word & (vocabulary.encode(forest) == UNKNOWN)
    counts = [np.add.reduceat(mask, cuts[:-1], dtype=int).tolist() for mask in masks]
    if len(labels) < forest.n_nodes:
        offsets = word_offsets = offsets[forest.roots]
        arity, cuts = np.zeros(len(forest), int), np.arange(len(forest) + 1)
    for row, (start, end), words, unknown in zip(parsed.rows, pairwise(cuts.tolist()), *counts, strict=True):
        nodes = slice(start, start if row.status in (BLANK, TOO_LONG) else end)
        answers = labels[nodes], None if probabilities is None else probabilities[nodes], classes
        yield TextPrediction(
            row.text, row.status, offsets[nodes], *answers, words, unknown, arity[nodes], word_offsets[nodes]
        )
