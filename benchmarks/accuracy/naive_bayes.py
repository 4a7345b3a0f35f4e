"""Multinomial naive Bayes on the words and word pairs of a phrase: a baseline that ignores the brackets."""

import numpy as np
from sst_subsets import gold_labels, nodes_of

import rvnn_core as rv

Gram = tuple[str, ...]


class NaiveBayes:
    """Learns from each distinct labelled phrase once, in lower case. A feature that training never saw is ignored."""

    def __init__(self, trees: rv.Forest, order: int, smoothing: float = 1.0) -> None:
        self.order = order
        labels = dict(zip((node.words for node in nodes_of(trees)), gold_labels(trees).tolist(), strict=True))
        self.rows: dict[Gram, int] = {}
        seen = [
            (self.rows.setdefault(gram, len(self.rows)), label)
            for words, label in labels.items()
            for gram in self._grams(words)
        ]
        self.log_prior = np.log(np.bincount(list(labels.values())) / len(labels))
        counts = np.full((len(self.rows), len(self.log_prior)), smoothing)
        np.add.at(counts, tuple(np.transpose(seen)), 1)
        self.log_likelihood = np.log(counts / counts.sum(0))

    def probabilities(self, trees: rv.Forest) -> np.ndarray:
        """(nodes, classes)."""
        known = ([self.rows[gram] for gram in self._grams(node.words) if gram in self.rows] for node in nodes_of(trees))
        logits = self.log_prior + np.array([self.log_likelihood[rows].sum(0) for rows in known])
        return rv.softmax(rv.Tensor(logits)).data

    def _grams(self, words: Gram) -> list[Gram]:
        return [words[start : start + n] for n in range(1, self.order + 1) for start in range(len(words) - n + 1)]
