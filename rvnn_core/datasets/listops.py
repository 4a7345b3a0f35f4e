"""ListOps (Nangia and Bowman, 2018): nested lists of digits, such as [MAX 2 [MIN 4 7 ] 0 ], and their values.

An expression's binary parse takes in one item of a list at a time: ( ( ( [MAX 2 ) 9 ) ] ).
"""

import random
import re
import reprlib
from collections.abc import Callable, Collection, Iterable
from numbers import Integral

import numpy as np

from ..errors import InputError
from ..trees import Forest, Lexicon, Tree
from ..trees.names import as_list, describe
from ..trees.textfile import FilePath, read_lines

Words = tuple[str, ...]


def _median(values: list[int]) -> int:
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[~middle]) // 2


_OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": _median,
    "[SM": lambda values: sum(values) % 10,
}
_DIGITS = tuple("0123456789")
_LEXICON = Lexicon([*_DIGITS, *_OPERATORS, "]"])
_TOKENS = {word: token for token, word in enumerate(_LEXICON.words)} | {")": -1}  # a ")" ends an inner node
_SYMBOL = re.compile(r'[()\]]|\[?[^\s()\[\],;|"]+|\[')
_HEADER = re.compile(r"[^0-9()\[\]]+")

# Measured on the public test set.
_SHARE_OF_LISTS, _LIST_SIZES, _DEEPEST = 0.25, (2, 3, 4, 5), 19
_MOST_FAILED_DRAWS = 100_000


def read_listops(path: FilePath, encoding: str = "utf-8-sig", *, inner_labels: bool = False) -> Forest:
    """Read one expression a line, with its label before or after it. A line with no label gets its value.

    `inner_labels` is as in `parse_listops`.
    """
    trees = _Trees(inner_labels)
    for number, line in read_lines(path, encoding):
        symbols, label = _symbols(line), None
        if not symbols or (not trees.places and _HEADER.fullmatch(line)):
            continue
        if (len(symbols) > 1 or "\t" in line) and (symbols[0] in _DIGITS or symbols[-1] in _DIGITS):
            label = int(symbols.pop(0 if symbols[0] in _DIGITS else -1))
        trees.add(symbols, f"{path}, line {number}", label)
    if not trees.places:
        raise InputError(f"{path} has no expressions; expected lines such as: 9<tab>( ( ( [MAX 2 ) 9 ) ] )")
    return trees.forest()


def parse_listops(
    expressions: Iterable[str], *, inner_labels: bool = False, withhold: Iterable[str | Tree] = ()
) -> Forest:
    """Each expression's binary parse, with its value as the root's label. Round brackets are optional.

    With `inner_labels`, every inner node is labelled with the value of its list so far, unless that list,
    closed there, is one of the expressions in `withhold`.

    >>> print(parse_listops(["[SM 6 7]"], inner_labels=True)[0])
    (3 (3 (6 (-1 [SM) (-1 6)) (-1 7)) (-1 ]))
    """
    trees = _Trees(inner_labels, _as_words(withhold, "withhold"))
    for number, expression in enumerate(as_list(expressions, "expressions"), 1):
        trees.add(_symbols(expression), f"expression {number}")
    return trees.forest()


def generate_listops(
    size: int, seed: int | None = 0, *, exclude: Iterable[str | Tree] = (), max_depth: int = _DEEPEST
) -> list[str]:
    """Distinct random expressions, in random order, none of which is in `exclude`.

    As the short ones run out, a larger set has longer ones. At a size of 90,000 they match the public test set.
    """
    for name, value in (("size", size), ("max_depth", max_depth)):
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"{name} must be a whole number, at least 0, not {value!r}")
    rng, taken, failures = random.Random(seed), {" ".join(words) for words in _as_words(exclude, "exclude")}, 0
    expressions: list[str] = []
    while len(expressions) < size:
        expression = _draw(rng, max_depth)
        failures = failures + 1 if expression in taken else 0
        if failures > _MOST_FAILED_DRAWS:
            raise InputError(f"found only {len(expressions):,} distinct expressions; raise max_depth, or ask for fewer")
        if not failures:
            taken.add(expression)
            expressions.append(expression)
    rng.shuffle(expressions)
    return expressions


