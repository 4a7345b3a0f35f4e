"""The Stanford Sentiment Treebank: each cell with its default settings, and a few longer recipes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from report import Scores, options, report

import rvnn_core as rv

ROWS: dict[str, dict[str, Any]] = {name: {"cell": name} for name in rv.CELLS} | {
    "rntn-long": {
        "cell": "rntn",
        "epochs": 24,
        "patience": 24,
        "averaging": 0.8,
        "learning_rate": 0.005,
        "learning_rates": {"cell.V": 0.0007},
        "word_learning_rate": 0.2,
        "word_l2": 3e-3,
        "word_dropout": 2,
    },
    "rntn-vectors-long": {
        "cell": "rntn",
        "epochs": 30,
        "patience": 30,
        "averaging": 0.75,
        "learning_rates": {"cell.V": 0.0007},
        "word_learning_rate": 0.2,
        "input_dropout": 0.45,
    },
    "treelstm-300": {
        "cell": "treelstm",
        "cell_options": {"update_dropout": 0.25},
        "dim": 300,
        "averaging": 0.6,
        "patience": 3,
        "input_dropout": 0.25,
        "dropout": 0.25,
        "l2": 3e-5,
    },
}


ROWS["rntn-binary"] = ROWS["rntn-long"] | {"epochs": 16}


def polarities(forest: rv.Forest) -> rv.Forest:
    """Two classes, with no label on neutral nodes."""
    labels = np.array([0, 0, -1, 1, 1])[np.array(forest.label_names)[forest.labels]]
    return rv.Forest.from_arrays(forest.offsets, forest.arity, forest.tokens, forest.lexicon, labels, [0, 1])


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    train, dev, test = (rv.read_trees(arguments.data / f"{split}.txt") for split in ("train", "dev", "test"))
    if arguments.row.endswith("-binary"):
        train, dev, test = map(polarities, (train, dev, test))
    vectors = arguments.vectors and rv.read_vectors(arguments.vectors)

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.TreeClassifier(**ROWS[arguments.row], vectors=vectors, random_state=seed, verbose=False).fit(
            train, dev=dev
        )
        return lambda: model.evaluate(test)

    report(f"{arguments.row} {'with' if vectors else 'without'} vectors", arguments.seeds, run)


if __name__ == "__main__":
    main()
