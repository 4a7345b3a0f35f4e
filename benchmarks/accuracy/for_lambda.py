"""FOR to LAMBDA: the share of test programs that are translated exactly.

Programs are generated and translated by rule. No test or dev program is in the training set. The For2Lam programs in
--data come from another generator, and are a second test. All rows have the same recipe.
"""

from collections.abc import Callable
from typing import Any

from report import Scores, options, report

import rvnn_core as rv
from rvnn_core.datasets import for_lengths, for_to_lambda, generate_for_lambda, read_source_trees

TRAIN, DEV, TEST = 20_000, 1000, 10_000
ROWS: dict[str, dict[str, Any]] = {"attention": {}, "no-moves": {"moves": False}, "no-attention": {"attention": False}}


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--length", type=int, default=20, help="the mean number of tokens in a program")
    arguments = parser.parse_args()
    others = rv.parse_expressions(
        sorted(set(rv.format_expressions(read_source_trees(arguments.data / "test_For.json.gz"))))
    )
    test = generate_for_lambda(TEST, arguments.length, seed=1)
    rest = generate_for_lambda(
        DEV + TRAIN, arguments.length, seed=2, exclude=rv.Forest.concatenate([test.first, others])
    )

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.TreeTranslator(epochs=4, decay=0.5, random_state=seed, **ROWS[arguments.row])
        model.fit(rest[DEV:], dev=rest[:DEV])
        return lambda: {
            "accuracy": model.score(test),
            "mean_tokens": float(for_lengths(test.first).mean()),
            "mean_nodes": test.first.n_nodes / len(test),
            "for2lam_accuracy": model.score(others, for_to_lambda(others)),
        }

    report(f"{arguments.row}, length {arguments.length}", arguments.seeds, run)


if __name__ == "__main__":
    main()
