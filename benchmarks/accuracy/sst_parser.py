"""The max-margin parser on SST: unlabelled bracket F1 against its binary trees, from the words alone.

The sentence's own bracket counts, and so does punctuation. The row `paper` has the paper's cell and loss.
"""

from collections.abc import Callable
from typing import Any

from report import Scores, options, report

import rvnn_core as rv

ROWS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-context": {"cell": "treernn", "context": 0},
    "paper": {"cell": "treernn", "context": 0, "stepwise": False},
}


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    train, dev, test = (rv.datasets.load_sst(split, arguments.data) for split in rv.datasets.SPLITS)

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.SentenceParser(**ROWS[arguments.row], label_weight=0, vectors=arguments.vectors, random_state=seed)
        model.fit(train, dev=dev)
        return lambda: {"dev_unlabelled_f1": model.score(dev), "unlabelled_f1": model.score(test)}

    report(arguments.row, arguments.seeds, run)


if __name__ == "__main__":
    main()
