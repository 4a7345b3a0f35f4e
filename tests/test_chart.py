"""The chart kernels, against enumeration and a plain Viterbi parser."""

import itertools
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvnn_kernels.chart.kbest import EDGE, END, START, SYMBOL
from rvnn_kernels.chart.search import Rules, search
from rvnn_kernels.chart.unpack import subtree_sums, unpacked

TAGS, SYMBOLS, GOAL = 2, 6, 5
seeds = st.integers(0, 2**32 - 1)


def random_problem(seed, words, density):
    """Rules with their scores, which may form unary cycles; and the words' scores, with some tags ruled out."""
    rng = np.random.default_rng(seed)
    possible = itertools.product(range(TAGS, GOAL), range(GOAL), range(-1, GOAL))
    rules = [rule for rule in possible if rng.random() < density]
    rules += [(parent, parent % TAGS, -1) for parent in range(TAGS, GOAL)] + [(GOAL, 2, -1), (GOAL, 3, -1)]
    scores = {rule: -rng.integers(8, 32) / 8 for rule in rules}  # exact in float32, and with many ties
    lexical = np.where(rng.random((words, TAGS)) < 0.8, -rng.integers(0, 16, (words, TAGS)) / 8, -np.inf)
    return scores, lexical.astype(np.float32)


def best(scores, lexical, k):
    rules = Rules(np.array(list(scores)), np.array(list(scores.values())), SYMBOLS, GOAL)
    return next(search(rules, [lexical], lambda table: table, k))


def viterbi(scores, lexical):
    chart = {(tag, i, i + 1): float(score) for (i, tag), score in np.ndenumerate(lexical)}
    for width in range(1, len(lexical) + 1):
        for i, j in zip(itertools.count(), range(width, len(lexical) + 1), strict=False):
            binary, unary = ([rule for rule in scores if (rule[2] < 0) == lone] for lone in (False, True))
            for a, b, c in binary + unary * SYMBOLS:
                ways = [[(b, i, j)]] if c < 0 else [[(b, i, m), (c, m, j)] for m in range(i + 1, j)]
                totals = (scores[a, b, c] + sum(chart.get(item, -np.inf) for item in way) for way in ways)
                chart[a, i, j] = max([chart.get((a, i, j), -np.inf), *totals])
    return chart[GOAL, 0, len(lexical)]


def enumerated(scores, lexical, floor):
    """Every derivation that scores at least `floor`, as its items in post-order."""

    @cache
    def derive(a, i, j, floor):
        if floor > -(j - i - 1):  # each binary rule costs at least 1
            return []
        if a < TAGS:
            return [(float(lexical[i, a]), ((a, i, j),))] if j == i + 1 and lexical[i, a] >= floor else []
        found = []
        for (_, b, c), own in ((rule, score) for rule, score in scores.items() if rule[0] == a):
            for m in [j] if c < 0 else range(i + 1, j):
                for s, left in derive(b, i, m, floor - own):
                    rights = [(0, ())] if c < 0 else derive(c, m, j, floor - own - s)
                    found += [(own + s + t, (*left, *right, (a, i, j))) for t, right in rights]
        return found

    return {items: score for score, items in derive(GOAL, 0, len(lexical), floor)}


def listed(found):
    nodes, offsets = unpacked(found.nodes, found.roots)
    items = list(map(tuple, found.edges[found.nodes[nodes, EDGE]][:, [SYMBOL, START, END]].tolist()))
    return [tuple(items[first:end]) for first, end in itertools.pairwise(offsets)]


@settings(max_examples=60)
@given(seeds, st.integers(1, 4), st.integers(1, 40), st.sampled_from([0.08, 0.2]))
def test_the_k_best_are_those_of_enumeration(seed, words, k, density):
    scores, lexical = random_problem(seed, words, density)
    found = best(scores, lexical, k)
    trees = dict(zip(listed(found), found.scores.tolist(), strict=True))
    if not trees:
        assert viterbi(scores, lexical) == -np.inf
        return
    # A list that is short of k claims that there are no more.
    everything = enumerated(scores, lexical, found.scores[-1] - 6 * (len(found.roots) < k))
    assert len(trees) == len(found.roots)
    assert trees.items() <= everything.items()
    assert found.scores.tolist() == sorted(everything.values(), reverse=True)[:k]
    assert len(np.unique(found.nodes, axis=0)) == len(found.nodes)


@pytest.mark.parametrize("words", [7, 8, 9, 16, 17, 19, 34])
def test_spans_across_several_vectors(words):
    scores, lexical = random_problem(words, words, 0.15)
    lexical[:, 0] = np.maximum(lexical[:, 0], -3)
    scores |= {(2, 2, 0): -4.0, (2, 1, 2): -4.0}
    assert best(scores, lexical, 1).scores.tolist() == [viterbi(scores, lexical)]


def test_derivations_that_outgrow_the_work_arrays():
    found = best({(GOAL, 2, -1): 0, (2, 2, -1): -1, (2, 0, -1): -1}, np.zeros((1, TAGS), np.float32), 300)
    assert found.scores.tolist() == list(range(-1, -301, -1))
    assert subtree_sums(found.nodes, np.ones(len(found.nodes)))[found.roots].tolist() == list(range(3, 303))


def test_threads_and_earlier_sentences_change_nothing(set_threads):
    scores, _ = random_problem(0, 1, 0.3)
    sentences = [random_problem(seed, 1 + seed * 7 % 20, 0.3)[1] for seed in range(30)]
    rules = Rules(np.array(list(scores)), np.array(list(scores.values())), SYMBOLS, GOAL)
    alone = [listed(best(scores, lexical, 5)) for lexical in sentences]
    assert any(alone)
    for threads in (1, 3):
        set_threads(threads)
        assert list(map(listed, search(rules, sentences, lambda table: table, 5))) == alone
