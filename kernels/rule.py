"""One update rule that covers SGD, momentum, AdaGrad and Adam."""

from typing import Any, NamedTuple, TypeAlias


class Rule(NamedTuple):
    """For each number of a weight:

    g      = scale · gradient + l2 · weight
    mean   = mean_keep · mean + mean_take · g          (g itself, without a `mean` array)
    square = square_keep · square + square_take · g²
    weight = weight - rate · mean / (√square + epsilon)  (no division, without a `square` array)
    """

    rate: float
    scale: float
    mean_keep: float = 0.0
    mean_take: float = 1.0
    square_keep: float = 1.0
    square_take: float = 1.0
    epsilon: float = 0.0


# A weight's `place` on its device; its gradient, with contiguous rows; which rows those are (int32), or None
# for all; a factor on the rate; and its l2.
Update: TypeAlias = tuple[Any, Any, Any, float, float]
