"""Run one contender at a time, each in its own process, on the same cores."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from peers.protocol import ANSWER, HANDED_ON, Job, Result


def pin(threads: int) -> None:
    """Hold every later child process to that many cores and threads."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        if not 1 <= threads <= len(cores):
            sys.exit(f"--threads must be from 1 to {len(cores)}, the number of cores here")
        os.sched_setaffinity(0, cores[:threads])
    else:
        print("this system cannot pin cores, so JAX uses them all", file=sys.stderr)
    os.environ.update({f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")})


def run_jobs(module: str, jobs: Iterable[Job], options: Namespace) -> dict[Job, Result]:
    """A result for every job. If the process dies, the job in hand has failed, and a new one takes the rest."""
    command = [sys.executable, "-m", module, f"--sst={options.sst.resolve()}"]
    command += [f"--sick={options.sick.resolve()}"] if options.sick else []
    command += [f"--{name}={getattr(options, name)}" for name in HANDED_ON]
    env = os.environ | {"JAX_PLATFORMS": options.device, "NVIDIA_TF32_OVERRIDE": "0", "CUPY_TF32": "0"}
    waiting, results = list(dict.fromkeys(jobs)), {}

    def settle(result: Result) -> None:
        job = waiting.pop(0)
        results[job] = result
        shown = result.get("error") or (f"{result['trees_per_s']:,.0f} trees/s" if "trees_per_s" in result else "done")
        print(f"{module} {options.device} {job}: {shown}", file=sys.stderr, flush=True)

    while waiting:
        with subprocess.Popen(
            [*command, *map(str, waiting)], cwd=Path(__file__).parent, env=env, stdout=subprocess.PIPE, text=True
        ) as process:
            for line in process.stdout or ():
                if line.startswith(ANSWER):
                    settle(json.loads(line.removeprefix(ANSWER)))
        if waiting:
            settle({"status": "failed", "error": f"the process ended with code {process.returncode}"})
    return results
