"""Time rvnn-core and its peers in turn. Exits with 1 if a target is missed or a contender crashes.

The parts are the headline, on the whole of SST and SICK; the grid, of inputs that nobody tuned for; and the scripts
that time single tasks. With --data all three run, and with --sst alone, the headline.
"""

import argparse
import compileall
import json
import platform
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import corpora
import grid
import tables
from peers.protocol import HANDED_ON, PASSES, Job, Result, shared_options
from peers.workload import source_files
from processes import pin, run_jobs
from rivals import Rivals
from rows import FLOPS_FORMULA, MODELS, PEERS, TARGETS, Targets, original, select, work_name
from scripts import SCRIPTS, run_script
from verdicts import Row, crossovers, judge

PARTS = ("headline", "grid", "scripts")
_WORST = 20  # rows in a summary


def option_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, parents=[shared_options()])
    jobs = [*grid.all_rows(), *(job for targets in TARGETS.values() for job in targets)]
    works = sorted({job.work for job in jobs} | {work_name(job) for job in jobs if job.work in ("train", "predict")})
    filters = {
        "models": list(MODELS),
        "work": works,
        "peers": list(PEERS),
        "axes": grid.AXES,
        "through": grid.INTERFACES,
        "trees": sorted({job.trees for job in grid.all_rows()}),
        "scripts": list(SCRIPTS),
    }
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the parts to run")
    for name, choices in filters.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument(
        "--dims",
        nargs="+",
        type=int,
        default=[],
        help="widths: in place of the headline's, or those of the grid to keep",
    )
    parser.add_argument(
        "--crossover",
        nargs="*",
        type=int,
        default=[4, 25, 100, 256, 1024, 4096],
        metavar="BATCH",
        help="with --device cuda, the sizes at which to hold our GPU against our CPU; give none to skip that",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write everything there, losses included")
    parser.add_argument(
        "--stored", type=Path, metavar="FILE", help="of --json: time the peers only on rows that it lacks"
    )
    return parser


def parse_options() -> tuple[argparse.Namespace, Targets, dict[Job, str]]:
    parser = option_parser()
    options = parser.parse_args()
    options.only = options.only or (PARTS if options.data and options.device == "cpu" else ["headline"])
    if options.data:
        options.sst, options.sick = options.sst or options.data / "sst", options.sick or options.data / "sick"
    elif not options.sst or set(options.only) != {"headline"}:
        parser.error("give --data; or for the headline alone, --sst")
    if options.device != "cpu" and set(options.only) != {"headline"}:
        parser.error("only the headline runs on a GPU")
    targets = select(options.device, options.models, options.work, options.dims) if "headline" in options.only else {}
    axes = {job: axis for job, axis in grid.all_rows().items() if "grid" in options.only and wanted(job, axis, options)}
    if not (options.sst / "train.txt").is_file():
        parser.error(f"there is no train.txt in {options.sst}")
    has_sick = options.sick and (options.sick / "train" / "a.toks").is_file()
    if not has_sick and any(job.model == "relatedness" for job in (*targets, *axes)):
        parser.error("relatedness needs --sick, a folder with train/a.toks; or leave it out of --models")
    if any(job.trees == "ud" for job in axes) and not source_files("ud", options):
        parser.error(f"there is no .conllu file in {options.data / 'ud'}; or leave ud out of --trees")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent} for --json")
    if options.stored and not options.stored.is_file():
        parser.error(f"there is no file {options.stored} for --stored")
    if not (targets or axes or "scripts" in options.only):
        parser.error("the filters leave no row")
    return options, targets, axes


def wanted(job: Job, axis: str, options: argparse.Namespace) -> bool:
    return (
        job.model in options.models
        and (job.work in options.work or work_name(job) in options.work)
        and job.dim in (options.dims or [job.dim])
        and axis in options.axes
        and job.through in options.through
        and job.trees in options.trees
        and job.threads < options.threads
    )


def run_crossover(targets: Targets, ours: dict[Job, Result], options: argparse.Namespace) -> list[Row]:
    usual = [job for job in targets if job == original(job) and job.dim in (MODELS[job.model].dim, *options.dims)]
    jobs = [job._replace(batch=batch) for job in usual for batch in options.crossover]
    gpu = ours | run_jobs("ours", [job for job in jobs if job not in ours], options)
    return crossovers(run_jobs("ours", jobs, argparse.Namespace(**vars(options) | {"device": "cpu"})), gpu)


