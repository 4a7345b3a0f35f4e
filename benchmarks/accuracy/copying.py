"""The copy gate: exact replies to generated requests, whose names are either familiar or never seen in training."""

import argparse
from collections.abc import Callable

from report import Scores, report

import rvnn_core as rv
from rvnn_core.datasets import generate_requests

ROWS = {"copy": True, "no-copy": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=list(ROWS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    train, dev = generate_requests(4000, seed=1), generate_requests(300, seed=2, new_names=True)
    tests = {
        "familiar_names": generate_requests(2000, seed=3),
        "new_names": generate_requests(2000, seed=4, new_names=True),
    }

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.PointerGenerator(copy=ROWS[arguments.row], epochs=3, decay=0.5, random_state=seed).fit(
            train, dev=dev
        )
        return lambda: {f"{name}_accuracy": model.score(test) for name, test in tests.items()}

    report(arguments.row, arguments.seeds, run)


if __name__ == "__main__":
    main()
