"""What the accuracy scripts share: their options, and a row's mean and spread over seeds."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

Scores = Mapping[str, float]


def options(description: str | None, rows: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("row", choices=list(rows))
    parser.add_argument("--data", type=Path, required=True, help="the data set's folder")
    parser.add_argument("--vectors", type=Path, help="pretrained word vectors, for the rows that use them")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    return parser


def report(row: str, seeds: Iterable[int], train: Callable[[int], Callable[[], Scores]]) -> None:
    """`train(seed)` is timed, and returns a function that gives the test scores."""
    runs = []
    for seed in seeds:
        wall, cpu = time.perf_counter(), time.process_time()
        test = train(seed)
        times = {"training_seconds": time.perf_counter() - wall, "training_cpu_seconds": time.process_time() - cpu}
        runs.append({**test(), **times})
        print(f"seed {seed}:", *(f"{name} {value:.4f}" for name, value in runs[-1].items()), file=sys.stderr)
    print(f"{row}: mean and standard deviation over {len(runs)} seeds")
    for name in runs[0]:
        values = [run[name] for run in runs]
        spread = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
        print(f"  {name:40} {statistics.mean(values):.4f}{spread}")