def _draw(rng: random.Random, max_depth: int) -> str:
    words, missing, operators = [], [1], tuple(_OPERATORS)  # missing: the items that each open list still lacks
    while True:
        missing[-1] -= 1
        if len(missing) <= max_depth and rng.random() < _SHARE_OF_LISTS:
            words.append(rng.choice(operators))
            missing.append(rng.choice(_LIST_SIZES))
        else:
            words.append(rng.choice(_DIGITS))
        while not missing[-1]:
            missing.pop()
            if not missing:
                return " ".join(words)
            words.append("]")


def _symbols(text: str) -> list[str]:
    if not isinstance(text, str):
        raise InputError(f"an expression must be text such as '[MAX 2 9 ]', not {describe(text)}")
    return _SYMBOL.findall(text.upper())


def _words(symbols: Iterable[str]) -> Words:
    return tuple([symbol for symbol in symbols if symbol not in "()"])


def _as_words(expressions: Iterable[str | Tree], what: str) -> set[Words]:
    return {each.words if isinstance(each, Tree) else _words(_symbols(each)) for each in as_list(expressions, what)}


class _Trees:
    """A forest in the making."""

    def __init__(self, inner_labels: bool, withheld: Collection[Words] = ()) -> None:
        self.inner_labels, self.withheld = inner_labels, withheld
        self.offsets, self.tokens, self.labels = [0], bytearray(), bytearray()  # each one higher, so that -1 fits
        self.places: list[str] = []

    def add(self, symbols: list[str], place: str, label: int | None = None) -> None:
        words = _words(symbols)
        try:
            nodes, labels, value = self._evaluate(words)
            if len(words) < len(symbols):
                _check_parse(symbols, nodes)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        labels[-1] = value if label is None else label
        self.tokens.extend([_TOKENS[node] + 1 for node in nodes])
        self.labels.extend([label + 1 for label in labels])
        self.offsets.append(len(self.tokens))
        self.places.append(place)

    def forest(self) -> Forest:
        tokens, labels = (np.frombuffer(codes, np.int8) - 1 for codes in (self.tokens, self.labels))
        return Forest.from_arrays(self.offsets, 2 * (tokens < 0), tokens, _LEXICON, labels, range(10), self.places)

    def _evaluate(self, words: Words) -> tuple[list[str], list[int], int]:
        """The parse in post-order, where ")" is an inner node; each node's label; and the expression's value."""
        nodes: list[str] = []
        labels: list[int] = []
        lists: list[tuple[int, list[int]]] = []  # the open ones: where each starts, and its items so far
        for position, word in enumerate(words):
            if word not in _TOKENS:
                raise InputError(f"{reprlib.repr(word)} is not a digit, ] or one of {', '.join(_OPERATORS)}")
            if position and not lists:
                raise InputError(f"the expression ends after {position} symbols, but {word} follows")
            nodes.append(word)
            labels.append(-1)
            if word in _OPERATORS:
                lists.append((position, []))
                continue
            if word == "]":
                if not (lists and lists[-1][1]):
                    raise InputError("a ] closes a list with no items, or no list")
                start, items = lists.pop()
                value = _OPERATORS[words[start]](items)
                nodes.append(")")
                labels.append(value if self._shows(words, start, position) else -1)
            else:
                value = int(word)
            if lists:
                start, items = lists[-1]
                items.append(value)
                nodes.append(")")
                labels.append(_OPERATORS[words[start]](items) if self._shows(words, start, position + 1) else -1)
        if lists or not words:
            raise InputError(f"the expression lacks {len(lists)} ]" if lists else "there is no expression")
        return nodes, labels, value

    def _shows(self, words: Words, start: int, end: int) -> bool:
        """Whether to label the list words[start:end], which is not closed."""
        return self.inner_labels and not (self.withheld and (*words[start:end], "]") in self.withheld)


def _check_parse(symbols: list[str], nodes: list[str]) -> None:
    subtrees: list[int] = []  # where each finished one starts
    opened = [0] * len(nodes)
    for position, node in enumerate(nodes):
        if node == ")":
            subtrees.pop()
            opened[subtrees[-1]] += 1
        else:
            subtrees.append(position)
    if symbols != [symbol for node, count in zip(nodes, opened, strict=True) for symbol in (*"(" * count, node)]:
        raise InputError("the round brackets are not the ListOps parse, ( ( ( [MAX 2 ) 9 ) ] ); mend or remove them")
