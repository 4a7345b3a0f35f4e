"""Hypothesis strategies. Each is a function, so Hypothesis is needed only once one is called."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..structure import Cell
from ..structure.samples import folds, inner_kinds, recordings
from ..trees import Forest, Label, Tree
from .trial import instance_of

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_WORDS = (None, "w0", "w1", "w2", "w3")  # few, so that they repeat


def _hypothesis() -> Any:
    try:
        from hypothesis import strategies
    except ImportError:
        raise ImportError("the strategies need Hypothesis: pip install hypothesis") from None
    return strategies


def trees(
    min_children: int = 1,
    max_children: int = 6,
    *,
    inner_words: bool = True,
    words: Sequence[str | None] = _WORDS,
    labels: Sequence[Label | None] = (None,),
    max_leaves: int = 10,
) -> "SearchStrategy[Tree]":
    """Lone leaves, and trees whose inner nodes have from `min_children` to `max_children` children.

    Each node draws one of `labels`. Each leaf, and with `inner_words` each other node, draws one of `words`.
    """
    if not 1 <= min_children <= max_children:
        raise InputError(f"1 <= min_children <= max_children must hold, and they are {min_children} and {max_children}")
    inner = [(children, inner_words) for children in range(min_children, max_children + 1)]
    return _trees(inner, words, labels, max_leaves)


def forests(
    min_children: int = 1, max_children: int = 6, *, max_trees: int = 4, **options: Any
) -> "SearchStrategy[Forest]":
    """From one to `max_trees` of `trees`, which takes the other arguments."""
    return _forests(trees(min_children, max_children, **options), max_trees)


def forests_for(cell: Cell | type[Cell], *, max_trees: int = 4, max_leaves: int = 10) -> "SearchStrategy[Forest]":
    """Forests with every kind of node that the cell takes, and no other."""
    cell = instance_of(cell)
    inner = dict(inner_kinds(recordings(cell, downward=not folds(cell))[-1]))
    return _forests(_trees(list(inner.items()), _WORDS, (None,), max_leaves), max_trees)


def widths() -> "SearchStrategy[int]":
    """Widths below, at and above the lengths of the kernels' vectors."""
    return _hypothesis().sampled_from([1, 3, 7, 8, 9, 17, 25])


def seeds() -> "SearchStrategy[int]":
    """A seed for a random generator."""
    return _hypothesis().integers(0, 2**16)


def _trees(inner: Sequence[tuple[int, bool]], words: Sequence[Any], labels: Sequence[Any], max_leaves: int) -> Any:
    """`inner` has each number of children that is allowed, and whether such a node may have a word."""
    st = _hypothesis()
    label, word = st.sampled_from(labels), st.sampled_from(words)

    def parents(subtrees: Any) -> Any:
        return st.one_of(
            st.builds(Tree, label, word if worded else st.none(), st.tuples(*[subtrees] * children))
            for children, worded in inner
        )

    leaves = st.builds(Tree, label, word)
    return st.recursive(leaves, parents, max_leaves=max_leaves) if inner else leaves


def _forests(of_trees: Any, max_trees: int) -> Any:
    return _hypothesis().lists(of_trees, min_size=1, max_size=max_trees).map(Forest)
