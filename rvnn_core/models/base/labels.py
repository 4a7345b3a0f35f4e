"""From the labels in trees, or in `y`, to a model's targets: class numbers, or rows over the classes."""

from collections.abc import Iterable, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import Forest, Label
from ...trees.forest import Trees, nonempty_forest
from ...trees.names import as_label, as_list, describe

_ROUNDING = 1e-3  # how far from 1 a distribution's sum may be
_MOST_FRACTIONS = 50  # classes, if some are fractions: more are measurements


class Labelled(NamedTuple):
    """Trees that hold their labels, unless each root has a row: a distribution, or a 0 or 1 for each class."""

    forest: Forest
    rows: np.ndarray | None = None
    multilabel: str | None = None  # the form in which several labels were given: "sets" or "rows"
    names: Sequence[Label] = ()  # of the columns, for sets

    @classmethod
    def of(cls, trees: Trees, y: Any, name: str = "y", multilabel: bool | None = False) -> "Labelled":
        """With `multilabel` None, sets mean several labels, and so do rows of 0 and 1 that are no distributions."""
        forest = nonempty_forest(trees)
        if y is None and not multilabel:
            return cls(forest)
        y = y.toarray() if hasattr(y, "toarray") else y
        rows: list[Any] = [None] if y is None else as_list(np.asarray(y) if getattr(y, "ndim", 1) > 1 else y, name)
        if not (rows and (isinstance(rows[0], list | tuple | Set) or getattr(rows[0], "ndim", 0) > 0)):
            if multilabel:
                raise InputError(f"for several labels at once, {name} needs a set, or a row of 0 and 1, for each tree")
            return cls(forest.with_root_labels(rows))
        if len(rows) != len(forest):
            raise InputError(f"{name} has {len(rows)} rows for {len(forest)} trees; give one per tree")
        first = next((label for row in rows if np.iterable(row) for label in row), None)
        is_column = getattr(y, "ndim", 1) > 1 and len(rows[0]) == 1 and not multilabel  # as frame[["label"]] is
        if isinstance(rows[0], Set) or (isinstance(first, str) and not is_column):
            if multilabel is False:
                raise InputError(f"{name} has several labels for each tree, but this model gives one")
            return cls(forest, *_sets(rows, name))
        table = _table(rows, forest, name)
        is_yes_or_no = np.isin(table, (0, 1))
        if not (is_yes_or_no.all() and (table.sum(1) != 1).any() if multilabel is None else multilabel):
            return cls(forest, _distributions(table, forest, name))
        for number, column in np.argwhere(~is_yes_or_no)[:1]:
            raise _refusal(forest, name, number, f"has {table[number, column]:g}, not 0 or 1; or give sets of labels")
        return cls(forest, table, "rows")

    def classes(self) -> list[Label]:
        """Those of a training set."""
        if self.rows is not None:
            if not self.rows.size:
                raise InputError("every set of labels is empty")
            return list(self.names or range(self.rows.shape[1]))
        classes = checked_classes(classes_of(self.forest))
        if len(classes) > _MOST_FRACTIONS and any(isinstance(label, float) for label in classes):
            raise InputError(
                f"the labels are {len(classes):,} different numbers; to predict a number, use TreeRegressor"
            )
        return classes

    def targets(self, classes: Sequence[Label], what: str) -> np.ndarray:
        """Each node's class number; or, with two axes, each tree's row."""
        if self.rows is None:
            return class_numbers(self.forest, classes, what)
        if self.multilabel == "sets":
            columns, table = numbers_by_key(classes), np.zeros((len(self.rows), len(classes)))
            for label, column in zip(self.names, self.rows.T, strict=True):
                if class_key(label) not in columns:
                    raise InputError(f"{what}: tree {column.argmax()} has {_unseen(label, classes)}")
                table[:, columns[class_key(label)]] = column
            return table
        if self.rows.shape[1] != len(classes):
            kind = "rows" if self.multilabel else "distributions"
            raise InputError(f"{what} has {kind} over {self.rows.shape[1]} classes, but the model has {len(classes)}")
        return self.rows


