"""NLTK's Viterbi parser on the rules of an rv.PCFG."""

import math

import nltk
from nltk.grammar import CFG, Nonterminal, ProbabilisticProduction

import rvnn_core as rv


def viterbi_parser(grammar: rv.PCFG, words: list[str], seconds: float | None) -> nltk.ViterbiParser:
    """NLTK tries every rule on every span, so it is spared the rules of all other words. Parse `terminals(words)`."""
    symbols = [Nonterminal(number) for number in range(len(grammar.symbols))]
    rules = [
        ProbabilisticProduction(symbols[parent], [symbols[c] for c in children if c >= 0], prob=math.exp(score))
        for (parent, *children, _), score in zip(grammar.rules.tolist(), grammar.rule_scores, strict=True)
    ]
    _, scores = grammar.tagger.lookup([(word, place == 0) for place, word in enumerate(words)])
    for terminal, row in zip(terminals(words), scores.tolist(), strict=True):
        tags = ((symbols[tag], score) for tag, score in enumerate(row) if score > -math.inf)
        rules += [ProbabilisticProduction(tag, [terminal], prob=math.exp(score)) for tag, score in tags]
    # A CFG, since nltk.PCFG would insist on the rules of the other words.
    parser = nltk.ViterbiParser(CFG(symbols[-1], rules, calculate_leftcorners=False))
    parser._max_time = seconds  # the releases that have a time limit stop after 5 seconds
    return parser


def terminals(words: list[str]) -> list[str]:
    return [f"{place} {word}" for place, word in enumerate(words)]
