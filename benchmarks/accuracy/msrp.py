"""Paraphrase detection on MSRP, with binarised dependency trees.

The folder holds train/ and test/ in the treelstm layout, or else the two official tables, which spaCy then parses.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from report import Scores, options, report

import rvnn_core as rv

ROWS = {
    "full": {},
    "paper": {"features": "pooling,numbers", "distance": "euclidean"},
    "numbers": {"features": "numbers"},
    "lexical": {"features": "numbers,overlap,edits,words"},
}
READ_NODE_VECTORS = ("full", "paper")


def read(folder: Path, split: str) -> rv.TreePairs:
    parsed = folder / split
    return rv.datasets.read_msrp(parsed if parsed.is_dir() else folder / f"msr_paraphrase_{split}.txt")


def pretraining_text(train: rv.TreePairs, test: rv.TreePairs) -> rv.Forest:
    """The distinct training sentences, without those that are in the test split too."""
    unseen = {tree.words for pair in test for tree in pair}
    return rv.Forest({tree.words: tree for pair in train for tree in pair if tree.words not in unseen}.values())


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--folds", type=int, help="cross-validate on the training pairs, and leave test unscored")
    args = parser.parse_args()
    if args.row in READ_NODE_VECTORS and args.vectors is None:
        parser.error(f"the row {args.row} needs --vectors")
    train, test = read(args.data, "train"), read(args.data, "test")
    text = pretraining_text(train, test)
    # The other rows take nothing from the autoencoder but its vocabulary.
    words = {"vectors": rv.read_vectors(args.vectors)} if args.row in READ_NODE_VECTORS else {"dim": 1, "epochs": 1}

    def fit(seed: int) -> Callable[[], Scores]:
        autoencoder = rv.TreeAutoencoder(**words, random_state=seed, verbose=False).fit(text)
        model = rv.ParaphraseDetector(**ROWS[args.row], random_state=seed, verbose=False)
        if not args.folds:
            model.fit(train, pretraining=autoencoder)
            return lambda: model.evaluate(test)
        fold_of = np.random.default_rng(seed).permutation(len(train)) % args.folds
        folds = [
            model.fit(train[fold_of != k], pretraining=autoencoder).evaluate(train[fold_of == k])
            for k in range(args.folds)
        ]
        return lambda: {f"cross_validated_{name}": np.mean([fold[name] for fold in folds]) for name in folds[0]}

    report(args.row, args.seeds, fit)


if __name__ == "__main__":
    main()
