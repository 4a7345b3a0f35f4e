"""ListOps: a tree cell against the chain LSTM, trained on the same generated expressions.

Both learn from the value so far of every list, given by rule. No test or dev expression is in the training set, and
where one occurs inside a longer expression it has no label.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from report import Scores, options, report

import rvnn_core as rv
from rvnn_core.datasets import generate_listops, parse_listops, read_listops

GENERATED, DEV, MEDIAN_LENGTH = 90_000, 5_000, 16


class LabelledLSTM(rv.LSTM):
    """The LSTM on chains that are made beforehand, and so keep the labels of their words."""

    reads_chains = False


def labelled_chains(trees: rv.Forest) -> rv.Forest:
    """Each word gets the label of the inner node that it completes: the value so far of the list that it is in."""
    chains, leaves = rv.chains(trees), np.flatnonzero(trees.arity == 0)
    completes = np.append(trees.arity[1:] > 0, False)[leaves]
    labels = trees.labels[leaves + completes]
    return rv.Forest.from_arrays(chains.offsets, chains.arity, chains.tokens, chains.lexicon, labels, trees.label_names)


# The LSTM has the harder job, so it gets twice the width and more epochs.
ROWS: dict[str, dict[str, Any]] = {
    "treelstm": {"cell": "treelstm"},
    "lstm": {"cell": LabelledLSTM, "dim": 128, "epochs": 4, "learning_rate": 0.005, "decay": 0.5},
}


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    test = read_listops(arguments.data / "test_d20s.tsv")
    expressions = generate_listops(GENERATED, exclude=test)
    dev = parse_listops(expressions[:DEV])
    train = parse_listops(expressions[DEV:], inner_labels=True, withhold=[*test, *dev])
    short = np.array([len(tree.words) <= MEDIAN_LENGTH for tree in test])
    if arguments.row == "lstm":
        train, dev, test = map(labelled_chains, (train, dev, test))

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.ListOpsClassifier(**ROWS[arguments.row], random_state=seed).fit(train, dev=dev)
        parts = {"dev_accuracy": dev, "accuracy": test, "short_accuracy": test[short], "long_accuracy": test[~short]}
        return lambda: {name: model.score(trees) for name, trees in parts.items()}

    report(arguments.row, arguments.seeds, run)


if __name__ == "__main__":
    main()
