"""The settings and the steps of training that all models share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..autodiff.arrays import check_device
from ..errors import InputError
from ..training.loop import Loop, Task
from ..training.progress import Progress
from .estimator import Estimator
from .network import Network

_LEAST_STEPS, _MOST_STRETCH = 600, 10


@dataclass(repr=False, eq=False, kw_only=True)
class Trainable(Estimator):
    """A setting left at None takes the default for the cell and the task.

    dim                 The width of a node's vector.
    batch_size          Examples in a training step.
    epochs              The most passes over the training set.
    patience            Stop after this many epochs with no better dev score.
    averaging           Keep a running average of the weights, in which the earlier epochs have this share.
    optimizer           sgd, adagrad or adam.
    learning_rate       Of the cell and the head.
    learning_rates      Rates of single weights, by name; 0 freezes one.
    decay               Multiply all learning rates by this after each epoch.
    l2                  Weight decay of the cell and the head.
    clip                The largest norm of a step's gradients.
    hidden              The width of the head's hidden layers; 0 for none.
    hidden_layers       How many of them there are.
    activation          Of the hidden layers: tanh, sigmoid or relu.
    dropout             The rate of dropout before each layer of the head.
    device              Where to run: cpu or cuda.
    random_state        The seed, or None for a fresh one.
    verbose             Report progress on standard error.
    """

    dim: int | None = None
    batch_size: int | None = None
    epochs: int | None = None
    patience: int | None = None
    averaging: float | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    learning_rates: Mapping[str, float] | None = None
    decay: float | None = None
    l2: float | None = None
    clip: float | None = None
    hidden: int | None = None
    hidden_layers: int | None = None
    activation: str | None = None
    dropout: float | None = None
    device: str = "cpu"
    random_state: int | None = 0
    verbose: bool = True

    @staticmethod
    def _check_dev(dev: Any, dev_y: Any) -> None:
        if dev is None and dev_y is not None:
            raise InputError("dev_y holds the targets of dev, and there is no dev")

    def _generator(self) -> np.random.Generator:
        check_device(self.device)
        try:
            return np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise InputError(
                f"random_state must be a whole number, at least 0, or None, not {self.random_state!r}"
            ) from None

    def _train(self, network: Network, task: Task, rng: np.random.Generator, **fitted: Any) -> None:
        """Run the loop. The attributes in `fitted`, and `network_`, are set first, so that validation can use them."""
        recipe, optimizers = network.recipe, network.optimizers(self.learning_rates)
        # The defaults count epochs of a treebank, and those of a small set hold too few steps to learn from.
        steps = recipe.epochs * math.ceil(task.examples / recipe.batch_size)
        stretch = 1 if self.epochs else min(math.ceil(_LEAST_STEPS / steps), _MOST_STRETCH)
        patience = (self.patience or recipe.patience * stretch) if task.validate else None
        loop = Loop(
            optimizers,
            recipe.epochs * stretch,
            recipe.batch_size,
            patience,
            recipe.clip,
            rng,
            Progress(self.verbose),
            recipe.decay if self.decay is not None else recipe.decay ** (1 / stretch),
            recipe.averaging,
        )
        with self._fitting(loop, network_=network, **fitted):
            loop.run(task)
