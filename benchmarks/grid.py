"""The grid's rows: for each model, one axis at a time around a base point, and a few corners."""

from collections.abc import Iterator

from peers.protocol import Job
from rows import MODELS

RATIO, GEMM_SHARE = 2.0, 0.7  # a row passes at either
SPEED_UP, LEAST_SHARED_STEP = 1.7, 1e-3  # of two threads over one, on steps that take one thread that many seconds

AXES = ("base", "batch", "width", "trees", "precision", "threads", "interface", "corner", "files")
INTERFACES = ("model", "tape", "cli")
_BASE = (("train", 25), ("predict", 256))
_BATCHES = (1, 25, 256, 4096)
_WIDTHS = (8, 25, 100, 300, 512)
_TASKS = {"relatedness": "sick", "autoencoder": "sst"}

_CORNERS = (
    Job("treernn", 8, "train", 1, "sst"),
    Job("treernn", 8, "predict", 4096, "sst"),
    Job("treernn", 32, "train", 1, "chain"),
    Job("treernn", 32, "predict", 1, "ud"),
    Job("rntn", 128, "predict", 1, "sst"),
    Job("rntn", 25, "train", 25, "python", dtype="float64"),
    Job("treelstm", 512, "train", 1, "sst"),
    Job("treelstm", 512, "predict", 1, "sst"),
    Job("treelstm", 300, "predict", 1, "chain"),
    Job("childsum", 8, "train", 256, "python"),
    Job("childsum", 300, "train", 25, "ud", "tape"),
    Job("attention", 100, "predict", 1, "python"),
    Job("lstm", 150, "train", 1, "chain"),
    Job("lstm", 512, "predict", 1, "chain"),
    Job("average", 300, "predict", 4096, "sst"),
)
READ_SST = Job("rntn", 32, "read", 1, "sst")
_FILES = (
    READ_SST,
    READ_SST._replace(trees="ud"),
    Job("rntn", 32, "start", 1, "sst", "cli"),
    *(Job(model, dim, work, 1, "sst") for model, dim in (("rntn", 32), ("treelstm", 300)) for work in ("save", "load")),
)


def _around(base: Job) -> Iterator[tuple[Job, str]]:
    yield base, "base"
    yield from ((base._replace(batch=batch), "batch") for batch in _BATCHES)
    yield from ((base._replace(dim=min(dim, MODELS[base.model].most_dim)), "width") for dim in _WIDTHS)
    yield base._replace(dtype="float64"), "precision"
    yield base._replace(threads=1), "threads"
    if base.model not in _TASKS:
        yield from ((base._replace(trees=trees), "trees") for trees in ("balanced", "ud", "python"))
        yield base._replace(trees="chain", batch=25), "trees"  # as many nodes as 1,300 trees of SST
        yield from ((base._replace(through=through), "interface") for through in INTERFACES)


def all_rows() -> dict[Job, str]:
    """Each job, with the axis on which it leaves the base point."""
    rows: dict[Job, str] = {}
    for name, model in MODELS.items():
        for work, batch in () if model.copy_of else _BASE:
            for job, axis in _around(Job(name, model.dim, work, batch, _TASKS.get(name, "sst"))):
                rows.setdefault(job, axis)
    return rows | dict.fromkeys(_CORNERS, "corner") | dict.fromkeys(_FILES, "files")


def peers_of(job: Job) -> tuple[str, ...]:
    """Those that can do it."""
    if job.work not in ("train", "predict"):
        return ("python",) if job.work == "read" else ("pytorch",)
    peers = MODELS[job.model].peers
    # DyNet has float32 alone, and keeps a batch's whole graph in a pool of fixed size.
    nodes = job.batch * {"chain": 2000, "python": 250, "balanced": 127}.get(job.trees, 40)
    too_large = nodes > 50_000 or nodes * MODELS[job.model].inner(job.dim) > 1e10
    return tuple(
        name for name in peers if not (name == "dynet" and job.trees and (too_large or job.dtype != "float32"))
    )


def for_peers(job: Job) -> Job:
    """A peer has one interface."""
    return job._replace(through="model")
