"""Pointer networks (Vinyals, Fortunato and Jaitly, 2015)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ...trees.inputs.sequences import PointerExamples, Runs
from ..base.recipes import Recipe
from .base import ADAM, Decoded, Examples, check_sizes, task_of
from .pointer_network import PointingNetwork
from .searching import SearchingModel


@dataclass(repr=False, eq=False, kw_only=True)
class PointerNetwork(SearchingModel):
    """From a sequence of vectors to a sequence of positions in it. SearchingModel lists the other settings.

    constraint          What every output obeys: none, distinct, permutation, cycle or tour.
    hidden              The width of the hidden layers that embed each vector; 0 for none.

    `hidden_layers`, `activation` and `dropout` describe those layers too.

    >>> model = PointerNetwork(verbose=False).fit([[3, 1, 2], [5, 9]], [[1, 2, 0], [0, 1]])
    >>> model.predict([[3, 1, 2]])
    [[1, 2, 0]]
    """

    constraint: str = "none"
    _usual = replace(ADAM, hidden=64, activation="relu", batch_size=64)

    def fit(self, inputs: Any, y: Any = None, *, dev: Any = None, dev_y: Any = None) -> Self:
        """Train from scratch on `PointerExamples`, or on inputs (length, features) and their lists of positions `y`."""
        self._check_dev(dev, dev_y)
        train, recipe, rng = _with_targets(inputs, y), self._recipe(), self._generator()
        columns = train.inputs.values.T  # the spread of a constant one would be its mean's rounding error
        layout = {
            "constraint": self.constraint,
            "mean": [float(column.mean(dtype=float)) for column in columns],
            "spread": [(np.ptp(column) and float(column.std(dtype=float))) or 1.0 for column in columns],
            "longest": int(_targets(train).sizes.max()),
        }
        network, held = PointingNetwork(recipe, layout, rng), None if dev is None else _with_targets(dev, dev_y)
        task = task_of(
            _examples(network, train), None if held is None else _examples(network, held), lambda: self.score(held), rng
        )
        self._train(network, task, rng)
        return self

    def predict(self, inputs: Any) -> list[list[int]]:
        """For each input, the positions that the model points to before END."""
        return self._outputs(self.decode(inputs))

    def decode(self, inputs: Any) -> Decoded:
        """The same, with each output's log-probability and whether it ended within `max_size` steps."""
        network, examples = self.network_, inputs if isinstance(inputs, PointerExamples) else PointerExamples(inputs)
        runs = _checked_inputs(network, examples)
        return self._searched(lambda group, *rest: network.search(runs.take(group), *rest), runs.sizes, runs.sizes)

    def evaluate(self, inputs: Any, y: Any = None) -> dict[str, float]:
        """The share of outputs that equal their targets, and of those that ended within `max_size`."""
        examples = _with_targets(inputs, y)
        return self._scores(self.decode(examples), [target.tolist() for target in _targets(examples).each()])

    @property
    def n_features_in_(self) -> int:
        return len(self.network_.layout["mean"])

    def _rebuild(self, description: dict[str, Any], cell: Any) -> None:
        recipe = Recipe(**description["recipe"])
        self.network_ = PointingNetwork(recipe, description["network"], np.random.default_rng(0))


def _with_targets(inputs: Any, y: Any) -> PointerExamples:
    if y is None and isinstance(inputs, list) and inputs and all(type(p) is tuple and len(p) == 2 for p in inputs):
        inputs, y = zip(*inputs, strict=True)  # as scikit-learn's splitters hand them on
    examples = inputs if isinstance(inputs, PointerExamples) else PointerExamples(inputs)
    if y is not None:
        examples = PointerExamples(examples.inputs, y, examples.origins)
    if not len(examples):
        raise InputError("there are no examples")
    check_sizes(_targets(examples).sizes, examples.locate, "target", "positions", least=0)
    return examples


def _targets(examples: PointerExamples) -> Runs:
    if examples.targets is None:
        raise InputError(f"{examples.locate(0)} has no target")
    return examples.targets


def _checked_inputs(network: PointingNetwork, examples: PointerExamples) -> Runs:
    check_sizes(examples.inputs.sizes, examples.locate, "input", "items")
    if len(examples) and (found := examples.inputs.values.shape[1]) != (wanted := len(network.layout["mean"])):
        raise InputError(f"{examples.locate(0)}: the input has {found} features, and the model was trained on {wanted}")
    return examples.inputs


def _examples(network: PointingNetwork, given: PointerExamples) -> Examples:
    inputs, targets, constraint = _checked_inputs(network, given), _targets(given), network.constraint
    examples = Examples(
        inputs.sizes,
        targets.sizes,
        lambda group, rng: network.losses(inputs.take(group), targets.take(group), rng),
        [*inputs, *targets],
    )
    for group in examples.groups(np.arange(len(given))) if constraint.distinct else ():
        sizes = examples.sizes[group]
        ended = targets.take(group).ended(sizes)
        allowed = constraint.along(ended, sizes, sizes.max() + 1)[np.arange(len(ended.values)), ended.values]
        if not allowed.all():
            raise InputError(
                f"{given.locate(group[ended.owners()[allowed.argmin()]])}: the target breaks the constraint "
                f"{network.layout['constraint']}, which is {constraint.meaning}"
            )
    return examples
