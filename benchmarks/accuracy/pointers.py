"""Pointer networks on convex hulls and shortest tours.

Training and dev sets are generated, with labels that are exact, and hold no test item. Hulls and tours are learnt
from 5 to 10 points, so the scores for more are on lengths never seen.
"""

from collections.abc import Callable
from pathlib import Path

from report import Scores, options, report

import rvnn_core as rv
from rvnn_core import datasets

LENGTHS, DEV = (5, 6, 7, 8, 9, 10, 10, 10), 1000


def hulls(folder: Path) -> Callable[[int], Callable[[], Scores]]:
    tests = {
        "5": datasets.read_pointers(folder / "convex_hull_5_test.txt"),
        "10": datasets.generate_hulls(10_000, 10, seed=110),
    }
    tests |= {f"{n}_unseen": datasets.generate_hulls(2000, n, seed=100 + n) for n in (4, 12, 15, 20, 50)}
    dev = datasets.generate_hulls(DEV, 10, seed=1, exclude=tests.values())
    train = datasets.generate_hulls(250_000, LENGTHS, seed=2, exclude=[dev, *tests.values()])

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.PointerNetwork(epochs=5, decay=0.5, random_state=seed).fit(train, dev=dev)
        return lambda: {
            f"hull_{name}_beam_{beam}": datasets.hull_scores(test, model.set_params(beam=beam).predict(test))[
                "polygon_accuracy"
            ]
            for name, test in tests.items()
            for beam in (1, 4)
        }

    return run


def tours(folder: Path) -> Callable[[int], Callable[[], Scores]]:
    given = datasets.read_pointers(folder / "tsp_10_test_exact.txt")
    tests = {"10": given, "10_solved_again": datasets.with_shortest_tours(given)}
    tests |= {f"{n}_unseen": datasets.generate_tours(500, n, seed=100 + n) for n in (12, 15)}
    dev = datasets.generate_tours(DEV, 10, seed=1, exclude=tests.values())
    train = datasets.generate_tours(150_000, LENGTHS, seed=2, exclude=[dev, *tests.values()])

    def run(seed: int) -> Callable[[], Scores]:
        model = rv.PointerNetwork(constraint="tour", epochs=4, decay=0.5, random_state=seed).fit(train, dev=dev)
        return lambda: {
            f"{name}_beam_{beam}_{what}": score
            for name, test in tests.items()
            for beam in (1, 4)
            for what, score in datasets.tour_scores(test, model.set_params(beam=beam).predict(test)).items()
        }

    return run


ROWS = {"hulls": hulls, "tours": tours}


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    report(arguments.row, arguments.seeds, ROWS[arguments.row](arguments.data))


if __name__ == "__main__":
    main()
