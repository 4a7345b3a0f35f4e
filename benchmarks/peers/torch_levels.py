"""What the PyTorch peers share: states kept level by level, and the optimiser's step."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from .workload import RATE


class Gather(torch.autograd.Function):
    """Read child states; their gradients go straight to `grads`, so a level costs only its own rows."""

    @staticmethod
    def forward(ctx: Any, after: torch.Tensor, states: torch.Tensor, grads: torch.Tensor, rows: torch.Tensor) -> Any:
        ctx.grads, ctx.rows = grads, rows
        return states.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        ctx.grads.index_add_(0, ctx.rows, grad)
        return grad.new_zeros(()), None, None, None


class Store(torch.autograd.Function):
    """Write a level's states; returns a token that orders the levels for the backward pass."""

    @staticmethod
    def forward(ctx: Any, level: torch.Tensor, states: torch.Tensor, grads: torch.Tensor, start: int) -> Any:
        ctx.grad = grads[start : start + len(level)]
        states[start : start + len(level)] = level
        return level.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: torch.Tensor) -> Any:
        return ctx.grad, None, None, None


class States:
    """One buffer for each part of the state, filled from the leaves up."""

    def __init__(self, rows: int, leaves: Sequence[torch.Tensor]) -> None:
        self.parts = [part.new_empty(rows, *part.shape[1:]) for part in leaves]
        self.grads = [torch.zeros_like(part) for part in self.parts] if torch.is_grad_enabled() else []
        self.filled = 0
        self.append(leaves)

    def read(self, part: int, rows: torch.Tensor) -> torch.Tensor:
        if self.grads:
            return Gather.apply(self.token, self.parts[part], self.grads[part], rows)
        return self.parts[part].index_select(0, rows)

    def append(self, level: Sequence[torch.Tensor]) -> None:
        start, self.filled = self.filled, self.filled + len(level[0])
        if self.grads:
            first, *others = (Store.apply(*three, start) for three in zip(level, self.parts, self.grads, strict=True))
            self.token = sum(others, first)
        else:
            for values, part in zip(level, self.parts, strict=True):
                part[start : self.filled] = values


def word_table(words: int, width: int) -> nn.Embedding:
    table = nn.Embedding(words, width, sparse=True)
    nn.init.normal_(table.weight, std=0.1)
    return table


def start_at_the_mean(weight: torch.Tensor) -> None:
    """[I I] / 2 and a little noise, for a weight of shape (..., d, 2d)."""
    with torch.no_grad():
        weight.normal_(std=0.01).add_(torch.eye(weight.shape[-2]).repeat(1, 2) / 2)


def stepper(model: nn.Module, batch_size: int) -> Callable[[Any], float]:
    """`model.predict(batch)`, or a step on `model.loss(batch)`. AdaGrad is fused, where gradients are dense."""
    if not torch.is_grad_enabled():
        return model.predict
    named, scales = dict(model.named_parameters()), getattr(model, "rate_scales", {})
    words = named.pop("embed.weight", None)
    groups: dict[float, list[nn.Parameter]] = {}
    for name, weight in named.items():
        groups.setdefault(RATE * scales.get(name, 1), []).append(weight)
    eps = 1e-3 * batch_size  # on a summed loss, this takes the same steps as 1e-3 does on the mean
    optimizers = [torch.optim.Adagrad([{"params": g, "lr": rate} for rate, g in groups.items()], eps=eps, fused=True)]
    optimizers += [] if words is None else [torch.optim.Adagrad([words], RATE, eps=eps)]

    def step(batch: Any) -> float:
        loss = model.loss(batch)
        model.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        return loss.item()

    return step
