"""SICK relatedness and entailment. --data holds the official tables; without parses there, spaCy makes them."""

from functools import partial

from report import options, report

import rvnn_core as rv

# The head and the optimiser of Tai, Socher and Manning (2015).
TAI = {
    "hidden": 50,
    "activation": "sigmoid",
    "optimizer": "adagrad",
    "learning_rate": 0.05,
    "averaging": 0,
    "epochs": 10,
}
ROWS = {
    "relatedness": rv.PairRegressor,
    "relatedness-tai": partial(rv.PairRegressor, **TAI),
    "entailment": rv.PairClassifier,
    "entailment-joint": partial(rv.PairClassifier, joint_weight=2, hidden_layers=2, epochs=18, patience=18),
}


def main() -> None:
    parser = options(__doc__, ROWS)
    arguments = parser.parse_args()
    if arguments.vectors is None:
        parser.error("every row needs --vectors")
    train, dev, test = (rv.datasets.load_sick(split, arguments.data) for split in rv.datasets.SPLITS)
    vectors = rv.read_vectors(arguments.vectors)

    def fit(seed: int):
        model = ROWS[arguments.row](vectors=vectors, random_state=seed, verbose=False).fit(train, dev=dev)
        return partial(model.evaluate, test)

    report(arguments.row, arguments.seeds, fit)


if __name__ == "__main__":
    main()
