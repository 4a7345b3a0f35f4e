"""Bracketed trees, as in the Penn Treebank and the Stanford Sentiment Treebank: ``(3 (2 a) (3 b))``.

The text is cut into *symbols* (opening brackets, closing brackets and the *atoms* between them), and the trees
follow from array operations on those, with no loop over nodes.
"""

import re
import reprlib
from typing import NoReturn

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import Label, compact, decode, describe, encode
from rvnn_core.trees.textfile import FilePath, read_blocks

_NO_LABEL = "-1"
_THEN_LABEL = "::"  # as in NP::3. Treebanks' own categories use - = | # / ^ and a single colon.
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_WHITESPACE = " \t\n\r\v\f"
_SPACE, _ATOM, _OPEN, _CLOSE = range(4)
_KINDS = {"(": _OPEN, ")": _CLOSE, **dict.fromkeys(_WHITESPACE, _SPACE)}
_BYTE_TO_KIND = bytes(_KINDS.get(chr(byte), _ATOM) for byte in range(256))
_BRACKETS_TO_SPACES = bytes.maketrans(b"()", b"  ")
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-", **dict.fromkeys(_WHITESPACE, "\N{NO-BREAK SPACE}")})


def read_trees(
    path: FilePath, encoding: str = "utf-8-sig", *, member: str | None = None, categories: bool = False
) -> Forest:
    """Reads a file of bracketed trees: plain, gzip, or zip, where `member` picks one of several files.

    A node is ``(label word)``, ``(label child ...)``, or both: one word anywhere among the children belongs
    to the node itself. The label -1 means no label. Labels are integers if all in the file are.

    With `categories`, what follows a bracket is the node's category, as in ``(NP (DT a) (NN cat))``, and a label
    is written after it: ``(NP::3 ...)``.
    """
    return _parse("".join(block for _, block in read_blocks(path, encoding, member)), str(path), categories)


def parse_trees(text: str, *, categories: bool = False) -> Forest:
    """Reads bracketed trees from a string, by the rules of `read_trees`.

    >>> parse_trees("(3 (2 a) (3 b)) (1 c)")
    <Forest of 2 trees, 4 nodes>
    """
    if not isinstance(text, str):
        raise InputError(f"expected bracketed text, not {describe(text)}; use read_trees(path) for a file")
    return _parse(text, None, categories)


def format_tree(tree: Forest) -> str:
    """The bracketed form of a forest of one tree."""
    first = shape.first_leaves(tree.arity)
    order = shape.reading_order(first)
    depth = shape.depths(first)[order]
    n_closed = (depth + 1 - np.append(depth[1:], 0)).tolist()
    labels, words = decode(tree.labels[order], tree.label_names), decode(tree.tokens[order], tree.lexicon.words)
    tags = [_NO_LABEL if label in (None, "") else str(label) for label in labels]
    if tree.categories.max() >= 0:
        tags = list(map(_tag, decode(tree.categories[order], tree.category_names), tags))
    return " ".join(
        "(" + tag.translate(_ESCAPES) + ("" if word is None else " " + word.translate(_ESCAPES)) + ")" * closed
        for tag, word, closed in zip(tags, words, n_closed, strict=True)
    )


def _tag(category: str | None, label: str) -> str:
    """The shortest text that reads back as this category and label."""
    if label != _NO_LABEL or (category and (_THEN_LABEL in category or _INTEGER.fullmatch(category))):
        return f"{category or ''}{_THEN_LABEL}{label}"
    return category or _NO_LABEL


