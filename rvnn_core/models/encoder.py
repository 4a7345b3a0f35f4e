"""From trees of words to vectors: a vocabulary, its embedding table and a cell."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from ..autodiff import Parameter, Tensor
from ..cells import CELLS
from ..errors import InputError
from ..structure import Cell, fold
from ..structure.fold import check_forest
from ..structure.recording import Head
from ..training.progress import Progress
from ..trees import Forest, Vectors, as_forest, chains, read_vectors
from ..trees.forest import Trees
from . import cell_state
from .categories import CategoryPairs
from .encoded import Encoded
from .network import Network
from .recipes import Recipe
from .vocabulary import Vocabulary
from .words import WordDropout, first_vectors

CellChoice = str | type[Cell] | Cell
_MOST_CHILDREN = 8  # unless asked for: an N-ary cell's weights grow with the square of N
_NODES_AT_ONCE = 16_384  # in prediction: enough to share repeated words, and it bounds the memory


class Encoder(Network):
    """A model's network. The estimator adds its head as an attribute."""

    head: Any

    def __init__(
        self,
        vocabulary: Vocabulary,
        table: np.ndarray,
        cell: Cell,
        options: dict[str, Any],
        pairs: CategoryPairs | None,
        recipe: Recipe,
    ) -> None:
        self.vocabulary, self.cell, self.options, self.pairs, self.recipe = vocabulary, cell, options, pairs, recipe
        self.word_dim, extras = table.shape[1], cell.word_extras(len(table))
        table = np.hstack([table, extras]) if extras.size else table
        self.embedding = Parameter(table, next((weight.dtype for weight in cell.parameters()), np.float32))

    @staticmethod
    def kind_of(choice: CellChoice) -> type[Cell]:
        found = _resolved(choice)
        return found if isinstance(found, type) else type(found)

    @classmethod
    def for_training(
        cls, forest: Forest, settings: Mapping[str, Any], recipe: Recipe, rng: np.random.Generator, progress: Progress
    ) -> "Encoder":
        choice, vectors = _resolved(settings["cell"]), settings["vectors"]
        if vectors is not None and not isinstance(vectors, Vectors):
            vectors = read_vectors(vectors)
        word_dim = _agreed(
            "word_dim", settings["word_dim"], vectors and vectors.dim, getattr(choice, "input_dim", None)
        )
        dim = _agreed("dim", settings["dim"], getattr(choice, "dim", None)) or recipe.dim
        word_dim = word_dim or recipe.word_dim or dim

        # A constructor with one of these parameters is told what the training trees call for.
        accepted, options = _option_names(cls.kind_of(choice)), _checked_options(settings["cell_options"], choice)
        pairs = CategoryPairs.of(forest) if "categories" in accepted else None
        if isinstance(choice, type):
            options |= {"categories": len(pairs)} if pairs else {}
            if "max_children" in accepted:
                options.setdefault("max_children", int(np.clip(forest.arity.max(), 2, _MOST_CHILDREN)))
        cell = _built(choice, dim, word_dim, rng, options)
        vocabulary, table = first_vectors(forest, vectors, word_dim, recipe.word_std, recipe.max_vectors, rng, progress)
        return cls(vocabulary, table, cell, options, pairs, recipe)

    @property
    def dtype(self) -> np.dtype:
        return self.embedding.dtype

    def word_tables(self) -> list[Parameter]:
        return [self.embedding]

    def encode(self, forest: Forest) -> Encoded:
        forest = chains(forest) if self.cell.reads_chains else forest
        return Encoded(
            forest, self.vocabulary.encode(forest), None if self.pairs is None else self.pairs.encode(forest)
        )

    def checked(self, forest: Forest) -> Encoded:
        """Encode, and refuse a tree of a shape that the cell does not take."""
        trees = self.encode(forest)
        check_forest(self.cell, trees.forest, self.embedding, trees.ids)
        return trees

    def shuffler(
        self, trees: Encoded, rng: np.random.Generator
    ) -> Callable[[Sequence[np.ndarray]], Iterator[tuple[Encoded, np.ndarray]]]:
        """`trees.batches`, with some words hidden afresh on each call."""
        words = WordDropout(trees.ids, self.recipe.word_dropout)
        return lambda groups: trees._replace(ids=words.draw(rng)).batches(groups)

    def fold(
        self,
        trees: Encoded,
        head: Head,
        at: str,
        targets: Any = None,
        rng: np.random.Generator | None = None,
        table: Tensor | None = None,
    ) -> Any:
        """`rng` turns dropout on. The ids pick rows of `table`, which by default is the embedding table."""
        return fold(
            self.cell,
            trees.forest,
            self.embedding if table is None else table,
            trees.ids,
            categories=trees.categories,
            head=head,
            targets=targets,
            at=at,
            training=rng is not None,
            input_dropout=self.recipe.input_dropout,
            rng=rng,
        )

    def infer(self, trees: Encoded, head: Head, at: str) -> np.ndarray:
        """The head's results for a forest of any size but zero."""
        if len(trees.ids) <= _NODES_AT_ONCE:
            return self.fold(trees, head, at).numpy()
        check_forest(self.cell, trees.forest, self.embedding, trees.ids)  # to name a tree by its number in the whole
        cuts = np.unique(
            [*trees.forest.offsets.searchsorted(range(0, len(trees.ids), _NODES_AT_ONCE)), len(trees.forest)]
        )
        return np.concatenate([self.fold(trees.part(a, b), head, at).numpy() for a, b in pairwise(cuts)])

    def results(self, trees: Trees, head: Head, at: str, width: int) -> np.ndarray:
        """`infer` on a user's trees, of which there may be none. `width` is that of the head's result."""
        forest = as_forest(trees)
        if forest.n_nodes:
            return self.infer(self.encode(forest), head, at)
        return np.zeros((0, width), self.embedding.dtype)

    def vectors(self, trees: Trees) -> np.ndarray:
        return self.results(trees, self.cell.output, "roots", self.cell.dim)

    def describe(self) -> dict[str, Any]:
        kind = type(self.cell)
        name = next((name for name, built_in in CELLS.items() if built_in is kind), None)
        cell = {"name": name or kind.__qualname__, "built_in": name is not None, "dim": int(self.cell.dim)}
        if name is None:
            cell |= {"options": self.options, "state": cell_state.state_of(self.cell)}
        else:  # from the cell itself, as it may have come as an instance
            cell |= {"options": {option: getattr(self.cell, option) for option in _option_names(kind)}}
        return {
            "cell": cell,
            "recipe": asdict(self.recipe),
            "category_pairs": self.pairs and self.pairs.pairs,
            "word_dim": self.word_dim,
            "words": self.vocabulary.words,
        }

    @classmethod
    def described(cls, description: Mapping[str, Any], own: type[Cell] | Cell | None) -> tuple["Encoder", CellChoice]:
        saved, word_dim = description["cell"], description["word_dim"]
        if own is None and not saved["built_in"]:
            name = saved["name"].rpartition(".")[2]
            raise InputError(f"its cell is not built in; load it in Python with rv.load(path, cell={name})")
        choice = saved["name"] if own is None else own
        vocabulary = Vocabulary(description["words"])
        cell = _built(_resolved(choice), saved["dim"], word_dim, np.random.default_rng(0), saved["options"])
        cell_state.restore(cell, saved.get("state", {}))
        pairs = None if description["category_pairs"] is None else CategoryPairs(description["category_pairs"])
        table = np.zeros((len(vocabulary), word_dim), np.float32)
        return cls(vocabulary, table, cell, saved["options"], pairs, Recipe(**description["recipe"])), choice


