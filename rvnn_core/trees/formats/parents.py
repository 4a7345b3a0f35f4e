"""Trees as parent pointers: a file of words and a file of numbers, with one sentence on each line of both."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.converters.dependencies import from_dependencies
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats import atoms
from rvnn_core.trees.formats.listing import Listing, like
from rvnn_core.trees.reshape import renumbered
from rvnn_core.trees.textfile import FilePath, read_lines

TREE_KINDS = ("dependency", "binarised", "constituency")
NAME = re.compile(r"(?P<stem>.*)\.(?P<c>c?)parents(?P<gz>\.gz)?", re.IGNORECASE | re.DOTALL)
_FIELD = re.compile(r"[^ \t]+")  # a no-break space is part of its word
_NO_CATEGORY, _NO_LABEL = "_", "#"


class Pointers(NamedTuple):
    """One sentence. Nodes count from 1, words first, and the root's parent is 0."""

    words: Sequence[Any]
    parents: Sequence[int]
    origin: str


class _Layout(NamedTuple):
    """The files that go with a file of parents."""

    words: str
    categories: str
    labels: str
    is_constituency: bool

    @classmethod
    def beside(cls, path: FilePath) -> "_Layout":
        if not (name := NAME.fullmatch(os.fspath(path))):
            raise InputError(
                f"{path} ends in neither .parents nor .cparents, so the name of its file of words is unknown; "
                "rename it, or read both files with read_parent_trees"
            )
        stem, c, gz = name["stem"], name["c"].lower(), name["gz"] or ""
        return cls(f"{stem}.toks{gz}", f"{stem}.{c}rels{gz}", f"{stem}.{c}labels{gz}", bool(c))


def read_parent_trees(
    words: FilePath,
    parents: FilePath,
    encoding: str = "utf-8-sig",
    *,
    tree_kind: str = "dependency",
    labels: FilePath | None = None,
) -> Forest:
    """Reads the layout of Tai, Socher and Manning's treelstm, such as a.toks with a.parents or a.cparents.

    `tree_kind` is "dependency" or "binarised" for a head of each word, and "constituency" for a parent of each node.
    `labels` is a file with a label for each node, or # for none. The nodes are in post-order.
    """
    check_tree_kind(tree_kind)
    sentences = read_pointers(words, parents, encoding)
    if labels is None:
        return from_pointers(sentences, tree_kind)
    if tree_kind == "binarised":
        raise InputError("the labels belong to the nodes in the file; read them as a dependency tree, and binarize it")
    forest = _numbered(sentences, tree_kind == "constituency")
    return renumbered(forest.with_labels(atoms.read_labels(_per_node(labels, sentences, encoding), _NO_LABEL)), None)


def read_layouts(paths: Sequence[FilePath], encoding: str, *, categories: bool | None = None) -> Forest:
    """Reads files of parents with those beside them. The nodes are in the files' order."""
    forests, written = [], []
    for path in paths:
        layout = _Layout.beside(path)
        sentences, kinds = read_pointers(layout.words, path, encoding), None
        parents = [sentence.parents for sentence in sentences]
        if categories or (categories is None and os.path.exists(layout.categories)):
            found = _per_node(layout.categories, sentences, encoding)
            kinds = like(parents, [None if kind == _NO_CATEGORY else atoms.unescaped(kind) or None for kind in found])
        forests.append(_numbered(sentences, layout.is_constituency, kinds))
        has_labels = os.path.exists(layout.labels)
        written += _per_node(layout.labels, sentences, encoding) if has_labels else [_NO_LABEL] * forests[-1].n_nodes
    return Forest.concatenate(forests).with_labels(atoms.read_labels(written, _NO_LABEL))


def read_pointers(words: FilePath, parents: FilePath, encoding: str) -> list[Pointers]:
    sentences, rows = read_lines(words, encoding), read_lines(parents, encoding)
    _check_line_counts(words, len(sentences), parents, len(rows))
    found = []
    for (_, sentence), (number, row) in zip(sentences, rows, strict=True):
        origin, tokens = f"{parents}, line {number}", _FIELD.findall(sentence)
        if "\\u{" in sentence:
            tokens = [atoms.unescaped(token) or None for token in tokens]
        try:
            found.append(Pointers(tokens, list(map(int, row.split())), origin))
        except ValueError:
            raise InputError(f"{origin}: expected the number of each node's parent, separated by spaces") from None
    return found


def _check_line_counts(first: object, n_first: int, second: object, n_second: int) -> None:
    if n_first != n_second or not n_first:
        raise InputError(
            f"{first} has {n_first:,} lines and {second} has {n_second:,}; each needs one for every sentence"
        )


