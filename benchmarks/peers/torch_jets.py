"""The QCD-aware recursive networks in PyTorch, with all the nodes of one height in a batch computed together."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from .torch_levels import States


class Batch(NamedTuple):
    """Nodes are in order of height, so each level is a run of rows, and the leaves are the first."""

    x: torch.Tensor
    sizes: list[int]
    children: list[torch.Tensor]  # for each level above the leaves: left, right, left, right, ...
    roots: torch.Tensor
    labels: torch.Tensor


def batch_of(arity: np.ndarray, x: np.ndarray, labels: np.ndarray) -> Batch:
    """From binary trees in post-order."""
    heights, children, stack = [0] * len(arity), [(0, 0)] * len(arity), []
    for node in range(len(arity)):
        if arity[node]:
            right, left = stack.pop(), stack.pop()
            heights[node], children[node] = 1 + max(heights[left], heights[right]), (left, right)
        stack.append(node)
    order, sizes = np.argsort(heights, kind="stable"), np.bincount(heights).tolist()
    rows = torch.from_numpy(order.argsort())
    levels = [level.ravel() for level in rows[torch.from_numpy(np.array(children)[order])].split(sizes)[1:]]
    return Batch(torch.from_numpy(x[order]), sizes, levels, rows[stack], torch.tensor(labels, dtype=torch.long))


class Tagger(nn.Module):
    """It starts from the weights of an rvnn model, so that the two can be checked against each other."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        cell = {name.removeprefix("cell."): torch.tensor(w) for name, w in weights.items() if name.startswith("cell.")}
        self.cell, self.gated, self.dim = nn.ParameterDict(cell), "W_z" in cell, len(cell["b_h"])
        self.W, self.b = (
            nn.ParameterList(torch.tensor(w) for name, w in weights.items() if name.startswith(f"head.layers.{kind}"))
            for kind in "Wb"
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        w, d = dict(self.cell.items()), self.dim
        u = F.linear(batch.x, w["W_u"], w["b_u"]).relu_()
        leaves, inner = u.split([batch.sizes[0], len(u) - batch.sizes[0]])
        if not self.gated:  # a node's own share does not wait for its children, so one product serves all levels
            W_children, W_own = w["W_h"].split([2 * d, d], 1)
            inner, W_children = F.linear(inner, W_own, w["b_h"]), W_children.T
        states = States(len(u), [leaves])
        for rows, own in zip(batch.children, inner.split(batch.sizes[1:]), strict=True):
            children = states.read(0, rows).view(-1, 2 * d)
            if self.gated:
                v = torch.cat([children, own], 1)
                new = F.linear(F.linear(v, w["W_r"], w["b_r"]).sigmoid_() * v, w["W_h"], w["b_h"]).relu_()
                choices = torch.cat([new, v], 1)
                z = F.linear(choices, w["W_z"], w["b_z"]).view(-1, 4, d).softmax(1)
                states.append([(z * choices.view(-1, 4, d)).sum(1)])
            else:
                states.append([torch.addmm(own, children, W_children).relu_()])
        h = states.read(0, batch.roots)
        for layer, (W, b) in enumerate(zip(self.W, self.b, strict=True)):
            h = F.linear(h.relu() if layer else h, W, b)
        return h

    def train_on(self, batches: list[Batch], optimizer: torch.optim.Optimizer) -> None:
        for batch in batches:
            optimizer.zero_grad()
            F.cross_entropy(self(batch), batch.labels).backward()
            optimizer.step()

    @torch.inference_mode()
    def probabilities(self, batches: list[Batch]) -> np.ndarray:
        return torch.cat([self(batch).softmax(1) for batch in batches]).numpy()
