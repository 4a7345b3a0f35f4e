"""The settings and the steps of training that all models share."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np

from rvnn_kernels.cpu.threads import get_threads

from ...autodiff.arrays import check_device
from ...errors import InputError
from ...training.checkpoint import Checkpoint, read_checkpoint
from ...training.fingerprint import fingerprint
from ...training.loop import Loop, Task
from ...training.progress import Progress
from ...training.ranks import Ranks
from ...trees.textfile import FilePath
from .estimator import Estimator, plain
from .network import Network

_LEAST_STEPS, _MOST_STRETCH = 600, 10
_NOT_OF_THE_RUN = ("checkpoint", "checkpoint_seconds", "resume", "communicator", "device", "verbose")


@dataclass(repr=False, eq=False, kw_only=True)
class Trainable(Estimator):
    """A setting left at None takes the default for the cell and the task.

    dim                 The width of a node's vector.
    batch_size          Examples in a training step.
    batch_nodes         A batch with more nodes is computed in parts, which bounds the memory.
    epochs              The most passes over the training set.
    patience            Stop after this many epochs with no better dev score.
    averaging           Keep a running average of the weights, in which the earlier epochs have this share.
    optimizer           sgd, adagrad or adam.
    learning_rate       Of the cell and the head.
    learning_rates      Rates of single weights, by name; 0 freezes one.
    decay               Multiply all learning rates by this after each epoch.
    l2                  Weight decay of the cell and the head.
    clip                The largest norm of a step's gradients.
    hidden              The width of the head's hidden layers; 0 for none.
    hidden_layers       How many of them there are.
    activation          Of the hidden layers: tanh, sigmoid or relu.
    dropout             The rate of dropout before each layer of the head.
    checkpoint          The file that keeps the state of the run.
    checkpoint_seconds  The time between two checkpoints.
    resume              Go on from the checkpoint, if there is one.
    communicator        Of mpi4py, whose processes share each batch.
    device              Where to run: cpu or cuda.
    random_state        The seed, or None for a fresh one.
    verbose             Report progress on standard error.
    """

    dim: int | None = None
    batch_size: int | None = None
    batch_nodes: int | None = None
    epochs: int | None = None
    patience: int | None = None
    averaging: float | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    learning_rates: Mapping[str, float] | None = None
    decay: float | None = None
    l2: float | None = None
    clip: float | None = None
    hidden: int | None = None
    hidden_layers: int | None = None
    activation: str | None = None
    dropout: float | None = None
    checkpoint: FilePath | None = None
    checkpoint_seconds: float = 60.0
    resume: bool = False
    communicator: Any = None
    device: str = "cpu"
    random_state: int | None = 0
    verbose: bool = True

    @staticmethod
    def _check_dev(dev: Any, dev_y: Any) -> None:
        if dev is None and dev_y is not None:
            raise InputError("dev_y holds the targets of dev, and there is no dev")

    def _generator(self) -> np.random.Generator:
        check_device(self.device)
        seed = self.random_state
        if seed is None:
            seed = Ranks(self.communicator).of_first(self._fresh_or_resumed_seed)
        try:
            return np.random.default_rng(seed)
        except (TypeError, ValueError):
            raise InputError(
                f"random_state must be a whole number, at least 0, or None, not {self.random_state!r}"
            ) from None

    def _fresh_or_resumed_seed(self) -> Any:
        saved = self.resume and self.checkpoint and read_checkpoint(self.checkpoint, arrays=False)
        return saved.run["entropy"] if saved else np.random.SeedSequence().entropy

    def _train(self, network: Network, task: Task, rng: np.random.Generator, **fitted: Any) -> None:
        """Run the loop. The attributes in `fitted`, and `network_`, are set first, so that validation can use them."""
        recipe, optimizers = network.recipe, network.optimizers(self.learning_rates)
        # The defaults count epochs of a treebank, and those of a small set hold too few steps to learn from.
        steps = recipe.epochs * math.ceil(task.examples / recipe.batch_size)
        stretch = 1 if self.epochs else min(math.ceil(_LEAST_STEPS / steps), _MOST_STRETCH)
        patience = (self.patience or recipe.patience * stretch) if task.validate else None
        spread = (recipe.decay_epochs or recipe.epochs) / (recipe.epochs * stretch)
        ranks = Ranks(self.communicator)
        run = self._identity(network, task, rng, ranks)
        loop = Loop(
            {name: weight for name, weight in network.named_parameters().items() if weight.requires_grad},
            optimizers,
            rng,
            recipe.epochs * stretch,
            recipe.batch_size,
            recipe.batch_nodes,
            patience,
            recipe.clip,
            Progress(self.verbose and ranks.rank == 0),
            recipe.decay if self.decay is not None else recipe.decay**spread,
            recipe.averaging,
            None if self.checkpoint is None else Checkpoint(self.checkpoint, self.resume, self.checkpoint_seconds, run),
            ranks,
        )
        with self._fitting(loop, network_=network, run_=run, **fitted):
            loop.run(task)
            run.update({"finished": True} if run else {})

    def _identity(self, network: Network, task: Task, rng: np.random.Generator, ranks: Ranks) -> dict[str, Any]:
        """What must be the same to resume a run, or to share one. Without either, nothing is worked out."""
        if self.resume and self.checkpoint is None:
            raise InputError("resume needs checkpoint, the file of the run")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InputError(f"checkpoint must be the path of a file, not {self.checkpoint!r}")
        if not (isinstance(self.checkpoint_seconds, Real) and self.checkpoint_seconds >= 0):
            raise InputError(f"checkpoint_seconds must be a number, not negative, not {self.checkpoint_seconds!r}")
        if self.checkpoint is None and ranks.count == 1:
            return {}
        # A file of vectors or weights may move: the first weights stand for its content.
        settings = {name: plain(value) for name, value in self.get_params().items() if name not in ("vectors", "init")}
        settings |= asdict(network.recipe) | {"estimator": type(self).__name__}
        settings["cell"] = type(getattr(network, "cell", None)).__name__
        run = {
            "settings": {name: value for name, value in settings.items() if name not in _NOT_OF_THE_RUN},
            "data": fingerprint([task.data, task.examples]),
            "weights": fingerprint(network.named_parameters()),
        }
        for rank, other in enumerate(runs := ranks.gathered(run)):
            for part in (part for part in run if other[part] != runs[0][part]):
                raise InputError(f"the processes must share one run, but 0 and {rank} differ in their {part}")
        entropy = getattr(rng.bit_generator.seed_seq, "entropy", None)
        return run | {"entropy": entropy, "threads": [get_threads(), ranks.count], "finished": False}