def _per_node(path: FilePath, sentences: Sequence[Pointers], encoding: str) -> list[str]:
    rows = [(number, _FIELD.findall(line)) for number, line in read_lines(path, encoding)]
    _check_line_counts(path, len(rows), "the file of parents", len(sentences))
    for (number, row), sentence in zip(rows, sentences, strict=True):
        if len(row) != len(sentence.parents):
            raise InputError(f"{path}, line {number} has {len(row)} values for {len(sentence.parents)} nodes")
    return [value for _, row in rows for value in row]


def check_tree_kind(tree_kind: str) -> None:
    if tree_kind not in TREE_KINDS:
        raise InputError(f"tree_kind must be one of {', '.join(TREE_KINDS)}, not {tree_kind!r}")


def from_pointers(sentences: Sequence[Pointers], tree_kind: str) -> Forest:
    check_tree_kind(tree_kind)
    if tree_kind == "constituency":
        return renumbered(_numbered(sentences, True), None)
    words, heads, origins = [s.words for s in sentences], [s.parents for s in sentences], [s.origin for s in sentences]
    return from_dependencies(words, heads, binary=tree_kind == "binarised", origins=origins)[0]


def _numbered(
    sentences: Sequence[Pointers], is_constituency: bool, categories: Sequence[Sequence[Any]] | None = None
) -> Forest:
    """The trees with their nodes in the file's order."""
    parents, origins = [sentence.parents for sentence in sentences], [sentence.origin for sentence in sentences]
    if not is_constituency:
        return from_parents(parents, [s.words for s in sentences], None, categories, first=1, origins=origins)
    from_parents(parents, first=1, origins=origins)  # so that errors give the file's numbers
    orders = list(map(_left_to_right, sentences))

    def reordered(lists: Sequence[Sequence[Any]]) -> list[list[Any]]:
        pairs = zip(lists, orders, strict=True)
        return [[own[node - 1] if node <= len(own) else None for node in order] for own, order in pairs]

    above = [[order.get(parent, 0) for parent in own] for own, order in zip(reordered(parents), orders, strict=True)]
    words, kinds = reordered([sentence.words for sentence in sentences]), categories and reordered(categories)
    forest = from_parents(above, words, None, kinds, first=1, origins=origins)
    return renumbered(forest, [node - 1 for node in chain.from_iterable(orders)])


def _left_to_right(sentence: Pointers) -> dict[int, int]:
    """New numbers for a constituency tree's nodes, by which siblings are in the order of their first words."""
    words, parents, place = sentence
    if len(parents) < len(words):
        raise InputError(f"{place} has {len(parents)} nodes for {len(words)} words; a tree has a node for each word")
    for node, parent in enumerate(parents, 1):
        if 0 < parent <= len(words):
            raise InputError(
                f"{place}: node {node} has the parent {parent}, which is not one of the phrases that follow the "
                f"{len(words)} words. If this is a dependency tree, read it as one"
            )
    numbers: dict[int, int] = {}
    for node in range(1, len(words) + 1):
        while node and node not in numbers:
            numbers[node], node = len(numbers) + 1, parents[node - 1]
    if len(numbers) < len(parents):
        raise InputError(f"{place}: node {min(set(range(1, len(parents) + 1)) - set(numbers))} has no word under it")
    return numbers


def layout_lines(path: FilePath, forest: Forest) -> dict[FilePath, Iterator[str]]:
    """The lines of each file. An older file of categories or labels is rewritten even if the trees have none."""
    layout, order, is_leaf = _Layout.beside(path), None, forest.arity == 0
    if layout.is_constituency:
        for node in np.flatnonzero(is_leaf != (forest.tokens >= 0))[:1]:
            raise InputError(
                f"{forest.locate(node)} is a leaf with no word or a phrase with one, which a .cparents file cannot "
                "hold; write a .parents file"
            )
        order = shape.leaves_first(forest.offsets, forest.arity)
    listing = Listing(forest, order)
    words = listing.by_tree(listing.words(" "))
    if layout.is_constituency:
        words = [own[: len(own) - own.count(atoms.NOTHING)] for own in words]
    files: dict[FilePath, list[list[str]]] = {
        path: listing.by_tree([str(parent + 1) for parent in listing.parents.tolist()]),
        layout.words: words,
    }
    if forest.categories.max() >= 0 or os.path.exists(layout.categories):
        kinds = listing.texts(forest.categories, forest.category_names, " ", _NO_CATEGORY)
        files[layout.categories] = listing.by_tree(kinds)
    if forest.labels.max() >= 0 or os.path.exists(layout.labels):
        files[layout.labels] = listing.by_tree(listing.labels(" ", _NO_LABEL))
    return {name: map(" ".join, lines) for name, lines in files.items()}
