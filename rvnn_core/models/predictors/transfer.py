"""Start from a trained model: its weights, more words, and a head for the new targets."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError
from ...training.progress import Progress
from ...trees import Forest
from ...trees.names import comma_separated
from ...trees.vectors import as_vectors
from ..base.cell_choice import resolved
from ..base.recipes import FINE_TUNING, Recipe
from ..base.saved_cell import describe_cell
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder
from ..encoding.vocabulary import UNKNOWN, Vocabulary

_SHAPE_SETTINGS = ("hidden", "hidden_layers", "activation")
_PROBED_TREES, _PROBE_STEPS, _PROBE_L2 = 4000, 200, 2.0


class Usual(str):
    """A default that can be told from the same name given on purpose."""


RNTN, CHILDSUM, ROOT = map(Usual, ("rntn", "childsum", "root"))


def recipe_after(source: Encoder) -> Recipe:
    sizes = {name: getattr(source.recipe, name) for name in _SHAPE_SETTINGS}
    return replace(FINE_TUNING, dim=source.cell.dim, word_dim=source.word_dim or None, **sizes)


def continued(
    source: Encoder, forest: Forest, settings: Mapping[str, Any], recipe: Recipe, progress: Progress
) -> Encoder:
    """A copy of `source`, still without a head, that also has the words of `forest`."""
    _check_settings(source, settings)
    known, old = source.vocabulary, source.embedding.numpy()
    seen = Vocabulary.of(forest).words if source.word_dim else ()
    new = [word for word in seen if known.row(word) == UNKNOWN]
    # A new word starts as the unknown word, so that at first the model computes what it did.
    table = old.take(np.concatenate([np.arange(len(old)), np.full(len(new), UNKNOWN)]), 0)
    if settings["vectors"] is not None:
        _put_vectors(table[len(old) :, : source.word_dim], new, settings["vectors"])
    cell, features = copy.deepcopy((source.cell, source.features))
    pooling = source.pooling if isinstance(settings["pooling"], Usual) else settings["pooling"]
    words = Vocabulary((*known.words, *new))
    network = Encoder(words, table[:, : source.word_dim], cell, source.options, source.pairs, recipe, features, pooling)
    network.to("cpu").embedding.overwriting()[:, source.word_dim :] = table[:, source.word_dim :]
    for weight in network.parameters():
        weight.requires_grad = True
    progress.say(f"its vocabulary of {len(known.words):,} words grows by {len(new):,}")
    return network


def inherit_head(
    network: Encoder, source: Encoder, trees: Encoded, targets: np.ndarray | None, link: Callable[[np.ndarray], Any]
) -> None:
    """Copy the source's head. With `targets`, a row for each tree, its last layer is then mapped to those.

    The map is a linear model from the old outputs at the roots to the targets, so it needs no match of names: pos and
    neg, stars and topics are all served. `link` turns outputs into predictions. A row of NaN is no target.
    """
    layers, old = network.head.layers, source.head.layers
    weights, biases = [weight.numpy() for weight in old.W], [bias.numpy() for bias in old.b]
    if targets is not None:
        rows = np.flatnonzero(~np.isnan(targets[:, 0]))
        if not len(rows):
            return
        rows = rows[:: -(-len(rows) // _PROBED_TREES)]
        head = type(source.head)(network, len(biases[-1]))
        _put(head.layers, weights, biases)
        sample, _ = next(trees.batches([rows]))
        slope, intercept = _probe(network.infer(sample, head.logits, "roots").astype(float), targets[rows], link)
        weights[-1], biases[-1] = slope.T @ weights[-1], biases[-1] @ slope + intercept
    _put(layers, weights, biases)


def _put(layers: Any, weights: list[np.ndarray], biases: list[np.ndarray]) -> None:
    for parameter, values in zip([*layers.W, *layers.b], [*weights, *biases], strict=True):
        parameter.replace(values, parameter.dtype)


def _probe(x: np.ndarray, targets: np.ndarray, link: Callable[[np.ndarray], Any]) -> tuple[np.ndarray, np.ndarray]:
    """Ridge, logistic or softmax regression. On inputs whose variances are at most 1, a step of 1 is safe for all."""
    centre = x.mean(0)
    variances, axes = np.linalg.eigh((x - centre).T @ (x - centre) / len(x))
    whitening = axes / np.sqrt(variances + 0.05 * variances.max() + 1e-9)
    inputs = np.column_stack([(x - centre) @ whitening, np.ones(len(x))])
    fitted = np.zeros((inputs.shape[1], targets.shape[1]))
    for _ in range(_PROBE_STEPS):
        fitted -= (inputs.T @ (link(inputs @ fitted) - targets) + _PROBE_L2 * fitted) / (len(x) + _PROBE_L2)
    slope = whitening @ fitted[:-1]
    return slope, fitted[-1] - centre @ slope


def _put_vectors(rows: np.ndarray, words: list[str], given: Any) -> None:
    vectors = as_vectors(given)
    if vectors.dim != rows.shape[1]:
        raise InputError(
            f"the vectors are {vectors.dim} wide, and those of init {rows.shape[1]}; "
            "leave vectors out, or give those that init was trained with"
        )
    found = np.array([vectors.find(word) for word in words], int)
    rows[found >= 0] = vectors.matrix[found[found >= 0]]


def _check_settings(source: Encoder, settings: Mapping[str, Any]) -> None:
    """The weights fix these, so another value would be silently ignored."""
    cell = describe_cell(source.cell, source.options)
    if not isinstance(settings["cell"], Usual):
        choice = resolved(settings["cell"])
        if not (choice is type(source.cell) or type(choice) is type(source.cell)):
            raise InputError(f"init has the cell {cell['name']}; name that one, or none")
    fixed = {"dim": source.cell.dim, "word_dim": source.word_dim}
    fixed |= {name: getattr(source.recipe, name) for name in _SHAPE_SETTINGS}
    asked = [(name, settings[name], value) for name, value in fixed.items()]
    asked += [(name, value, cell["options"].get(name)) for name, value in dict(settings["cell_options"] or {}).items()]
    if (names := settings["fields"]) is not None:
        names = comma_separated(names) if isinstance(names, str) else list(names)
        asked.append(("fields", names, [column.name for column in source.features.columns] if source.features else []))
    for name, wanted, found in asked:
        if wanted not in (None, found):
            raise InputError(f"{name} is {wanted!r}, but in init it is {found!r}, which training cannot change")
