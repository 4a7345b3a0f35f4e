"""What the reranker trains on: each sentence's candidates, and how wrong each of them is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rvnn_kernels.chart.kbest import EDGE, END, LEFT_SYMBOL, RIGHT_SYMBOL, START, SYMBOL

from ...trees import Forest
from ...trees.names import decode
from .candidates import Candidates, Sentence
from .pcfg import PCFG
from .symbols import PHRASE, TAG, Treebank

_TAG_ERROR = 0.5  # a wrong tag counts as much as one wrong bracket, since it is also a missed one


class Example(NamedTuple):
    sentence: Sentence
    errors: np.ndarray  # of each candidate, beyond those of the best one


def sentences_of(trees: Forest) -> list[list[str]]:
    """The words of trees that have them on their leaves only."""
    has_word = trees.tokens >= 0
    words = np.array(decode(trees.tokens[has_word], trees.lexicon.words), object)
    return [part.tolist() for part in np.split(words, np.cumsum(has_word)[trees.roots[:-1]])]


def jackknifed(treebank: Treebank, whole: PCFG, folds: int, k: int, max_length: int) -> Iterator[Example | None]:
    """Each run of the treebank is parsed by a grammar of the other runs, so its lists are as bad as those of new text.

    A sentence that such a grammar cannot parse is left to the whole one. None stands for one that is too long.
    """
    forest, sentences = treebank.forest, sentences_of(treebank.forest)
    spans, run_of = forest.spans(), np.arange(len(forest)) * min(folds, len(forest)) // len(forest)
    for run in range(run_of[-1] + 1):
        grammar = PCFG.counted(treebank, run_of != run) if run_of[-1] else whole
        trees = np.flatnonzero(run_of == run).tolist()
        for tree, found in zip(trees, grammar.analyse([sentences[t] for t in trees], k, max_length), strict=True):
            found = found or next(whole.analyse([sentences[tree]], k, max_length))
            nodes = slice(*forest.offsets[tree : tree + 2])
            yield found and Example(found, _errors(whole, found, treebank.codes[nodes], spans[nodes]))


def _errors(grammar: PCFG, sentence: Sentence, gold_symbols: np.ndarray, gold_spans: np.ndarray) -> np.ndarray:
    """Wrong brackets plus missed ones. Up to a constant, that is the wrong ones less the right ones."""
    candidates, size = Candidates([sentence]), len(sentence.words) + 1
    edges, labels = candidates.edges, grammar.labels * 4 + grammar.kinds
    label, kind = labels[edges[:, SYMBOL]], grammar.kinds[edges[:, SYMBOL]]
    gold = (labels[gold_symbols] * size + gold_spans[:, 0]) * size + gold_spans[:, 1]
    right = np.isin((label * size + edges[:, START]) * size + edges[:, END], gold)
    costs = ((kind == PHRASE) + _TAG_ERROR * (kind == TAG)) * np.where(right, -1, 1)
    # (NP (NP ...)) must not be paid twice for one bracket.
    costs[(kind == PHRASE) & (edges[:, RIGHT_SYMBOL] < 0) & (labels[edges[:, LEFT_SYMBOL]] == label)] = 1
    errors = candidates.totals(costs[candidates.nodes[:, EDGE]])
    return (errors - errors.min()).astype(np.float32)
