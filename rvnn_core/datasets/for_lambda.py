"""Random programs of FOR, and their translations into LAMBDA by rule (after Chen, Liu and Song, 2018).

Every node has a word: a variable, a number, or one of these.

    FOR     (Assign x e)  (If c s s)  (For x first c next s)  (Seq s s)
    LAMBDA  (Let x t t)   (If c t t)  (LetRec f x t t)  (App f e)  Unit  _  f
    both    (Plus e e)  (Minus e e)  (Equal e e)  (Le e e)  (Ge e e)
"""

import random
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError
from ..trees import Forest, TreePairs, as_forest
from ..trees.forest import Trees
from ..trees.names import encode

_ATOMS = [f"a{k}" for k in range(5)], [str(k) for k in range(11)]  # variables, numbers
# What each node's children are: v a variable, e an expression, c a comparison, s a statement. Then what it is itself.
_GRAMMAR = {"Assign": ("ve", "s"), "If": ("css", "s"), "For": ("veces", "s"), "Seq": ("ss", "s")}
_GRAMMAR |= dict.fromkeys(("Plus", "Minus"), ("ee", "e")) | dict.fromkeys(("Equal", "Le", "Ge"), ("ee", "c"))
_KEYWORDS = {"If": 4, "For": 7}  # if then else endif; for = ; ; do endfor. Any other node is written as one token
_ARITY = {word: len(children) for word, (children, _) in _GRAMMAR.items()} | {"Let": 3, "LetRec": 4, "App": 2}
_LENGTHS = range(5, 2001)
_MOST_REPEATS = 10_000


