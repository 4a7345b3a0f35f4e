"""How a contender's process gets its jobs, times them and answers: one JSON line for each."""

import argparse
import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PASSES = 3
ANSWER = "answer "  # tells answers from whatever a framework prints

Result = dict[str, Any]


class Job(NamedTuple):
    model: str
    dim: int
    work: str  # "train" or "predict"
    batch: int

    @property
    def infer(self) -> bool:
        return self.work == "predict"

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Job":
        model, dim, work, batch = text.split(",")
        return cls(model, int(dim), work, int(batch))


HANDED_ON = ("device", "threads", "epochs", "sample")


def shared_options() -> argparse.ArgumentParser:
    """The options that compare.py takes and hands on to every contender."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--sst", type=Path, required=True, metavar="FOLDER", help="holds train.txt")
    parser.add_argument("--sick", type=Path, metavar="FOLDER", help="holds train/a.toks; the childsum rows need it")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="cores and threads for everyone (default 2)")
    parser.add_argument("--epochs", type=int, default=3, help="in each of our timed fits (default 3)")
    parser.add_argument("--sample", type=int, default=2048, help="trees that a peer times; at least 8 batches")
    return parser


def best_of(run: Callable[[], Any]) -> tuple[float, list[Any]]:
    """The seconds of the fastest pass, and what each pass returned."""
    seconds, values = [], []
    for _ in range(PASSES):
        start = time.perf_counter()
        values.append(run())
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def timed(job: Job, trees: int, run: Callable[[], float]) -> Result:
    """`run` goes through that many trees, and returns the loss per tree or the mean prediction."""
    seconds, values = best_of(run)
    check = "mean_label" if job.infer else "loss_per_tree"
    return {"trees_per_s": trees / seconds, "trees": trees, check: [round(value, 3) for value in values]}


def answer(result: Result) -> None:
    print(f"\n{ANSWER}{json.dumps(result)}", flush=True)


def serve(measure: Callable[[Job, argparse.Namespace], Result]) -> None:
    parser = argparse.ArgumentParser(parents=[shared_options()])
    parser.add_argument("jobs", nargs="+", type=Job.parse, metavar="MODEL,DIM,WORK,BATCH")
    options = parser.parse_args()
    for job in options.jobs:
        try:
            answer(measure(job, options))
        except Exception as error:
            traceback.print_exc()
            answer({"status": "failed", "error": f"{type(error).__name__}: {error}"})