def _resolved(choice: CellChoice) -> type[Cell] | Cell:
    choice = CELLS.get(choice.lower(), choice) if isinstance(choice, str) else choice
    if isinstance(choice, Cell) or (isinstance(choice, type) and issubclass(choice, Cell)):
        return choice
    raise InputError(f"cell must be one of {', '.join(CELLS)}, or a subclass or instance of rv.Cell, not {choice!r}")


def _option_names(kind: type[Cell]) -> list[str]:
    """The constructor's parameters after dim, input_dim and rng."""
    parameters = enumerate(inspect.signature(kind).parameters.values())
    return [
        p.name for at, p in parameters if p.kind is p.KEYWORD_ONLY or (at > 2 and p.kind is p.POSITIONAL_OR_KEYWORD)
    ]


def _checked_options(options: Any, choice: type[Cell] | Cell) -> dict[str, Any]:
    if not isinstance(options, Mapping | None):
        raise InputError(f"cell_options must be a dict from names to values, not {options!r}")
    accepted = _option_names(choice) if isinstance(choice, type) else []
    for name in dict(options or {}).keys() - accepted:
        raise InputError(
            f"cell_options has {name!r}, which this cell does not take; it takes {', '.join(accepted) or 'none'}"
        )
    return dict(options or {})


def _built(
    choice: type[Cell] | Cell, dim: int, word_dim: int, rng: np.random.Generator, options: Mapping[str, Any]
) -> Cell:
    cell = choice(dim, word_dim, rng, **options) if isinstance(choice, type) else copy.deepcopy(choice).to("cpu")
    if not hasattr(cell, "dim"):
        raise InputError(f"{type(cell).__name__}.__init__ must call super().__init__(dim, input_dim, rng)")
    return cell


def _agreed(name: str, *claims: int | None) -> int | None:
    values = {claim for claim in claims if claim is not None}
    if len(values) > 1:
        raise InputError(f"the settings, the vectors and the cell disagree on {name}: {sorted(values)}")
    return values.pop() if values else None
