"""One tree for each text, however many sentences it holds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import Forest, shape
from ...trees.names import describe, encode
from . import builders
from .sentences import split_sentences
from .tokenizers import Tokenizer, Tokens

MAX_TEXT_CHARACTERS = 250_000
MAX_SENTENCE_WORDS = 200  # a longer one is parsed in pieces
OK, CUT, BLANK, TOO_LONG = "ok", "cut", "blank", "too long"
NO_WORD = " "  # the one word of a blank text; no tokeniser gives it
_CHARACTERS_AT_ONCE, _TEXTS_AT_ONCE = 100_000, 4096


class Row(NamedTuple):
    text: str
    origin: str | None
    status: str
    sentences: list[Tokens]


class Parsed(NamedTuple):
    """Some texts, and a tree for each."""

    rows: list[Row]
    forest: Forest
    word_nodes: np.ndarray  # the node of each word

    def word_offsets(self) -> np.ndarray:
        """(nodes, 2): where each node's own word is in its text, or 0 and 0."""
        spans = chain.from_iterable(sentence.spans for row in self.rows for sentence in row.sentences)
        offsets = np.zeros((self.forest.n_nodes, 2), np.int64)
        offsets[self.word_nodes] = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2)
        return offsets


@dataclass(frozen=True)
class TextReader:
    """`parser` is one that `builders.resolved` gave."""

    tokenizer: Tokenizer
    parser: Any
    lowercase: bool

    def forest(self, texts: Iterable[Any]) -> Forest:
        return Forest.concatenate([parsed.forest for parsed in self.stream(texts)])

    def stream(self, texts: Iterable[Any], refuse_long: bool = True) -> Iterator[Parsed]:
        """A few texts at a time. Unless it is refused, a text past the limit gets the tree of a blank one."""
        rows, size = [], 0
        for number, (text, origin) in enumerate(zip(texts, getattr(texts, "origins", repeat(None)), strict=False)):
            rows.append(row := self._row(number, text, origin))
            if refuse_long and row.status == TOO_LONG:
                place, limit = origin or f"text {number}", MAX_TEXT_CHARACTERS
                raise InputError(f"{place} has {len(text):,} characters, and the limit is {limit:,}; split it")
            size += len(row.text)
            if size >= _CHARACTERS_AT_ONCE or len(rows) == _TEXTS_AT_ONCE:
                yield self._parsed(rows)
                rows, size = [], 0
        if rows:
            yield self._parsed(rows)

    def _row(self, number: int, given: Any, origin: str | None) -> Row:
        text = "" if is_missing(given) else given
        if not isinstance(text, str):
            raise InputError(f"item {number} is {describe(given)}, not a string; give all texts or all trees")
        if len(text) > MAX_TEXT_CHARACTERS:
            return Row(text, origin, TOO_LONG, [])
        try:
            sentences = split_sentences(text, self.tokenizer)
        except InputError as error:
            raise InputError(f"{origin or f'text {number}'}: {error}") from None
        if any(len(sentence.words) > MAX_SENTENCE_WORDS for sentence in sentences):
            return Row(text, origin, CUT, [piece for sentence in sentences for piece in _pieces(sentence)])
        return Row(text, origin, OK if sentences else BLANK, sentences)

    def _parsed(self, rows: list[Row]) -> Parsed:
        sentences = [sentence.words for row in rows for sentence in row.sentences]
        trees, word_nodes = builders.build(self.parser, sentences)
        words = list(chain.from_iterable(sentences))
        codes, lexicon = encode([*(map(str.lower, words) if self.lowercase else words), NO_WORD])
        tokens = np.full(trees.n_nodes, -1)
        tokens[word_nodes] = codes[:-1]

        # The nodes that join sentences, and the leaf of a blank text, go between the sentences' own.
        counts = np.array([len(row.sentences) for row in rows])
        outline = builders.shaped(np.maximum(counts, 1))
        is_sentence = (outline.arity == 0) & np.repeat(counts > 0, np.diff(outline.offsets))
        places, added = trees.offsets[is_sentence.cumsum()[~is_sentence]], outline.arity[~is_sentence]
        forest = Forest.from_arrays(
            np.append(0, trees.offsets[counts.cumsum()] + abs(counts - 1).cumsum()),
            np.insert(trees.arity, places, added),
            np.insert(tokens, places, np.where(added, -1, codes[-1])),
            lexicon,
            origins=[row.origin for row in rows],
            categories=np.insert(trees.categories, places, -1),
            category_names=trees.category_names,
        )
        return Parsed(rows, forest, word_nodes + places.searchsorted(word_nodes, "right"))


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA, which stand for an empty cell."""
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def phrase_offsets(forest: Forest, word_offsets: np.ndarray) -> np.ndarray:
    """(nodes, 2): from the start of the first word under each node to the end of the last."""
    # Every other run of reduceat is one subtree. Each of those between is a single node, as it runs backwards.
    runs = np.column_stack([shape.first_leaves(forest.arity), np.arange(1, forest.n_nodes + 1)]).ravel()
    starts, ends = np.vstack([word_offsets, [0, 0]]).T
    last = np.maximum.reduceat(ends, runs)[::2]
    first = np.minimum.reduceat(np.where(ends, starts, MAX_TEXT_CHARACTERS), runs)[::2]
    return np.column_stack([np.minimum(first, last), last])


def _pieces(sentence: Tokens) -> list[Tokens]:
    """As few as the limit allows, of equal length."""
    count = -(-len(sentence.words) // MAX_SENTENCE_WORDS)
    cuts = (len(sentence.words) * piece // count for piece in range(count + 1))
    return [Tokens(sentence.words[a:b], sentence.spans[a:b]) for a, b in pairwise(cuts)]
