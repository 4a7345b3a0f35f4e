"""What the max-margin parsers share: their settings, and the head that scores merges and classifies nodes."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ...autodiff import Module, Tensor
from ...errors import DeviceError, InputError
from ...structure import Cell
from ...structure.beam import checked_width
from ...structure.margin import MarginLoss
from ...training import cross_entropy
from ..base.layers import FeedForward


@dataclass(repr=False, eq=False, kw_only=True)
class MergeSettings:
    """The settings of the search and of its loss.

    beam                How many sets of merges a parser keeps at each step; 1 is greedy.
    margin              By how much a correct tree must outscore another, for each wrong merge in that.
    stepwise            Ask for that margin at each step towards the correct tree too, as a greedy search needs.
    label_weight        The weight of the nodes' classes in a parser's loss.
    """

    beam: int = 1
    margin: float = 1.0
    stepwise: bool = True
    label_weight: float = 1.0

    def _check_search(self, device: str, *weights: str) -> None:
        if device == "cuda":
            raise DeviceError(f'{type(self).__name__} searches on the CPU only; use device="cpu"')
        checked_width(self.beam, "beam")
        for name in ("margin", "label_weight", *weights):
            if not (isinstance(value := getattr(self, name), Real) and 0 <= float(value) < math.inf):
                raise InputError(f"{name} must be a finite number, not negative, not {value!r}")

    def _margin_loss(self, cell: Cell, head: "MergeHead") -> MarginLoss:
        node_loss = None if head.layers is None else head.class_loss
        return MarginLoss(
            cell, head.score, margin=self.margin, beam=self.beam, stepwise=self.stepwise, node_loss=node_loss
        )


class MergeHead(Module):
    """A merge's score is linear in its vector, as in the paper. With classes, a softmax names each node."""

    def __init__(self, cell: Cell, layers: FeedForward | None) -> None:
        self.read, self.layers = cell.output, layers
        self.v = cell.weight(cell.dim, std=0.1 / math.sqrt(cell.dim))

    def score(self, state: Any) -> Tensor:
        return (self.v * self.read(state)).sum()

    def logits(self, state: Any) -> Tensor:
        assert self.layers is not None
        return self.layers(self.read(state))

    def class_loss(self, state: Any, target: Tensor) -> Tensor:
        """The target is the node's class, and then its weight."""
        return cross_entropy(self.logits(state), target[0]) * target[1]
