"""The peers' results and the GEMM rates, from this run or from a stored one."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from importlib.util import find_spec

import corpora
from grid import READ_SST, for_peers, peers_of
from peers.protocol import Job, Result
from processes import run_jobs
from rows import PEERS

_GEMM_SIZE = {"cpu": 2048, "cuda": 8192}


class Rivals:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.results: dict[str, dict[str, Result]] = {}  # by module and job
        if options.stored:
            report = json.loads(options.stored.read_text(encoding="utf-8"))
            for name in ("device", "threads"):
                if report[name] != getattr(options, name):
                    sys.exit(f"{options.stored} was measured with --{name} {report[name]}")
            self.results = report["peers"]

    def run(self, module: str, jobs: Iterable[Job]) -> dict[Job, Result]:
        """Only what is not known yet is measured."""
        jobs, known = list(jobs), self.results.setdefault(module, {})
        new = [job for job in jobs if str(job) not in known or "status" in known[str(job)]]
        corpora.export(new, "npz", self.options)
        known |= {str(job): result for job, result in run_jobs(module, new, self.options).items()}
        return {job: known[str(job)] for job in jobs}

    def gemm(self, job: Job) -> Result:
        """For the job's precision and threads."""
        product = Job("sgemm", _GEMM_SIZE[self.options.device], "multiply", 1, dtype=job.dtype, threads=job.threads)
        return self.run("sgemm", [product])[product]

    def of(self, ours: Mapping[Job, Result]) -> dict[Job, dict[str, Result]]:
        rivals: dict[Job, dict[str, Result]] = {job: {} for job in ours}
        for name, peer in PEERS.items():
            jobs = [job for job in ours if name in peers_of(job) and self.options.device in peer.devices]
            if name not in self.options.peers or not find_spec(peer.package):
                for job in jobs:
                    rivals[job][peer.title] = {"status": "missing" if name in self.options.peers else "not run"}
                continue
            results = self.run(peer.module, map(for_peers, jobs))
            for job in jobs:
                result = results[for_peers(job)]
                if job.through == "cli" and "trees_per_s" in result:
                    result = self._as_process(peer.package, result, ours[job].get("trees", 0))
                rivals[job][peer.title] = result
        return rivals

    def _as_process(self, package: str, steps: Result, trees: int) -> Result:
        """The least that a peer's script could take: to import, to read, and the steps. All else is free."""
        parts = self.run(PEERS["python"].module, [Job(package, 0, "import", 1), READ_SST]).values()
        for failed in (part for part in parts if "status" in part):
            return failed
        warming = max(0, steps["first_step_seconds"] - steps["step_seconds"])
        return {"seconds": sum(part["seconds"] for part in parts) + warming + trees / steps["trees_per_s"]}
