"""From a forest's fields to numbers that a cell reads. All that is fitted here is fitted on the training trees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...autodiff import Module, Parameter, Tensor
from ...errors import InputError
from ...trees import Field, Forest
from ...trees.fields import MAX_FIELDS, blank
from ...trees.names import comma_separated, describe
from ...trees.reshape import has_input, with_only_fields
from ..base.layers import looked_up
from .scaling import SCALINGS, Scaler
from .vocabulary import UNKNOWN
from .words import WordDropout

CATEGORY = "category"  # names the nodes' categories, unless a field has that name
TEXT_WIDTH = 16  # of the vector that each value of a text field learns
_MOST_WIDTH = 1 << 16


class Column(NamedTuple):
    """How one field is read."""

    name: str
    shape: tuple[int, ...]  # of one node's numbers
    values: tuple[str, ...] | None  # of text
    scaler: Scaler | None  # of numbers
    flagged: bool  # some training nodes lack it, so a further number tells those from nodes with its usual value

    @property
    def like(self) -> Field:
        return Field(np.zeros((0, *self.shape), np.float32 if self.values is None else np.int32), self.values)


class Inputs(NamedTuple):
    """A row for each node."""

    numbers: np.ndarray
    codes: np.ndarray  # for each text field, a row of the table
    present: np.ndarray  # whether the node has any of the fields

    def take(self, nodes: slice | np.ndarray) -> "Inputs":
        return Inputs(*(array[nodes] for array in self))


class Features(Module):
    """In `table`, each text field has a row for no value, one for unseen values, and one for each that it knows."""

    def __init__(
        self, columns: Sequence[Column], dtype: Any = np.float32, rng: np.random.Generator | None = None
    ) -> None:
        self.columns = tuple(columns)
        texts = [column.values for column in columns if column.values is not None]
        self._codes = [{value: code for code, value in enumerate(values, 2)} for values in texts]
        self.starts = np.cumsum([0, *(len(values) + 2 for values in texts)])
        numeric = [column for column in columns if column.values is None]
        self.width = TEXT_WIDTH * len(texts) + sum(int(np.prod(c.shape)) + c.flagged for c in numeric)
        if self.width > _MOST_WIDTH:
            raise InputError(f"the fields make {self.width:,} numbers a node, and a model reads up to {_MOST_WIDTH:,}")
        table = np.random.default_rng(rng).normal(0, 0.3, (self.starts[-1], TEXT_WIDTH))
        table[self.starts[:-1]] = table[self.starts[:-1] + 1] = 0
        self.table = Parameter(table, dtype) if texts else None

    @classmethod
    def fitted(cls, forest: Forest, names: Any, scaling: Any, rng: np.random.Generator) -> "Features | None":
        """By default all fields are read; and the categories, if the trees have nothing else."""
        available = {name: field for name, field in _fields(forest).items() if field.present.any()}
        if names is None:
            names = sorted(available.keys() & forest.fields.keys())
            names = names or (list(available) if forest.tokens.max() < 0 else [])
        elif isinstance(names, str):
            names = comma_separated(names)
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise InputError(f"fields must be a list of names, or names with commas between, not {describe(names)}")
        if len(names) > MAX_FIELDS:
            raise InputError(f"there are {len(names):,} fields, and a model reads up to {MAX_FIELDS:,}")
        for name in [*names, *(scaling if isinstance(scaling, Mapping) else ())]:
            if name not in available:
                known = ", ".join(map(repr, available)) or "none"
                raise InputError(f"no training node has the field {name!r}; the trees have {known}")
        for kind in scaling.values() if isinstance(scaling, Mapping) else [scaling]:
            if kind not in SCALINGS:
                raise InputError(f"scaling must be one of {', '.join(SCALINGS)}, not {kind!r}")
        if not names:
            return None
        read = _read_nodes(with_only_fields(forest, {name: available[name] for name in names}))
        kinds = scaling if isinstance(scaling, Mapping) else dict.fromkeys(names, scaling)
        columns = [_column(name, available[name], read, kinds.get(name, "auto")) for name in dict.fromkeys(names)]
        return cls(columns, rng=rng)

    def select(self, forest: Forest) -> Forest:
        """The trees with just the fields that are read. One that no training node lacked must be there."""
        fields = _fields(forest)
        chosen = {column.name: _matching(column, fields.get(column.name), forest) for column in self.columns}
        selected = with_only_fields(forest, chosen)
        read = _read_nodes(selected)
        for column in self.columns:
            lacking = read & ~chosen[column.name].present
            if not column.flagged and lacking.any():
                raise InputError(
                    f"{forest.locate(int(lacking.argmax()))} lacks the field {column.name!r}, "
                    "which every training node with an input had"
                )
        return selected

    def encode(self, forest: Forest, dtype: np.dtype) -> Inputs:
        """Of trees that come from `select`."""
        nodes = forest.n_nodes
        numbers = np.zeros((nodes, self.width - TEXT_WIDTH * len(self._codes)), dtype)
        codes, present, filled, texts = np.empty((nodes, len(self._codes)), np.int32), np.zeros(nodes, bool), 0, 0
        for column in self.columns:
            field = forest.fields[column.name]
            given = field.present
            present |= given
            if column.scaler is None:
                known = self._codes[texts]
                rows = np.array([*(known.get(name, 1) for name in field.names or ()), 0])
                codes[:, texts], texts = self.starts[texts] + rows[field.values], texts + 1
                continue
            values = field.values.reshape(nodes, -1)
            scaled = numbers[:, filled : filled + values.shape[1]]
            for block in field.blocks():
                np.copyto(scaled[block], column.scaler.scale(values[block]), where=given[block, None])
            filled += values.shape[1] + column.flagged
            if column.flagged:
                numbers[:, filled - 1] = given
        return Inputs(numbers, codes, present)

    def hider(self, inputs: Inputs, strength: float) -> Callable[[np.random.Generator], Inputs]:
        """A function that passes some rare values off as unseen, as `WordDropout` does with words."""
        none = self.starts[:-1].astype(np.int32)
        values = WordDropout(np.where(inputs.codes == none, -1, inputs.codes).ravel(), strength)

        def hidden(rng: np.random.Generator) -> Inputs:
            unknown = values.draw(rng).reshape(inputs.codes.shape) == UNKNOWN
            return inputs._replace(codes=np.where(unknown, none + 1, inputs.codes))

        return hidden

    def vectors(self, inputs: Inputs, device: str) -> list[Tensor]:
        """The parts of each node's input, to lie side by side."""
        parts = [Tensor(inputs.numbers).to(device)] if inputs.numbers.size else []
        if self.table is not None:
            parts.insert(0, looked_up(self.table, inputs.codes.ravel()).reshape(len(inputs.codes), -1))
        return parts

    def describe(self) -> list[dict[str, Any]]:
        return [column._asdict() | {"scaler": column.scaler and column.scaler.describe()} for column in self.columns]

    @classmethod
    def described(cls, description: Sequence[Mapping[str, Any]]) -> "Features":
        return cls(
            [
                Column(
                    saved["name"],
                    tuple(saved["shape"]),
                    None if saved["values"] is None else tuple(saved["values"]),
                    saved["scaler"] and Scaler.described(saved["scaler"]),
                    saved["flagged"],
                )
                for saved in description
            ]
        )


