"""Layers below a cell and above it."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ...autodiff import Module, Parameter, Tensor, linear, relu, sigmoid, tanh
from ...structure import dropout, fold
from ...structure.step import COPY
from ...trees.reshape import lone_nodes

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"tanh": tanh, "sigmoid": sigmoid, "relu": relu}


class FeedForward(Module):
    """Affine layers of these widths, with dropout before each. It runs on one node in a head, or on a batch."""

    def __init__(
        self, widths: list[int], activation: str, rate: float, dtype: np.dtype, rng: np.random.Generator
    ) -> None:
        self.activation, self.rate = ACTIVATIONS[activation], rate
        self.W = [Parameter(rng.uniform(-1, 1, (m, n)) / np.sqrt(n), dtype) for n, m in pairwise(widths)]
        self.b = [Parameter(np.zeros(m), dtype) for m in widths[1:]]

    def __call__(self, x: Tensor, rng: np.random.Generator | None = None) -> Tensor:
        """On a batch, `rng` turns dropout on."""
        for layer, (weight, bias) in enumerate(zip(self.W, self.b, strict=True)):
            x = linear(weight, dropout(self.activation(x) if layer else x, self.rate, rng)) + bias
        return x


def looked_up(table: Tensor, ids: np.ndarray) -> Tensor:
    """These rows of the table, or zeros for -1. Unlike `table[ids]`, it is compiled, and so is its gradient."""
    return fold(COPY, lone_nodes(len(ids)), table, ids)
