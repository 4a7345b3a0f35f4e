"""Estimating a PCFG, and parsing with it."""

import math
import pickle

import nltk
import numpy as np
import pytest
from attachments import treebank

import rvnn_core as rv

TEXT = """
(S (NP (NNP Ann)) (VP (VBD walked) (NP (DT the) (JJ big) (JJ old) (JJ red) (NN dog))))
(S (NP (DT the) (NN cat)) (VP (VBD jumped) (RB quickly)))
(S (NP (DT a) (NN man)) (VP (VBD saw) (NP (NNP Bo)) (RB slowly)))
(S (S (VP (VB go))))
(UH oh)
"""
TREES = rv.parse_trees(TEXT, categories=True)


@pytest.mark.parametrize("vertical", [1, 2, 3])
@pytest.mark.parametrize("horizontal", [0, 1, 3])
def test_each_training_tree_is_listed_once_in_its_own_form(vertical, horizontal):
    grammar = rv.PCFG.estimate(TREES, vertical=vertical, horizontal=horizontal)
    for tree in TREES:
        found, scores = grammar.k_best(tree.words, 50)
        assert list(found).count(tree) == 1
        assert len(set(map(str, found))) == len(found)
        assert (np.diff(scores) <= 0).all()


def test_a_horizontal_order_of_one_allows_longer_phrases_than_were_seen():
    words = ["Ann", "walked", "the", "big", "old", "big", "old", "red", "dog"]
    parsed = rv.PCFG.estimate(TREES, horizontal=1).parse([words]).trees[0]
    assert "(NP (DT the) (JJ big) (JJ old) (JJ big) (JJ old) (JJ red) (NN dog))" in str(parsed)


def test_symbols_hold_their_ancestors_and_siblings():
    names = set(map(str, rv.PCFG.estimate(treebank(60), vertical=2, horizontal=2).symbols))
    assert {"NP^S~unary", "NP^VP", "VP^S[... VBP NP]", "IN^PP~with", "ROOT"} <= names


def test_the_odds_of_two_parses_are_those_of_nltks_grammar():
    trees = treebank(60)
    theirs = [nltk.Tree.fromstring(str(tree)) for tree in trees]
    rules = nltk.induce_pcfg(nltk.Nonterminal("ROOT"), [rule for tree in theirs for rule in tree.productions()])
    chance = {(rule.lhs(), rule.rhs()): rule.prob() for rule in rules.productions()}
    grammar = rv.PCFG.estimate(trees, vertical=1, horizontal=4, split_words=0)
    found, scores = grammar.k_best(trees[0].words, 2)
    # Phrases of one child are marked, so (NP NP PP) has a symbol to itself, and only the rules for VP decide.
    verb_rules = [
        next(nltk.Tree.fromstring(str(t)).subtrees(lambda s: s.label() == "VP")).productions()[0] for t in found
    ]
    first, second = (chance[rule.lhs(), rule.rhs()] for rule in verb_rules)
    assert scores[0] - scores[1] == pytest.approx(math.log(first / second), abs=0.005)


def test_unknown_words_are_tagged_by_their_look_and_ending():
    tagger = rv.PCFG.estimate(TREES).tagger
    chances, _ = tagger.lookup([("hopped", False), ("neatly", False), ("Zed", False), ("The", True)])
    assert [tagger.categories[tag] for tag in chances.argmax(1)] == ["VBD", "RB", "NNP", "DT"]
    assert chances.sum(1) == pytest.approx(1)


def test_treebank_escapes_and_plain_spellings_are_one_word():
    trees = rv.parse_trees("(X (L -LRB-) (R -RRB-)) " * 3, categories=True)
    tagger = rv.PCFG.estimate(trees).tagger
    assert tagger.lookup([("(", False), (")", False)])[0].argmax(1).tolist() == [0, 1]


def test_a_common_word_in_a_new_place_is_parsed_on_the_second_try():
    parses = rv.PCFG.estimate(treebank(200)).parse([["with", "with", "with", "with", "with", "with"]])
    assert parses.status == ["parsed"]


def test_every_sentence_gets_a_result_in_its_place():
    grammar, good = rv.PCFG.estimate(treebank(30)), list(treebank(1)[0].words)
    sentences = [[], good, ["rice"], good * 2, good]
    trees, status, scores = grammar.parse(sentences, max_length=len(good))
    assert status == ["empty", "parsed", "no parse", "too long", "parsed"]
    assert [list(tree.words) for tree in trees] == sentences
    assert [tree.category for tree in trees] == ["FAILED", "ROOT", "FAILED", "FAILED", "ROOT"]
    assert str(trees[2]) == "(FAILED (NN rice))"
    assert np.isnan(scores).tolist() == [True, False, True, True, False]
    assert len(grammar.parse([]).trees) == len(grammar.k_best(["rice"], 3)[0]) == 0


def test_more_sentences_than_are_searched_at_once():
    grammar, trees = rv.PCFG.estimate(treebank(30)), treebank(700, 1)
    assert [tree.words for tree in pickle.loads(pickle.dumps(grammar)).parse(trees).trees] == [t.words for t in trees]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rv.PCFG.estimate(rv.parse_trees("(1 (1 a) (0 b))")), "has no category"),
        (lambda: rv.PCFG.estimate(rv.parse_trees("(VP go (NN home))", categories=True)), "on no other node"),
        (lambda: rv.PCFG.estimate(rv.parse_trees("(S (-NONE- *) (VB go))", categories=True)), "strip_traces"),
        (lambda: rv.PCFG.estimate(TREES, vertical=0), "vertical must be a whole number from 1"),
        (lambda: rv.PCFG.estimate(TREES).parse(["the cat"]), "sentence 0: .*rv.tokenize"),
        (lambda: rv.PCFG.estimate(TREES).parse([["a"], ["a", ""]]), "sentence 1: a word must be"),
        (lambda: rv.PCFG.estimate(TREES).k_best(["a"] * 201, 2), "max_length is 200"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rv.InputError, match=message):
        call()
