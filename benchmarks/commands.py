"""Our side of the grid on the command line: a whole process, from its start to its end, on a whole file."""

from argparse import Namespace
from pathlib import Path

from peers.protocol import Job, Result, serve, time_process
from peers.workload import corpus_file
from recipe import cell_name, recipe

_TREE = "(3 (2 It) (4 (4 (2 's) (4 good)) (2 .)))"


def model_file(job: Job, options: Namespace) -> Path:
    return options.scratch / f"{job.model}-{job.dim}.safetensors"


def train(job: Job, options: Namespace) -> Result:
    settings = [f"--{name.replace('_', '-')}={value}" for name, value in recipe(job, 1).items()]
    paths = "--train", corpus_file(job, options, "txt"), "--out", model_file(job, options)
    return time_process("-m", "rvnn_core", "train", cell_name(job), *paths, *settings, "--quiet", "--force", passes=1)


def measure(job: Job, options: Namespace) -> Result:
    if job.work == "train" or not model_file(job, options).exists():
        result = train(job, options)
    predict = "-m", "rvnn_core", "predict", "--model", model_file(job, options)
    if job.work == "start":
        return time_process(*predict, _TREE)
    path = corpus_file(job, options, "txt")
    if job.infer:
        result = time_process(*predict, "--input", path, passes=1)
    return result | {"trees": len(path.read_bytes().splitlines())}


if __name__ == "__main__":
    serve(measure)
