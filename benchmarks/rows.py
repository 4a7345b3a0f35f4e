"""What is measured, as data. A new model needs an entry in MODELS and a peer; grid.py then has rows for it."""

from collections.abc import Callable, Sequence
from operator import mul
from typing import NamedTuple

from peers.protocol import Job
from peers.workload import RANK


class Peer(NamedTuple):
    title: str
    module: str
    package: str
    devices: tuple[str, ...] = ("cpu", "cuda")


PEERS = {
    "pytorch": Peer("PyTorch", "peers.peer_torch", "torch"),
    "jax": Peer("JAX", "peers.peer_jax", "jax"),
    "dynet": Peer("DyNet", "peers.peer_dynet", "dynet", ("cpu",)),
    "python": Peer("plain Python", "peers.peer_python", "numpy", ("cpu",)),
}


class Model(NamedTuple):
    """The functions give multiply-adds, from the width d of a state and w of a word."""

    title: str
    dim: int
    inner: Callable[[int], int]  # of an inner node
    word: Callable[[int, int], int] = lambda d, w: 0  # of each distinct word
    inner_word: Callable[[int, int], int] = lambda d, w: 0  # further ones, if an inner node has it
    child: Callable[[int], int] = lambda d: 0
    peers: tuple[str, ...] = ("pytorch",)
    most_dim: int = 512
    copy_of: str | None = None  # compared with that model of ours, in place of peers


_ALL = ("pytorch", "jax", "dynet")
_RNTN = Model("RNTN", 32, lambda d: 2 * d * d + d * d * (2 * d + 1), peers=_ALL, most_dim=128)
_CHILD_SUM = Model("Child-Sum", 150, lambda d: 3 * d * d, lambda d, w: 3 * d * w, mul, lambda d: d * d)
MODELS = {
    "rntn": _RNTN,
    "user-rntn": _RNTN._replace(title="RNTN written by a user", peers=(), copy_of="rntn"),
    "treelstm": Model("Tree-LSTM", 150, lambda d: 10 * d * d, lambda d, w: 3 * d * w, peers=_ALL),
    "treernn": Model("TreeRNN", 32, lambda d: 2 * d * d, peers=_ALL),
    "mvrnn": Model("MV-RNN", 32, lambda d: 2 * d * d * (d + 2), lambda d, w: RANK * d * d, most_dim=128),
    "surnn": Model("SU-RNN", 32, lambda d: 2 * d * d),
    "childsum": _CHILD_SUM,
    "attention": Model("Attention", 32, lambda d: d * d, mul, mul, lambda d: d * d),
    "simple": Model("Simple RecNN", 32, lambda d: 2 * d * d, mul),
    "gated": Model("Gated RecNN", 32, lambda d: 21 * d * d, mul),
    "rnn": Model("RNN", 32, lambda d: d * d, mul),
    "lstm": _CHILD_SUM._replace(title="LSTM"),
    "average": Model("Average", 32, lambda d: 0),
    "relatedness": Model(
        "Child-Sum on SICK, in pairs", 150, lambda d: 3 * d * d, lambda d, w: 4 * d * w, child=lambda d: d * d
    ),
    "autoencoder": Model("Unfolding autoencoder", 100, lambda d: 2 * d * d),
}

FLOPS_FORMULA = (
    "Useful FLOPs are 2 per multiply-add of the matrix products, and 3 times that in training. "
    "An inner node has 2d² (TreeRNN, SU-RNN, simple, autoencoder), 2d² + d²(2d + 1) (RNTN: the symmetric half of V), "
    "10d² (Tree-LSTM), 4d² + 2d³ (MV-RNN), 21d² (gated), d² (RNN), "
    "or d² for each child and 3d² (Child-Sum, LSTM) or d² (attention). "
    f"A word of width w has 3dw (the LSTMs; 4dw on SICK), dw (RNN, attention, simple, gated) or {RANK}d² (MV-RNN), "
    "and dw more if an inner node has it (Child-Sum, LSTM, attention). "
    "A word counts once in a batch, and so does a subtree. "
    "The softmax has 5d, at each labelled node in training and each root in prediction. "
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
    | _rows("relatedness", [2] * 4)
    | _rows("autoencoder", [2] * 4),
    "cuda": _rows("rntn", [10, 5, 2, 2, 2, 2], WORKS + _LARGE)
    | _USER
    | _rows("rntn", [2] * 4, dim=128)
    | _rows("treelstm", [5, 3, 2, 2, 2, 2], WORKS + _LARGE)
    | _rows("treelstm", [2] * 4, dim=512)
    | _rows("treernn", [2] * 6, WORKS + _LARGE),
}


def select(device: str, models: Sequence[str], works: Sequence[str], dims: Sequence[int]) -> Targets:
    """The headline rows. `works` holds names such as "train" or "train-25". `dims` replaces the usual widths."""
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
