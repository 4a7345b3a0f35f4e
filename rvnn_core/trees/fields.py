"""Named values on nodes: text, numbers or vectors. A forest keeps each name's values as one column."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.names import as_list, compact, describe, encode, merge

Value = str | float | np.ndarray
Locate = Callable[[int], str]
NO_FIELDS: Mapping[str, Any] = MappingProxyType({})
_PLAIN_NUMBERS = {int, float, bool}
MAX_FIELDS = 4096
_NUMBERS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Field:
    """One value for each node, in post-order.

    Text has `names`, and `values` are indices into them, or -1 for none. Numbers have the shape (nodes,) and
    vectors (nodes, width), with NaN for none: a value that is given must be finite.
    """

    values: np.ndarray
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def of(cls, name: str, values: Any, locate: Locate) -> "Field":
        """Checks and copies an array, or a list in which None stands for no value."""
        if not isinstance(name, str) or not name:
            raise InputError(f"a field's name must be a non-empty string, not {describe(name)}")
        if hasattr(values, "__array__") and (array := np.asarray(values)).dtype.kind in "biuf":
            return cls(_finite(name, array.astype(np.float32 if array.dtype == np.float32 else float), locate))
        values = as_list(values, f"the field {name!r}")
        places = [place for place, value in enumerate(values) if value is not None]
        given = [values[place] for place in places]
        kinds = set(map(type, given))
        if kinds <= {str}:
            return cls(*encode(values))
        if not kinds <= _PLAIN_NUMBERS:
            given = [_located(name, value, place, locate) for place, value in zip(places, given, strict=True)]
            for place, value in zip(places, given, strict=True):
                if _kind(value) != _kind(given[0]):
                    raise InputError(
                        f"the field {name!r} is {_kind(given[0])} at {locate(places[0])}, "
                        f"but {_kind(value)} at {locate(place)}"
                    )
            if isinstance(given[0], str):
                return cls(*encode([value if value is None else str(value) for value in values]))
        try:
            numbers = np.array(given, None if isinstance(given[0], np.ndarray) else float)
        except OverflowError:
            numbers = np.array([_located(name, value, at, locate) for at, value in zip(places, given, strict=True)])
        column = np.full((len(values), *numbers.shape[1:]), np.nan, numbers.dtype)
        column[places] = _finite(name, numbers, lambda row: locate(places[row]))
        return cls(column)

    @property
    def kind(self) -> str:
        """For messages: text, a number, or a vector of so many numbers."""
        return _kind("" if self.names is not None else np.empty(self.values.shape[1:]))

    @property
    def present(self) -> np.ndarray:
        """Which nodes have a value."""
        if self.names is not None:
            return self.values >= 0
        return ~np.isnan(self.values if self.values.ndim == 1 else self.values[:, 0])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, nodes: slice | np.ndarray) -> "Field":
        """The field of these nodes. Node -1 has no value."""
        values = self.values[nodes]
        if not isinstance(nodes, slice):
            values[nodes < 0] = np.nan if self.names is None else -1
        return Field(values, self.names)

    def tolist(self) -> list[Any]:
        """Each node's string, float or array, or None."""
        names, values = self.names, self.values.tolist() if self.values.ndim == 1 else list(self.values)
        return [
            (value if names is None else names[value]) if present else None
            for value, present in zip(values, self.present.tolist(), strict=True)
        ]

    def compacted(self) -> "Field":
        return self if self.names is None else Field(*compact(self.values, self.names))

    def content(self) -> tuple[Any, ...]:
        """A hashable value that is equal for equal fields."""
        field, present, digest = self.compacted(), self.present, hashlib.sha256()
        for rows in self.blocks():
            digest.update((field.values[rows][present[rows]] + np.float64(0)).tobytes())
        return field.names, field.values.shape, present.tobytes(), digest.digest()

    def blocks(self) -> list[slice]:
        """Runs of nodes that are small enough to copy, however wide the vectors."""
        step = max(1, _NUMBERS_AT_ONCE // math.prod(self.values.shape[1:]))
        return [slice(start, start + step) for start in range(0, len(self), step)]

    def __reduce__(self) -> tuple[Any, ...]:
        field = self.compacted()
        return Field, (field.values, field.names)


def as_value(name: str, value: object) -> Value:
    """A string, a float or a read-only vector."""
    if isinstance(value, str):
        return str(value)
    try:
        array = np.array(float(value) if isinstance(value, int) or hasattr(value, "as_integer_ratio") else value)  # type: ignore[arg-type]
    except OverflowError:
        array = np.array(math.inf)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "biuf" or array.ndim > 1 or not array.size:
        raise InputError(f"the field {name!r} must be text, a number or a vector of numbers, not {describe(value)}")
    if not np.isfinite(array).all():
        raise InputError(_not_finite(name, array))
    array = array if array.dtype == np.float32 else array.astype(float)
    array.flags.writeable = False
    return array if array.ndim else float(array)


def node_fields(fields: Any) -> Mapping[str, Value]:
    """One node's values, checked. Those that are None are left out."""
    if not isinstance(fields, Mapping) or not all(isinstance(name, str) and name for name in fields):
        raise InputError(f"fields must be a dict from names to values, not {describe(fields)}")
    return MappingProxyType({name: as_value(name, value) for name, value in fields.items() if value is not None})


def columns(nodes: Sequence[Mapping[str, Any] | None]) -> dict[str, list[Any]]:
    """From a dict for each node to a list for each name."""
    found: dict[str, list[Any]] = {name: [None] * len(nodes) for name in names_in(nodes)}
    for node, fields in enumerate(nodes):
        for name, value in fields.items() if fields else ():
            found[name][node] = value
    return found


def names_in(holders: Iterable[Mapping[str, Any] | None]) -> list[str]:
    """Each name once. Every one costs a value for each node, so data in the place of keys would fill the memory."""
    names = list(dict.fromkeys(chain.from_iterable(filter(None, holders))))
    if len(names) > MAX_FIELDS:
        raise InputError(
            f"there are {len(names):,} fields, such as {describe(names[-1])}, and the most is {MAX_FIELDS:,}; "
            "put data in the values and not in the names, and many numbers in one vector"
        )
    return names


def placed(given: Any, nodes: np.ndarray | None, n_nodes: int, each: str, locate: Locate) -> dict[str, Field]:
    """Whole fields, from values that belong to `nodes`, or to all nodes in post-order. `each` says what those are."""
    if not isinstance(given, Mapping):
        raise InputError(f"fields must be a dict from names to values, not {describe(given)}")
    fields, places = {}, np.arange(n_nodes) if nodes is None else nodes
    rows = np.full(n_nodes, -1)
    rows[places] = np.arange(len(places))
    for name, values in given.items():
        values = values if getattr(values, "ndim", isinstance(values, Field)) else as_list(values, repr(name))
        if len(values) != len(places):
            raise InputError(f"the field {name!r} has {len(values)} values for {len(places)} {each}")
        in_place = nodes is None or (isinstance(values, Field) and each == "nodes")
        if not isinstance(values, Field):
            values = Field.of(name, values, lambda row: locate(places[row]))
        if len(places):
            fields[name] = values if in_place else values[rows]
    return fields


def joined(parts: Sequence[Mapping[str, Field]], sizes: Iterable[int]) -> dict[str, Field]:
    """The fields of several forests, which have these numbers of nodes, one after another."""
    fields, sizes = {}, list(sizes)
    for name in names_in(parts):
        found = [part.get(name) for part in parts]
        given = [field for field in found if field is not None]
        model = next((field for field in given if field.present.any()), given[0])
        pieces = []
        for field, size in zip(found, sizes, strict=True):
            if field is None or (field.values.shape[1:], field.names is None) != (
                model.values.shape[1:],
                model.names is None,
            ):
                if field is not None and field.present.any():
                    raise InputError(f"the field {name!r} is {model.kind} in one tree, but {field.kind} in another")
                field = blank(model, size)
            pieces.append(field)
        values = [piece.values for piece in pieces]
        if model.names is None:
            fields[name] = Field(np.concatenate(values))
        else:
            fields[name] = Field(*merge(values, [piece.names or () for piece in pieces]))
    return fields


def blank(like: Field, nodes: int) -> Field:
    none = np.nan if like.names is None else -1
    return Field(np.full((nodes, *like.values.shape[1:]), none, like.values.dtype), like.names)


def _located(name: str, value: object, node: int, locate: Locate) -> Value:
    try:
        return as_value(name, value)
    except InputError as error:
        raise InputError(f"{locate(node)}: {error}") from None


def _kind(value: Value) -> str:
    if isinstance(value, str):
        return "text"
    return f"a vector of {value.size} numbers" if isinstance(value, np.ndarray) and value.ndim else "a number"


def _finite(name: str, array: np.ndarray, locate: Locate) -> np.ndarray:
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"the field {name!r} needs a number or a vector for each node, not the shape {array.shape}")
    if not np.isfinite(array).all():
        row = int(np.argwhere(~np.isfinite(array))[0, 0])
        raise InputError(f"{locate(row)}: {_not_finite(name, array[row])}")
    return array


def _not_finite(name: str, value: np.ndarray) -> str:
    bad = np.ravel(value)[~np.isfinite(np.ravel(value))][0]
    return f"the field {name!r} has the value {bad}, which is not finite; where there is no value, give None"
