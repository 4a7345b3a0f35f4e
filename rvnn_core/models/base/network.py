"""What the training loop needs of a model's weights."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np

from ...autodiff import Module, Parameter
from ...errors import InputError
from ...training import OPTIMIZERS, Optimizer
from .layers import FeedForward
from .recipes import Recipe


class Network(Module):
    """All of a model's weights. Those in `word_tables` learn by the recipe's settings for words."""

    recipe: Recipe

    @property
    def dtype(self) -> np.dtype:
        return next((weight.dtype for weight in self.parameters()), np.dtype(np.float32))

    def word_tables(self) -> list[Parameter]:
        return []

    def feed_forward(self, inputs: int, outputs: int, rng: np.random.Generator | None = None) -> FeedForward:
        """Layers for a head, as the recipe has them."""
        recipe = self.recipe
        widths = [inputs, *[recipe.hidden] * (recipe.hidden_layers if recipe.hidden else 0), outputs]
        return FeedForward(widths, recipe.activation, recipe.dropout, self.dtype, np.random.default_rng(rng))

    def optimizers(self, rates: Mapping[str, float] | None) -> list[Optimizer]:
        """`rates` overrides the learning rate of weights by name."""
        named, recipe = self.named_parameters(), self.recipe
        if not isinstance(rates, Mapping | None):
            raise InputError(f"learning_rates must be a dict from weights' names to rates, not {rates!r}")
        for name, rate in (rates or {}).items():
            if name not in named:
                raise InputError(f"learning_rates names {name!r}, but the weights are {', '.join(named)}")
            if not (isinstance(rate, Real) and 0 <= rate < math.inf):
                raise InputError(f"the learning rate of {name} must be a finite number, not negative, not {rate!r}")
        groups: dict[str, Optimizer] = {}
        for name, weight in named.items():
            kind, rate, l2 = recipe.optimizer, recipe.learning_rate, recipe.l2
            if any(weight is table for table in self.word_tables()):
                kind, rate, l2 = recipe.word_optimizer, recipe.word_learning_rate, recipe.word_l2
            if rates and name in rates:
                rate, weight.rate_scale = rates[name], 1.0
            weight.requires_grad &= rate != 0 and weight.size > 0
            if weight.requires_grad:
                groups.setdefault(kind, OPTIMIZERS[kind]([])).add([weight], rate, l2)
        if not groups:
            raise InputError("every weight is frozen or has a learning rate of 0, so there is nothing to train")
        return list(groups.values())
