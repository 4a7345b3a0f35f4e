"""PyTorch saves and loads a model's weights and vocabulary. It builds no model from them, and predicts nothing."""

import os
from argparse import Namespace

import torch

from .protocol import Job, Result, best_of, time_process
from .torch_binary import SharedLeaves
from .workload import shuffled_batches

WORKS = ("save", "load", "start")


def measure(job: Job, options: Namespace) -> Result:
    words = shuffled_batches(job, options)[1]
    model, path = SharedLeaves(job.model, words, job.dim), options.scratch / "model.pt"
    vocabulary = [f"w{number:06}" for number in range(words)]

    def save() -> None:
        with path.open("wb") as file:
            torch.save({"weights": model.state_dict(), "words": "\n".join(vocabulary)}, file)
            file.flush()
            os.fsync(file.fileno())  # our save waits for the disk too

    def load() -> None:
        dict(zip(torch.load(path)["words"].split("\n"), range(words), strict=True))

    save()
    if job.work == "start":
        return time_process("-c", "import sys, torch; torch.load(sys.argv[1])", path) | {"peak_mb": None}
    return {"seconds": best_of(save if job.work == "save" else load)[0]}
