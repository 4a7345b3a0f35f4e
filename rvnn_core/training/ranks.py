"""Data-parallel training: every process of an MPI communicator has all the weights, and a share of each batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..autodiff import Parameter, RowGradient
from ..autodiff.arrays import Array, to_device, to_host
from ..autodiff.tensor import storage
from ..errors import InputError
from .parts import added

Value = TypeVar("Value")


class Ranks:
    """With no communicator, this process is the only one."""

    def __init__(self, communicator: Any = None) -> None:
        if not (communicator is None or hasattr(communicator, "allgather")):
            raise InputError(f"communicator must be one of mpi4py's, such as MPI.COMM_WORLD, not {communicator!r}")
        self.communicator = communicator
        self.rank: int = 0 if communicator is None else communicator.Get_rank()
        self.count: int = 1 if communicator is None else communicator.Get_size()

    def gathered(self, value: Value) -> list[Value]:
        return [value] if self.count == 1 else self.communicator.allgather(value)

    def of_first(self, compute: Callable[[], Value]) -> Value:
        """Only the first process computes it. All get the result, or the error."""
        if self.count == 1:
            return compute()
        try:
            outcome: Any = compute() if self.rank == 0 else None
        except Exception as error:
            outcome = error
        outcome = self.communicator.bcast(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def place(self, rows: int) -> tuple[int, int]:
        counts = self.gathered(rows)
        return sum(counts[: self.rank]), sum(counts)

    def summed(
        self, gradients: Mapping[Any, Array | RowGradient], parameters: Sequence[Parameter], report: Value
    ) -> tuple[dict[Any, Array | RowGradient], list[Value]]:
        """The sum of all processes' gradients, and each one's `report`. Of a table, only touched rows travel."""
        own = {number: gradients[weight] for number, weight in enumerate(parameters) if weight in gradients}
        rows = {k: (g.rows, to_host(g.values)) for k, g in own.items() if isinstance(g, RowGradient)}
        tables, whole, reports = zip(*self.gathered((rows, sorted(own.keys() - rows.keys()), report)), strict=True)
        parts: list[dict[Any, Any]] = [
            {
                parameters[k]: RowGradient.of_distinct(at, to_device(values, parameters[k].device), parameters[k].shape)
                for k, (at, values) in table.items()
            }
            for table in tables
        ]
        if dense := sorted(set().union(*whole)):
            mine = whole[self.rank]
            arrays: list[Any] = [own[k] if k in mine else np.zeros_like(storage(parameters[k])) for k in dense]
            flat = np.concatenate([to_host(array).ravel() for array in arrays])
            self.communicator.Allreduce(flat, total := np.empty_like(flat))
            pieces = np.split(total, np.cumsum([array.size for array in arrays])[:-1])
            for weight, piece in zip((parameters[k] for k in dense), pieces, strict=True):
                parts.append({weight: to_device(piece.reshape(weight.shape).astype(weight.dtype), weight.device)})
        return added(parts), list(reports)
