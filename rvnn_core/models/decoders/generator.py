"""The pointer-generator (See, Liu and Manning, 2017)."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ...structure.cell import checked_count
from ...trees.inputs.sequences import WordPairs
from ..base.recipes import Recipe
from .base import ADAM, Decoded, Examples, check_sizes, hiding_chances, task_of
from .copy_network import Batch, CopyingNetwork
from .searching import SearchingModel

_LEAST_EXAMPLES = 3  # a rarer word is left to be copied


@dataclass(repr=False, eq=False, kw_only=True)
class PointerGenerator(SearchingModel):
    """From words to words, each generated or copied from the source. SearchingModel has more settings.

    copy                Mix pointing at the source with the vocabulary, through a gate.
    max_words           The most words in the vocabulary.
    word_dropout        A word seen n times counts as unknown with probability a / (a + n); this is a.

    >>> names = "Ada Bo Cy Di Ed Flo".split()
    >>> model = PointerGenerator(verbose=False).fit([(f"I am {name}", f"hello {name}") for name in names])
    >>> model.predict(["I am Zed"])
    [['hello', 'Zed']]
    """

    copy: bool = True
    max_words: int = 50_000
    word_dropout: float | None = None
    _usual = replace(ADAM, word_dropout=4.0)

    def fit(self, pairs: Any, y: Any = None, *, dev: Any = None, dev_y: Any = None) -> Self:
        """Train from scratch on (source, target) pairs, or on sources and their targets `y`.

        Each is a list of words, or a string, which is cut at white space.
        """
        self._check_dev(dev, dev_y)
        train, recipe, rng = _with_targets(pairs, y), self._recipe(), self._generator()
        layout = {"words": self._vocabulary(train), "copy": bool(self.copy), "longest": max(map(len, train.targets))}
        network, held = CopyingNetwork(recipe, layout, rng), None if dev is None else _with_targets(dev, dev_y)
        task = task_of(
            _examples(network, train), None if held is None else _examples(network, held), lambda: self.score(held), rng
        )
        self._train(network, task, rng)
        return self

    def predict(self, sources: Any) -> list[list[str]]:
        """The words of each output. `<unk>` stands for one that the model could neither generate nor copy."""
        return self._outputs(self.decode(sources))

    def decode(self, sources: Any) -> Decoded:
        """The same, with each output's log-probability and whether it ended within `max_size` words."""
        network, given = self.network_, sources if isinstance(sources, WordPairs) else WordPairs(sources)
        sizes = np.array(list(map(len, given.sources)), int)
        check_sizes(sizes, given.locate, "source", "words")
        runs = network.choices(given.sources, [[]] * len(given)).sources
        choices = sizes + len(network.words) // 4  # a score for a word costs less than one for a position
        found = self._searched(lambda group, *rest: network.search(runs.take(group), *rest), sizes, choices)
        return found._replace(outputs=list(map(network.spelled, found.outputs, given.sources)))

    def evaluate(self, pairs: Any, y: Any = None) -> dict[str, float]:
        """The share of outputs that equal their targets, and of those that ended within `max_size`."""
        given = _with_targets(pairs, y)
        return self._scores(self.decode(given), given.targets)

    def _vocabulary(self, pairs: WordPairs) -> list[str]:
        """The words of several examples, and those that cannot be copied; the commonest first."""
        counts, needed = Counter[str](), set()
        for source, target in pairs:
            counts.update(dict.fromkeys(source + target, 1))
            needed |= set(target).difference(source if self.copy else ())
        kept = [word for word, count in counts.most_common() if count >= _LEAST_EXAMPLES or word in needed]
        return kept[: checked_count("max_words", self.max_words)]

    def _rebuild(self, description: dict[str, Any], cell: Any) -> None:
        recipe = Recipe(**description["recipe"])
        self.network_ = CopyingNetwork(recipe, description["network"], np.random.default_rng(0))


def _with_targets(given: Any, y: Any) -> WordPairs:
    pairs = WordPairs.of(given) if y is None else WordPairs(given, y)
    if not pairs.targets:
        raise InputError(f"{pairs.locate(0)} has no target" if len(pairs) else "there are no examples")
    for what, column, least in ("source", pairs.sources, 1), ("target", pairs.targets, 0):
        check_sizes(np.array(list(map(len, column))), pairs.locate, what, "words", least)
    return pairs


def _examples(network: CopyingNetwork, pairs: WordPairs) -> Examples:
    sources, targets = network.choices(pairs.sources, pairs.targets)
    counts = np.bincount(np.concatenate([sources.values, targets.values]), minlength=len(network.words))
    hiding = hiding_chances(counts[: len(network.words)], network.recipe.word_dropout)
    return Examples(
        sources.sizes,
        targets.sizes,
        lambda group, rng: network.losses(Batch(sources.take(group), targets.take(group)), rng, hiding),
        [pairs.sources, pairs.targets],
        len(network.words),
    )
