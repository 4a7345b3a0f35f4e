"""Time rvnn-core and its peers in turn on SST and SICK. Exits with 1 if a target is missed or a contender crashes."""

import argparse
import json
import platform
import sys
from importlib.util import find_spec
from pathlib import Path

import tables
from peers.protocol import HANDED_ON, PASSES, Job, Result, shared_options
from processes import pin, run_jobs
from rows import FLOPS_FORMULA, MODELS, PEERS, TARGETS, Targets, original, select, work_name
from verdicts import Row, crossovers, judge

_SGEMM_SIZE = {"cpu": 2048, "cuda": 8192}


def parse_options() -> tuple[argparse.Namespace, Targets]:
    parser = argparse.ArgumentParser(description=__doc__, parents=[shared_options()])
    works = sorted({name for jobs in TARGETS.values() for job in jobs for name in (job.work, work_name(job))})
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--work", nargs="+", choices=works, default=works)
    parser.add_argument("--dims", nargs="+", type=int, default=[], help="widths to run in place of the usual ones")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--crossover",
        nargs="*",
        type=int,
        default=[4, 25, 100, 256, 1024, 4096],
        metavar="BATCH",
        help="with --device cuda, the sizes at which to hold our GPU against our CPU; give none to skip that",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write everything there, losses included")
    options = parser.parse_args()
    targets = select(options.device, options.models, options.work, options.dims)
    if not (options.sst / "train.txt").is_file():
        parser.error(f"there is no train.txt in {options.sst}")
    has_sick = options.sick and (options.sick / "train" / "a.toks").is_file()
    if not has_sick and any(job.model == "childsum" for job in targets):
        parser.error("childsum needs --sick, a folder with train/a.toks; or leave it out of --models")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent} for --json")
    if not targets:
        parser.error("the filters leave no row")
    return options, targets


def run_peers(targets: Targets, options: argparse.Namespace) -> dict[Job, dict[str, Result]]:
    rivals: dict[Job, dict[str, Result]] = {job: {} for job in targets}
    for name, peer in PEERS.items():
        jobs = [job for job in targets if name in MODELS[job.model].peers and options.device in peer.devices]
        if name in options.peers and find_spec(peer.package):
            results = run_jobs(peer.module, jobs, options)
        else:
            results = {job: {"status": "missing" if name in options.peers else "not run"} for job in jobs}
        for job, result in results.items():
            rivals[job][peer.title] = result
    return rivals


def run_crossover(targets: Targets, ours: dict[Job, Result], options: argparse.Namespace) -> list[Row]:
    usual = [job for job in targets if job == original(job) and job.dim in (MODELS[job.model].dim, *options.dims)]
    jobs = [job._replace(batch=batch) for job in usual for batch in options.crossover]
    gpu = ours | run_jobs("ours", [job for job in jobs if job not in ours], options)
    return crossovers(run_jobs("ours", jobs, argparse.Namespace(**vars(options) | {"device": "cpu"})), gpu)


def main() -> int:
    options, targets = parse_options()
    pin(options.threads)
    (sgemm,) = run_jobs("sgemm", [Job("sgemm", _SGEMM_SIZE[options.device], "multiply", 1)], options).values()
    # A copy runs straight after its original, so that both meet the same noise.
    jobs = sorted({*targets, *map(original, targets)}, key=lambda job: (original(job), job != original(job)))
    ours, rivals = run_jobs("ours", jobs, options), run_peers(targets, options)
    for job in targets:
        if job != original(job):
            rivals[job]["built-in"] = ours[original(job)]
    rows = [judge(job, target, ours[job], rivals[job], sgemm) for job, target in targets.items()]

    peak = sgemm.get("status") or f"{sgemm['gflops']:,.0f} GFLOP/s"
    print(f"Trees per second on {options.device}, {options.threads} threads, best of {PASSES} passes. SGEMM: {peak}.")
    print(f"\n{tables.comparison(rows)}\n\n{FLOPS_FORMULA}", flush=True)
    crossover = run_crossover(targets, ours, options) if options.device == "cuda" else []
    if crossover:
        print(f"\n{tables.crossover(crossover)}")
    if options.json:
        settings = {name: getattr(options, name) for name in HANDED_ON}
        report = settings | {"platform": platform.platform(), "sgemm": sgemm, "rows": rows, "crossover": crossover}
        options.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return 0 if all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
