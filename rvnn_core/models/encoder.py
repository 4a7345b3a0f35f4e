"""From trees of words to vectors: a vocabulary, its embedding table and a cell."""

import copy
import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ..autodiff import Module, Parameter
from ..cells import CELLS
from ..errors import InputError
from ..structure import Cell, fold
from ..structure.fold import check_forest
from ..structure.recording import Head
from ..training import OPTIMIZERS, Optimizer
from ..training.progress import Progress
from ..trees import Forest, Vectors, read_vectors
from .recipes import Recipe, recipe_for
from .vocabulary import Vocabulary
from .words import first_vectors

CellChoice = str | type[Cell] | Cell
_NODES_AT_ONCE = 16_384  # in prediction: enough to share repeated words, and it bounds the memory


class Encoder(Module):
    """A model's network. The estimator adds its head as an attribute."""

    head: Any

    def __init__(self, vocabulary: Vocabulary, table: np.ndarray, cell: Cell) -> None:
        self.vocabulary, self.cell = vocabulary, cell
        self.embedding = Parameter(table, next((weight.dtype for weight in cell.parameters()), np.float32))

    @classmethod
    def for_training(
        cls, forest: Forest, settings: Mapping[str, Any], rng: np.random.Generator, progress: Progress
    ) -> tuple["Encoder", Recipe]:
        choice, vectors = _resolved(settings["cell"]), settings["vectors"]
        kind = choice if isinstance(choice, type) else type(choice)
        recipe = recipe_for(kind, vectors is not None, settings)
        if vectors is not None and not isinstance(vectors, Vectors):
            vectors = read_vectors(vectors)
        word_dim = _agreed(
            "word_dim", settings["word_dim"], vectors and vectors.dim, getattr(choice, "input_dim", None)
        )
        dim = _agreed("dim", settings["dim"], getattr(choice, "dim", None)) or recipe.dim
        cell = _built(choice, dim, word_dim or dim, rng)
        vocabulary, table = first_vectors(
            forest, vectors, word_dim or dim, recipe.word_std, recipe.max_vectors, rng, progress
        )
        return cls(vocabulary, table, cell), recipe

    def optimizers(self, recipe: Recipe, rates: Mapping[str, float] | None) -> list[Optimizer]:
        """`rates` overrides the learning rate of weights by name."""
        named = self.named_parameters()
        if not isinstance(rates, Mapping | None):
            raise InputError(f"learning_rates must be a dict from weights' names to rates, not {rates!r}")
        for name, rate in (rates or {}).items():
            if name not in named:
                raise InputError(f"learning_rates names {name!r}, but the weights are {', '.join(named)}")
            if not (isinstance(rate, Real) and 0 <= rate < math.inf):
                raise InputError(f"the learning rate of {name} must be a finite number, not negative, not {rate!r}")
        groups: dict[str, Optimizer] = {}
        for name, weight in named.items():
            kind, rate, l2 = recipe.optimizer, recipe.learning_rate, recipe.l2
            if weight is self.embedding:
                kind, rate, l2 = recipe.word_optimizer, recipe.word_learning_rate, recipe.word_l2
            if rates and name in rates:
                rate, weight.rate_scale = rates[name], 1.0
            weight.requires_grad &= rate != 0
            if weight.requires_grad:
                groups.setdefault(kind, OPTIMIZERS[kind]([])).add([weight], rate, l2)
        if not groups:
            raise InputError("every weight is frozen or has a learning rate of 0, so there is nothing to train")
        return list(groups.values())

    def infer(self, forest: Forest, head: Head, at: str) -> np.ndarray:
        """The head's results for a forest of any size but zero."""
        ids = self.vocabulary.encode(forest)
        if len(ids) <= _NODES_AT_ONCE:
            return fold(self.cell, forest, self.embedding, ids, head=head, at=at).data
        offsets = forest.offsets
        cuts = np.unique([*offsets.searchsorted(range(0, len(ids), _NODES_AT_ONCE)), len(forest)])
        try:
            parts = [
                fold(self.cell, forest[a:b], self.embedding, ids[offsets[a] : offsets[b]], head=head, at=at).data
                for a, b in pairwise(cuts)
            ]
        except InputError:
            self.check(forest)  # the same error, with the tree's number in the whole forest
            raise
        return np.concatenate(parts)

    def check(self, forest: Forest) -> None:
        """Refuse a tree of a shape that the cell does not take."""
        check_forest(self.cell, forest, self.embedding, self.vocabulary.encode(forest))

    def describe(self) -> dict[str, Any]:
        kind = type(self.cell)
        name = next((name for name, built_in in CELLS.items() if built_in is kind), None)
        cell = {"name": name or kind.__qualname__, "built_in": name is not None, "dim": int(self.cell.dim)}
        return {"cell": cell, "word_dim": self.embedding.shape[1], "words": self.vocabulary.words}

    @classmethod
    def described(cls, description: Mapping[str, Any], own: type[Cell] | Cell | None) -> tuple["Encoder", CellChoice]:
        saved, word_dim = description["cell"], description["word_dim"]
        if own is None and not saved["built_in"]:
            name = saved["name"].rpartition(".")[2]
            raise InputError(f"its cell is not built in; load it in Python with rv.load(path, cell={name})")
        choice = saved["name"] if own is None else own
        vocabulary = Vocabulary(description["words"])
        cell = _built(_resolved(choice), saved["dim"], word_dim, np.random.default_rng(0))
        return cls(vocabulary, np.zeros((len(vocabulary), word_dim), np.float32), cell), choice


def _resolved(choice: CellChoice) -> type[Cell] | Cell:
    choice = CELLS.get(choice.lower(), choice) if isinstance(choice, str) else choice
    if isinstance(choice, Cell) or (isinstance(choice, type) and issubclass(choice, Cell)):
        return choice
    raise InputError(f"cell must be one of {', '.join(CELLS)}, or a subclass or instance of rv.Cell, not {choice!r}")


def _built(choice: type[Cell] | Cell, dim: int, word_dim: int, rng: np.random.Generator) -> Cell:
    cell = choice(dim, word_dim, rng) if isinstance(choice, type) else copy.deepcopy(choice)
    if not hasattr(cell, "dim"):
        raise InputError(f"{type(cell).__name__}.__init__ must call super().__init__(dim, input_dim, rng)")
    return cell


def _agreed(name: str, *claims: int | None) -> int | None:
    values = {claim for claim in claims if claim is not None}
    if len(values) > 1:
        raise InputError(f"the settings, the vectors and the cell disagree on {name}: {sorted(values)}")
    return values.pop() if values else None
