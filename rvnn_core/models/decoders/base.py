"""What the models that decode share: limits, batches of like sizes, and saving."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...autodiff import Tensor, concat
from ...errors import InputError
from ...structure.cell import checked_count
from ...structure.unshared import unshared
from ...training.loop import Task
from ...training.progress import Progress
from ..base.recipes import Recipe, recipe_for
from ..base.trainable import Trainable

MAX_SIZE = 4096  # of one input or target: attention costs their product
_SCORES_AT_ONCE = 1 << 20
_ROWS_AT_ONCE = 1 << 14
_SCORES_IN_A_NODE = 256  # take about as much memory in training

ADAM = Recipe(
    dim=64,
    batch_size=16,
    epochs=10,
    optimizer="adam",
    learning_rate=0.005,
    decay=0.7,
    l2=0.0,
    clip=5.0,
    word_dim=32,
    word_optimizer="adam",
    word_learning_rate=0.005,
    word_std=1.0,
)


class Decoded(NamedTuple):
    """What `decode` returns: one entry for each input."""

    outputs: Any
    log_probabilities: np.ndarray
    finished: np.ndarray  # False where the size limit cut the output off


@dataclass(repr=False, eq=False, kw_only=True)
class DecodingModel(Trainable):
    """Trainable lists the other settings.

    max_size            The most nodes or steps in an output; by default twice the input's or any training target's.
    """

    max_size: int | None = None
    _usual: ClassVar[Recipe] = ADAM

    def score(self, examples: Any, /, y: Any = None) -> float:
        """The share of outputs that are exactly right."""
        return self.evaluate(examples, y)["accuracy"]

    def evaluate(self, examples: Any, /, y: Any = None) -> dict[str, float]:
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        self._limits(np.zeros(0, int), 0)  # so that a bad one is refused before training
        settings = dict(vars(self))
        if self.optimizer or self.learning_rate is not None:  # words learn as the other weights do
            settings |= {"word_optimizer": self.optimizer, "word_learning_rate": self.learning_rate}
        return recipe_for(self._usual, settings)

    def _limits(self, sizes: np.ndarray, longest_target: int) -> np.ndarray:
        if self.max_size is None:
            return 2 * np.maximum(sizes, longest_target)
        return np.full(len(sizes), checked_count("max_size", self.max_size))

    def _outputs(self, decoded: Decoded) -> Any:
        if cut := int((~decoded.finished).sum()):
            Progress(self.verbose).say(f"{cut:,} of {len(decoded.finished):,} outputs were cut off at max_size")
        return decoded.outputs

    def _describe(self) -> dict[str, Any]:
        return {"recipe": asdict(self.network_.recipe), "network": self.network_.layout}


def check_sizes(sizes: np.ndarray, locate: Callable[[int], str], what: str, unit: str, least: int = 1) -> None:
    for example in np.flatnonzero((sizes < least) | (sizes > MAX_SIZE))[:1].tolist():
        problem = f"has {sizes[example]:,} {unit}, and the limit is {MAX_SIZE:,}" if sizes[example] else "is empty"
        raise InputError(f"{locate(example)}: the {what} {problem}")


def hiding_chances(counts: np.ndarray, strength: float) -> np.ndarray:
    """How often training shows each word as unknown, so that the unknown vector learns from the rare ones."""
    return strength / (strength + np.maximum(counts, 1))


def groups_of_like_size(widths: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Examples to run together. Each of their `rows` has a score for the widest of their `widths`."""
    order = np.argsort(widths, kind="stable")
    widths, before, start = widths[order], np.append(0, rows[order].cumsum()), 0
    while start < len(order):
        total = before[start + 1 : start + 1 + _ROWS_AT_ONCE] - before[start]
        fits = (total <= _ROWS_AT_ONCE) & (total * widths[start : start + len(total)] <= _SCORES_AT_ONCE)
        end = start + max(1, int(fits.sum()))
        yield order[start:end]
        start = end


class Examples(NamedTuple):
    """A set to train or validate on. `losses` takes some examples' numbers, and a generator while training."""

    sizes: np.ndarray
    target_sizes: np.ndarray
    losses: Callable[[np.ndarray, np.random.Generator | None], Tensor]
    data: Any
    words: int = 0  # that each step of a target scores, besides the input's positions

    def nodes(self) -> np.ndarray:
        """For `Task.sizes`. Scores count too, as their number grows with the product of the two sizes."""
        return self.sizes + self.target_sizes * (1 + (self.sizes + self.words) // _SCORES_IN_A_NODE)

    def groups(self, chosen: np.ndarray) -> list[np.ndarray]:
        sizes = self.sizes[chosen]
        return [chosen[group] for group in groups_of_like_size(sizes, sizes + self.target_sizes[chosen])]

    def mean_loss(self) -> float:
        groups = self.groups(np.arange(len(self.sizes)))
        return float(sum(self.losses(group, None).numpy().sum(dtype=float) for group in groups)) / len(self.sizes)


def task_of(train: Examples, dev: Examples | None, dev_accuracy: Callable[[], float], rng: np.random.Generator) -> Task:
    """The loss picks the epoch, as exact matches can stay at 0 or 1 while a model improves."""

    def batches(groups: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        return map(train.groups, groups)

    def losses(groups: list[np.ndarray]) -> Tensor:
        first = train.losses(groups[0], rng)
        if len(groups) == 1:
            return first
        with unshared(rng) as own:
            return concat(first, *(train.losses(group, own) for group in groups[1:]))

    task = Task(len(train.sizes), batches, losses, lower_is_better=True)
    task.data, task.sizes = [train.data, dev and dev.data], train.nodes()
    if dev is not None:
        task.validate = lambda: {"loss": dev.mean_loss(), "accuracy": dev_accuracy()}
    return task
