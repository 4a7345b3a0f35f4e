"""Scores of predictions. A class number of -1 marks no label, and `weights` has one for each row."""

import numpy as np

SENTIMENT_CLASSES = [0, 1, 2, 3, 4]
Weights = np.ndarray | None


def accuracy(probabilities: np.ndarray, targets: np.ndarray, weights: Weights = None) -> float | None:
    return _share(probabilities.argmax(1) == targets, targets >= 0, weights)


def binary_sentiment_accuracy(probabilities: np.ndarray, targets: np.ndarray, weights: Weights = None) -> float | None:
    """On five classes: neutral targets (2) are left out, and the answer is positive if p3 + p4 > p0 + p1."""
    positive = probabilities[:, 3:].sum(1) > probabilities[:, :2].sum(1)
    return _share(positive == (targets > 2), (targets >= 0) & (targets != 2), weights)


def kl_divergence(log_probabilities: np.ndarray, distributions: np.ndarray, weights: Weights = None) -> float:
    """The mean of KL(target ‖ prediction), in nats. It takes logarithms, as a tiny probability rounds to zero."""
    possible, terms = distributions > 0, np.zeros(distributions.shape)
    terms[possible] = distributions[possible] * (np.log(distributions[possible]) - log_probabilities[possible])
    return max(float(np.average(terms.sum(1), weights=weights)), 0.0)


def mode_accuracy(predictions: np.ndarray, distributions: np.ndarray, weights: Weights = None) -> float:
    """How often the predicted class is one of the target's likeliest."""
    hits = distributions[np.arange(len(distributions)), predictions.argmax(1)] == distributions.max(1)
    return float(np.average(hits, weights=weights))


def multilabel_scores(logits: np.ndarray, targets: np.ndarray, weights: Weights = None) -> dict[str, float]:
    """Accuracy counts the rows with every label right. Macro F1 skips labels neither true nor predicted."""
    chosen, true = logits > 0, targets > 0
    hits, both = (np.average(counts, 0, weights) for counts in (2.0 * (chosen & true), 1.0 * chosen + true))
    return {
        "accuracy": float(np.average((chosen == true).all(1), weights=weights)),
        "micro_f1": float(hits.sum() / both.sum()) if both.any() else 1.0,
        "macro_f1": float((hits[both > 0] / both[both > 0]).mean()) if both.any() else 1.0,
        "log_loss": float(np.average((np.logaddexp(0, logits) - targets * logits).mean(1), weights=weights)),
    }


def regression_scores(predicted: np.ndarray, targets: np.ndarray, weights: Weights = None) -> dict[str, float]:
    """Each is the mean over the columns. The q-error, the larger of a / b and b / a, is given for positive targets."""
    squared = np.average((predicted - targets) ** 2, 0, weights)
    variance = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
    varies = targets.min(0) < targets.max(0)
    scores = {
        "r2": float(np.where(varies, 1 - squared / np.where(varies, variance, 1), squared == 0).mean()),
        "mse": float(squared.mean()),
        "mae": float(np.average(abs(predicted - targets), 0, weights).mean()),
    }
    if (targets > 0).all():
        ratios = np.maximum(predicted / targets, 1e-30)
        errors, counts = np.maximum(ratios, 1 / ratios), np.ones(len(targets)) if weights is None else weights
        sides = (np.quantile(side * errors, 0.5, 0, method="inverted_cdf", weights=counts) for side in (1, -1))
        scores["median_q_error"] = float(np.mean([abs(side) for side in sides]))
    return scores


def _share(hits: np.ndarray, counted: np.ndarray, weights: Weights) -> float | None:
    weights = counted if weights is None else counted * weights
    return float((weights * hits).sum() / weights.sum()) if weights.any() else None
