"""One update rule that covers SGD, momentum, AdaGrad and Adam."""

from typing import Any, NamedTuple


class Rule(NamedTuple):
    """For each number of a weight:

    g      = scale · gradient + l2 · weight
    mean   = mean_keep · mean + mean_take · g          (g itself, without a `mean` array)
    square = square_keep · square + square_take · g²
    weight = weight - rate · mean / (√square + epsilon)  (no division, without a `square` array)
    """

    rate: float
    scale: float
    l2: float
    mean_keep: float = 0.0
    mean_take: float = 1.0
    square_keep: float = 1.0
    square_take: float = 1.0
    epsilon: float = 0.0


class Update(NamedTuple):
    """`gradient` is a matrix with contiguous rows: one for each of the weight's, or for each of `rows` (int32)."""

    weight: Any
    mean: Any
    square: Any
    gradient: Any
    rows: Any
    rule: Rule
