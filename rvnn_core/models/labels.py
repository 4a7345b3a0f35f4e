"""From the labels in trees, or in `y`, to a model's targets: class numbers or distributions."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..trees import Forest, Label
from ..trees.forest import Trees, nonempty_forest
from ..trees.names import as_list, describe

_ROUNDING = 1e-3  # how far from 1 a distribution's sum may be


class Labelled(NamedTuple):
    """Trees that hold their labels, unless there is a distribution for each root."""

    forest: Forest
    distributions: np.ndarray | None = None

    @classmethod
    def of(cls, trees: Trees, y: Any, name: str = "y") -> "Labelled":
        forest = nonempty_forest(trees)
        if y is None:
            return cls(forest)
        rows = as_list(np.asarray(y) if getattr(y, "ndim", 1) > 1 else y, name)  # a data frame would list its columns
        if rows and (isinstance(rows[0], list | tuple) or getattr(rows[0], "ndim", 0) > 0):
            return cls(forest, _distributions(rows, forest, name))
        return cls(forest.with_root_labels(rows))

    def classes(self) -> list[Label]:
        return classes_of(self.forest) if self.distributions is None else list(range(self.distributions.shape[1]))

    def targets(self, classes: Sequence[Label], what: str) -> np.ndarray:
        """Each node's class number; or, with two axes, each tree's distribution."""
        if self.distributions is None:
            return class_numbers(self.forest, classes, what)
        if self.distributions.shape[1] != len(classes):
            raise InputError(
                f"{what} has distributions over {self.distributions.shape[1]} classes, but the model has {len(classes)}"
            )
        return self.distributions


def classes_of(forest: Forest) -> list[Label]:
    """The labels in use."""
    return in_order(forest.label_names[k] for k in np.flatnonzero(np.bincount(forest.labels + 1)[1:]))


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Each class once, sorted. Labels that print alike, such as 3 and "3", are one class."""
    return sorted({str(label): label for label in labels}.values(), key=lambda label: (isinstance(label, str), label))


def as_array(classes: Sequence[Label]) -> np.ndarray:
    """Mixed labels stay as they are, where NumPy would turn them all into text."""
    return np.array(classes, object if len(set(map(type, classes))) > 1 else None)


def class_numbers(forest: Forest, classes: Sequence[Label], what: str) -> np.ndarray:
    """Each node's class, or -1 where it has no label."""
    numbers = {str(label): number for number, label in enumerate(classes)}
    targets = np.array([*(numbers.get(str(name), -2) for name in forest.label_names), -1], np.int32).take(forest.labels)
    if targets.min(initial=0) == -2:
        node = int(targets.argmin())
        known = ", ".join(map(repr, classes[:12])) + (", ..." if len(classes) > 12 else "")
        raise InputError(
            f"{what}: {forest.locate(node)} has the label {forest.label_names[forest.labels[node]]!r}, "
            f"which training never saw; the classes are {known}"
        )
    if targets.max(initial=-1) < 0:
        raise InputError(f"{what} has no labels; put them in the trees, or pass y")
    return targets


def _distributions(rows: list[Any], forest: Forest, name: str) -> np.ndarray:
    if len(rows) != len(forest):
        raise InputError(f"{name} has {len(rows)} rows for {len(forest)} trees; give one distribution per tree")
    table = np.empty((len(rows), len(rows[0])))
    if table.shape[1] < 2:
        raise InputError(f"{name} must be a flat list of labels, or have a column for each of at least two classes")

    def refusal(row: int, problem: str) -> InputError:
        origin = forest.origins[row]
        return InputError(f"{name}[{row}]{f' ({origin})' if origin else ''} {problem}")

    for number, row in enumerate(rows):
        try:
            table[number] = np.asarray(row, float).reshape(table.shape[1])
        except (TypeError, ValueError):
            raise refusal(number, f"must be {table.shape[1]} probabilities, not {describe(row)}") from None
    for number, column in np.argwhere(~(np.isfinite(table) & (table >= 0)))[:1]:
        raise refusal(number, f"has {table[number, column]:g} in column {column}, which is no probability")
    sums = table.sum(1)
    for number in np.flatnonzero(abs(sums - 1) > _ROUNDING)[:1]:
        raise refusal(number, f"sums to {sums[number]:g}, not 1; divide each row by its sum")
    return table / sums[:, None]
