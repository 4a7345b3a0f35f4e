"""The weight that each target has through its class."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ...errors import InputError
from ...trees import Label
from ..base.labels import class_key, numbers_by_key


def class_weights(setting: Any, classes: Sequence[Label], targets: np.ndarray, weights: np.ndarray) -> Any:
    """`targets` are class numbers, or rows over the classes. A row takes the mean of its classes' weights."""
    if setting is None:
        return 1.0
    if isinstance(setting, str) and setting == "balanced":
        totals = weights @ targets if targets.ndim == 2 else np.bincount(targets + 1, weights, len(classes) + 1)[1:]
        by_class = totals.mean() / np.where(totals > 0, totals, np.inf)
    elif isinstance(setting, Mapping):
        by_class = _given(setting, classes)
    else:
        raise InputError(f'class_weight must be "balanced" or a dict from labels to weights, not {setting!r}')
    if targets.ndim == 1:
        return by_class[targets]
    shares = targets.sum(1)
    return np.divide(targets @ by_class, shares, out=np.ones(len(targets)), where=shares > 0)


def _given(setting: Mapping[Any, Any], classes: Sequence[Label]) -> np.ndarray:
    numbers, by_class = numbers_by_key(classes), np.ones(len(classes))
    for label, weight in setting.items():
        if class_key(label) not in numbers:
            raise InputError(f"class_weight has {label!r}, which is none of the classes {list(classes[:12])}")
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise InputError(f"the weight of the class {label!r} must be finite and not negative, not {weight!r}")
        by_class[numbers[class_key(label)]] = weight
    return by_class
