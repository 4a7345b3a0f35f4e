"""Tree-to-tree translation (Chen, Liu and Song, 2018)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...autodiff import Tensor
from ...errors import InputError
from ...structure.dropout import uniform
from ...trees import Forest, TreePairs, as_forest
from ...trees.forest import Trees
from ...trees.inputs.pairs import as_pairs
from ...trees.shape import offsets_of, ranges
from ..base.recipes import Recipe
from .base import Decoded, DecodingModel, Examples, check_sizes, groups_of_like_size, hiding_chances, task_of
from .symbols import Sources, Targets, symbols_of
from .translation_network import TranslationNetwork

_GROWTH = 8  # however small its sources, a group has room for trees that all grow to their limit


@dataclass(repr=False, eq=False, kw_only=True)
class TreeTranslator(DecodingModel):
    """From a tree to a tree. A node's symbol is its word, label and category together. DecodingModel has more settings.

    attention           Attend to the source tree, and feed the result to the children.
    moves               Let attention move along the source tree from where the parent's was.
    word_dim            The width of a word vector.
    word_dropout        A word seen n times counts as unknown with probability a / (a + n); this is a.

    >>> import rvnn_core as rv
    >>> sources, targets = rv.parse_expressions(["(+ a b)", "(- a)"]), rv.parse_expressions(["(add a b)", "(neg a)"])
    >>> model = TreeTranslator(word_dropout=0, verbose=False).fit(sources, targets)
    >>> rv.format_expressions(model.predict(sources))
    ['(add a b)', '(neg a)']
    """

    attention: bool = True
    moves: bool = True
    word_dim: int | None = None
    word_dropout: float | None = None

    def fit(self, pairs: Any, y: Trees | None = None, *, dev: Any = None, dev_y: Trees | None = None) -> Self:
        """Train from scratch on (source, target) pairs, or on sources and their targets `y`."""
        self._check_dev(dev, dev_y)
        pairs, recipe, rng = _checked_pairs(pairs, y), self._recipe(), self._generator()
        layout = {
            "sources": symbols_of(pairs.first)[1],
            "targets": symbols_of(pairs.second)[1],
            "attention": bool(self.attention),
            "moves": bool(self.attention and self.moves),
            "longest": int(np.diff(pairs.second.offsets).max()),
        }
        network, held = TranslationNetwork(recipe, layout, rng), None if dev is None else _checked_pairs(dev, dev_y)
        task = task_of(
            _examples(network, pairs), None if held is None else _examples(network, held), lambda: self.score(held), rng
        )
        self._train(network, task, rng)
        return self

    def predict(self, trees: Trees | TreePairs) -> Forest:
        """The translation of each tree, decoded greedily."""
        return self._outputs(self.decode(trees))

    def decode(self, trees: Trees | TreePairs) -> Decoded:
        """The same, with each one's log-probability and whether it ended within `max_size` nodes."""
        network, forest = self.network_, trees.first if isinstance(trees, TreePairs) else as_forest(trees)
        if not len(forest):
            return Decoded(forest, np.zeros(0), np.zeros(0, bool))
        sizes = np.diff(forest.offsets)
        check_sizes(sizes, lambda tree: forest.origins[tree] or f"tree {tree}", "source", "nodes")
        sources, limits = Sources.of(forest, network.source_symbols), self._limits(sizes, network.layout["longest"])
        groups = list(groups_of_like_size(sizes, np.maximum(sizes, limits // _GROWTH)))
        grown = [network.grow(sources.take(group), limits[group]) for group in groups]
        _, arity, ids, scores, finished = map(np.concatenate, zip(*grown, strict=True))
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in grown]))
        back = np.argsort(np.concatenate(groups))
        return Decoded(network.target_symbols.forest(offsets, arity, ids)[back], scores[back], finished[back])

    def evaluate(self, pairs: Any, y: Trees | None = None) -> dict[str, float]:
        """The share of translations that are exactly right, and of those that ended within `max_size`."""
        pairs, symbols = _checked_pairs(pairs, y), self.network_.target_symbols
        (found, _, finished), wanted = self.decode(pairs.first), pairs.second
        sizes = np.diff(wanted.offsets)
        trees = np.flatnonzero(finished & (np.diff(found.offsets) == sizes))
        ours, theirs = (ranges(forest.offsets[trees], sizes[trees]) for forest in (found, wanted))
        differs = symbols.encode(found)[ours] != symbols.encode(wanted)[theirs]
        wrong = np.unique(np.repeat(trees, sizes[trees])[differs | (found.arity[ours] != wanted.arity[theirs])])
        return {"accuracy": (len(trees) - len(wrong)) / len(pairs), "finished": float(finished.mean())}

    def _rebuild(self, description: dict[str, Any], cell: Any) -> None:
        recipe = Recipe(**description["recipe"])
        self.network_ = TranslationNetwork(recipe, description["network"], np.random.default_rng(0))


def _checked_pairs(given: Any, y: Trees | None) -> TreePairs:
    pairs = as_pairs(given) if y is None else TreePairs(given, as_forest(y))
    if not len(pairs):
        raise InputError("there are no pairs of trees")
    for what, forest in ("source", pairs.first), ("target", pairs.second):
        check_sizes(np.diff(forest.offsets), pairs.locate, what, "nodes")
    return pairs


def _examples(network: TranslationNetwork, pairs: TreePairs) -> Examples:
    sources, targets = Sources.of(pairs.first, network.source_symbols), Targets.of(pairs.second, network.target_symbols)
    chances = hiding_chances(np.bincount(sources.ids), network.recipe.word_dropout)

    def losses(trees: np.ndarray, rng: np.random.Generator | None) -> Tensor:
        batch = sources.take(trees)
        if rng is not None:
            batch.ids[uniform(batch.ids.shape, rng) < chances[batch.ids]] = 0
        return network.losses(batch, targets.take(trees), rng)

    data, symbols = [pairs.first, pairs.second], len(network.target_symbols)
    return Examples(np.diff(pairs.first.offsets), np.diff(pairs.second.offsets), losses, data, symbols)
