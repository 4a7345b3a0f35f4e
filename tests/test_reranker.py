"""The reranker's scores and loss, against a recursive computation on each tree by itself."""

import numpy as np
import pytest
from attachments import treebank
from hypothesis import given, settings
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.models.base.recipes import Recipe
from rvnn_core.models.grammar.candidates import Candidates
from rvnn_core.models.grammar.examples import jackknifed
from rvnn_core.models.grammar.reranker import Reranker
from rvnn_core.models.grammar.symbols import Treebank
from rvnn_core.training.scores.brackets import bracket_counts

pytestmark = pytest.mark.cpu_kernels  # the parser refuses a GPU

DIM = 3
RECURSIVE = """
(ROOT (S (VP (VBP eat) (NP (NP (NN rice))))))
(ROOT (NP (NP (NP (NN rice)) (PP (IN with) (NP (NN herbs)))) (PP (IN with) (NP (NN cheese)))))
"""
TREES = rv.Forest([*treebank(30), *rv.parse_trees(RECURSIVE, categories=True)])
TREEBANK = Treebank(TREES, 1, 1, 0)
GRAMMAR = rv.PCFG.counted(TREEBANK)
TEXTS = ["we eat rice with herbs with forks .", "eat soup", "they like tofu with spoons ."]
seeds, contexts = st.integers(0, 2**32 - 1), st.integers(0, 2)


def problem(seed, context):
    rng, vocabulary = np.random.default_rng(seed), rv.Vocabulary.of(TREES)
    recipe = Recipe(dim=DIM, hidden=4, activation="tanh")
    network = Reranker(GRAMMAR, vocabulary, np.zeros((len(vocabulary), 2)), recipe, False, context, rng)
    for weight in network.parameters():
        weight.replace(rng.normal(0, 0.5, weight.shape), np.float64)
    candidates = Candidates(list(GRAMMAR.analyse([text.split() for text in TEXTS], 8, 20)))
    margins = rng.random(len(candidates.roots))
    margins[candidates.best(rng.random(len(margins)))] = 0
    return network, candidates, network.word_rows(" ".join(TEXTS).split()), margins


def recursive_scores(network, sentence):
    weights, context = {name: w.numpy() for name, w in network.named_parameters().items()}, network.context
    words = weights["embedding"][network.word_rows(sentence.words)]
    words = (np.hstack([words, sentence.tag_chances]) if context else words) @ weights["P"].T
    padded, (edges, nodes, roots, _) = np.pad(np.tanh(words), [(context, context), (0, 0)]), sentence.derivations

    def gap(place, role):
        hidden = np.tanh(weights["gaps.W.0"] @ padded[place : place + 2 * context].ravel() + weights["gaps.b.0"])
        return (weights["gaps.W.1"] @ hidden + weights["gaps.b.1"]).reshape(3, DIM)[role]

    def visit(node):
        edge, left, right, _ = nodes[node]
        symbol, start, split, end, *children = edges[edge]
        x, v, label = words[start] * (left < 0), np.zeros(DIM), network.labels[symbol]
        if context:
            first_label, length = len(GRAMMAR.symbols), sum(end - start > most for most in (1, 2, 3, 4, 5, 7))
            x = x + weights["shapes"][
                [symbol, first_label + label, first_label + len(network.pair_numbers) + length]
            ].sum(0)
            x = x + gap(start, 0) + gap(end, 2) + (gap(split, 1) if right >= 0 else 0)
            v = weights["v"][network.cell.categories + label]
        if left < 0:
            return np.tanh(x), v @ np.tanh(x)
        (b, below), pair = visit(left), network.pair_numbers[*network.labels[children]]
        c, beside = visit(right) if right >= 0 else (b, 0)
        p = np.tanh(weights["cell.W"][pair] @ np.append(b, c) + weights["cell.b"][pair] + x)
        return p, (v + weights["v"][pair]) @ p + below + beside

    return [visit(root)[1] for root in roots]


@settings(max_examples=10)
@given(seeds, contexts)
def test_scores_and_loss_equal_the_recursive_ones(seed, context):
    network, candidates, ids, margins = problem(seed, context)
    assert network.cell.categories > 3 and len(candidates.roots) > 2 * len(TEXTS)
    expected = np.concatenate([recursive_scores(network, s) for s in candidates.sentences]) + 0.3 * candidates.scores
    assert network.scores(candidates, 0.3) == pytest.approx(expected)
    lists = zip(*(np.split(values, candidates.starts[1:-1]) for values in (expected, margins)), strict=True)
    loss = sum((scores + wanted).max() - scores[wanted == 0].max() for scores, wanted in lists)
    assert network.hinge(candidates, ids, margins, 0.3, None).item() == pytest.approx(loss)


@settings(max_examples=4)
@given(seeds, contexts)
def test_the_gradient_of_the_hinge(seed, context):
    network, candidates, ids, margins = problem(seed, context)
    assert rv.gradcheck(lambda: network.hinge(candidates, ids, margins, 0.3, None), network.named_parameters())


def test_errors_count_wrong_and_missed_brackets_and_wrong_tags():
    for number, (sentence, errors) in list(enumerate(jackknifed(TREEBANK, GRAMMAR, 3, 6, 20)))[:30:7]:
        trees = GRAMMAR.trees(Candidates([sentence]), np.arange(len(errors)))
        counts = bracket_counts(TREES, trees, np.full(len(trees), number))
        tags = list(map(leaf_tags, (TREES[number], *trees)))
        expected = counts.gold + counts.predicted - 2 * counts.labelled + (np.array(tags[1:]) != tags[0]).sum(1)
        assert len(errors) > 1 and errors.tolist() == (expected - expected.min()).tolist()


def leaf_tags(tree):
    return [tag for child in tree.children for tag in leaf_tags(child)] or [tree.category]


def test_a_sentence_is_parsed_by_a_grammar_that_has_not_seen_it():
    odd = "(ROOT (S (NP (PRP we)) (VP (VBP eat) (ODD (NN rice) (IN with) (NN forks))) (. .)))"
    bank = Treebank(
        rv.Forest([*treebank(20), *rv.parse_trees(odd + "(ROOT (NP (NN a) (NN b)))", categories=True)]), 1, 1, 0
    )
    whole = rv.PCFG.counted(bank)

    def lists(folds):
        examples = list(jackknifed(bank, whole, folds, 5, 20))[-2:]
        return [list(map(str, whole.trees(Candidates([s]), np.arange(len(errors))))) for s, errors in examples]

    (seen, _), (unseen, only_by_the_whole) = lists(1), lists(2)
    assert odd in seen and odd not in unseen
    assert only_by_the_whole[0] == "(ROOT (NP (NN a) (NN b)))"
