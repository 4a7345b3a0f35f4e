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


class _NoDraws(np.random.Generator):
    """The file replaces every weight of a built-in cell, and drawing them would take longer than reading it."""

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return np.zeros(size, np.float32)


def described_cell(saved: Mapping[str, Any], own: type[Cell] | Cell | None, input_dim: int) -> tuple[Cell, CellChoice]:
    """The cell, still without its weights, and the model's `cell` setting. `own` is what the user gave `load`."""
    if own is None and not saved["built_in"]:
        name = saved["name"].rpartition(".")[2]
        raise InputError(f"its cell is not built in; load it in Python with rv.load(path, cell={name})")
    choice = saved["name"] if own is None else own
    rng = _NoDraws(np.random.PCG64(0)) if own is None else np.random.default_rng(0)
    cell = built(resolved(choice), saved["dim"], input_dim, rng, saved["options"])
    cell.rng = np.random.default_rng(0) if own is None else cell.rng
    cell_state.restore(cell, saved.get("state", {}))
    return cell, choice
