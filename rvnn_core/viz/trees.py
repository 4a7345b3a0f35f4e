"""Trees, coloured by their own labels or by a prediction for each node."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.models.text.model import Examples, trees_for
from rvnn_core.trees import Forest
from rvnn_core.trees.names import as_list, describe

from .colors import GREY, Ramp, class_colors
from .diagram import Mark
from .figure import CARD_EMS, MOST_ROWS, Figure, Row
from .forest import Marking, forest_picture
from .legend import color_bar, swatches
from .lettering import shortened
from .picture import Picture

_SST = range(5)


def plot_trees(
    trees: Examples,
    model: Any = None,
    *,
    probabilities: ArrayLike | None = None,
    values: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    ordered: bool | None = None,
    multilabel: bool = False,
    title: str | None = None,
    captions: Sequence[object] | None = None,
) -> Picture:
    """Colour each node by one of `model`, `probabilities` and `values`, or else by its own label.

    model          A trained model that has `predict_nodes`. If it takes texts or jets, `trees` may be those.
    probabilities  (nodes, classes), for the nodes of all trees in post-order.
    values         A number for each node, in the same order, or a row of them, of which the first is drawn.
    classes        A name for each column of probabilities. For the trees' own labels, all of them in order.
    ordered        Whether the classes run from red to blue. By default they do if they look like sentiment.
    multilabel     Whether `probabilities` are those of several labels at once.
    captions       A line above each tree.

    >>> import rvnn_core as rv
    >>> tree = rv.Tree.parse("((-1 not) (-1 good))")
    >>> print(plot_trees(tree, probabilities=[[0.6, 0.4], [0.1, 0.9], [0.8, 0.2]], classes=["neg", "pos"]))
    neg (80%)
    ├─ neg (60%) not
    └─ pos (90%) good
    """
    if sum(source is not None for source in (model, probabilities, values)) > 1:
        raise InputError("give only one of model, probabilities and values")
    forest, names = trees_for(model, trees), None if classes is None else as_list(classes, "classes")
    if model is not None:
        marking = _by_model(forest, model, names, ordered)
    elif probabilities is not None:
        marking = _by_probabilities(forest, probabilities, names, ordered, multilabel)
    elif values is not None:
        marking = _by_values(_table(values, "values", forest))
    else:
        marking = _by_labels(forest, names, ordered)
    if model is not None or probabilities is not None or values is not None:
        marking = _with_given_labels(marking, forest)
    return forest_picture(forest, marking, forest.numbering, title, captions)


def _by_model(forest: Forest, model: Any, names: list[Any] | None, ordered: bool | None) -> Marking:
    if not hasattr(model, "predict_nodes"):
        raise InputError(f"model must predict for every node, as a TreeClassifier does, and not be {describe(model)}")
    predictions = model.predict_nodes(forest)
    if not predictions:
        return _by_labels(forest, names, ordered)
    post_order = np.argsort(forest.node_order())  # predictions come in the caller's order
    if not hasattr(predictions[0], "probabilities"):
        return _by_values(_table(np.concatenate([nodes.values for nodes in predictions])[post_order], "values", forest))
    table = np.concatenate([nodes.probabilities for nodes in predictions])[post_order]
    if names is None:
        names = list(model.classes_.tolist() if getattr(model, "class_names", None) is None else model.class_names)
    return _by_probabilities(forest, table, names, ordered, bool(getattr(model, "multilabel_", None)))


def _by_probabilities(
    forest: Forest, given: ArrayLike, classes: list[Any] | None, ordered: bool | None, multilabel: bool
) -> Marking:
    table = _table(given, "probabilities", forest)
    names = list(range(table.shape[1])) if classes is None else classes
    if len(names) != table.shape[1]:
        raise InputError(f"there are {len(names)} classes for {table.shape[1]} columns of probabilities")
    if (odd := ~((table >= 0) & (table <= 1 + 1e-4)).all(1)).any():
        raise InputError(f"the probabilities of {forest.locate(int(odd.argmax()))} are not all from 0 to 1")
    colors, best = class_colors(names, ordered), table.argmax(1)

    def mark(node: int) -> Mark:
        index = best.item(node)
        if multilabel:
            chosen = [str(names[at]) for at in np.argsort(-table[node]).tolist() if table[node, at] > 0.5]
            return Mark(" + ".join(chosen), colors[index]) if chosen else Mark("none", None)
        return Mark(str(names[index]), colors[index], f" ({table.item(node, index):.0%})")

    def rows(node: int) -> list[Row]:
        few, shares = len(names) <= MOST_ROWS, table[node]
        shown = list(colors) if few else np.argsort(-shares, kind="stable")[: MOST_ROWS - 1].tolist()
        listed = [(names[index], shares.item(index), colors[index]) for index in shown]
        if not few:
            listed.append((f"{len(names) - len(shown):,} others", np.delete(shares, shown).sum(), GREY))
        return [Row(name, f"{share:.1%}", min(share, 1), color) for name, share, color in listed]

    return Marking(mark, rows, lambda: _class_legend(names, colors, best))


def _by_values(table: np.ndarray) -> Marking:
    ramp, width = Ramp.covering(table[:, 0]), table.shape[1]
    names = ["value"] if width == 1 else [f"value {column}" for column in range(min(width, MOST_ROWS))]

    def mark(node: int) -> Mark:
        value = table.item(node, 0)
        return Mark("" if np.isnan(value) else ramp.label(value), ramp.color(value))

    def rows(node: int) -> list[Row]:
        return [Row(name, f"{x:.6g}") for name, x in zip(names, table[node], strict=False) if not np.isnan(x)]

    return Marking(mark, rows, lambda: color_bar(names[0], ramp))


def _by_labels(forest: Forest, classes: list[Any] | None, ordered: bool | None) -> Marking:
    known: list[Any] = list(forest.label_names)
    numeric = all(not isinstance(label, str) and abs(label) <= sys.float_info.max for label in known)
    if classes is None and numeric and any(isinstance(label, float) for label in known):
        return _by_values(np.array([*known, np.nan], np.float64)[forest.labels, None])
    if classes is None:
        # A few phrases of SST seldom have all five of its labels.
        graded = ordered is not False and set(known) <= set(_SST) and max(known, default=0) > 2
        classes = list(_SST) if graded else sorted(known, key=lambda label: (isinstance(label, str), label))
    index_of = {label: index for index, label in enumerate(classes)}
    indices = np.array([index_of.get(label, -1) for label in known] + [-1])[forest.labels]
    if (odd := (indices < 0) & (forest.labels >= 0)).any():
        node = int(odd.argmax())
        raise InputError(f"{forest.locate(node)} has the label {known[forest.labels[node]]!r}, which classes lacks")
    names, colors = classes, class_colors(classes, ordered)

    def mark(node: int) -> Mark:
        return Mark("", None) if (index := indices.item(node)) < 0 else Mark(str(names[index]), colors[index])

    return Marking(mark, lambda node: _label_row(forest, node, "label"), lambda: _class_legend(names, colors, indices))


def _with_given_labels(marking: Marking, forest: Forest) -> Marking:
    return marking._replace(rows=lambda node: marking.rows(node) + _label_row(forest, node, "given label"))


def _label_row(forest: Forest, node: int, name: str) -> list[Row]:
    code = forest.labels.item(node)
    return [] if code < 0 else [Row(name, shortened(forest.label_names[code], CARD_EMS))]


def _class_legend(names: Sequence[Any], colors: dict[int, str], drawn: np.ndarray) -> Figure | None:
    used = set(colors) if len(names) <= MOST_ROWS else set(np.unique(drawn).tolist())
    entries = [(names[index], color) for index, color in colors.items() if index in used]
    return swatches(entries) if entries else None


def _table(given: ArrayLike, what: str, forest: Forest) -> np.ndarray:
    try:
        table = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {describe(given)}") from None
    table = table[:, None] if table.ndim == 1 and what == "values" else table
    if table.ndim != 2 or len(table) != forest.n_nodes or not table.shape[1]:
        raise InputError(f"{what} has the shape {np.shape(given)}; it needs a row for each of {forest.n_nodes} nodes")
    return table
