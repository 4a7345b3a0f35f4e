"""A cell's entry in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...cells import CELLS
from ...errors import InputError
from ...structure import Cell
from . import cell_state
from .cell_choice import CellChoice, built, option_names, resolved


def describe_cell(cell: Cell, options: Mapping[str, Any]) -> dict[str, Any]:
    kind = type(cell)
    name = next((name for name, built_in in CELLS.items() if built_in is kind), None)
    entry = {"name": name or kind.__qualname__, "built_in": name is not None, "dim": int(cell.dim)}
    if name is None:
        return entry | {"options": options, "state": cell_state.state_of(cell)}
    # From the cell itself, as it may have come as an instance.
    return entry | {"options": {option: getattr(cell, option) for option in option_names(kind)}}


def described_cell(saved: Mapping[str, Any], own: type[Cell] | Cell | None, input_dim: int) -> tuple[Cell, CellChoice]:
    """The cell, still without its weights, and the model's `cell` setting. `own` is what the user gave `load`."""
    if own is None and not saved["built_in"]:
        name = saved["name"].rpartition(".")[2]
        raise InputError(f"its cell is not built in; load it in Python with rv.load(path, cell={name})")
    choice = saved["name"] if own is None else own
    cell = built(resolved(choice), saved["dim"], input_dim, np.random.default_rng(0), saved["options"])
    cell_state.restore(cell, saved.get("state", {}))
    return cell, choice
