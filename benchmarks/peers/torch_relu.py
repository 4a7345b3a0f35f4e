"""PyTorch's simple and gated cells with words at the leaves. An inner node's u is constant, so it is a bias."""

from typing import Any

import numpy as np
import torch
from torch import nn

from .torch_levels import States
from .torch_matrices import Classifier
from .workload import RELU_RATE_SCALE


class Simple(Classifier):
    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d, d)
        self.u, self.h = nn.Linear(d, d), nn.Linear(3 * d, d)

    @property
    def rate_scales(self) -> dict[str, float]:
        return {name: RELU_RATE_SCALE for name, _ in self.named_parameters()}

    def level(self, children: np.ndarray, pairs: np.ndarray) -> tuple[torch.Tensor]:
        return (torch.tensor(children.ravel()),)

    def leaf(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [self.u(x).relu_()]

    def without_u(self, layer: nn.Linear) -> tuple[torch.Tensor, torch.Tensor]:
        """The bias and the transposed weight for the rest of the layer's input."""
        rest, of_u = layer.weight.split([layer.in_features - self.d, self.d], 1)
        return torch.addmv(layer.bias, of_u, self.u.bias.relu()), rest.T

    def fold(self, *batch: Any) -> States:
        self.layers = [self.without_u(layer) for layer in self.reading_u()]
        return super().fold(*batch)

    def reading_u(self) -> list[nn.Linear]:
        return [self.h]

    def affine(self, layer: int, x: torch.Tensor) -> torch.Tensor:
        bias, weight = self.layers[layer]
        return torch.addmm(bias, x, weight)

    def compose(self, states: States, children: torch.Tensor) -> list[torch.Tensor]:
        return [self.affine(0, states.read(0, children).view(-1, 2 * self.d)).relu_()]


class Gated(Simple):
    def __init__(self, words: int, d: int) -> None:
        super().__init__(words, d)
        self.r, self.z = nn.Linear(3 * d, 3 * d), nn.Linear(4 * d, 4 * d)

    def reading_u(self) -> list[nn.Linear]:
        return [self.r, self.z]

    def compose(self, states: States, children: torch.Tensor) -> list[torch.Tensor]:
        x = states.read(0, children).view(-1, 2 * self.d)
        v = torch.cat([x, self.u.bias.relu().expand(len(x), -1)], 1)
        choices = torch.cat([self.h(self.affine(0, x).sigmoid_() * v).relu_(), v], 1)
        z = self.affine(1, choices[:, : 3 * self.d]).view(-1, 4, self.d).softmax(1)
        return [(z * choices.view(-1, 4, self.d)).sum(1)]


WAYS = {"simple": [Simple], "gated": [Gated]}
