"""What is measured, as data. A new model needs an entry in MODELS, its targets, and a cell in a peer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from peers.protocol import Job
from peers.workload import RANK, WORD_DIM


class Peer(NamedTuple):
    title: str
    module: str
    package: str
    devices: tuple[str, ...] = ("cpu", "cuda")


PEERS = {
    "pytorch": Peer("PyTorch", "peers.peer_torch", "torch"),
    "jax": Peer("JAX", "peers.peer_jax", "jax"),
    "dynet": Peer("DyNet", "peers.peer_dynet", "dynet", ("cpu",)),
}


class Model(NamedTuple):
    title: str
    dim: int
    inner: Callable[[int], int]  # multiply-adds of an inner node, by width
    leaf: Callable[[int], int] = lambda d: 0
    word_dim: int | None = None
    peers: tuple[str, ...] = tuple(PEERS)
    copy_of: str | None = None  # compared with that model of ours, in place of peers


_PYTORCH = ("pytorch",)
_RNTN = Model("RNTN", 32, lambda d: 2 * d * d + d * d * (2 * d + 1))
MODELS = {
    "rntn": _RNTN,
    "user-rntn": _RNTN._replace(title="RNTN written by a user", peers=(), copy_of="rntn"),
    "treelstm": Model("Tree-LSTM", 150, lambda d: 10 * d * d, lambda d: 3 * d * WORD_DIM, WORD_DIM),
    "treernn": Model("TreeRNN", 32, lambda d: 2 * d * d),
    "mvrnn": Model("MV-RNN", 32, lambda d: 2 * d * d * (d + 2), lambda d: RANK * d * d, peers=_PYTORCH),
    "surnn": Model("SU-RNN", 32, lambda d: 2 * d * d, peers=_PYTORCH),
    "childsum": Model(
        "Child-Sum on SICK, in pairs", 150, lambda d: 3 * d * d, lambda d: 4 * d * WORD_DIM, WORD_DIM, _PYTORCH
    ),
    "autoencoder": Model("Unfolding autoencoder", 100, lambda d: 2 * d * d, peers=_PYTORCH),
}

FLOPS_FORMULA = (
    "Useful FLOPs are 2 per multiply-add of the matrix products, and 3 times that in training. "
    "An inner node has 2d² (TreeRNN, SU-RNN, autoencoder), 2d² + d²(2d + 1) (RNTN: the symmetric half of V), "
    "10d² (Tree-LSTM), 4d² + 2d³ (MV-RNN), or 3d² and d² for each child (Child-Sum). "
    f"A word has {3 * WORD_DIM}d (Tree-LSTM), {4 * WORD_DIM}d (Child-Sum) or {RANK}d² (MV-RNN), "
    "and counts once in a batch. The softmax on SST has 5d, at each node in training and each root in prediction. "
    "The autoencoder trains with 2d² more for each inner node of each phrase, and predicts the roots' vectors. "
    "The layers over a pair, activations and the optimiser count for nothing."
)

WORKS = (("train", 25), ("train", 256), ("predict", 1), ("predict", 256))
_LARGE = (("train", 4096), ("predict", 4096))

Targets = dict[Job, float | None]  # the least ratio of our rate to the fastest rival's


def _rows(
    model: str, ratios: Sequence[float], works: Sequence[tuple[str, int]] = WORKS, dim: int | None = None
) -> Targets:
    return {Job(model, dim or MODELS[model].dim, *work): ratio for work, ratio in zip(works, ratios, strict=True)}


_USER = _rows("user-rntn", [0.9] * 4)
TARGETS = {
    "cpu": _rows("rntn", [10, 4, 3, 3])
    | _USER
    | _rows("treelstm", [3, 2, 2, 2])
    | _rows("treernn", [2] * 4)
    | _rows("mvrnn", [2] * 4)
    | _rows("surnn", [2] * 4)
    | _rows("childsum", [2] * 4)
    | _rows("autoencoder", [2] * 4),
    "cuda": _rows("rntn", [10, 5, 2, 2, 2, 2], WORKS + _LARGE)
    | _USER
    | _rows("rntn", [2] * 4, dim=128)
    | _rows("treelstm", [5, 3, 2, 2, 2, 2], WORKS + _LARGE)
    | _rows("treelstm", [2] * 4, dim=512)
    | _rows("treernn", [2] * 6, WORKS + _LARGE),
}


def select(device: str, models: Sequence[str], works: Sequence[str], dims: Sequence[int]) -> Targets:
    """`works` holds names such as "train" or "train-25". `dims` replaces the usual widths."""
    targets = TARGETS[device]
    jobs = [job._replace(dim=dim) for dim in dims for job in targets] or list(targets)
    return {
        job: targets.get(job) for job in jobs if job.model in models and {job.work, work_name(job)}.intersection(works)
    }


def work_name(job: Job) -> str:
    return f"{job.work}-{job.batch}"


def original(job: Job) -> Job:
    """The built-in model's job that this one copies, or else itself."""
    return job._replace(model=MODELS[job.model].copy_of or job.model)
