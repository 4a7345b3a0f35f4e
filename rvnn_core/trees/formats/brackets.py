"""Bracketed trees, as in the Penn Treebank and the Stanford Sentiment Treebank: ``(3 (2 a) (3 b))``.

The trees follow from array operations on the text's `Symbols`, with no loop over nodes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats import atoms, tags
from rvnn_core.trees.formats.symbols import ATOM, CLOSE, OPEN, Symbols
from rvnn_core.trees.names import compact, decode, describe, encode
from rvnn_core.trees.textfile import Text, names_of

_SEVERAL_WORDS = ("refuse", "join", "split")
_SPECIAL = " ()"


def parse_trees(text: str, **options: Any) -> Forest:
    """Reads bracketed trees from a string, by the rules and with the options of `read_trees`.

    >>> parse_trees("(3 (2 a) (3 b)) (1 c)")
    <Forest of 2 trees, 4 nodes>
    """
    if not isinstance(text, str):
        raise InputError(f"expected bracketed text, not {describe(text)}; use read_trees(path) for a file")
    return parse_brackets([Text(None, text.removeprefix("\N{BYTE ORDER MARK}"))], **options)


def parse_brackets(
    texts: Sequence[Text],
    *,
    categories: bool | None = None,
    tagged: bool | None = None,
    several_words: str = "refuse",
    strip_traces: bool = False,
    strip_function_tags: bool = False,
    strip_root: bool = False,
) -> Forest:
    """The trees of all the texts. What the options leave open is decided once, for all of them."""
    if several_words not in _SEVERAL_WORDS:
        raise InputError(f"several_words must be one of {', '.join(_SEVERAL_WORDS)}, not {several_words!r}")
    symbols = Symbols(texts)
    if len(symbols.kind) == 0:
        raise InputError(f"{names_of(texts)} is empty; expected bracketed trees such as (3 (2 a) (3 b))")
    brackets = _Brackets(symbols)
    if tagged is None:
        tagged = bool(categories) or brackets.look_tagged()
    nodes = brackets.nodes(tagged, several_words if tagged else "split")

    is_top = nodes.is_top() & (nodes.arity == 1) & (nodes.words < 0)
    is_named_top = is_top & nodes.has_tag(tags.TOP_TAGS)
    is_empty_top = is_top & (nodes.tags < 0) & tagged
    if categories is None:
        below = set(nodes.used_tags(~is_named_top)) - {atoms.NONE}
        if below and tags.are_numbers(below):
            categories, strip_root = False, True
        else:
            all_have_tops = np.count_nonzero(is_named_top | is_empty_top) == len(symbols.tree_starts)
            categories = tags.are_penn_names(below) or all_have_tops
    nodes.drop_tops(is_empty_top | (is_named_top & strip_root))
    if strip_traces:
        nodes.drop_traces()
    origins = None if texts[0].name is None else symbols.places(symbols.tree_starts)
    return nodes.forest(categories, strip_function_tags, origins, names_of(texts))


@dataclass
class _Nodes:
    """Nodes in post-order. `tags` and `words` index `atoms`, or are -1."""

    atoms: list[str]
    parents: np.ndarray
    arity: np.ndarray
    tags: np.ndarray
    words: np.ndarray

    def is_top(self) -> np.ndarray:
        return self.parents < 0

    def used_tags(self, nodes: np.ndarray | slice = slice(None)) -> dict[str, int]:
        """The distinct tags of these nodes, and their codes."""
        return {self.atoms[code]: code for code in np.flatnonzero(np.bincount(self.tags[nodes] + 1)[1:]).tolist()}

    def has_tag(self, wanted: frozenset[str]) -> np.ndarray:
        is_wanted = np.zeros(len(self.atoms) + 1, bool)  # the last entry stands for -1
        is_wanted[[code for tag, code in self.used_tags().items() if tag in wanted]] = True
        return is_wanted.take(self.tags)

    def drop_tops(self, dropped: np.ndarray) -> None:
        """Removes roots that have one child."""
        if dropped.any():
            self.parents[np.flatnonzero(dropped) - 1] = -1
            self._keep(~dropped)

    def drop_traces(self) -> None:
        """Removes traces, and the nodes that hold nothing else. A root stays, so that no tree is lost."""
        is_trace = self.has_tag(frozenset({tags.TRACE})) & (self.arity == 0)
        self.words[is_trace] = -1
        real_before = shape.offsets_of((self.words >= 0) | ((self.arity == 0) & ~is_trace))
        self._keep((real_before[1:] > real_before[shape.first_leaves(self.arity)]) | self.is_top())
        self.arity = _arity(self.parents)

    def forest(self, has_categories: bool, strip_function_tags: bool, origins: list[str] | None, name: str) -> Forest:
        tokens, words = compact(self.words, self.atoms)
        if "\\u{" in "".join(words):
            tokens, words = compact(tokens, [atoms.unescaped(word) or None for word in words])
        codes, written = compact(self.tags, self.atoms)
        labels = list(written)
        if has_categories:
            # As inputs, they would give the answers away.
            if set(written) - {atoms.NONE} and tags.are_numbers(written):
                raise InputError(
                    f"{name} has numbers in place of categories, and they look like labels; "
                    "write a node as (NP ...), or with a label as (NP::3 ...)"
                )
            categories, labels = tags.split(written)
            if strip_function_tags:
                categories = [category and tags.without_function_tags(category) for category in categories]
        elif strip_function_tags and not tags.are_numbers(labels):
            labels = list(map(tags.without_function_tags, labels))
        offsets = np.append(0, np.flatnonzero(self.is_top()) + 1)
        labelled = _recoded(codes, atoms.read_labels(labels, atoms.NONE))
        kinds = _recoded(codes, categories) if has_categories else (None, ())
        return Forest.from_arrays(offsets, self.arity, tokens, words, *labelled, origins, *kinds)

    def _keep(self, kept: np.ndarray) -> None:
        self.parents = np.append(np.cumsum(kept) - 1, -1)[self.parents[kept]]
        self.arity, self.tags, self.words = self.arity[kept], self.tags[kept], self.words[kept]


def _arity(parents: np.ndarray) -> np.ndarray:
    return np.bincount(parents + 1, minlength=len(parents) + 1)[1:]


def _recoded(codes: np.ndarray, names: Sequence[Any]) -> tuple[np.ndarray, tuple[Any, ...]]:
    """`compact` for codes that are compact already, when their names have changed."""
    new_codes, kept = encode([*names, None])
    return new_codes.take(codes), kept


class _Brackets:
    """Pairs of brackets, numbered as they close, and the *items* in them: the atoms that are not indentation."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, kind = symbols, symbols.kind
        self.closes, items = np.flatnonzero(kind == CLOSE), np.flatnonzero(kind == ATOM)
        self.owner = symbols.owners(self.closes)
        self.parents = self.owner.take(self.closes)
        self.arity = _arity(self.parents)
        self.items, self.codes, self.holders = items, symbols.atom_codes, self.owner.take(items)

        # Some treebanks indent with no-break spaces, which would otherwise pass as words on inner nodes.
        is_blank = np.fromiter(map(str.isspace, symbols.atoms), bool, len(symbols.atoms))
        if is_blank.any():
            kept = ~is_blank.take(self.codes) | (self.arity.take(self.holders) == 0)
            self.items, self.codes, self.holders = items[kept], self.codes[kept], self.holders[kept]
        self.is_first = kind.take(self.items - 1) == OPEN
        self.tags = self._by_bracket(np.flatnonzero(self.is_first))
        self.n_words = np.bincount(self.holders, minlength=len(self.closes)) - (self.tags >= 0)

    def look_tagged(self) -> bool:
        """Whether (a b) is a tag and a word, and not two words. The trees that can hardly have tags decide."""
        is_root, is_leaf = self.parents < 0, self.arity == 0
        stray_word = (self.tags < 0) & (self.n_words > 0)
        misfit = (self.n_words > 1) | (is_leaf & (self.n_words == 0))
        if not (stray_word | misfit).any():
            return True
        used = [self.symbols.atoms[code] for code in np.unique(self.tags[self.tags >= 0]).tolist()]
        if tags.are_numbers(used):
            return True
        tree: np.ndarray = np.cumsum(is_root) - is_root
        has_no_top_tag = ((self.tags < 0) & (self.arity > 1)) | (is_leaf & (self.n_words == 0))
        untagged = np.unique(tree[stray_word | (misfit & has_no_top_tag[is_root][tree])])
        if 2 * len(untagged) >= len(self.symbols.tree_starts):
            return False
        if stray_word.any() and not tags.are_penn_names(used):
            word = self.items[stray_word[self.holders].argmax()]
            self.symbols.fail(
                word,
                f"the word {self.symbols.quote(word)} is in a bracket with no label, but most trees seem to have "
                "labels; set tagged=True if a bracket's first item is its label, or tagged=False if it is a word",
            )
        return True

    def nodes(self, tagged: bool, several_words: str) -> _Nodes:
        words = np.flatnonzero(~self.is_first) if tagged else np.arange(len(self.items))
        n_words = self.n_words if tagged else self.n_words + (self.tags >= 0)
        for close in self.closes[(self.arity == 0) & (n_words == 0)][:1]:
            content = f"only {self.symbols.quote(close - 1)}" if self.symbols.kind[close - 1] == ATOM else "nothing"
            self.symbols.fail(close, f"a leaf holds {content}; write it as (label word), with the label -1 for none")
        own_tags = self.tags if tagged else np.full_like(self.tags, -1)
        if several_words == "split":
            is_alone = (n_words + self.arity == 1)[self.holders[words]]
            return self._with_leaves(words[~is_alone], own_tags, self._by_bracket(words[is_alone]))
        nodes = _Nodes(self.symbols.atoms, self.parents, self.arity, own_tags, self._by_bracket(words))
        if n_words.max() > 1:
            self._join(words[n_words[self.holders[words]] > 1], nodes, refuse=several_words == "refuse")
        return nodes

    def _by_bracket(self, items: np.ndarray) -> np.ndarray:
        codes = np.full(len(self.closes), -1, np.int32)
        codes[self.holders.take(items)] = self.codes.take(items)
        return codes

    def _with_leaves(self, words: np.ndarray, own_tags: np.ndarray, own_words: np.ndarray) -> _Nodes:
        """The brackets and, as further leaves, these words. In the order in which they end, they are in post-order."""
        order = np.argsort(np.concatenate([self.closes, self.items[words]]), kind="stable")
        node_of = np.append(np.argsort(order), -1)
        parents = node_of[np.concatenate([self.parents, self.holders[words]])[order]]
        all_tags = np.concatenate([own_tags, np.full(len(words), -1)])
        all_words = np.concatenate([own_words, self.codes[words]])
        return _Nodes(self.symbols.atoms, parents, _arity(parents), all_tags[order], all_words[order])

    def _join(self, words: np.ndarray, nodes: _Nodes, refuse: bool) -> None:
        """Makes one word of those that share a bracket."""
        groups: dict[int, list[int]] = {}
        for word, holder in zip(words.tolist(), self.holders[words].tolist(), strict=True):
            groups.setdefault(holder, []).append(word)
            if refuse and len(groups[holder]) > 1:
                first, second = self.items[groups[holder]]
                self.symbols.fail(
                    second,
                    f"a node has more than one word, {self.symbols.quote(first)} and {self.symbols.quote(second)}; "
                    "give each word its own (label word), or set several_words to 'join' or 'split', "
                    "or tagged=False if the brackets have no labels",
                )
        for holder, group in groups.items():
            nodes.words[holder] = len(nodes.atoms)
            nodes.atoms.append(" ".join(nodes.atoms[code] for code in self.codes[group].tolist()))


