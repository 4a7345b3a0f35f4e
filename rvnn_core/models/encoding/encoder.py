"""From trees to vectors: a vocabulary and its embedding table, the fields, and a cell."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from ...autodiff import Parameter, Tensor, concat
from ...errors import InputError
from ...structure import Cell, fold
from ...structure.fold import check_forest, plain_plan
from ...structure.recording import Head
from ...training.progress import Progress
from ...trees import Forest, as_forest, chains
from ...trees.fields import NO_FIELDS
from ...trees.forest import Trees
from ...trees.reshape import with_only_fields
from ...trees.shape import MAX_TREE_NODES, cuts
from ...trees.vectors import as_vectors
from ..base.cell_choice import CellChoice, built, checked_options, option_names, resolved
from ..base.layers import looked_up
from ..base.network import Network
from ..base.recipes import Recipe
from ..base.saved_cell import describe_cell, described_cell
from .categories import CategoryPairs
from .encoded import Encoded
from .features import Features
from .pooling import POOLS, Pool
from .shapes import accepted_nodes, fitted_to, most_children, takes_binary
from .vocabulary import UNKNOWN, Vocabulary
from .words import WordDropout, first_vectors

# In prediction: enough to share repeated words, and it bounds the memory. A narrow cell takes more nodes.
_NODES_AT_ONCE, _NUMBERS_AT_ONCE = 16_384, 1 << 22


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
        features: Features | None = None,
        pooling: str = "root",
    ) -> None:
        if pooling not in tuple(POOLS):
            raise InputError(f"pooling must be one of {', '.join(POOLS)}, not {pooling!r}")
        self.vocabulary, self.cell, self.options, self.pairs, self.recipe = vocabulary, cell, options, pairs, recipe
        self.word_dim, extras = table.shape[1], cell.word_extras(len(table))
        table = np.hstack([table, extras]) if extras.size else table
        self.embedding = Parameter(table, next((weight.dtype for weight in cell.parameters()), np.float32))
        self.features, self.pooling = features and features.astype(self.dtype), pooling
        pool = POOLS[pooling]
        self.pool: Pool | None = None if pool is None else pool(cell)
        self.output = (self.pool or cell).output  # a head's first step

    @staticmethod
    def kind_of(choice: CellChoice) -> type[Cell]:
        found = resolved(choice)
        return found if isinstance(found, type) else type(found)

    @classmethod
    def for_training(
        cls, forest: Forest, settings: Mapping[str, Any], recipe: Recipe, rng: np.random.Generator, progress: Progress
    ) -> "Encoder":
        choice = resolved(settings["cell"])
        vectors: Any = None if settings["vectors"] is None else as_vectors(settings["vectors"])
        features = Features.fitted(forest, settings.get("fields", ()), settings.get("scaling", "auto"), rng)
        extra, has_words = features.width if features else 0, features is None or forest.tokens.max() >= 0
        room = choice.input_dim - extra if isinstance(choice, Cell) else None
        if room is not None and (room < 1 if has_words else room):
            raise InputError(
                f"the cell's input_dim is {room + extra}, but the fields take {extra} numbers"
                f"{', and the words at least one more' * has_words}; pass the cell's class, and it is built to fit"
            )
        word_dim = _agreed("word_dim", settings["word_dim"], vectors and vectors.dim, room)
        dim = _agreed("dim", settings["dim"], getattr(choice, "dim", None)) or recipe.dim
        word_dim, vectors = (word_dim or recipe.word_dim or dim, vectors) if has_words else (0, None)

        # A constructor with one of these parameters is told what the training trees call for.
        accepted, options = option_names(cls.kind_of(choice)), checked_options(settings["cell_options"], choice)
        pairs = CategoryPairs.of(forest) if "categories" in accepted else None
        if isinstance(choice, type):
            options |= {"categories": len(pairs)} if pairs else {}
            if "max_children" in accepted:
                options.setdefault("max_children", most_children(forest, features is not None))
        cell = built(choice, dim, word_dim + extra, rng, options)
        vocabulary, table = first_vectors(forest, vectors, word_dim, recipe.word_std, recipe.max_vectors, rng, progress)
        return cls(vocabulary, table, cell, options, pairs, recipe, features, settings.get("pooling", "root"))

    @property
    def dtype(self) -> np.dtype:
        return self.embedding.dtype

    @property
    def only_folds(self) -> bool:
        """Whether its `fold` calls no other op, as `Task.only_folds` asks."""
        return self.features is None and self.pool is None

    def word_tables(self) -> list[Parameter]:
        return [self.embedding]

    def rows_used(self, ids: np.ndarray) -> dict[Parameter, int]:
        """For `Task.rows`. The training words come first, and there may be far more pretrained ones."""
        return {self.embedding: max(int(ids.max()), UNKNOWN) + 1}

    def encode(self, forest: Forest) -> Encoded:
        """Trees of a shape that the cell does not take are binarised."""
        if forest.n_nodes > MAX_TREE_NODES and (sizes := np.diff(forest.offsets)).max() > MAX_TREE_NODES:
            place = forest.locate(forest.roots[sizes.argmax()])
            raise InputError(f"{place} is the root of {sizes.max():,} nodes; a model takes up to {MAX_TREE_NODES:,}")
        if self.features or forest.fields:
            forest = self.features.select(forest) if self.features else with_only_fields(forest, NO_FIELDS)
        own = None
        if self.cell.reads_chains:
            forest = chains(forest)
        elif self.features or not (forest.known_binary and takes_binary(self.cell)):
            forest, own = fitted_to(accepted_nodes(self.cell, self._table_like()), forest)
        return Encoded(
            forest,
            self.vocabulary.encode(forest),
            None if self.pairs is None else self.pairs.encode(forest),
            self.features.encode(forest, self.dtype) if self.features else None,
            own,
        )

    def checked(self, forest: Forest) -> Encoded:
        """Encode, and refuse a tree that the cell cannot take even then."""
        trees = self.encode(forest)
        self._check(trees)
        return trees

    def shuffler(
        self, trees: Encoded, rng: np.random.Generator
    ) -> Callable[[Sequence[np.ndarray]], Iterator[tuple[Encoded, np.ndarray]]]:
        """`trees.batches`, with some words, and some values of text fields, hidden afresh on each call."""
        words = WordDropout(trees.ids, self.recipe.word_dropout)
        if self.features is None or trees.inputs is None:
            return lambda groups: trees._replace(ids=words.draw(rng)).batches(groups)
        hidden = self.features.hider(trees.inputs, self.recipe.word_dropout)
        return lambda groups: trees._replace(ids=words.draw(rng), inputs=hidden(rng)).batches(groups)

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
        table, ids, pool = self.embedding if table is None else table, trees.ids, self.pool
        training = rng is not None
        if trees.inputs is not None:
            table, ids = self._node_inputs(trees, table), trees.input_rows()
        results = fold(
            self.cell,
            trees.forest,
            table,
            ids,
            categories=trees.categories,
            head=head if pool is None else pool.marked,
            targets=targets if pool is None else None,
            at=at if pool is None else "nodes",
            training=training,
            input_dropout=self.recipe.input_dropout,
            rng=rng,
        )
        if pool is None:
            return results
        counted = None if trees.own is None else np.where(trees.own, np.arange(len(ids), dtype=np.int32), -1)
        return fold(pool, trees.forest, results, counted, head=head, targets=targets, at=at, training=training, rng=rng)

    def infer(self, trees: Encoded, head: Head, at: str) -> np.ndarray:
        """The head's results for a forest of any size but zero. Nodes that binarising added are left out."""
        if len(trees.ids) <= _NODES_AT_ONCE:
            results = self.fold(trees, head, at).numpy()
        else:
            recording = plain_plan(self.cell, self._table_like()).recording
            numbers = sum(map(math.prod, [*recording.state_shapes, recording.mode.input_shape]))
            nodes = max(_NODES_AT_ONCE, _NUMBERS_AT_ONCE // numbers)
            try:
                parts = pairwise(cuts(trees.forest.offsets, nodes))
                results = np.concatenate([self.fold(trees.part(a, b), head, at).numpy() for a, b in parts])
            except InputError:
                self._check(trees)  # to name a tree by its number in the whole
                raise
        return results if trees.own is None or at != "nodes" else results[trees.own]

    def results(self, trees: Trees, head: Head, at: str, width: int) -> np.ndarray:
        """`infer` on a user's trees, of which there may be none. `width` is that of the head's result."""
        forest = as_forest(trees)
        if forest.n_nodes:
            return self.infer(self.encode(forest), head, at)
        return np.zeros((0, width), self.dtype)

    def vectors(self, trees: Trees) -> np.ndarray:
        return self.results(trees, self.output, "roots", self.cell.dim)

    def _table_like(self) -> Tensor:
        """Rows as wide as the cell's input."""
        if self.features is None:
            return self.embedding
        width = self.embedding.shape[1] + self.features.width
        return Tensor(np.zeros((0, width), self.dtype)).to(self.embedding.device)

    def _check(self, trees: Encoded) -> None:
        ids = trees.ids if trees.inputs is None else trees.input_rows()
        check_forest(self.cell, trees.forest, self._table_like(), ids)

    def _node_inputs(self, trees: Encoded, table: Tensor) -> Tensor:
        """A row for each node: its word's vector, its fields, and the cell's further numbers for the word."""
        assert self.features is not None and trees.inputs is not None
        parts = self.features.vectors(trees.inputs, table.device)
        if table.shape[1]:
            words = looked_up(table, trees.ids)
            if table.shape[1] == self.word_dim:
                parts = [words, *parts]
            else:
                parts = [words[:, : self.word_dim], *parts, words[:, self.word_dim :]]
        return concat(*parts) if len(parts) > 1 else parts[0]

    def describe(self) -> dict[str, Any]:
        return {
            "cell": describe_cell(self.cell, self.options),
            "recipe": asdict(self.recipe),
            "category_pairs": self.pairs and self.pairs.pairs,
            "word_dim": self.word_dim,
            "words": self.vocabulary.words,
            "fields": self.features and self.features.describe(),
            "pooling": self.pooling,
        }

    @classmethod
    def described(cls, description: Mapping[str, Any], own: type[Cell] | Cell | None) -> tuple["Encoder", CellChoice]:
        saved, word_dim = description["cell"], description["word_dim"]
        vocabulary = Vocabulary(description["words"])
        features = Features.described(description["fields"]) if description.get("fields") else None
        input_dim = word_dim + (features.width if features else 0)
        cell, choice = described_cell(saved, own, input_dim)
        pairs = None if description["category_pairs"] is None else CategoryPairs(description["category_pairs"])
        table = np.zeros((len(vocabulary), word_dim), np.float32)
        recipe, pooling = Recipe(**description["recipe"]), description.get("pooling", "root")
        return cls(vocabulary, table, cell, saved["options"], pairs, recipe, features, pooling), choice


def _agreed(name: str, *claims: int | None) -> int | None:
    values = {claim for claim in claims if claim is not None}
    if len(values) > 1:
        raise InputError(f"the settings, the vectors and the cell disagree on {name}: {sorted(values)}")
    return values.pop() if values else None
