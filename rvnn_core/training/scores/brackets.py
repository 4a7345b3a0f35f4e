"""Bracket precision, recall and F1, by the rules of evalb's COLLINS.prm (Sekine and Collins)."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import Forest, as_forest, shape
from ...trees.forest import Trees
from ...trees.formats.tags import TRACE, without_function_tags

PUNCTUATION = (",", ":", ".", "``", "''")
WRAPPERS = ("TOP", "ROOT")
_SAME = {"PRT": "ADVP"}


class BracketCounts(NamedTuple):
    """One entry for each predicted tree."""

    gold: np.ndarray
    predicted: np.ndarray
    labelled: np.ndarray  # brackets that match in span and category
    unlabelled: np.ndarray  # in span

    def take(self, trees: np.ndarray) -> "BracketCounts":
        return BracketCounts(*(counts[trees] for counts in self))

    def scores(self) -> dict[str, float]:
        """Counts are pooled over the trees. With no bracket to find and none claimed, a score is 1."""
        gold, predicted, labelled, unlabelled = (int(counts.sum()) for counts in self)

        def share(part: int, whole: int) -> float:
            return part / whole if whole else float(gold == predicted)

        return {
            "labelled_f1": share(2 * labelled, gold + predicted),
            "labelled_precision": share(labelled, predicted),
            "labelled_recall": share(labelled, gold),
            "unlabelled_f1": share(2 * unlabelled, gold + predicted),
            "exact_match": float(np.mean(2 * self.labelled == self.gold + self.predicted)),
        }


def bracket_scores(gold: Trees, predicted: Trees, *, unscored: Collection[str] = WRAPPERS) -> dict[str, float]:
    """Labelled F1, precision and recall, unlabelled F1, and the share of trees with all brackets right.

    A bracket is an inner node's span and category; a node with no category matches another with none. As in evalb,
    function tags are ignored, PRT equals ADVP, repeated brackets match one to one, and traces and punctuation take
    no room. Punctuation is known by the gold tags, so a wrong tag never drops a sentence, as it does in evalb.
    Brackets of the categories in `unscored` are left out. COLLINS.prm has only TOP there, so it gives ROOT for free.

    >>> import rvnn_core as rv
    >>> gold = rv.parse_trees("(S (NP (DT a) (NN cat)) (VP (VBD sat)) (. .))", categories=True)
    >>> guess = rv.parse_trees("(S (DT a) (NP (NN cat)) (VP (VBD sat) (. .)))", categories=True)
    >>> round(bracket_scores(gold, guess)["labelled_f1"], 3)
    0.667
    """
    gold, predicted = as_forest(gold), as_forest(predicted)
    if len(gold) != len(predicted) or not len(gold):
        raise InputError(f"there are {len(predicted)} predicted trees for {len(gold)} gold trees; give one for each")
    return bracket_counts(gold, predicted, np.arange(len(gold)), unscored).scores()


def bracket_counts(
    gold: Forest, predicted: Forest, gold_of: np.ndarray, unscored: Collection[str] = WRAPPERS
) -> BracketCounts:
    """Predicted tree i is compared with gold tree `gold_of[i]`, so a sentence may have many candidates."""
    gold_words, words = _words(gold), _words(predicted)
    gold_before, before = shape.offsets_of(gold_words)[gold.offsets], shape.offsets_of(words)[predicted.offsets]
    wanted, found = np.diff(gold_before)[gold_of], np.diff(before)
    for tree in np.flatnonzero(wanted != found)[:1]:
        raise InputError(
            f"predicted tree {tree} has {found[tree]} words, but gold {gold.locate(gold.roots[gold_of[tree]])} "
            f"has {wanted[tree]}; both must be trees of the same words"
        )
    # Positions count the scored words of the whole gold forest, so they also tell its sentences apart.
    position = shape.offsets_of(~_has_category(gold, PUNCTUATION)[gold_words])
    codes: dict[str | None, int] = {}
    gold_tree, gold_span, gold_kind = _brackets(gold, position, gold_before[:-1], unscored, codes)
    tree, span, kind = _brackets(predicted, position, gold_before[gold_of], unscored, codes)
    size = len(predicted)
    return BracketCounts(
        np.bincount(gold_tree, minlength=len(gold))[gold_of],
        np.bincount(tree, minlength=size),
        _matches(gold_span * len(codes) + gold_kind, span * len(codes) + kind, tree, size),
        _matches(gold_span, span, tree, size),
    )


def _has_category(forest: Forest, names: Collection[str]) -> np.ndarray:
    return np.array([*(name in names for name in forest.category_names), False]).take(forest.categories)


def _words(forest: Forest) -> np.ndarray:
    return (forest.tokens >= 0) & ~_has_category(forest, [TRACE])


def _brackets(
    forest: Forest, position: np.ndarray, starts: np.ndarray, unscored: Collection[str], codes: dict[str | None, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bracket's tree, span and category, as numbers. `starts` has each tree's first word among the gold words."""
    plain = map(without_function_tags, forest.category_names)
    kinds = np.array([codes.setdefault(name and _SAME.get(name, name), len(codes)) for name in (*plain, None)])
    nodes = np.flatnonzero((forest.arity > 0) & ~_has_category(forest, unscored))
    tree, before = forest.offsets.searchsorted(nodes, "right") - 1, shape.offsets_of(_words(forest))
    shift = (starts - before[forest.offsets[:-1]])[tree]
    start = position[before[shape.first_leaves(forest.arity)[nodes]] + shift]
    width = position[before[nodes + 1] + shift] - start
    kept = width > 0
    return tree[kept], (start * len(position) + width)[kept], kinds[forest.categories[nodes[kept]]]


def _matches(gold: np.ndarray, predicted: np.ndarray, tree: np.ndarray, trees: int) -> np.ndarray:
    """For each tree, the size of the multiset of keys that it shares with `gold`."""
    keys, available = np.unique(gold, return_counts=True)
    if not len(keys):
        return np.zeros(trees, np.int64)
    place = np.minimum(keys.searchsorted(predicted), len(keys) - 1)
    uses, claimed = np.unique((tree * len(keys) + place)[keys[place] == predicted], return_counts=True)
    owner, key = np.divmod(uses, len(keys))
    return np.bincount(owner, np.minimum(claimed, available[key]), trees).astype(np.int64)
