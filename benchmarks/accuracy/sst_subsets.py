"""Negations and contrasts in SST, picked by rule from the words, the brackets and the gold labels.

A negation is a pair of nodes: a phrase X, and its parent, whose other child is one negating word, or two words that
end in one ("is n't"). X has at most ten words and no negating word.

    negated positive    X is labelled positive and the parent negative. Right if both polarities are.
    negated negative    X is labelled negative and the parent higher. Right if X is called negative, and the parent
                        less so: its p3 + p4 - p0 - p1 is higher.

A contrast is a node with the shape ((X but) Y) or (X (but Y)), where X and Y have opposite polarity and the node
has that of Y. Punctuation is skipped. Right if all three polarities are.

A polarity is positive if p3 + p4 > p0 + p1.
"""

from typing import NamedTuple

import numpy as np

import rvnn_core as rv

NEUTRAL = 2
NEGATORS = {"not", "n't", "never", "no"}
_LONGEST_NEGATED = 10


class Node(NamedTuple):
    number: int
    words: tuple[str, ...]
    children: tuple["Node", ...]


def gold_labels(trees: rv.Forest) -> np.ndarray:
    return np.array(trees.label_names)[trees.labels]


def nodes_of(trees: rv.Forest) -> list[Node]:
    """In the forest's order, with the words in lower case."""
    nodes: list[Node] = []
    stack: list[Node] = []
    for token, arity in zip(trees.tokens.tolist(), trees.arity.tolist(), strict=True):
        children = tuple(stack[len(stack) - arity :])
        words = sum((child.words for child in children), ()) if children else (trees.lexicon.words[token].lower(),)
        nodes.append(Node(len(nodes), words, children))
        stack[len(stack) - arity :] = nodes[-1:]
    return nodes


def negations(trees: rv.Forest) -> np.ndarray:
    """(cases, 2): the nodes of X and of its negation."""
    found = []
    for node in filter(lambda node: node.children, nodes_of(trees)):
        negator, phrase = node.children
        negates = len(negator.words) <= 2 and negator.words[-1] in NEGATORS
        if negates and len(phrase.words) <= _LONGEST_NEGATED and NEGATORS.isdisjoint(phrase.words):
            found.append((phrase.number, node.number))
    return np.array(found, int).reshape(-1, 2)


def contrasts(trees: rv.Forest) -> np.ndarray:
    """(cases, 3): the nodes of X, of Y and of the whole."""
    found = []
    for node in filter(lambda node: node.children, nodes_of(trees)):
        left, right = map(_without_punctuation, node.children)
        for parts in ((*left.children, right), (left, *right.children)):
            if len(parts) == 3 and _without_punctuation(parts[1]).words == ("but",):
                found.append(
                    [_without_punctuation(parts[0]).number, _without_punctuation(parts[2]).number, node.number]
                )
    cases = np.array(found, int).reshape(-1, 3)
    x, y, whole = np.sign(gold_labels(trees)[cases] - NEUTRAL).T
    return cases[(x * y < 0) & (whole == y)]


def _without_punctuation(node: Node) -> Node:
    while len(worded := [child for child in node.children if any(map(str.isalnum, "".join(child.words)))]) == 1:
        node = worded[0]
    return node
