"""What all models on trees of words share."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..structure import Cell
from ..training.progress import Progress
from ..trees import Forest, Vectors
from ..trees.textfile import FilePath
from .base.cell_choice import CellChoice
from .base.recipes import Recipe, defaults_for, recipe_for
from .base.trainable import Trainable
from .encoding.encoder import Encoder


@dataclass(repr=False, eq=False)
class TreeModel(Trainable):
    """Trainable lists the other settings.

    cell                A name in `rv.CELLS`, or a subclass or instance of `rv.Cell`.
    cell_options        Further arguments of the cell's constructor, such as {"rank": 2}.
    vectors             Pretrained word vectors, or the path of their file.
    max_vectors         The most pretrained words to keep beyond those of the training trees.
    input_dropout       The rate of dropout on word vectors.
    word_dim            The width of a word vector.
    word_optimizer      The optimiser of the word vectors.
    word_learning_rate  Of the word vectors; 0 freezes them.
    word_l2             Weight decay of a batch's word vectors.
    word_std            The spread of word vectors that start at random.
    word_dropout        A word seen n times counts as unknown with probability a / (a + n); this is a.
    """

    cell: CellChoice = "rntn"
    _: KW_ONLY
    cell_options: Mapping[str, Any] | None = None
    vectors: Vectors | FilePath | None = None
    max_vectors: int | None = None
    input_dropout: float | None = None
    word_dim: int | None = None
    word_optimizer: str | None = None
    word_learning_rate: float | None = None
    word_l2: float | None = None
    word_std: float | None = None
    word_dropout: float | None = None

    @property
    def needs_categories_(self) -> bool:
        """Whether the trained cell chooses its weights by the trees' categories."""
        return self.network_.pairs is not None and self.network_.pairs.uses_categories

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        """A task overrides this with defaults of its own."""
        return defaults_for(cell, has_vectors)

    def _begin(self, forest: Forest, defaults: Recipe | None = None) -> tuple[Encoder, np.random.Generator]:
        """An untrained network for the words of `forest`, still without its head."""
        rng = self._generator()
        defaults = defaults or self._default_recipe(Encoder.kind_of(self.cell), self.vectors is not None)
        recipe = recipe_for(defaults, vars(self))
        return Encoder.for_training(forest, vars(self), recipe, rng, Progress(self.verbose)), rng

    def _describe(self) -> dict[str, Any]:
        return self.network_.describe()

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        """A task extends this to add its head."""
        self.network_, self.cell = Encoder.described(description, cell)
