"""The settings and the steps of training that all models on trees of words share."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..autodiff.arrays import check_device
from ..errors import InputError
from ..structure import Cell
from ..training.loop import Loop, Task
from ..training.progress import Progress
from ..trees import Forest, Vectors
from ..trees.textfile import FilePath
from .encoder import CellChoice, Encoder
from .estimator import Estimator
from .recipes import Recipe, defaults_for, recipe_for

_LEAST_STEPS, _MOST_STRETCH = 600, 10


@dataclass(repr=False, eq=False)
class TreeModel(Estimator):
    """A setting left at None takes the default for the cell and the task.

    cell                A name in `rv.CELLS`, or a subclass or instance of `rv.Cell`.
    cell_options        Further arguments of the cell's constructor, such as {"rank": 2}.
    dim                 The width of a node's vector.
    batch_size          Examples in a training step.
    epochs              The most passes over the training set.
    patience            Stop after this many epochs with no better dev score.
    averaging           Keep a running average of the weights, in which the earlier epochs have this share.
    vectors             Pretrained word vectors, or the path of their file.
    max_vectors         The most pretrained words to keep beyond those of the training trees.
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
    input_dropout       The rate of dropout on word vectors.
    word_dim            The width of a word vector.
    word_optimizer      The optimiser of the word vectors.
    word_learning_rate  Of the word vectors; 0 freezes them.
    word_l2             Weight decay of a batch's word vectors.
    word_std            The spread of word vectors that start at random.
    word_dropout        A word seen n times counts as unknown with probability a / (a + n); this is a.
    device              Where to run: cpu or cuda.
    random_state        The seed, or None for a fresh one.
    verbose             Report progress on standard error.
    """

    cell: CellChoice = "rntn"
    _: KW_ONLY
    cell_options: Mapping[str, Any] | None = None
    dim: int | None = None
    batch_size: int | None = None
    epochs: int | None = None
    patience: int | None = None
    averaging: float | None = None
    vectors: Vectors | FilePath | None = None
    max_vectors: int | None = None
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
    input_dropout: float | None = None
    word_dim: int | None = None
    word_optimizer: str | None = None
    word_learning_rate: float | None = None
    word_l2: float | None = None
    word_std: float | None = None
    word_dropout: float | None = None
    device: str = "cpu"
    random_state: int | None = 0
    verbose: bool = True

    @property
    def needs_categories_(self) -> bool:
        """Whether the trained cell chooses its weights by the trees' categories."""
        return self.network_.pairs is not None and self.network_.pairs.uses_categories

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        """A task overrides this with defaults of its own."""
        return defaults_for(cell, has_vectors)

    @staticmethod
    def _check_dev(dev: Any, dev_y: Any) -> None:
        if dev is None and dev_y is not None:
            raise InputError("dev_y holds the targets of dev, and there is no dev")

    def _begin(self, forest: Forest) -> tuple[Encoder, np.random.Generator]:
        """An untrained network for the words of `forest`, still without its head."""
        check_device(self.device)
        rng = self._generator()
        recipe = recipe_for(self._default_recipe(Encoder.kind_of(self.cell), self.vectors is not None), vars(self))
        return Encoder.for_training(forest, vars(self), recipe, rng, Progress(self.verbose)), rng

    def _generator(self) -> np.random.Generator:
        try:
            return np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise InputError(
                f"random_state must be a whole number, at least 0, or None, not {self.random_state!r}"
            ) from None

    def _train(self, network: Encoder, task: Task, rng: np.random.Generator, **fitted: Any) -> None:
        """Run the loop. The attributes in `fitted`, and `network_`, are set first, so that validation can use them."""
        recipe, optimizers = network.recipe, network.optimizers(self.learning_rates)
        # The defaults count epochs of a treebank, and those of a small set hold too few steps to learn from.
        steps = recipe.epochs * math.ceil(task.examples / recipe.batch_size)
        stretch = 1 if self.epochs else min(math.ceil(_LEAST_STEPS / steps), _MOST_STRETCH)
        patience = (self.patience or recipe.patience * stretch) if task.validate else None
        loop = Loop(
            optimizers,
            recipe.epochs * stretch,
            recipe.batch_size,
            patience,
            recipe.clip,
            rng,
            Progress(self.verbose),
            recipe.decay if self.decay is not None else recipe.decay ** (1 / stretch),
            recipe.averaging,
        )
        with self._fitting(loop, network_=network, **fitted):
            loop.run(task)

    def _describe(self) -> dict[str, Any]:
        return self.network_.describe()

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        """A task extends this to add its head."""
        self.network_, self.cell = Encoder.described(description, cell)
