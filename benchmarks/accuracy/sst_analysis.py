"""SST beyond its headline: a bag-of-bigrams baseline, accuracy by phrase length, negation, and "X but Y".

Each row is one model, with its default settings and no pretrained vectors. sst_subsets.py has the rules that
pick the sentences. The counts go to standard error.
"""

import sys
from collections.abc import Callable

import numpy as np
from naive_bayes import NaiveBayes
from report import Scores, options, report
from sst_subsets import NEUTRAL, contrasts, gold_labels, negations

import rvnn_core as rv
from rvnn_core.training.scores import metrics

BAGS = {"unigrams": 1, "bigrams": 2}
CELLS = ("treernn", "mvrnn", "rntn")
LENGTHS = ((1, 1), (2, 2), (3, 4), (5, 9), (10, 19), (20, 99))


class Analysis:
    def __init__(self, trees: rv.Forest) -> None:
        self.roots, self.gold = trees.roots, gold_labels(trees)
        words = np.diff(trees.spans()).ravel()
        self.by_length = {f"{least}_to_{most}": (least <= words) & (words <= most) for least, most in LENGTHS}
        self.contrasts, negated = contrasts(trees), negations(trees)
        self.negated_positives = negated[(self.gold[negated[:, 0]] > NEUTRAL) & (self.gold[negated[:, 1]] < NEUTRAL)]
        self.negated_negatives = negated[
            (self.gold[negated[:, 0]] < NEUTRAL) & (self.gold[negated[:, 1]] > self.gold[negated[:, 0]])
        ]

    def counts(self) -> dict[str, int]:
        subsets = ("negated_positives", "negated_negatives", "contrasts")
        lengths = {f"phrases_of_{name}_words": int(rows.sum()) for name, rows in self.by_length.items()}
        return lengths | {name: len(getattr(self, name)) for name in subsets}

    def scores(self, probabilities: np.ndarray) -> Scores:
        """From the five-class distribution at every node."""
        subsets = {"root": self.roots, "node": slice(None)}
        scores = {
            f"{where}_{name}": measure(probabilities[rows], self.gold[rows])
            for name, measure in (
                ("accuracy", metrics.accuracy),
                ("binary_accuracy", metrics.binary_sentiment_accuracy),
            )
            for where, rows in subsets.items()
        }
        for name, rows in self.by_length.items():
            scores[f"accuracy_at_{name}_words"] = metrics.accuracy(probabilities[rows], self.gold[rows])
        leaning = probabilities[:, NEUTRAL + 1 :].sum(1) - probabilities[:, :NEUTRAL].sum(1)
        right = (leaning > 0) == (self.gold > NEUTRAL)
        before, after = leaning[self.negated_negatives].T
        return scores | {
            "negated_positives": right[self.negated_positives].all(1).mean(),
            "negated_negatives": ((before <= 0) & (after > before)).mean(),
            "contrasts": right[self.contrasts].all(1).mean(),
        }


def main() -> None:
    parser = options(__doc__, [*BAGS, *CELLS])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    train, dev, test = (rv.read_trees(arguments.data / f"{name}.txt") for name in ("train", "dev", arguments.split))
    analysis = Analysis(test)
    print(*(f"{name} {count}" for name, count in analysis.counts().items()), sep="\n", file=sys.stderr)

    def run(seed: int) -> Callable[[], Scores]:
        if arguments.row in BAGS:
            bayes = NaiveBayes(train, BAGS[arguments.row])
            return lambda: analysis.scores(bayes.probabilities(test))
        model = rv.TreeClassifier(arguments.row, random_state=seed, verbose=False).fit(train, dev=dev)
        return lambda: analysis.scores(np.concatenate([tree.probabilities for tree in model.predict_nodes(test)]))

    report(arguments.row, [0] if arguments.row in BAGS else arguments.seeds, run)  # naive Bayes draws nothing


if __name__ == "__main__":
    main()
