"""What a user's cell holds beside its weights. Without it, a loaded model could silently compute something else."""

import zlib
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from ..autodiff import Module, Op, Parameter, Tensor
from ..errors import InputError
from ..structure import Cell

_PLAIN = bool | int | float | str | None
_DEEPEST = 4  # also ends a cycle of references


def state_of(cell: Cell) -> dict[str, dict[str, Any]]:
    """As JSON: numbers, text and arrays whole, and a summary of each other attribute."""
    state: dict[str, dict[str, Any]] = {}
    for name, value in vars(cell).items():
        if isinstance(value, _PLAIN):
            state[name] = {"value": value}
        elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            state[name] = {"array": value.ravel().tolist(), "dtype": value.dtype.name, "shape": value.shape}
        elif (summary := _summary(value, _DEEPEST)) is not None:
            state[name] = {"summary": summary}
    return state


def restore(cell: Cell, state: Mapping[str, Mapping[str, Any]]) -> None:
    """Put back what was saved whole, and refuse a cell that differs in the rest."""
    for name, saved in state.items():
        if "value" in saved:
            vars(cell)[name] = saved["value"]
        elif "array" in saved:
            vars(cell)[name] = np.array(saved["array"], saved["dtype"]).reshape(saved["shape"])[()]
        elif hasattr(cell, name) and (found := _summary(getattr(cell, name), _DEEPEST)) != saved["summary"]:
            raise InputError(
                f"the cell's {name} was {saved['summary']} when it was saved, and is now {found}; "
                "pass as cell an instance that has the same"
            )


def _summary(value: Any, depth: int) -> Any:
    """None for a weight, which the file holds, and for an object that cannot be compared."""
    if not depth or isinstance(value, Parameter):
        return None
    if isinstance(value, _PLAIN | np.generic):
        return str(value)
    if isinstance(value, np.ndarray | Tensor):
        array = value.numpy() if isinstance(value, Tensor) else value
        return f"an array with checksum {zlib.crc32(str(array.tolist()).encode()):08x}"
    has_members = isinstance(value, Module) or (is_dataclass(value) and not callable(value))
    members = getattr(value, "__dict__", None) if has_members else value
    if isinstance(members, dict | list | tuple):
        named = members.items() if isinstance(members, dict) else enumerate(members)
        return {str(name): part for name, member in named if (part := _summary(member, depth - 1)) is not None} or None
    if isinstance(op := getattr(value, "__self__", None), Op):  # rv.tanh and its like share one method
        return type(op).__name__
    return getattr(value, "__name__", type(value).__name__) if callable(value) else None
