"""What a user waits for: the first compile, start-up and default training. Exits with 1 if a limit is passed.

python benchmarks/costs.py --sst DATA/sst
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from peers.protocol import PASSES, best_of
from processes import pin
from tables import table

TREE = "(3 (2 It) (4 (4 (2 's) (4 good)) (2 .)))"

FIRST_USE = """
import sys, time, rvnn_core as rv
start = time.perf_counter()
trees = rv.parse_trees(sys.argv[1] * 4)
rv.TreeClassifier("rntn", verbose=False).fit(trees).predict(trees)
print(time.perf_counter() - start)
"""
TRAIN = """
import resource, sys, time, rvnn_core as rv
train, dev = map(rv.read_trees, sys.argv[1:3])
start = time.perf_counter()
model = rv.TreeClassifier("rntn", verbose=False).fit(train, dev=dev)
seconds = time.perf_counter() - start
model.save(sys.argv[3])
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""
PREDICT = "import sys, rvnn_core as rv; print(rv.load(sys.argv[1]).predict(rv.parse_trees(sys.argv[2])))"

Cost = tuple[str, float | None, float, str]  # what, the value or None after a crash, the limit, the unit


def python(*arguments: str | Path) -> str | None:
    """What a new process prints, or None if it fails."""
    done = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)
    return None if done.returncode else done.stdout


def first_use(cache: Path) -> Cost:
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    printed = python("-c", FIRST_USE, TREE)
    return "first-ever fit and predict, with compiling", float(printed) if printed else None, 30, "s"


def training(sst: Path, models: list[Path]) -> list[Cost]:
    outputs = [python("-c", TRAIN, sst / "train.txt", sst / "dev.txt", model) for model in models]
    runs = [tuple(map(float, printed.split())) for printed in outputs if printed]
    seconds, megabytes = min(runs) if len(runs) == len(models) else (None, None)
    return [("default RNTN training, with dev", seconds, 10, "s"), ("its peak memory", megabytes, 500, "MB")]


def start_up(through: str, *arguments: str | Path) -> Cost:
    seconds, outputs = best_of(lambda: python(*arguments))
    return f"a new process loads and predicts, {through}", seconds if all(outputs) else None, 1.5, "s"


def verdict(value: float | None, limit: float) -> str:
    return "FAILED" if value is None else "met" if value < limit else "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sst", type=Path, required=True, metavar="FOLDER", help="holds train.txt and dev.txt")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--warm", action="store_true", help="skip the first compile, and use the usual cache")
    options = parser.parse_args()
    if not all((options.sst / name).is_file() for name in ("train.txt", "dev.txt")):
        parser.error(f"{options.sst} must hold train.txt and dev.txt")
    pin(options.threads)
    with tempfile.TemporaryDirectory() as folder:
        models = [Path(folder, f"{number}.safetensors") for number in range(PASSES)]
        costs = [] if options.warm else [first_use(Path(folder, "cache"))]
        costs += training(options.sst, models)
        costs.append(start_up("in Python", "-c", PREDICT, models[0], TREE))
        costs.append(start_up("on the command line", "-m", "rvnn_core", "predict", "--model", models[0], TREE))
    lines = [
        [what, "-" if value is None else f"{value:.2f} {unit}", f"{limit} {unit}", verdict(value, limit)]
        for what, value, limit, unit in costs
    ]
    print(table(["cost", "measured", "limit", "result"], lines))
    return 0 if all(line[-1] == "met" for line in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
