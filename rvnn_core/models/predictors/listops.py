"""The value of a ListOps expression."""

from ...structure import Cell
from ..base.recipes import FOR_FIELDS, Recipe
from .classifier import TreeClassifier
from .predictor import WORDS, Reads

# Examples are free and their labels exact, so nothing is regularised.
_RECIPE = Recipe(
    dim=64,
    word_dim=16,
    batch_size=32,
    epochs=3,
    optimizer="adam",
    learning_rate=0.007,
    decay=0.4,
    l2=0.0,
    clip=5.0,
    word_optimizer="adam",
    word_learning_rate=0.01,
    word_std=1.0,
    word_dropout=0.0,
)


class ListOpsClassifier(TreeClassifier):
    """A TreeClassifier whose defaults suit ListOps."""

    _takes_text = False

    def _default_recipe(self, cell: type[Cell], has_vectors: bool, reads: Reads = WORDS) -> Recipe:
        return FOR_FIELDS if reads.fields else _RECIPE
