"""The unfolding recursive autoencoder (Socher et al., 2011): vectors for phrases, learnt without labels."""

import copy
import zlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import default_rng

from ...autodiff import Parameter
from ...cells import Decoder
from ...errors import InputError
from ...structure import Cell
from ...trees import Forest, Vectors, as_forest
from ...trees.forest import Trees, nonempty_forest
from ...trees.vectors import as_vectors
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe, recipe_for
from ..encoding.encoder import Encoder
from ..encoding.vocabulary import UNKNOWN
from ..tree_model import TreeModel
from .reconstruction import Reconstruction

RECIPE = Recipe(
    dim=100,
    epochs=3,
    optimizer="adam",
    learning_rate=0.002,
    l2=1e-5,
    word_learning_rate=0,
    word_std=0.3,
    word_dropout=0,
)


@dataclass(repr=False, eq=False)
class TreeAutoencoder(TreeModel):
    """A cell encodes each phrase, and a decoder unfolds that vector into the phrase's words.

    The loss is the squared error of those words, summed over all inner nodes. TreeModel lists the other settings.

    word_dim            The width of a word vector. Wider pretrained ones are cut to their principal components.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("((-1 good) (-1 film))  ((-1 bad) (-1 film))")
    >>> model = TreeAutoencoder(dim=8, epochs=200, learning_rate=0.02, verbose=False).fit(trees)
    >>> model.transform(trees).shape, model.score(trees) > 0.9
    ((2, 8), True)
    """

    cell: CellChoice = "treernn"

    def fit(self, trees: Trees, y: Any = None, *, dev: Trees | None = None) -> Self:
        """Train from scratch. Labels and `y` are ignored. With `dev`, the epoch that decodes it best is kept."""
        forest = nonempty_forest(trees)
        if self.word_learning_rate or (self.learning_rates or {}).get("embedding"):
            raise InputError("the word vectors are what an autoencoder decodes, so their learning rate must stay 0")
        network, rng = replace(self, vectors=self._narrowed_vectors())._begin(forest)
        network.head = _decoder(network, rng)
        loss = Reconstruction(network)
        task = loss.task(loss.decodable(forest, "the training set"), rng)
        if dev is not None:
            dev_trees = loss.decodable(nonempty_forest(dev), "the dev set")
            task.validate = lambda: loss.scores(dev_trees)
            task.data.append(dev_trees)
        self._train(network, task, rng)
        return self

    def transform(self, trees: Trees) -> np.ndarray:
        """(trees, dim): each root's vector."""
        return node_vectors(self.network_, as_forest(trees), "roots")

    def transform_nodes(self, trees: Trees) -> np.ndarray:
        """(nodes, dim): each node's vector, in the order of `Forest.node_order`."""
        forest = as_forest(trees)
        return node_vectors(self.network_, forest, "nodes")[forest.node_order()]

    def evaluate(self, trees: Trees, y: Any = None) -> dict[str, float]:
        """The mean squared error of a decoded word, and 1 less its ratio to the variance of those words."""
        loss = Reconstruction(self.network_)
        return loss.scores(loss.decodable(nonempty_forest(trees), "the evaluation set"))

    def score(self, trees: Trees, y: Any = None) -> float:
        """The explained variance: 1 is perfect, and always decoding the mean word gives 0."""
        return self.evaluate(trees)["explained_variance"]

    def _narrowed_vectors(self) -> Vectors | None:
        if self.vectors is None:
            return None
        vectors = as_vectors(self.vectors)
        recipe = recipe_for(RECIPE, vars(self))
        width = self.cell.input_dim if isinstance(self.cell, Cell) else recipe.word_dim or recipe.dim
        return principal_components(vectors, width) if width < vectors.dim else vectors

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        return RECIPE

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.network_.head = _decoder(self.network_)


def node_vectors(network: Encoder, forest: Forest, at: str) -> np.ndarray:
    """Each unknown word gets a random vector, seeded by its spelling, so that two names do not look the same."""
    if network.cell.reads_chains and at == "nodes":
        raise InputError("this model's cell reads the words as a chain, so it has no vector for a tree's nodes")
    if not forest.n_nodes:
        return np.zeros((0, network.cell.dim), network.dtype)
    trees = network.encode(forest)
    if (trees.ids == UNKNOWN).any():
        places = np.flatnonzero(trees.ids >= 0)
        tokens, first_use, rows = np.unique(trees.forest.tokens[places], return_index=True, return_inverse=True)
        old_rows = trees.ids[places[first_use]]
        table = network.embedding[old_rows].numpy()
        for row in np.flatnonzero(old_rows == UNKNOWN):
            seed = zlib.crc32(forest.lexicon.words[tokens[row]].lower().encode(errors="replace"))
            table[row, : network.word_dim] = default_rng(seed).normal(0, network.recipe.word_std, network.word_dim)
        trees.ids[places], network = rows, copy.copy(network)
        network.embedding = Parameter(table, table.dtype).to(network.embedding.device)
    return network.infer(trees, network.output, at)


def principal_components(vectors: Vectors, width: int) -> Vectors:
    """The centred vectors, along the `width` directions in which they vary most."""
    centred = vectors.matrix - vectors.matrix.mean(0)
    _, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))  # by rising variance
    return Vectors(vectors.words, centred @ directions[:, : -width - 1 : -1].astype(np.float32), copy=False)


def _decoder(network: Encoder, rng: np.random.Generator | None = None) -> Decoder:
    return Decoder(network.cell.dim, network.word_dim, rng).astype(network.dtype)
