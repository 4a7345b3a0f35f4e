"""Between the labels in trees and the class numbers of a model."""

from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from ..trees import Forest, Label


def classes_of(forest: Forest) -> list[Label]:
    """The labels in use, sorted. Labels that print alike, such as 3 and "3", are one class."""
    used = np.flatnonzero(np.bincount(forest.labels + 1)[1:])
    labels = {str(forest.label_names[k]): forest.label_names[k] for k in used}.values()
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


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
