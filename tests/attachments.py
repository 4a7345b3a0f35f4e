"""A treebank, made by rule, in which only the last noun tells where a prepositional phrase belongs."""

import random

import rvnn_core as rv

TOOLS, TOPPINGS = ("forks", "spoons", "sticks"), ("cheese", "olives", "herbs")


def treebank(size, seed=0):
    rng = random.Random(seed)

    def sentence():
        subject, verb, food = (rng.choice(words.split()) for words in ("we they you", "eat like", "pasta rice soup"))
        noun = rng.choice(TOOLS + TOPPINGS)
        thing, extra = f"(NP (NN {food}))", f"(PP (IN with) (NP (NN {noun})))"
        rest = f"{thing} {extra}" if noun in TOOLS else f"(NP {thing} {extra})"
        return f"(ROOT (S (NP (PRP {subject})) (VP (VBP {verb}) {rest}) (. .)))"

    return rv.parse_trees("\n".join(sentence() for _ in range(size)), categories=True)
