"""A tree for each sentence: from a trained parser, from a function, or of a fixed shape."""

import copy
import os
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ... import pretrained
from ...errors import InputError
from ...trees import Forest, Tree, as_forest, binarize, shape
from ...trees.names import describe
from ..base.estimator import Estimator, load, load_part

SHAPES = {"balanced": "balanced", "chain": "left"}  # each with its branching
_CHOICES = "english, balanced, chain, a trained parser or its file, or a function from a list of words to a Tree"


def resolved(parser: Any) -> Any:
    """The name of a shape, a function, or a trained parser."""
    if callable(parser) or (isinstance(parser, str) and parser in SHAPES):
        return parser
    if isinstance(parser, str) and parser == "english":
        return _english()
    found = load(parser) if isinstance(parser, str | os.PathLike) and os.path.exists(parser) else parser
    if not (isinstance(found, Estimator) and type(found).__name__.endswith("Parser") and hasattr(found, "history_")):
        raise InputError(f"parser must be {_CHOICES}, not {describe(found)}")
    return copy.copy(found)  # a further fit of the original must not change how a model reads


@cache
def _english() -> Estimator:
    return load_part(pretrained.SENTIMENT, "parser")


def build(parser: Any, sentences: Sequence[list[str]]) -> tuple[Forest, np.ndarray]:
    """The sentences' trees, of which only the shapes and categories count; and the node of each word."""
    if not sentences:
        return Forest(), np.empty(0, int)
    if isinstance(parser, str):
        forest = shaped(np.fromiter(map(len, sentences), int), SHAPES[parser])
        return forest, np.flatnonzero(forest.arity == 0)
    forest = as_forest(
        [_called(parser, words) for words in sentences] if callable(parser) else parser.predict(sentences)
    )
    if forest.arity[forest.tokens >= 0].any():  # dependency trees, whose shape alone does not order their words
        nodes = forest.node_order()
        nodes = nodes[forest.tokens[nodes] >= 0]
    else:
        nodes = np.flatnonzero(forest.tokens >= 0)
    if callable(parser):
        _check_words(forest, nodes, sentences)
    return forest, nodes


def shaped(lengths: np.ndarray, branching: str = "balanced") -> Forest:
    """Binary trees with these numbers of empty leaves."""
    offsets = shape.offsets_of(lengths + (lengths > 1))
    arity = np.zeros(offsets[-1], int)
    arity[offsets[1:] - 1] = lengths * (lengths > 1)
    flat = Forest.from_arrays(offsets, arity, np.full(len(arity), -1), ())
    return binarize(flat, branching).forest if lengths.max() > 2 else flat


def _called(parser: Any, words: list[str]) -> Tree:
    tree = parser(list(words))
    tree = tree[0] if isinstance(tree, Forest) and len(tree) == 1 else tree
    if not isinstance(tree, Tree):
        raise InputError(f"the parser must return one Tree, and gave {describe(tree)} for {describe(words)}")
    return tree


def _check_words(forest: Forest, nodes: np.ndarray, sentences: Sequence[list[str]]) -> None:
    found = [forest.lexicon.words[token] for token in forest.tokens[nodes].tolist()]
    cuts = pairwise(shape.offsets_of(forest.tokens >= 0)[forest.offsets].tolist())
    for words, (start, end) in zip(sentences, cuts, strict=True):
        if words != found[start:end]:
            raise InputError(f"the parser's tree for {describe(words)} must hold just those words, in their order")