def generate_for_lambda(count: int, length: int = 20, *, seed: int = 0, exclude: Trees = ()) -> TreePairs:
    """Distinct FOR programs with their translations. None of them is among `exclude`.

    Their `for_lengths` are spread evenly from half of `length` to one and a half times it.

    >>> len(generate_for_lambda(3))
    3
    """
    if length not in _LENGTHS or not (isinstance(count, int | np.integer) and count >= 0):
        raise InputError(f"count must be a whole number, and length from {_LENGTHS[0]} to {_LENGTHS[-1]:,}")
    rng, seen, repeats = random.Random(seed), set(_words_of(as_forest(exclude))), 0
    programs: list[tuple[str, ...]] = []
    while len(programs) < count:
        program = _program(rng, rng.randint(max(3, length // 2), length + length // 2))
        repeats = repeats + 1 if program in seen else 0
        if repeats == _MOST_REPEATS:
            raise InputError(f"found only {len(programs):,} distinct programs of length {length}; ask for longer ones")
        if not repeats:
            seen.add(program)
            programs.append(program)
    both = _forest([*programs, *map(_translated, programs)])
    return TreePairs(both[:count], both[count:])


def for_to_lambda(programs: Trees) -> Forest:
    """The reference translation of each FOR program.

    >>> import rvnn_core as rv
    >>> rv.format_expressions(for_to_lambda(rv.parse_expressions(["(Seq (Assign x 1) (Assign y x))"])))
    ['(Let x 1 (Let y x Unit))']
    """
    forest = as_forest(programs)
    _check(forest)
    return _forest(list(map(_translated, _words_of(forest))), forest.origins)


def for_lengths(programs: Trees) -> np.ndarray:
    """The tokens in each program when it is written out, as in `for x = 0 ; x < 9 ; x + 1 do y = x endfor`."""
    forest = as_forest(programs)
    tokens = np.array([_KEYWORDS.get(word, 1) for word in forest.lexicon.words], int)[forest.tokens]
    return np.diff(np.append(0, tokens.cumsum())[forest.offsets])


def _program(rng: random.Random, length: int) -> tuple[str, ...]:
    """Its words in post-order. They are drawn in reverse: a node, then its children from the right."""
    words: list[str] = []
    waiting: list[Any] = [length]  # a number stands for a statement of about that many tokens, a list for words
    while waiting:
        room = waiting.pop()
        if isinstance(room, list):
            words += reversed(room)
        elif room < 8:
            words.append("Assign")
            waiting.append([rng.choice(_ATOMS[0]), *_expression(rng, (room - 1 + rng.getrandbits(1)) // 2)])
        else:
            word, parts = _compound(rng, room)
            words.append(word)
            waiting += parts
    return tuple(reversed(words))


def _compound(rng: random.Random, room: int) -> tuple[str, list[Any]]:
    word, head = rng.choice(("Seq", "If", "For")), []
    if word != "Seq":
        head = [*_expression(rng), *_expression(rng), rng.choice(("Equal", "Le", "Ge"))]
    if word == "For":
        head = [rng.choice(_ATOMS[0]), *_expression(rng), *head, *_expression(rng)]
    rest = room - len(head) - _KEYWORDS.get(word, 1)
    if rest < (3 if word == "For" else 6):
        word, head, rest = "Seq", [], room - 1
    first = rest if word == "For" else rng.randint(3, rest - 3)
    return word, [head, first] if word == "For" else [head, first, rest - first]


def _expression(rng: random.Random, operands: int | None = None) -> list[str]:
    words = [rng.choice(_ATOMS[rng.getrandbits(1)])]
    for _ in range((operands or rng.choice((1, 1, 1, 1, 1, 1, 2, 2, 2, 3))) - 1):
        words += rng.choice(_ATOMS[rng.getrandbits(1)]), rng.choice(("Plus", "Minus"))
    return words


def _translated(program: tuple[str, ...]) -> list[str]:
    """From words in post-order to the same. A term is a word, or a tuple of a word and terms."""
    stack: list[Any] = []
    for word in program:
        if word not in _GRAMMAR:
            stack.append(word)
            continue
        parts = stack[-_ARITY[word] :]
        if word == "Assign":
            term: Any = ("Let", *parts, "Unit")
        elif word == "Seq":
            first, then = parts
            term = (*first[:3], then) if first[0] == "Let" and first[3] == "Unit" else ("Let", "_", first, then)
        elif word == "For":
            x, start, test, following, body = parts
            again = ("Let", "_", body, ("App", "f", following))
            term = ("LetRec", "f", x, ("If", test, again, "Unit"), ("App", "f", start))
        else:
            term = (word, *parts)
        stack[-_ARITY[word] :] = [term]
    words = []
    while stack:
        term = stack.pop()
        words.append(term if type(term) is str else term[0])
        stack += () if type(term) is str else term[1:]
    return words[::-1]


def _check(forest: Forest) -> None:
    stack: list[str] = []
    words, roots = [*forest.lexicon.words, ""], set(forest.roots.tolist())
    for node, (token, arity) in enumerate(zip(forest.tokens.tolist(), forest.arity.tolist(), strict=True)):
        word = words[token]
        wanted, kind = _GRAMMAR.get(word, ("", "v" if word.isidentifier() else "e"))
        found = stack[len(stack) - arity :]
        fits = arity == len(wanted) and all(a == b or a + b == "ev" for a, b in zip(wanted, found, strict=True))
        reserved = not arity and word in ("", "f", "_", "Unit", *_ARITY)
        if not fits or reserved or (node in roots and kind != "s"):
            raise InputError(
                f"{forest.locate(node)}: {word!r} with these {arity} children is not part of a FOR program"
            )
        stack[len(stack) - arity :] = [kind]


def _words_of(forest: Forest) -> Iterator[tuple[str, ...]]:
    words = np.array([*forest.lexicon.words, ""], object)[forest.tokens].tolist()
    return (tuple(words[start:end]) for start, end in pairwise(forest.offsets.tolist()))


def _forest(programs: list[Any], origins: Iterable[str | None] | None = None) -> Forest:
    tokens, words = encode([word for program in programs for word in program])
    arity = np.array([_ARITY.get(word, 0) for word in words], int)[tokens]
    return Forest.from_arrays(np.cumsum([0, *map(len, programs)]), arity, tokens, words, origins=origins)
