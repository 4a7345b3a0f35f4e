"""Bracket scores, against cases worked out by rule and a recursive count."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.training.scores.brackets import bracket_counts, bracket_scores


def scores(gold, predicted, **options):
    return bracket_scores(*(rv.parse_trees(text, categories=True) for text in (gold, predicted)), **options)


@pytest.mark.parametrize(
    ("gold", "predicted"),
    [
        ("(S (NP-SBJ=2 (N a)) (PRT (RP b)))", "(S (NP (X a)) (ADVP (X b)))"),
        ("(S (NP (N a) (, ,)) (V b) (. .))", "(S (NP (N a)) (N ,) (V b) (X (N .)))"),
        ("(S (NP (-NONE- *)) (VP (V a) (-NONE- *T*)) (N b))", "(S (VP (V a)) (N b))"),
        ("(ROOT (S (N a) (V b)))", "(S (N a) (V b))"),
        ("(N a)", "(V a)"),
    ],
)
def test_differences_that_do_not_count(gold, predicted):
    assert set(scores(gold, predicted).values()) == {1.0}


def test_repeats_match_one_to_one_and_counts_are_pooled():
    found = scores("(NP (NP (N a))) (S (VP (V b)) (N c))", "(NP (NP (NP (N a)))) (S (NP (V b)) (N c))")
    assert found == {
        "labelled_f1": 6 / 9,
        "labelled_precision": 3 / 5,
        "labelled_recall": 3 / 4,
        "unlabelled_f1": 8 / 9,
        "exact_match": 0,
    }


def test_the_wrapper_can_be_scored():
    assert scores("(ROOT (S (N a)))", "(ROOT (X (N a)))", unscored=["TOP"])["labelled_f1"] == 0.5


def test_trees_without_categories():
    gold, guess = rv.parse_trees("(1 (1 (1 a) (1 b)) (1 c))"), rv.parse_trees("(0 (0 a) (0 (0 b) (0 c)))")
    assert bracket_scores(gold, guess)["unlabelled_f1"] == 0.5


def test_other_words_are_refused():
    with pytest.raises(rv.InputError, match="has 1 words, but gold tree 0"):
        scores("(S (N a) (N b))", "(S (N a))")
    with pytest.raises(rv.InputError, match="2 predicted trees for 1"):
        scores("(N a)", "(N a) (N a)")


def drawn(draw, tags, start, end, brackets):
    if end - start == 1 and draw(st.integers(0, 2)):
        return f"({tags[start]} w)"
    category = draw(st.sampled_from("AB"))
    scored = [sum(tag != "," for tag in tags[:edge]) for edge in (start, end)]
    if scored[0] < scored[1]:
        brackets.append((category, *scored))
    if end - start == 1:
        return f"({category} ({tags[start]} w))"
    cut = draw(st.integers(start + 1, end - 1))
    return f"({category} {drawn(draw, tags, start, cut, brackets)} {drawn(draw, tags, cut, end, brackets)})"


@given(st.data(), st.lists(st.lists(st.sampled_from("N,"), min_size=1, max_size=5), min_size=1, max_size=3))
def test_counts_equal_a_recursive_count(data, sentences):
    gold_of = data.draw(st.lists(st.integers(0, len(sentences) - 1), min_size=1, max_size=4))
    forests, brackets = [], []
    for side in (sentences, [sentences[i] for i in gold_of]):
        brackets.append([[] for _ in side])
        texts = [drawn(data.draw, tags, 0, len(tags), out) for tags, out in zip(side, brackets[-1], strict=True)]
        forests.append(rv.parse_trees(" ".join(texts), categories=True))
    expected = []
    for i, guess in zip(gold_of, brackets[1], strict=True):
        gold = brackets[0][i]
        shared = [(Counter(b[n:] for b in gold) & Counter(b[n:] for b in guess)).total() for n in (0, 1)]
        expected.append([len(gold), len(guess), *shared])
    assert np.transpose(bracket_counts(*forests, np.array(gold_of))).tolist() == expected