def format_tree(tree: Forest) -> str:
    """The bracketed form of a forest of one tree."""
    return next(_formatted(tree))


def bracket_lines(forest: Forest) -> Iterator[str]:
    """A file's lines. A treebank's top bracket around each tree says that the tags are categories."""
    form = "( {} )" if forest.categories.max() >= 0 else "{}"
    return map(form.format, _formatted(forest))


def _formatted(forest: Forest) -> Iterator[str]:
    first = shape.first_leaves(forest.arity)
    order = shape.reading_order(first)
    depth = shape.depths(first)[order]
    n_closed = (depth + 1 - np.append(depth[1:], 0)).tolist()
    tokens, words = compact(forest.tokens[order], forest.lexicon.words)
    tokens[(tokens < 0) & (forest.arity[order] == 0)] = len(words)
    endings = [*(" " + atoms.escaped(word, _SPECIAL) for word in words), " " + atoms.NOTHING, ""]
    nodes = [
        f"({tag}{endings[token]}{')' * closed}"
        for tag, token, closed in zip(_tags_of(forest, order), tokens.tolist(), n_closed, strict=True)
    ]
    return (" ".join(nodes[start:end]) for start, end in pairwise(forest.offsets.tolist()))


def _tags_of(forest: Forest, order: np.ndarray) -> list[str]:
    codes, labels = compact(forest.labels[order], forest.label_names)
    if forest.categories.max() < 0:
        written = [*tags.of_labels(labels, _SPECIAL), atoms.NONE]
        return [written[code] for code in codes.tolist()]
    written = [*atoms.written_labels(labels, _SPECIAL + ":"), atoms.NONE]
    pairs = list(zip(decode(forest.categories[order], forest.category_names), codes.tolist(), strict=True))
    tag_of = {(category, code): tags.joined(category, written[code], _SPECIAL) for category, code in set(pairs)}
    return [tag_of[pair] for pair in pairs]
