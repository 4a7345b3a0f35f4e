"""Hold measured rates against their targets."""

from collections.abc import Mapping
from typing import Any

from grid import GEMM_SHARE, LEAST_SHARED_STEP, SPEED_UP
from peers.protocol import Job, Result

Row = dict[str, Any]


def speed(result: Result) -> float | None:
    """Trees a second, or for a whole job, runs a second."""
    return 1 / result["seconds"] if "seconds" in result else result.get("trees_per_s")


def judge(job: Job, target: float | None, ours: Result, rivals: Mapping[str, Result], sgemm: Result) -> Row:
    """A crash fails the row. A rival that is not installed is named in the verdict.

    `margin` is 1 at the target. A row of the grid has the GEMM rate as a second way to reach it.
    """
    rates = {name: rate for name, result in rivals.items() if (rate := speed(result))}
    fastest = max(rates, key=rates.__getitem__, default=None)
    ratio = own / rates[fastest] if fastest and (own := speed(ours)) else None
    share = ours["gflops"] / sgemm["gflops"] if "gflops" in ours and "gflops" in sgemm else None
    margin = ratio / target if ratio and target else None
    if job.trees and share and (margin or share >= GEMM_SHARE):
        margin = max(margin or 0, share / GEMM_SHARE)
    crashed = any(result.get("status") == "failed" for result in (ours, *rivals.values()))
    if target is None:
        verdict = "no target"
    elif margin is None:
        verdict = "UNCHECKED"
    else:
        verdict = "met" if margin >= 1 else "MISSED"
    alone = ours.get("one_thread", {})
    speed_up = ours["trees_per_s"] / alone["trees_per_s"] if alone.get("step_seconds", 0) > LEAST_SHARED_STEP else None
    scales = speed_up is None or speed_up >= SPEED_UP
    absent = ", ".join(name for name in rivals if name not in rates)
    return job._asdict() | {
        "ours": ours,
        "rivals": rivals,
        "fastest": fastest,
        "ratio": ratio,
        "target": target,
        "margin": margin,
        "verdict": ("FAILED" if crashed else verdict) + (f" (without {absent})" if absent else ""),
        "speed_up": speed_up,
        "scales": scales,
        "passed": verdict in ("met", "no target") and not crashed,
        "sgemm_share": share,
    }


def crossovers(cpu: Mapping[Job, Result], gpu: Mapping[Job, Result]) -> list[Row]:
    """For each model and work, the batch size from which the GPU wins at every size measured."""
    groups: dict[tuple[str, int, str], Row] = {}
    for job in sorted(cpu):
        start = {"model": job.model, "dim": job.dim, "work": job.work, "batches": {}, "gpu_wins_from": None}
        row = groups.setdefault(job[:3], start)
        row["batches"][job.batch] = {"cpu": cpu[job], "gpu": gpu[job]}
        wins = gpu[job].get("trees_per_s", 0) > cpu[job].get("trees_per_s", float("inf"))
        row["gpu_wins_from"] = (row["gpu_wins_from"] or job.batch) if wins else None
    return list(groups.values())
