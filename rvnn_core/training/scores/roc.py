"""How well a score separates signal from background."""

import numpy as np


def roc_scores(scores: np.ndarray, is_signal: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """The area under the ROC curve, and 1 / (the share of background that passes the cut which half the signal does).

    There must be some of each kind. Equal scores pass in proportion. The rejection is at most the number of background
    examples, which is all that the sample can show.

    >>> roc_scores(np.array([0.9, 0.8, 0.7, 0.1, 0.2, 0.3]), np.array([0, 1, 1, 0, 0, 0], bool))
    {'auc': 0.75, 'rejection_at_50': 4.0}
    """
    weights = np.ones(len(scores)) if weights is None else weights
    _, rank = np.unique(-scores, return_inverse=True)
    signal, background = (np.bincount(rank + 1, weights * kind).cumsum() for kind in (is_signal, ~is_signal))
    end = signal.searchsorted(signal[-1] / 2)
    passing = np.interp(signal[-1] / 2, signal[end - 1 : end + 1], background[end - 1 : end + 1])
    one = background[-1] / np.count_nonzero(weights[~is_signal])
    area = np.trapezoid(signal, background) / (signal[-1] * background[-1])
    return {"auc": float(area), "rejection_at_50": float(background[-1] / max(passing, one))}
