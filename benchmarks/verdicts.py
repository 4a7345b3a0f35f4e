"""Hold measured rates against their targets."""

from collections.abc import Mapping
from typing import Any

from peers.protocol import Job, Result

Row = dict[str, Any]


def judge(job: Job, target: float | None, ours: Result, rivals: Mapping[str, Result], sgemm: Result) -> Row:
    """A crash fails the row. A rival that is not installed is named in the verdict."""
    rates = {name: result["trees_per_s"] for name, result in rivals.items() if "trees_per_s" in result}
    fastest = max(rates, key=rates.__getitem__, default=None)
    ratio = ours["trees_per_s"] / rates[fastest] if fastest and "trees_per_s" in ours else None
    crashed = any(result.get("status") == "failed" for result in (ours, *rivals.values()))
    if target is None:
        verdict = "no target"
    elif ratio is None:
        verdict = "UNCHECKED"
    else:
        verdict = "met" if ratio >= target else "MISSED"
    absent = ", ".join(name for name in rivals if name not in rates)
    return job._asdict() | {
        "ours": ours,
        "rivals": rivals,
        "fastest": fastest,
        "ratio": ratio,
        "target": target,
        "verdict": verdict + (f" (without {absent})" if absent else ""),
        "passed": verdict in ("met", "no target") and not crashed,
        "sgemm_share": ours["gflops"] / sgemm["gflops"] if "gflops" in ours and "gflops" in sgemm else None,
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
