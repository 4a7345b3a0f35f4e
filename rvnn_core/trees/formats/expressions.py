"""Trees with a word at every node, written as in Lisp: ``(+ a (* b 2))``.

A word that has a space, a bracket or a quotation mark is written as a JSON string.
"""

import json
import re
import reprlib
from collections.abc import Iterable, Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest, Trees, as_forest
from rvnn_core.trees.names import as_list, describe, encode

_SYMBOL = re.compile(r'[^\s()"]+|[()]|"(?:[^"\\]|\\.)*+"|"')
_BARE = re.compile(r'[^\s()"]+')


def parse_expressions(texts: Iterable[str], origins: Sequence[str] | None = None) -> Forest:
    """A tree for each text.

    >>> print(parse_expressions(["(+ a (f b))"])[0])
    (-1 + (-1 a) (-1 f (-1 b)))
    """
    words: list[str] = []
    arity: list[int] = []
    offsets = [0]
    for number, text in enumerate(as_list(texts, "texts")):
        try:
            _parse(text, words, arity)
        except InputError as error:
            raise InputError(f"{origins[number] if origins else f'expression {number}'}: {error}") from None
        offsets.append(len(words))
    return Forest.from_arrays(offsets, arity, *encode(words), origins=origins)


def _parse(text: str, words: list[str], arity: list[int]) -> None:
    if not isinstance(text, str):
        raise InputError(f"expected text such as '(+ a b)', not {describe(text)}")
    heads, counts, symbols = [], [0], iter(_SYMBOL.findall(text))
    for symbol in symbols:
        if symbol == "(":
            heads.append(_word(next(symbols, ")")))
            counts.append(0)
            continue
        if symbol == ")" and not heads:
            raise InputError("a bracket closes that was not opened")
        words.append(heads.pop() if symbol == ")" else _word(symbol))
        arity.append(counts.pop() if symbol == ")" else 0)
        counts[-1] += 1
    if heads:
        raise InputError(f"the bracket before {reprlib.repr(heads[-1])} is never closed")
    if counts[0] != 1:
        raise InputError(f"expected one tree such as (+ a b), but {reprlib.repr(text)} has {counts[0]}")


def _word(symbol: str) -> str:
    if symbol in "()":
        raise InputError("an opening bracket must be followed by the node's word, as in (+ a b)")
    if symbol[0] != '"':
        return symbol
    try:
        word = json.loads(symbol)
    except ValueError:
        word = ""
    if not word:
        raise InputError(f"{reprlib.repr(symbol)} is not a word; quote one as in JSON, with at least one character")
    return word


def format_expressions(trees: Trees) -> list[str]:
    """The text of each tree. Labels and categories are left out.

    >>> format_expressions(parse_expressions(['(say "a b" (now))']))
    ['(say "a b" now)']
    """
    forest = as_forest(trees)
    if (forest.tokens < 0).any():
        raise InputError(f"{forest.locate(int(forest.tokens.argmin()))} has no word, so it is not an expression")
    written = [w if _BARE.fullmatch(w) and w.isprintable() else json.dumps(w) for w in forest.lexicon.words]
    first = shape.first_leaves(forest.arity)
    order = shape.reading_order(first)
    depth, opens = shape.depths(first)[order], forest.arity[order] > 0
    closes = depth + opens - np.append(depth[1:], 0)
    columns = (column.tolist() for column in (opens, forest.tokens[order], closes))
    pieces = ["(" * before + written[token] + ")" * after for before, token, after in zip(*columns, strict=True)]
    return [" ".join(pieces[start:end]) for start, end in zip(forest.offsets[:-1], forest.offsets[1:], strict=True)]
