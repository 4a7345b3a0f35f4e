"""What a classifier or a regressor computes from a node's state. Each method is recorded and compiled with the cell."""

from typing import Any

import numpy as np

from ...autodiff import Module, Tensor, exp, log, log_softmax, relu, sigmoid, softmax, stop_gradient
from ...training import cross_entropy
from ..encoding.encoder import Encoder


class Readout(Module):
    def __init__(self, network: Encoder, outputs: int, rng: np.random.Generator | None = None) -> None:
        self.read, self.layers = network.output, network.feed_forward(network.cell.dim, outputs, rng)

    def logits(self, state: Any) -> Tensor:
        return self.layers(self.read(state))

    def loss(self, state: Any, target: Tensor) -> Tensor:
        raise NotImplementedError

    def weighted_loss(self, state: Any, target: Tensor) -> Tensor:
        """The target's last number is its weight."""
        return target[-1] * self.loss(state, target[:-1])


class SoftmaxHead(Readout):
    def probabilities(self, state: Any) -> Tensor:
        return softmax(self.logits(state))

    def log_probabilities(self, state: Any) -> Tensor:
        return log_softmax(self.logits(state))

    def loss(self, state: Any, target: Tensor) -> Tensor:
        """The target is a class number or a distribution."""
        return cross_entropy(self.logits(state), target[0] if target.shape == (1,) else target)


class SigmoidHead(Readout):
    """A yes or no for each class."""

    def probabilities(self, state: Any) -> Tensor:
        return sigmoid(self.logits(state))

    def loss(self, state: Any, target: Tensor) -> Tensor:
        z = self.logits(state)
        top = stop_gradient(relu(z))  # log(1 + exp(z)), shifted so that it cannot overflow
        return (top + log(exp(-top) + exp(z - top)) - target * z).sum()


class SquaredErrorHead(Readout):
    def loss(self, state: Any, target: Tensor) -> Tensor:
        return ((self.logits(state) - target) ** 2).sum()


class AbsoluteErrorHead(Readout):
    def loss(self, state: Any, target: Tensor) -> Tensor:
        return abs(self.logits(state) - target).sum()