def run_headline(targets: Targets, peers: Rivals, options: argparse.Namespace) -> dict[str, Any]:
    sgemm = peers.gemm(next(iter(targets)))
    # A copy runs straight after its original, so that both meet the same noise.
    jobs = sorted({*targets, *map(original, targets)}, key=lambda job: (original(job), job != original(job)))
    ours = run_jobs("ours", jobs, options)
    rivals = peers.of({job: ours[job] for job in targets})
    for job in targets:
        if job != original(job):
            rivals[job]["built-in"] = ours[original(job)]
    rows = [judge(job, target, ours[job], rivals[job], sgemm) for job, target in targets.items()]

    peak = sgemm.get("status") or f"{sgemm['gflops']:,.0f} GFLOP/s"
    print(f"## Headline\n\nTrees per second on {options.device}, {options.threads} threads, best of {PASSES} passes.")
    print(f"SGEMM: {peak}.\n\n{tables.comparison(rows)}\n", flush=True)
    crossover = run_crossover(targets, ours, options) if options.device == "cuda" else []
    if crossover:
        print(f"{tables.crossover(crossover)}\n")
    return {"sgemm": sgemm, "rows": rows, "crossover": crossover}


def run_grid(axes: dict[Job, str], peers: Rivals, options: argparse.Namespace) -> list[Row]:
    commands = [job for job in axes if job.through == "cli"]
    for name in {job.trees for job in axes}:
        corpora.corpus(name, options)
    corpora.export(commands, "txt", options)
    ours = run_jobs("ours", [job for job in axes if job not in commands], options)
    ours |= run_jobs("commands", commands, options)
    rivals = peers.of(ours)
    rows = [judge(job, grid.RATIO, ours[job], rivals[job], peers.gemm(job)) | {"axis": axes[job]} for job in axes]
    print(f"## Grid\n\nTrees per second, or seconds for a whole job, on {options.threads} threads.")
    print(f"A row passes at {grid.RATIO:g}x, or at {grid.GEMM_SHARE:.0%} of GEMM for its precision and threads.")
    print(f"\n{tables.grid(rows)}\n", flush=True)
    return rows


def summarise(report: dict[str, Any]) -> bool:
    """Print the worst first. Returns whether all is well."""
    print("## Summary\n")
    for part, key in (("headline", "rows"), ("grid", "grid"), ("scripts", "scripts")):
        if report[key]:
            print(f"- {part}: {sum(row['passed'] for row in report[key])} of {len(report[key])} pass")
    shared = sorted((row for row in report["grid"] if row["speed_up"]), key=lambda row: row["speed_up"])
    if shared:
        print(f"- threads: {sum(row['scales'] for row in shared)} of {len(shared)} reach {grid.SPEED_UP}x")
    worst = sorted(report["grid"], key=lambda row: (row["passed"], row["margin"] or 0))
    for title, table, rows in (
        ("The grid's worst rows", tables.grid, worst[:_WORST]),
        ("The worst use of threads", tables.grid, [row for row in shared if not row["scales"]][:_WORST]),
        ("Headline rows that do not pass", tables.comparison, [row for row in report["rows"] if not row["passed"]]),
    ):
        if rows:
            print(f"\n{title}:\n\n{table(rows)}")
    for run in (run for run in report["scripts"] if not run["passed"]):
        print(f"\n{run['script']} ended with code {run['code']}", *run["missed"], sep="\n")
    everything = *report["rows"], *report["grid"], *report["scripts"]
    return all(row["passed"] for row in everything) and all(row["scales"] for row in shared)


def main() -> int:
    options, targets, axes = parse_options()
    pin(options.threads)
    for package in ("rvnn_core", "rvnn_kernels"):  # as pip has done for the peers; an editable install may lack it
        compileall.compile_dir(Path(str(find_spec(package).origin)).parent, quiet=1)
    peers = Rivals(options)
    report = {name: getattr(options, name) for name in (*HANDED_ON, "seconds")}
    report |= {"platform": platform.platform(), "rows": [], "grid": [], "scripts": [], "peers": peers.results}
    try:
        with tempfile.TemporaryDirectory() as scratch:
            options.scratch = Path(scratch)
            report |= run_headline(targets, peers, options) if targets else {}
            report["grid"] = run_grid(axes, peers, options) if axes else []
        if targets or axes:
            print(f"{FLOPS_FORMULA}\n")
        for name in options.scripts if "scripts" in options.only else ():
            report["scripts"].append(run := run_script(name, options.data))
            print(f"## {name}\n\n{run['output']}", flush=True)
    finally:  # an interrupted run keeps what it has measured
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return 0 if summarise(report) else 1


if __name__ == "__main__":
    sys.exit(main())
