"""From a model's `cell` and `cell_options` settings to a cell."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...cells import CELLS
from ...errors import InputError
from ...structure import Cell

CellChoice = str | type[Cell] | Cell


def resolved(choice: CellChoice) -> type[Cell] | Cell:
    choice = CELLS.get(choice.lower(), choice) if isinstance(choice, str) else choice
    if isinstance(choice, Cell) or (isinstance(choice, type) and issubclass(choice, Cell)):
        return choice
    raise InputError(f"cell must be one of {', '.join(CELLS)}, or a subclass or instance of rv.Cell, not {choice!r}")


def option_names(kind: type[Cell]) -> list[str]:
    """The constructor's parameters after dim, input_dim and rng."""
    parameters = enumerate(inspect.signature(kind).parameters.values())
    return [
        p.name for at, p in parameters if p.kind is p.KEYWORD_ONLY or (at > 2 and p.kind is p.POSITIONAL_OR_KEYWORD)
    ]


def checked_options(options: Any, choice: type[Cell] | Cell) -> dict[str, Any]:
    if not isinstance(options, Mapping | None):
        raise InputError(f"cell_options must be a dict from names to values, not {options!r}")
    accepted = option_names(choice) if isinstance(choice, type) else []
    for name in dict(options or {}).keys() - accepted:
        raise InputError(
            f"cell_options has {name!r}, which this cell does not take; it takes {', '.join(accepted) or 'none'}"
        )
    return dict(options or {})


def built(
    choice: type[Cell] | Cell, dim: int, word_dim: int, rng: np.random.Generator, options: Mapping[str, Any]
) -> Cell:
    cell = choice(dim, word_dim, rng, **options) if isinstance(choice, type) else copy.deepcopy(choice).to("cpu")
    if not hasattr(cell, "dim"):
        raise InputError(f"{type(cell).__name__}.__init__ must call super().__init__(dim, input_dim, rng)")
    return cell
