"""Module: an object whose attributes hold weights."""

from collections.abc import Iterator
from typing import Self

from numpy.typing import DTypeLike

from .arrays import check_device
from .tensor import Parameter, Tensor, storage


class Module:
    """Finds the Parameters among its attributes, also inside other Modules, lists, tuples and dicts."""

    def named_parameters(self) -> dict[str, Parameter]:
        """Each weight once, under a dotted path such as `gates.0.W`."""
        return {path: tensor for path, tensor in _search(self, "", set()) if isinstance(tensor, Parameter)}

    def parameters(self) -> list[Parameter]:
        return list(self.named_parameters().values())

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert every weight, in place, to float32 or float64."""
        for parameter in self.parameters():
            parameter.replace(storage(parameter), dtype)
        return self

    def to(self, device: str) -> Self:
        """Move every weight, and any other tensor among the attributes, in place, to "cpu" or "cuda"."""
        check_device(device)
        for _, tensor in _search(self, "", set()):
            tensor.to(device)
        return self


def _search(value: object, path: str, seen: set[int]) -> Iterator[tuple[str, Tensor]]:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, Module | dict | list | tuple):
        members = vars(value) if isinstance(value, Module) else value
        for name, member in members.items() if isinstance(members, dict) else enumerate(members):
            yield from _search(member, f"{path}.{name}" if path else str(name), seen)
