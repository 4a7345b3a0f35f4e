"""What a user's cell holds beside its weights. Without it, a loaded model could silently compute something else."""

import zlib
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from ...autodiff import Module, Op, Parameter, Tensor
from ...errors import InputError
from ...structure import Cell, fold
from ...structure.samples import NodeKind, forest_of, grown, inner_kinds, input_width, method_for, recordings, takes

_PLAIN = bool | int | float | str | None
_DEEPEST = 4  # also ends a cycle of references
_ROUNDING, _NUDGE = 1e-4, 1e-5  # as shares of a node's largest output, and of the inputs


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


def sample_of(cell: Cell) -> dict[str, Any] | None:
    """As JSON: what the trained cell computes on a small tree with each kind of node that it takes.

    This tells formulas apart by their results, so a cell may be renamed or rewritten and still match.
    """
    with np.errstate(all="ignore"):
        try:
            recording = recordings(cell)[-1]
            nodes = grown(inner_kinds(recording) * 2)
            outputs, *nudged = (_outputs(cell, nodes, recording.categories, 1 + by) for by in (0, _NUDGE, -_NUDGE))
        except Exception:  # a cell that cannot run on made-up inputs is still saved
            return None
        # Other machines round differently, which matters most where a nudge to the inputs does.
        slack = _ROUNDING * abs(outputs).max(1, initial=1e-2) + 4 * abs(outputs - nudged).max((0, 2))
    return {"nodes": nodes, "categories": recording.categories, "outputs": _rounded(outputs), "slack": _rounded(slack)}


def check_sample(cell: Cell, sample: Mapping[str, Any]) -> None:
    """Refuse a cell that, with the file's weights in it, does not compute what the saved one did."""
    nodes, name = [NodeKind(*node) for node in sample["nodes"]], type(cell).__name__
    cure = "pass as cell the one that the model was trained with"
    recording = recordings(cell)[-1]
    if lacking := [node for node in nodes if not takes(recording, node)]:
        raise InputError(f"the saved cell takes {lacking[0]}, and {name} does not; {cure}")
    with np.errstate(all="ignore"):
        found = _outputs(cell, nodes, sample["categories"])
    saved, slack = np.array(sample["outputs"], float), np.array(sample["slack"], float)
    differs = np.isfinite(slack) & ~(abs(found - saved).max(1) <= slack)
    if differs.any():
        node = nodes[differs.argmax()]
        raise InputError(
            f"{name} has the shapes of the saved cell, but another formula: on the file's sample tree they first "
            f"differ at {node}, where it runs `{method_for(cell, node.children)}` and then `output`; {cure}"
        )


def _outputs(cell: Cell, nodes: list[NodeKind], categories: int, scale: float = 1.0) -> np.ndarray:
    """Two random mixes of each node's output. Saved files depend on these draws, so they must never change."""
    forest, rng = forest_of([nodes]), np.random.RandomState(0)  # unlike a Generator's, its stream is frozen
    like = next(iter(cell.parameters()), Tensor(np.float32(0)))
    table = Tensor((scale * rng.normal(0, 0.3, (len(nodes), input_width(cell)))).astype(like.dtype)).to(like.device)
    chosen = rng.randint(max(categories, 1), size=len(nodes))
    found = fold(cell, forest, table, forest.tokens, categories=chosen, head=cell.output, runner="reference").numpy()
    return found @ rng.normal(0, found.shape[1] ** -0.5, (found.shape[1], 2))


def _rounded(array: np.ndarray) -> list[Any]:
    """Short, and null for a number that JSON lacks."""
    if array.ndim > 1:
        return [_rounded(row) for row in array]
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in array]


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
