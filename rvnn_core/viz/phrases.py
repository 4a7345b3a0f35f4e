"""Texts as trees, with a model's answer on every phrase."""

from collections.abc import Iterable

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.models.text.results import TextPrediction

from .picture import Picture
from .trees import plot_trees


def plot_phrases(
    results: TextPrediction | Iterable[TextPrediction], *, title: str | None = None, captions: bool = True
) -> Picture:
    """Draw what `predict_phrases` gave, each tree under its text. A text that has no phrases is left out."""
    given = [results] if isinstance(results, TextPrediction) else list(results)
    if not all(isinstance(result, TextPrediction) for result in given):
        raise InputError("plot_phrases draws the results of model.predict_phrases(texts)")
    drawn = [(result, tree) for result in given if (tree := result.tree) is not None]
    if not drawn:
        raise InputError("no text has a phrase to draw")
    given, trees = [result for result, _ in drawn], [tree for _, tree in drawn]
    texts = [" ".join(result.text.split()) for result in given] if captions else None
    tables = [result.probabilities for result in given if result.probabilities is not None]
    if not tables:
        return plot_trees(
            trees, values=np.concatenate([result.labels for result in given]), title=title, captions=texts
        )
    table, several = np.concatenate(tables), isinstance(given[0].label, set | list)
    return plot_trees(
        trees, probabilities=table, classes=given[0].classes, multilabel=several, title=title, captions=texts
    )


TextPrediction._plot = plot_phrases