def class_key(label: Any) -> str:
    """Labels that print alike, such as 3, 3.0 and "3", are one class."""
    return str(as_label(label))


def checked_classes(classes: list[Label]) -> list[Label]:
    if len(classes) == 1:
        raise InputError(f"the training set has one class, {classes[0]!r}; a classifier needs at least two")
    return classes


def classes_of(forest: Forest) -> list[Label]:
    """The labels in use."""
    return in_order(forest.label_names[k] for k in np.flatnonzero(np.bincount(forest.labels + 1)[1:]))


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Each class once, sorted."""
    return sorted({str(label): label for label in labels}.values(), key=lambda label: (isinstance(label, str), label))


def as_array(classes: Sequence[Label]) -> np.ndarray:
    """Text and numbers stay as they are, where NumPy would turn them all into text."""
    kinds = set(map(type, classes))
    return np.array(classes, object if len(kinds) > 1 and kinds != {int, float} else None)


def class_numbers(forest: Forest, classes: Sequence[Label], what: str) -> np.ndarray:
    """Each node's class, or -1 where it has no label."""
    numbers = numbers_by_key(classes)
    targets = np.array([*(numbers.get(str(name), -2) for name in forest.label_names), -1], np.int32).take(forest.labels)
    if targets.min(initial=0) == -2:
        node = int(targets.argmin())
        raise InputError(
            f"{what}: {forest.locate(node)} has {_unseen(forest.label_names[forest.labels[node]], classes)}"
        )
    if targets.max(initial=-1) < 0:
        tags = (
            ". Tags such as NP were read as categories; to predict those, read with categories=False (--no-categories)"
            ", or give from_nltk labels=True"
        )
        raise InputError(f"{what} has no labels; put them in the trees, or pass y{tags * bool(forest.category_names)}")
    return targets


def numbers_by_key(classes: Sequence[Label]) -> dict[str, int]:
    """From each `class_key` to the number of its class."""
    return {class_key(label): number for number, label in enumerate(classes)}


def _unseen(label: Label, classes: Sequence[Label]) -> str:
    known = ", ".join(map(repr, classes[:12])) + (", ..." if len(classes) > 12 else "")
    return f"the label {label!r}, which training never saw; the classes are {known}"


def _refusal(forest: Forest, name: str, row: int, problem: str) -> InputError:
    origin = forest.origins[row]
    return InputError(f"{name}[{row}]{f' ({origin})' if origin else ''} {problem}")


def _sets(rows: list[Any], name: str) -> tuple[np.ndarray, str, list[Label]]:
    for number, row in enumerate(rows):
        try:
            rows[number] = [as_label(label) for label in (row if isinstance(row, Set) else as_list(row, "a set"))]
        except InputError as error:
            raise InputError(f"{name}[{number}]: {error}") from None
    classes = in_order(label for row in rows for label in row)
    columns, table = numbers_by_key(classes), np.zeros((len(rows), len(classes)))
    for number, row in enumerate(rows):
        table[number, [columns[class_key(label)] for label in row]] = 1
    return table, "sets", classes


def _table(rows: list[Any], forest: Forest, name: str) -> np.ndarray:
    table = np.empty((len(rows), len(rows[0])))
    if table.shape[1] < 2:
        raise InputError(f"{name} must be a flat list of labels, or have a column for each of at least two classes")
    for number, row in enumerate(rows):
        try:
            table[number] = np.asarray(row, float).reshape(table.shape[1])
        except (TypeError, ValueError):
            problem = f"must be {table.shape[1]} probabilities, not {describe(row)}; several labels go in a set"
            raise _refusal(forest, name, number, problem) from None
    return table


def _distributions(table: np.ndarray, forest: Forest, name: str) -> np.ndarray:
    for number, column in np.argwhere(~(np.isfinite(table) & (table >= 0)))[:1]:
        raise _refusal(
            forest, name, number, f"has {table[number, column]:g} in column {column}, which is no probability"
        )
    sums = table.sum(1)
    for number in np.flatnonzero(abs(sums - 1) > _ROUNDING)[:1]:
        raise _refusal(forest, name, number, f"sums to {sums[number]:g}, not 1; divide each row by its sum")
    return table / sums[:, None]
