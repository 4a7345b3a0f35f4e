"""Bring columns of numbers to a range that a network learns from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

SCALINGS = ("auto", "standard", "robust", "log", "none")
_HEAVY_SKEW = 2.0  # that of an exponential distribution
_LIMIT = 1e4  # of a scaled value, so that no input can overflow float32 in a cell
_ROWS_AT_ONCE = 4096


class Scaler(NamedTuple):
    """(f(x) - centre) / spread for each column. f is asinh(x / unit), a logarithm that takes 0 too, or nothing."""

    centre: np.ndarray
    spread: np.ndarray
    unit: np.ndarray | None = None

    @classmethod
    def fitted(cls, values: np.ndarray, kind: str) -> "Scaler":
        """`values` is (rows, columns). "auto" is "log" for one column with a long tail, and otherwise "standard"."""
        width = values.shape[1]
        if kind == "none":
            return cls(np.zeros(width), np.ones(width))
        unit = None
        if kind == "log" or (kind == "auto" and width == 1):
            unit = np.array([_small_size(column) for column in values.T])
            logs = _logarithm(values, unit)
            if kind == "log" or _skew(values) > max(_HEAVY_SKEW, 2 * _skew(logs)):
                values = logs
            else:
                unit = None
        centre, spread = _moments(values)
        if kind == "robust":
            low, centre, high = np.percentile(values, [25, 50, 75], axis=0).astype(float)
            spread = np.where(high > low, high - low, spread)
        # A column that never varied says nothing of its scale, except by its size.
        constant = values.min(0) == values.max(0)
        return cls(centre, np.where(constant, np.maximum(abs(centre), 1), spread), unit)

    def scale(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (values if self.unit is None else _logarithm(values, self.unit)) - self.centre
            scaled /= self.spread
        return scaled.clip(-_LIMIT, _LIMIT, out=scaled)

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        values = scaled * self.spread + self.centre
        return values if self.unit is None else np.sinh(values) * self.unit

    def describe(self) -> dict[str, Any]:
        return {name: None if array is None else array.tolist() for name, array in self._asdict().items()}

    @classmethod
    def described(cls, description: Mapping[str, Any]) -> "Scaler":
        return cls(**{name: np.array(values, float) for name, values in description.items() if values is not None})


def _logarithm(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.arcsinh(np.clip(values / unit, -1e300, 1e300))


def _small_size(column: np.ndarray) -> float:
    """Above this, nearly all of the column is on a logarithmic scale."""
    sizes = abs(column[column != 0])
    return float(np.percentile(sizes, 1)) if len(sizes) else 1.0


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation, without overflow, and without a copy of the whole in float64."""
    size = np.maximum(values.max(0), -values.min(0)).astype(float)
    size[size == 0] = 1
    blocks = [values[start : start + _ROWS_AT_ONCE] for start in range(0, len(values), _ROWS_AT_ONCE)]
    mean = np.sum([(block / size).sum(0) for block in blocks], 0) / len(values)
    variance = np.sum([((block / size - mean) ** 2).sum(0) for block in blocks], 0) / len(values)
    return mean * size, np.sqrt(variance) * size


def _skew(values: np.ndarray) -> float:
    mean, spread = _moments(values)
    return abs(float(((values / spread - mean / spread) ** 3).mean())) if spread.all() else 0.0
