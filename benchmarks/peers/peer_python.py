"""What a peer's user runs before the framework does any work: its import, and a reader in plain Python."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from .protocol import Job, Result, best_of, serve, time_process
from .workload import read_trees, source_files


def read_conllu(path: Path) -> list[np.ndarray]:
    """Each sentence's words and heads. Nothing is checked."""
    vocab: dict[str, int] = {}
    sentences = []
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        rows = (line.split("\t") for line in block.split("\n") if line[0] != "#")
        sentences.append(np.array([(vocab.setdefault(r[1], len(vocab)), int(r[6])) for r in rows if r[0].isdigit()]))
    return sentences


def measure(job: Job, options: Namespace) -> Result:
    if job.work == "import":
        return time_process("-c", f"import {job.model}", passes=2)
    read = read_conllu if job.trees == "ud" else read_trees.__wrapped__
    return {"seconds": best_of(lambda: [len(read(path)) for path in source_files(job.trees, options)])[0]}


if __name__ == "__main__":
    serve(measure)
