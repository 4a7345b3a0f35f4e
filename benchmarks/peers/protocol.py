"""How a contender's process gets its jobs, times them and answers: one JSON line for each."""

import argparse
import gc
import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .memory import peak_mb, reset_peak

PASSES = 3
ANSWER = "answer "  # tells answers from whatever a framework prints

Result = dict[str, Any]


class Job(NamedTuple):
    model: str
    dim: int
    work: str  # train or predict; or read, start, save, load or import
    batch: int
    trees: str = ""  # a corpus of the grid. Without one, it is a headline row, on the model's training file.
    through: str = "model"  # its fit or predict; or tape, or cli
    dtype: str = "float32"
    threads: int = 0  # 0 leaves it to --threads

    @property
    def infer(self) -> bool:
        return self.work == "predict"

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Job":
        model, dim, work, batch, trees, through, dtype, threads = text.split(",")
        return cls(model, int(dim), work, int(batch), trees, through, dtype, int(threads))


HANDED_ON = ("device", "threads", "epochs", "sample")
HANDED_ON_IF_GIVEN = ("sst", "sick", "data", "scratch", "seconds")


def shared_options() -> argparse.ArgumentParser:
    """The options that compare.py takes and hands on to every contender."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds sst/, sick/, ud/ and the tasks' data")
    parser.add_argument("--sst", type=Path, metavar="FOLDER", help="holds train.txt (default DATA/sst)")
    parser.add_argument("--sick", type=Path, metavar="FOLDER", help="holds train/a.toks (default DATA/sick)")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="cores and threads for everyone (default 2)")
    parser.add_argument("--epochs", type=int, default=3, help="in our fits for the headline (default 3)")
    parser.add_argument("--sample", type=int, default=2048, help="trees that a peer times for the headline")
    parser.add_argument("--seconds", type=float, default=0.1, help="for a contender on a row of the grid (default 0.1)")
    return parser


def best_of(run: Callable[[], Any], passes: int = PASSES) -> tuple[float, list[Any]]:
    """The seconds of the fastest pass, and what each pass returned."""
    seconds, values = [], []
    for _ in range(passes):
        start = time.perf_counter()
        values.append(run())
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def timed(job: Job, trees: int, run: Callable[[], float]) -> Result:
    """`run` goes through that many trees, and returns the loss per tree or the mean prediction."""
    seconds, values = best_of(run)
    check = "mean_label" if job.infer else "loss_per_tree"
    return {"trees_per_s": trees / seconds, "trees": trees, check: [round(value, 3) for value in values]}


def batches_in(seconds: float, step: float) -> int:
    """How many such steps make a pass, if all passes are to take that long."""
    return max(1, round(seconds / PASSES / step))


def passes_in(seconds: float, one_pass: float) -> int:
    """Fewer than usual where a single step outlasts the time."""
    return max(1, min(PASSES, int(3 * seconds / one_pass)))


def time_process(*arguments: object, passes: int = PASSES) -> Result:
    """Run Python with these arguments. On Linux a child's peak memory is at least ours, so call from a small one."""

    def run() -> float:
        with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6

    seconds, peaks = best_of(run, passes)
    return {"seconds": seconds, "peak_mb": max(peaks)}


def answer(result: Result) -> None:
    print(f"\n{ANSWER}{json.dumps(result)}", flush=True)


def serve(measure: Callable[[Job, argparse.Namespace], Result]) -> None:
    parser = argparse.ArgumentParser(parents=[shared_options()])
    parser.add_argument("jobs", nargs="+", type=Job.parse, metavar=",".join(Job._fields).upper())
    options = parser.parse_args()
    gc.freeze()  # so that the collection before each job is quick
    for job in options.jobs:
        try:
            reset_peak()
            start = time.monotonic()
            result = measure(job, options)
            answer({"peak_mb": peak_mb(), "spent_seconds": time.monotonic() - start} | result)
        except Exception as error:
            traceback.print_exc()
            answer({"status": "failed", "error": f"{type(error).__name__}: {error}"})
