"""Run one contender at a time, each in its own process, on the same cores."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from peers.protocol import ANSWER, HANDED_ON, HANDED_ON_IF_GIVEN, Job, Result


def _hold_to(threads: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def _thread_limits(threads: int) -> dict[str, str]:
    return {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def pin(threads: int) -> None:
    """Hold every later child process to that many cores and threads."""
    if not hasattr(os, "sched_getaffinity"):
        print("this system cannot pin cores, so JAX uses them all", file=sys.stderr)
    elif not 1 <= threads <= (cores := len(os.sched_getaffinity(0))):
        sys.exit(f"--threads must be from 1 to {cores}, the number of cores here")
    _hold_to(threads)
    os.environ.update(_thread_limits(threads))


def run_jobs(module: str, jobs: Iterable[Job], options: Namespace) -> dict[Job, Result]:
    """A result for every job. Those with one number of threads share a process."""
    by_threads: dict[int, list[Job]] = {}
    for job in jobs:
        by_threads.setdefault(job.threads or options.threads, []).append(job)
    results = {}
    for threads, some in by_threads.items():
        results |= _run(module, some, Namespace(**vars(options) | {"threads": threads}))
    return results


def _run(module: str, jobs: list[Job], options: Namespace) -> dict[Job, Result]:
    """If the process dies, the job in hand has failed, and a new one takes the rest."""
    command = [sys.executable, "-m", module]
    for name in (*HANDED_ON, *HANDED_ON_IF_GIVEN):
        if (value := getattr(options, name, None)) is not None:
            command.append(f"--{name}={value.resolve() if isinstance(value, Path) else value}")
    env = os.environ | {"JAX_PLATFORMS": options.device, "NVIDIA_TF32_OVERRIDE": "0", "CUPY_TF32": "0"}
    waiting, results = list(dict.fromkeys(jobs)), {}

    def settle(result: Result) -> None:
        job = waiting.pop(0)
        results[job] = result
        shown = result.get("error") or (f"{result['trees_per_s']:,.0f} trees/s" if "trees_per_s" in result else "done")
        print(f"{module} {options.device} {job}: {shown}", file=sys.stderr, flush=True)

    while waiting:
        with subprocess.Popen(
            [*command, *map(str, waiting)],
            cwd=Path(__file__).parent,
            env=env | _thread_limits(options.threads),
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: _hold_to(options.threads),
        ) as process:
            for line in process.stdout or ():
                if line.startswith(ANSWER):
                    settle(json.loads(line.removeprefix(ANSWER)))
        if waiting:
            settle({"status": "failed", "error": f"the process ended with code {process.returncode}"})
    return results
