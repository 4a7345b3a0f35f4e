"""Scores of predicted distributions against class numbers, where -1 marks no label, or against distributions."""

import numpy as np

SENTIMENT_CLASSES = [0, 1, 2, 3, 4]


def accuracy(probabilities: np.ndarray, targets: np.ndarray) -> float | None:
    labelled = targets >= 0
    return _share((probabilities.argmax(1) == targets)[labelled])


def binary_sentiment_accuracy(probabilities: np.ndarray, targets: np.ndarray) -> float | None:
    """On five classes: neutral targets (2) are left out, and the answer is positive if p3 + p4 > p0 + p1."""
    polar = (targets >= 0) & (targets != 2)
    positive = probabilities[:, 3:].sum(1) > probabilities[:, :2].sum(1)
    return _share((positive == (targets > 2))[polar])


def kl_divergence(log_probabilities: np.ndarray, distributions: np.ndarray) -> float:
    """The mean of KL(target ‖ prediction), in nats. It takes logarithms, as a tiny probability rounds to zero."""
    possible = distributions > 0
    wanted = distributions[possible]
    return max(float(wanted @ (np.log(wanted) - log_probabilities[possible])) / len(distributions), 0.0)


def mode_accuracy(predictions: np.ndarray, distributions: np.ndarray) -> float:
    """How often the predicted class is one of the target's likeliest."""
    return float((distributions[np.arange(len(distributions)), predictions.argmax(1)] == distributions.max(1)).mean())


def _share(hits: np.ndarray) -> float | None:
    return float(hits.mean()) if hits.size else None
