"""Trees as parent pointers: a file of words and a file of numbers, with one sentence on each line of both."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rvnn_core.errors import InputError
from rvnn_core.trees.dependencies import from_dependencies
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.textfile import FilePath, read_lines

TREE_KINDS = ("dependency", "binarised", "constituency")
_FIELD = re.compile(r"[^ \t]+")  # a no-break space is part of its word


class Pointers(NamedTuple):
    """One sentence. Nodes count from 1, words first, and the root's parent is 0."""

    words: Sequence[str]
    parents: Sequence[int]
    origin: str


def read_parent_trees(
    words: FilePath, parents: FilePath, encoding: str = "utf-8-sig", *, tree_kind: str = "dependency"
) -> Forest:
    """Reads the layout of Tai, Socher and Manning's treelstm, such as a.toks with a.parents or a.cparents.

    `tree_kind` is "dependency" or "binarised" for a head of each word, and "constituency" for a parent of each node.
    """
    return from_pointers(read_pointers(words, parents, encoding), tree_kind)


def read_pointers(words: FilePath, parents: FilePath, encoding: str) -> list[Pointers]:
    sentences, rows = read_lines(words, encoding), read_lines(parents, encoding)
    if len(sentences) != len(rows) or not rows:
        raise InputError(
            f"{words} has {len(sentences):,} lines and {parents} has {len(rows):,}; each needs one for every sentence"
        )
    found = []
    for (_, sentence), (number, row) in zip(sentences, rows, strict=True):
        origin = f"{parents}, line {number}"
        try:
            found.append(Pointers(_FIELD.findall(sentence), list(map(int, row.split())), origin))
        except ValueError:
            raise InputError(f"{origin}: expected the number of each node's parent, separated by spaces") from None
    return found


def check_tree_kind(tree_kind: str) -> None:
    if tree_kind not in TREE_KINDS:
        raise InputError(f"tree_kind must be one of {', '.join(TREE_KINDS)}, not {tree_kind!r}")


def from_pointers(sentences: Sequence[Pointers], tree_kind: str) -> Forest:
    check_tree_kind(tree_kind)
    nodes = [_left_to_right(sentence) if tree_kind == "constituency" else sentence[:2] for sentence in sentences]
    words, heads, origins = [n[0] for n in nodes], [n[1] for n in nodes], [sentence.origin for sentence in sentences]
    return from_dependencies(words, heads, binary=tree_kind == "binarised", origins=origins)[0]


def _left_to_right(sentence: Pointers) -> tuple[list[Any], list[int]]:
    """Words and parents of a constituency tree, renumbered so that siblings are in the order of their first words."""
    words, parents, place = sentence
    if len(parents) < len(words) or parents.count(0) != 1:
        raise InputError(
            f"{place} has {len(parents)} nodes, {parents.count(0)} of them with the parent 0, for {len(words)} words; "
            "a tree has a node for each word, and one root"
        )
    for node, parent in enumerate(parents, 1):
        if parent and not len(words) < parent <= len(parents):
            raise InputError(
                f"{place}: node {node} has the parent {parent}, which is not one of the phrases that follow the "
                f"{len(words)} words. If this is a dependency tree, read it as one"
            )
    numbers = {0: 0}
    for word in range(1, len(words) + 1):
        node, first_new = word, len(numbers)
        while node not in numbers:
            numbers[node], node = len(numbers), parents[node - 1]
        if numbers[node] >= first_new:
            raise InputError(f"{place}: the parents of word {word} lead into a cycle")
    if len(numbers) <= len(parents):
        raise InputError(f"{place}: node {min(set(range(len(parents) + 1)) - set(numbers))} has no word under it")
    order = list(numbers)[1:]
    return [words[n - 1] if n <= len(words) else None for n in order], [numbers[parents[n - 1]] for n in order]
