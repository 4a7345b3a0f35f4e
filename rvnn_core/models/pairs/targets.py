"""The two things to learn of a pair, each as a distribution: a score on a scale, and a class."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...errors import InputError
from ...training.scores.correlation import pearson, spearman
from ...trees import Label, TreePairs
from ...trees.names import as_label
from ..base.labels import in_order, numbers_by_key


@dataclass
class Scale:
    """Evenly spaced points. A score is shared between the two around it (Tai, Socher and Manning, 2015)."""

    low: float
    high: float
    width: int
    column = "scores"

    def __post_init__(self) -> None:
        if not (_is_number(self.low) and _is_number(self.high) and -math.inf < self.low < self.high < math.inf):
            raise InputError(f"min_score must be a number below max_score, not {self.low!r} and {self.high!r}")
        if not isinstance(self.width, Integral) or self.width < 2:
            raise InputError(f"score_points must be a whole number, at least 2, not {self.width!r}")
        self.low, self.high, self.width = float(self.low), float(self.high), int(self.width)

    def distributions(self, pairs: TreePairs) -> np.ndarray:
        scores = _column(pairs, self.column)
        for pair, score in enumerate(scores):
            if not _is_number(score):
                raise InputError(f"{pairs.locate(pair)}: the score must be a number, not {score!r}")
            if not self.low <= score <= self.high:
                raise InputError(
                    f"{pairs.locate(pair)}: the score {score} is outside the range {self.low:g} to {self.high:g}; "
                    "correct it, or train with another min_score and max_score"
                )
        positions = (np.array(scores, float) - self.low) / (self.high - self.low) * (self.width - 1)
        return np.maximum(0, 1 - abs(positions[:, None] - np.arange(self.width)))

    def answers(self, distributions: np.ndarray) -> np.ndarray:
        return (distributions @ np.linspace(self.low, self.high, self.width)).clip(self.low, self.high)

    def measures(self, predicted: np.ndarray, wanted: np.ndarray) -> dict[str, float]:
        """Correlations are left out if all the true scores are equal."""
        guesses, scores = self.answers(predicted), self.answers(wanted)
        found = {"pearson": pearson(guesses, scores), "spearman": spearman(guesses, scores)} if np.ptp(scores) else {}
        return found | {"mse": float(np.mean((guesses - scores) ** 2))}


@dataclass
class Classes:
    """Labels that print alike, such as 3 and "3", are one class."""

    labels: list[Label]
    column = "labels"

    @classmethod
    def of(cls, pairs: TreePairs) -> "Classes":
        return cls(in_order(_labels(pairs)))

    @property
    def width(self) -> int:
        return len(self.labels)

    def distributions(self, pairs: TreePairs) -> np.ndarray:
        numbers, labels = numbers_by_key(self.labels), _labels(pairs)
        for pair, label in enumerate(labels):
            if str(label) not in numbers:
                raise InputError(f"{pairs.locate(pair)} has the label {label!r}; training saw only {self.labels[:12]}")
        return np.equal.outer([numbers[str(label)] for label in labels], range(self.width)).astype(float)

    def measures(self, predicted: np.ndarray, wanted: np.ndarray) -> dict[str, float]:
        return {"accuracy": float(np.mean(predicted.argmax(1) == wanted.argmax(1)))}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _column(pairs: TreePairs, name: str) -> list[Any]:
    if (values := getattr(pairs, name)) is None:
        source = f" (from {pairs.origins[0]} on)" if pairs.origins else ""
        raise InputError(f"the pairs{source} have no {name}; read a file that has them, or pass them with the pairs")
    for pair in (pair for pair, value in enumerate(values) if value is None):
        raise InputError(f"{pairs.locate(pair)} has no {name.removesuffix('s')}")
    return values


def _labels(pairs: TreePairs) -> list[Label]:
    labels = []
    for pair, value in enumerate(_column(pairs, "labels")):
        try:
            labels.append(as_label(value))
        except InputError as error:
            raise InputError(f"{pairs.locate(pair)}: {error}") from None
    return labels
