"""A probabilistic context-free grammar, read off a treebank."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from rvnn_kernels.chart.kbest import START, SYMBOL
from rvnn_kernels.chart.search import Rules, search

from ...errors import InputError
from ...trees import Forest, Tree
from ...trees.binarizing import unbinarize
from ...trees.forest import Trees, nonempty_forest
from ...trees.inputs.sequences import in_pieces
from ...trees.names import as_list, as_word, compact, encode
from ...trees.shape import offsets_of
from .candidates import Candidates, Sentence
from .symbols import PART, TAG, Symbol, Treebank
from .tagging import TagModel

Sentences = Iterable[Sequence[str] | Tree]
FAILED = "FAILED"  # the root's category where there is no parse
PARSED, EMPTY, TOO_LONG, NO_PARSE = "parsed", "empty", "too long", "no parse"
VERTICAL, HORIZONTAL, SPLIT_WORDS, MAX_LENGTH = 2, 2, 100, 200
LIMITS = {
    "vertical": (1, 4),
    "horizontal": (0, 4),
    "split_words": (0, 1000),
    "max_length": (1, 500),
    "candidates": (1, 2000),
    "folds": (1, 100),
    "context_words": (0, 20),
}
_MOST_UNARY_SCORE = -1e-3  # so that a turn through a cycle of unary rules costs more than float32 rounds off
_WORDS_AT_ONCE = 4096


class Parses(NamedTuple):
    """What `parse` returns: one entry for each sentence, in order."""

    trees: Forest  # without a parse: the words with their likeliest tags, under a root of the category FAILED
    status: list[str]  # "parsed", "empty", "too long" or "no parse"
    scores: np.ndarray  # NaN without a parse


def check_counts(**settings: Any) -> None:
    for name, value in settings.items():
        least, most = LIMITS[name]
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def word_lists(sentences: Sentences) -> list[list[str]]:
    lists = []
    for number, sentence in enumerate(as_list(sentences, "the sentences")):
        try:
            words = sentence.words if isinstance(sentence, Tree) else as_list(sentence, "a sentence")
            lists.append([as_word(word) for word in words])
        except InputError as error:
            raise InputError(f"sentence {number}: {error}; rv.tokenize(text).words gives a text's words") from None
    return lists


def _runs(sentences: Sequence[list[str]]) -> Iterator[Sequence[list[str]]]:
    """Consecutive sentences, few enough to bound the memory."""
    ends = offsets_of(np.array([len(words) + 1 for words in sentences], np.int64))
    return (sentences[first:end] for first, end in in_pieces(ends, _WORDS_AT_ONCE))


class PCFG:
    """A probabilistic context-free grammar, with CKY and k-best parsing.

    Make one with `estimate`. Its search is exact, and scores are natural logarithms of probabilities.

    >>> import rvnn_core as rv
    >>> grammar = PCFG.estimate(rv.parse_trees("(S (NP (N cats)) (VP (V purr)))", categories=True))
    >>> print(grammar.parse([["dogs", "purr"]]).trees[0])
    (S (NP (N dogs)) (VP (V purr)))
    """

    def __init__(self, symbols: Sequence[Symbol], rules: np.ndarray, words: Sequence[str], entries: np.ndarray) -> None:
        """`rules` and `entries` are counts, as `Treebank.counts` gives them."""
        self.symbols, self.rules, self.words, self.entries = symbols, rules, words, entries
        self.kinds = np.array([symbol.kind for symbol in symbols])
        self.labels, self.label_names = encode([symbol.label for symbol in symbols])
        self.tagger = TagModel([symbol for symbol in symbols if symbol.kind == TAG], words, entries)
        parent, _, right, count = rules.T
        scores = np.log(count / np.bincount(parent, count)[parent])
        self.rule_scores = np.where(right < 0, np.minimum(scores, _MOST_UNARY_SCORE), scores)
        self._laid_out = Rules(rules[:, :3], self.rule_scores, len(symbols), len(symbols) - 1)

    @classmethod
    def estimate(
        cls, trees: Trees, *, vertical: int = VERTICAL, horizontal: int = HORIZONTAL, split_words: int = SPLIT_WORDS
    ) -> "PCFG":
        """From relative frequencies. GrammarParser describes the settings."""
        check_counts(vertical=vertical, horizontal=horizontal, split_words=split_words)
        return cls.counted(Treebank(nonempty_forest(trees), vertical, horizontal, split_words))

    @classmethod
    def counted(cls, treebank: Treebank, chosen: np.ndarray | None = None) -> "PCFG":
        """From the trees of a mask. Grammars of one treebank number their symbols alike."""
        rules, entries = treebank.counts(np.ones(len(treebank.forest), bool) if chosen is None else chosen)
        entries[:, 0], words = compact(entries[:, 0], treebank.forest.lexicon.words)
        return cls(treebank.symbols, rules, words, entries)

    def __repr__(self) -> str:
        return f"<PCFG of {len(self.symbols):,} symbols, {len(self.rules):,} rules, {len(self.words):,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return PCFG, (self.symbols, self.rules, self.words, self.entries)

    def parse(self, sentences: Sentences, *, max_length: int = MAX_LENGTH) -> Parses:
        """The likeliest tree of each sentence, which is a list of words."""
        return self.choose(sentences, 1, max_length, lambda candidates: candidates.scores)

    def k_best(self, words: Sequence[str], k: int, *, max_length: int = MAX_LENGTH) -> tuple[Forest, np.ndarray]:
        """Up to k trees of one sentence, likeliest first, and their scores. There are none if it has no parse."""
        check_counts(candidates=k, max_length=max_length)
        sentences = word_lists([words])
        if len(sentences[0]) > max_length:
            raise InputError(f"the sentence has {len(sentences[0]):,} words, and max_length is {max_length}")
        (sentence,) = self.analyse(sentences, k, max_length)
        if sentence is None:
            return Forest(), np.zeros(0)
        candidates = Candidates([sentence])
        return self.trees(candidates, np.arange(len(candidates.roots))), candidates.scores

    def analyse(self, sentences: Sequence[list[str]], k: int, max_length: int) -> Iterator[Sentence | None]:
        """Each sentence's k-best list, or None. One that has no parse gets a second try, with no tag ruled out."""
        for run in _runs(sentences):
            taken = [words for words in run if 0 < len(words) <= max_length]
            rows, chances, scores = self._look_up(taken)
            lists = list(search(self._laid_out, rows, scores.__getitem__, k))
            again = [number for number, found in enumerate(lists) if not len(found.roots)]
            retried = search(self._laid_out, [chances[rows[number]] for number in again], self.tagger.lenient, k)
            for number, found in zip(again, retried, strict=True):
                lists[number] = found
            results = (
                Sentence(words, chances[row], found) if len(found.roots) else None
                for words, row, found in zip(taken, rows, lists, strict=True)
            )
            yield from (next(results) if 0 < len(words) <= max_length else None for words in run)

    def _look_up(self, sentences: Sequence[list[str]]) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """Each sentence's rows of the two tables of `TagModel.lookup`."""
        rows, uses = encode([(word, place == 0) for words in sentences for place, word in enumerate(words)])
        starts = offsets_of(np.array(list(map(len, sentences)), np.int64))
        chances, scores = self.tagger.lookup(uses) if uses else (np.zeros(0), np.zeros(0))
        return [rows[start:end] for start, end in pairwise(starts.tolist())], chances, scores

    def choose(
        self, sentences: Sentences, k: int, max_length: int, score: Callable[[Candidates], np.ndarray]
    ) -> Parses:
        """For each sentence, the one of its k best trees to which `score` gives most."""
        check_counts(candidates=k, max_length=max_length)
        runs = _runs(word_lists(sentences))
        return joined([self.chosen(run, list(self.analyse(run, k, max_length)), max_length, score) for run in runs])

    def chosen(
        self,
        sentences: Sequence[list[str]],
        analyses: Sequence[Sentence | None],
        max_length: int,
        score: Callable[[Candidates], np.ndarray],
    ) -> Parses:
        """`choose`, for sentences that are already analysed."""
        parsed = np.array([found is not None for found in analyses])
        failed = [words for words, found in zip(sentences, analyses, strict=True) if found is None]
        forests, scores = [Forest([self._flat(words) for words in failed])], np.full(len(parsed), np.nan)
        if parsed.any():
            candidates = Candidates([found for found in analyses if found is not None])
            values = score(candidates)
            best = candidates.best(values)
            scores[parsed] = values[best]
            forests.append(self.trees(candidates, best))
        status = [
            PARSED if found else EMPTY if not words else TOO_LONG if len(words) > max_length else NO_PARSE
            for words, found in zip(sentences, analyses, strict=True)
        ]
        return Parses(Forest.concatenate(forests)[np.argsort(np.argsort(parsed, kind="stable"))], status, scores)

    def trees(self, candidates: Candidates, chosen: np.ndarray) -> Forest:
        """These candidates, in the treebank's own form."""
        offsets, arity, edges = candidates.unpack(chosen, goal=False)
        symbols, starts = candidates.edges[edges, SYMBOL], candidates.edges[edges, START]
        codes, words = encode([word for sentence in candidates.sentences for word in sentence.words])
        added, tokens = self.kinds[symbols] == PART, np.where(arity == 0, codes[starts], -1)
        categories, names = compact(np.where(added, -1, self.labels[symbols]), self.label_names)
        binary = Forest.from_arrays(offsets, arity, tokens, words, categories=categories, category_names=names)
        return unbinarize(binary, added)

    def _flat(self, words: list[str]) -> Tree:
        runs = (words[start : start + _WORDS_AT_ONCE] for start in range(0, len(words), _WORDS_AT_ONCE))
        tags = [chances[rows[0]].argmax(1) for rows, chances, _ in (self._look_up([run]) for run in runs)]
        categories, names = compact(np.concatenate([*tags, [-1]]) + 1, [FAILED, *self.tagger.categories])
        tokens, known = encode([*words, None])
        arity = np.append(np.zeros(len(words), int), len(words))
        return Forest.from_arrays([0, len(arity)], arity, tokens, known, categories=categories, category_names=names)[0]

    def describe(self) -> dict[str, Any]:
        counts = {"rules": self.rules.ravel().tolist(), "entries": self.entries.ravel().tolist()}
        return {"symbols": self.symbols, "words": self.words, **counts}

    @classmethod
    def described(cls, description: Mapping[str, Any]) -> "PCFG":
        """The kernels check no bounds, so a damaged file must be caught here."""
        symbols = [Symbol(kind, name, tuple(a), tuple(h), mark) for kind, name, a, h, mark in description["symbols"]]
        rules, entries = (np.array(description[name], np.int64).reshape(-1, 4) for name in ("rules", "entries"))
        words, tags, last = description["words"], sum(symbol.kind == TAG for symbol in symbols), len(symbols) - 1
        in_range = ((rules >= [tags, 0, -1, 1]) & (rules <= [last, last - 1, last - 1, 1 << 40])).all() and (
            (entries >= [0, 0, 0, 1]) & (entries <= [len(words) - 1, 1, tags - 1, 1 << 40])
        ).all()
        if not in_range or symbols != sorted(symbols) or (rules[rules[:, 0] == last, 2] >= 0).any():
            raise InputError("its grammar is damaged")
        return cls(symbols, rules, words, entries)


def joined(parts: Sequence[Parses]) -> Parses:
    trees, status = Forest.concatenate(part.trees for part in parts), chain.from_iterable(p.status for p in parts)
    return Parses(trees, list(status), np.concatenate([np.zeros(0), *(part.scores for part in parts)]))
