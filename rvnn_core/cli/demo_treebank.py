"""The demo's treebank: sentences from a small grammar, with every phrase labelled by rule.

Labels run from 0 (very negative) to 4 (very positive).
"""

import random

from rvnn_core import Forest, Tree

NEUTRAL = 2
_NOUNS = ("plot", "acting", "film", "script", "music", "ending", "cast", "dialogue")
_ADJECTIVES = {
    **dict.fromkeys(("awful", "dreadful", "terrible"), 0),
    **dict.fromkeys(("bad", "dull", "weak", "slow"), 1),
    **dict.fromkeys(("long", "recent", "familiar"), 2),
    **dict.fromkeys(("good", "nice", "clever", "funny"), 3),
    **dict.fromkeys(("superb", "brilliant", "wonderful"), 4),
}
# The label of "very X" or "not X", for each label of X. Negation weakens: "not superb" is not "awful".
_INTENSIFIED, _NEGATED = (0, 0, 2, 4, 4), (3, 3, 2, 1, 1)
_MODIFIERS = {"very": _INTENSIFIED, "really": _INTENSIFIED, "not": _NEGATED, "never": _NEGATED}
_PATTERNS = ("", "", "very", "really", "not", "never", "not very", "not really", "never very")


def clause(noun: str, description: str) -> Tree:
    """The tree of "the NOUN is DESCRIPTION", where modifiers may come before the description's adjective."""
    *modifiers, adjective = description.split()
    label = _ADJECTIVES[adjective]
    phrase = Tree(label, adjective)
    for word in reversed(modifiers):
        label = _MODIFIERS[word][label]
        phrase = Tree(label, children=[Tree(NEUTRAL, word), phrase])
    subject = Tree(NEUTRAL, children=[Tree(NEUTRAL, "the"), Tree(NEUTRAL, noun)])
    return Tree(label, children=[subject, Tree(label, children=[Tree(NEUTRAL, "is"), phrase])])


def contrast(first: Tree, second: Tree) -> Tree:
    """In "X but Y", Y decides."""
    return Tree(second.label, children=[Tree(first.label, children=[first, Tree(NEUTRAL, "but")]), second])


def treebank(size: int, seed: int = 0) -> Forest:
    """Sentences that all differ, in random order, so that any split of them is held out."""
    rng = random.Random(seed)

    def draw() -> tuple[str, str]:
        return rng.choice(_NOUNS), f"{rng.choice(_PATTERNS)} {rng.choice(list(_ADJECTIVES))}"

    sentences: dict[tuple[tuple[str, str], ...], Tree] = {}
    while len(sentences) < size:
        parts = tuple(draw() for _ in range(rng.choice((1, 2))))
        clauses = [clause(*part) for part in parts]
        sentences[parts] = clauses[0] if len(clauses) == 1 else contrast(*clauses)
    return Forest(rng.sample(list(sentences.values()), size))
