"""Raw text to sentiment with the bundled model: in Python, through the command, and at start-up.

python benchmarks/speed/text.py --sst DATA/sst [--lines 1000000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import rvnn_core as rv

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[1] / "accuracy"))
from tables import table
from text import plain_text

# A process starts with the peak memory of its parent, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_seconds(action: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of `rvnn predict` in a new process."""
    launcher = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "rvnn_core", "predict", *arguments]
    seconds, peak = map(float, subprocess.check_output(launcher).split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def on_lines(texts: list[str], count: int) -> tuple[float, float]:
    """Each line gets a word of its own, so that no cache of words can hide a leak."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.txt")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"w{number} {text}\n" for number, text in enumerate(islice(cycle(texts), count)))
        return command("--input", str(path))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sst", type=Path, required=True, metavar="FOLDER", help="holds train.txt")
    parser.add_argument("--lines", type=int, default=80_000, help="of the larger file")
    arguments = parser.parse_args()
    texts = list(map(plain_text, rv.read_trees(arguments.sst / "train.txt")))
    start_up = min(command("The plot is not very good.")[0] for _ in range(3))
    (_, small), (seconds, large) = on_lines(texts, arguments.lines // 4), on_lines(texts, arguments.lines)
    model = rv.load(rv.pretrained.SENTIMENT)
    rates = {
        "`predict`": len(texts) / best_seconds(lambda: model.predict(texts)),
        "`predict_phrases`": len(texts) / best_seconds(lambda: model.predict_phrases(texts), 1),
        f"`rvnn predict` on {arguments.lines:,} lines": arguments.lines / seconds,
    }
    rows = [(f"{what}, sentences/s", f"{rate:,.0f}", "2,000", rate >= 2000) for what, rate in rates.items()]
    rows += [
        ("Its peak memory, against a quarter of them", f"{large:.0f} / {small:.0f} MB", "1.2x", large <= 1.2 * small),
        ("One sentence in a new process, seconds", f"{start_up:.2f}", "1.5", start_up <= 1.5),
    ]
    print(table(["work", "measured", "target", "result"], [[*row, "met" if met else "MISSED"] for *row, met in rows]))
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