def _fields(forest: Forest) -> dict[str, Field]:
    categories = {CATEGORY: Field(forest.categories, forest.category_names)} if forest.category_names else {}
    return categories | dict(forest.fields)


def _read_nodes(forest: Forest) -> np.ndarray:
    """The nodes that have an input, and the roots of trees that have none at all."""
    read = has_input(forest)
    read[forest.roots[~np.logical_or.reduceat(read, forest.offsets[:-1])]] = True
    return read


def _column(name: str, field: Field, read: np.ndarray, scaling: str) -> Column:
    present = field.present
    flagged = bool((read & ~present).any())
    if field.names is not None:
        return Column(name, (), tuple(sorted(field.compacted().names or ())), None, flagged)
    values = field.values if present.all() else field.values[present]
    scaler = Scaler.fitted(values.reshape(len(values), -1), scaling)
    return Column(name, field.values.shape[1:], None, scaler, flagged)


def _matching(column: Column, field: Field | None, forest: Forest) -> Field:
    if field is None or not field.present.any():
        return blank(column.like, forest.n_nodes)
    if field.kind != column.like.kind:
        place = forest.locate(int(field.present.argmax()))
        raise InputError(
            f"{place}: the field {column.name!r} is {field.kind}, but in training it was {column.like.kind}"
        )
    return field
