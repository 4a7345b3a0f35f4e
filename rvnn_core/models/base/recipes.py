"""The settings of training, with each cell's defaults. They were chosen on the dev split of SST."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from ...cells import MVRNN, RNTN, ChildSumTreeLSTM, SimpleRecNN, TreeLSTM, TreeRNN
from ...errors import InputError
from ...training import OPTIMIZERS
from .layers import ACTIVATIONS


@dataclass(frozen=True)
class Recipe:
    """These defaults also serve a user's own cell."""

    dim: int = 32
    word_dim: int | None = None  # the same as dim
    batch_size: int = 25
    batch_nodes: int = 32_768
    epochs: int = 10
    patience: int = 4
    averaging: float = 0.0
    optimizer: str = "adagrad"
    learning_rate: float = 0.01
    decay: float = 1.0
    decay_epochs: int | None = None  # if set, the default decay of that many epochs is spread over the run
    l2: float = 1e-3
    clip: float | None = None
    hidden: int = 0
    hidden_layers: int = 1
    activation: str = "tanh"
    dropout: float = 0.0
    word_optimizer: str = "adagrad"
    word_learning_rate: float = 0.05
    word_l2: float = 0.0
    word_std: float = 0.001
    word_dropout: float = 0.25
    input_dropout: float = 0.0
    max_vectors: int = 100_000

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is None:
                continue
            number = isinstance(value, Real) and not isinstance(value, bool) and 0 <= value < 1e300  # type: ignore[operator]
            if field.type is str:
                names = ACTIVATIONS if name == "activation" else OPTIMIZERS
                valid, wanted = isinstance(value, str) and value in names, f"one of {', '.join(names)}"
            elif field.type in (int, int | None):
                least = 0 if name in ("max_vectors", "hidden") else 1
                most = 1 << 16 if name in ("dim", "word_dim", "hidden", "hidden_layers") else 1 << 31
                valid = not isinstance(value, bool) and isinstance(value, Integral) and least <= int(value) <= most
                wanted = f"a whole number, at least {least} and at most {most:,}"
            elif name in ("dropout", "input_dropout", "averaging"):
                valid, wanted = number and value < 1, "at least 0 and below 1"
            else:
                valid, wanted = number and (value or name != "clip"), "a finite number, not negative"
            if not valid:
                raise InputError(f"{name} must be {'a positive number' if name == 'clip' else wanted}, not {value!r}")


SETTINGS = tuple(field.name for field in fields(Recipe) if field.name != "decay_epochs")

_TUNED_WORDS: dict[str, Any] = {
    "word_optimizer": "sgd",
    "word_learning_rate": 0.1,
    "word_std": 0.03,
    "word_dropout": 0.05,
}
_OWN = Recipe(), Recipe(input_dropout=0.2, **_TUNED_WORDS)
_SMALL = Recipe(
    epochs=20, patience=6, averaging=0.7, input_dropout=0.3, word_learning_rate=0.1, word_l2=1e-3, word_dropout=1.0
)
_PROJECTED = Recipe(epochs=20, patience=6, averaging=0.6, input_dropout=0.35, learning_rate=0.025, **_TUNED_WORDS)
_LSTM = Recipe(dim=150, averaging=0.7, learning_rate=0.05, l2=1e-4, dropout=0.5, word_std=0.03)
_GATED = _LSTM, replace(_LSTM, **_TUNED_WORDS)

# For trees with fields, and for regression, whatever the cell.
FOR_FIELDS = Recipe(
    dim=64,
    word_dim=32,
    batch_size=32,
    epochs=30,
    patience=8,
    averaging=0.6,
    optimizer="adam",
    learning_rate=0.003,
    decay=0.93,
    decay_epochs=30,
    l2=1e-5,
    clip=5.0,
    hidden=64,
    activation="relu",
    word_optimizer="adam",
    word_learning_rate=0.003,
    word_std=0.3,
)

FOR_TEXT_REGRESSION = replace(FOR_FIELDS, dim=32, hidden=0, word_std=0.01, input_dropout=0.3, word_dropout=1.0)

# After `init`, whatever the cell.
FINE_TUNING = Recipe(
    epochs=4,
    patience=3,
    averaging=0.5,
    optimizer="adam",
    learning_rate=0.0003,
    l2=0.0,
    clip=5.0,
    dropout=0.25,
    input_dropout=0.15,
    word_optimizer="sgd",
    word_learning_rate=0.1,
    word_dropout=0.05,
)

# Without pretrained vectors, and with them.
_RECIPES: dict[type, tuple[Recipe, Recipe]] = {
    TreeRNN: (_SMALL, _PROJECTED),
    RNTN: (replace(_SMALL, epochs=13, patience=6, averaging=0.75, learning_rate=0.007), _PROJECTED),
    MVRNN: (replace(_SMALL, dim=24, epochs=16), replace(_PROJECTED, dim=24)),
    SimpleRecNN: (replace(_SMALL, epochs=12, patience=4, learning_rate=0.05, l2=1e-4), _OWN[1]),
    TreeLSTM: _GATED,
    ChildSumTreeLSTM: _GATED,
}

# A rate that was tuned for one optimiser is no guide to another's.
_USUAL_RATES = {"sgd": 0.01, "adagrad": 0.05, "adam": 0.001}


def defaults_for(cell: type, has_vectors: bool) -> Recipe:
    """The defaults of the cell, or of the built-in one that it extends."""
    return next((_RECIPES[kind] for kind in cell.__mro__ if kind in _RECIPES), _OWN)[has_vectors]


def recipe_for(defaults: Recipe, settings: Mapping[str, Any]) -> Recipe:
    """The defaults, under the settings that are not None."""
    chosen = {name: settings[name] for name in SETTINGS if settings.get(name) is not None}
    recipe = replace(defaults, **chosen)
    for prefix in ("", "word_"):
        optimizer = getattr(recipe, f"{prefix}optimizer")
        if optimizer != getattr(defaults, f"{prefix}optimizer"):
            chosen.setdefault(f"{prefix}learning_rate", _USUAL_RATES[optimizer])
    return replace(defaults, **chosen)