class _Symbols:
    """The brackets and atoms of a text. `depth` is the number of brackets left open after each."""

    def __init__(self, text: str, file: str | None) -> None:
        # In UTF-8 no other character contains an ASCII byte, and bytes split at ASCII whitespace only.
        data = text.removeprefix("\N{BYTE ORDER MARK}").encode(errors="surrogatepass")
        byte_kind = np.frombuffer(data.translate(_BYTE_TO_KIND), np.uint8)
        starts_symbol = byte_kind != _SPACE
        starts_symbol[1:] &= (byte_kind[1:] != _ATOM) | (byte_kind[:-1] != _ATOM)
        self.file = file
        self.position = np.flatnonzero(starts_symbol)
        self.newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        self.kind = byte_kind.take(self.position)
        self.depth = np.cumsum((self.kind == _OPEN).view(np.int8) - (self.kind == _CLOSE), dtype=np.int32)
        self.atom_codes, atoms = encode(data.translate(_BRACKETS_TO_SPACES).split())
        self.atoms = [atom.decode(errors="surrogatepass") for atom in atoms]

    def lines(self, symbols: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(self.newlines, self.position[symbols]) + 1

    def place(self, line: object) -> str:
        return f"line {line}" if self.file is None else f"{self.file}, line {line}"

    def quote(self, atom: int) -> str:
        return reprlib.repr(self.atoms[self.atom_codes[np.count_nonzero(self.kind[:atom] == _ATOM)]])

    def fail(self, symbol: int, cause: str) -> NoReturn:
        raise InputError(f"{self.place(self.lines(symbol))}: {cause}")


def _parse(text: str, file: str | None, has_categories: bool) -> Forest:
    symbols = _Symbols(text, file)
    kind = symbols.kind
    if len(kind) == 0:
        raise InputError(f"{file or 'the text'} is empty; expected bracketed trees such as (3 (2 a) (3 b))")
    tree_starts = np.flatnonzero((kind == _OPEN) & (symbols.depth == 1))
    _check_balance(symbols, tree_starts)

    closes, atoms = np.flatnonzero(kind == _CLOSE), np.flatnonzero(kind == _ATOM)
    owner = _owners(symbols, closes)
    parent = owner.take(closes)
    arity = np.bincount(parent + 1, minlength=len(closes) + 1)[1:]

    # Some treebanks indent with no-break spaces, which would otherwise pass as words on inner nodes.
    is_blank = np.array([atom.isspace() for atom in symbols.atoms], bool).take(symbols.atom_codes)
    is_blank[is_blank] = arity[owner[atoms[is_blank]]] > 0
    is_label = kind.take(atoms - 1) == _OPEN
    label_atoms, word_atoms = np.flatnonzero(is_label & ~is_blank), np.flatnonzero(~is_label & ~is_blank)
    labels, tokens = np.full((2, len(closes)), -1, np.int32)
    labels[owner[atoms[label_atoms]]] = symbols.atom_codes[label_atoms]
    tokens[owner[atoms[word_atoms]]] = symbols.atom_codes[word_atoms]
    if np.count_nonzero(tokens >= 0) < len(word_atoms):
        _refuse_second_word(symbols, atoms[word_atoms], owner)
    bare_leaves = closes[(arity == 0) & (tokens < 0)]
    if len(bare_leaves):
        close = bare_leaves[0]
        content = f"only {symbols.quote(close - 1)}" if kind[close - 1] == _ATOM else "nothing"
        symbols.fail(close, f"a leaf holds {content}; write it as (label word), with the label -1 for none")

    is_root = parent < 0
    kept = ~(is_root & (arity == 1) & (labels < 0) & (tokens < 0))  # The Penn Treebank's wrapper, ( (S ...) ).
    offsets = np.append(0, np.cumsum(kept)[is_root])
    tokens, words = compact(tokens[kept], symbols.atoms)
    tags, written = compact(labels[kept], symbols.atoms)
    categories: np.ndarray | None = None
    category_names: tuple[str, ...] = ()
    if has_categories:
        written_categories, written = _split_tags(written, file)
        categories, category_names = compact(tags, written_categories)
    labels, label_names = compact(tags, _label_values(written))
    origins = None if file is None else map(symbols.place, symbols.lines(tree_starts).tolist())
    return Forest.from_arrays(
        offsets, arity[kept], tokens, words, labels, label_names, origins, categories, category_names
    )


def _owners(symbols: _Symbols, closes: np.ndarray) -> np.ndarray:
    """The node that is innermost open after each symbol, or -1. Nodes are numbered as they close: in post-order.

    Sorted by depth, the symbols fall into one run per node: its opening bracket, then its atoms and its
    children's closing brackets. The nodes' own closing brackets sort into the same order as these runs.
    """
    depth = symbols.depth.astype(np.min_scalar_type(symbols.depth.max()))  # Narrow keys get a radix sort.
    by_depth = np.argsort(depth, kind="stable")
    node_of_run = np.append(-1, np.argsort(depth.take(closes), kind="stable")).astype(np.int32)
    owner = np.empty(len(depth), np.int32)
    owner[by_depth] = node_of_run.take(np.cumsum(symbols.kind.take(by_depth) == _OPEN))
    return owner


def _check_balance(symbols: _Symbols, tree_starts: np.ndarray) -> None:
    """Raises for the first place where the brackets do not form whole trees."""
    kind, depth = symbols.kind, symbols.depth
    outside = np.flatnonzero((depth < 0) | ((depth == 0) & (kind == _ATOM)))
    end = outside[0] if len(outside) else len(kind)

    # A tree that lacks a ")" swallows the trees after it, and a spare ")" further on would hide that. It shows as
    # an unindented "(" after a ")". Trees written with no indentation at all break first after a label instead.
    line_starts = np.minimum(np.searchsorted(symbols.position, symbols.newlines), len(kind) - 1)
    unindented = line_starts[symbols.position[line_starts] == symbols.newlines + 1]
    nested = unindented[(kind[unindented] == _OPEN) & (depth[unindented] > 1) & (unindented < end)]
    trees, first = np.unique(np.searchsorted(tree_starts, nested) - 1, return_index=True)
    for tree, symbol in zip(trees, nested[first], strict=True):
        if kind[symbol - 1] == _CLOSE:
            symbols.fail(
                tree_starts[tree],
                f"the tree that starts here lacks {depth[symbol - 1]} ')' "
                f"(if line {symbols.lines(symbol)} continues it, indent that line)",
            )
    if len(outside):
        if kind[end] == _CLOSE:
            symbols.fail(end, "a ')' closes nothing; remove it or add the missing '('")
        symbols.fail(end, f"{symbols.quote(end)} is outside any brackets; a tree looks like (3 (2 a) (3 b))")
    if depth[-1] > 0:
        symbols.fail(tree_starts[-1], f"the tree that starts here lacks {depth[-1]} ')'")


def _refuse_second_word(symbols: _Symbols, words: np.ndarray, owner: np.ndarray) -> NoReturn:
    _, firsts = np.unique(owner[words], return_index=True)
    second = np.delete(words, firsts)[0]
    first = words[owner[words] == owner[second]][0]
    symbols.fail(
        second,
        f"a node has more than one word, {symbols.quote(first)} and {symbols.quote(second)}; "
        "give each word its own (label word)",
    )


def _split_tags(tags: tuple[str, ...], file: str | None) -> tuple[list[str | None], tuple[str, ...]]:
    """The category in each tag, and its label as written."""
    if set(tags) - {_NO_LABEL} and all(map(_INTEGER.fullmatch, tags)):  # As inputs, these would give the answers away.
        raise InputError(
            f"{file or 'the text'} has numbers in place of categories, and they look like labels; "
            f"write a node as (NP ...), or with a label as (NP{_THEN_LABEL}3 ...)"
        )
    halves = [tag.rsplit(_THEN_LABEL, 1) if _THEN_LABEL in tag else [tag, ""] for tag in tags]
    categories = [None if category in ("", _NO_LABEL) else category for category, _ in halves]
    return categories, tuple(label or _NO_LABEL for _, label in halves)


def _label_values(written: tuple[str, ...]) -> list[Label | None]:
    convert = int if all(map(_INTEGER.fullmatch, written)) else str
    return [None if label == _NO_LABEL else convert(label) for label in written]
