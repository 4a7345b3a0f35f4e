"""Notice when anything that a recording may have read has changed.

A recording keeps the Python values that it met: a dropout rate, a flag, a choice of activation. So we
remember all that the cell and head can reach: attributes, containers, closures, and the globals they name.
"""

import functools
import logging
import sys
from itertools import chain
from operator import is_
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..autodiff import Tensor

_MOST_OBJECTS = 2_000
_LARGEST_CONTAINER = 256  # a larger one is data, not settings; it is watched for being replaced
_LARGEST_ARRAY = 1 << 20
_FIXED_PACKAGES = {"rvnn_core", "rvnn_kernels", "numpy", "numba", "cupy", *sys.stdlib_module_names}
_MISSING = object()


class Watch:
    def __init__(self, *roots: object) -> None:
        self._collections: list[Any] = []  # live views, so iterating again shows today's members
        self._names: list[tuple[Any, str, object]] = []
        self._cells: list[tuple[Any, object]] = []
        self._arrays: list[tuple[np.ndarray, bytes]] = []
        seen: dict[int, object] = {}
        waiting = list(roots)
        for value in waiting:
            if id(value) not in seen and len(seen) < _MOST_OBJECTS:
                seen[id(value)] = value
                waiting += self._visit(value)
        self._members = [*chain(*self._collections), _MISSING]

    def unchanged(self) -> bool:
        return (
            all(map(is_, chain(*self._collections, (_MISSING,)), self._members))
            and (not self._names or all(space.get(name, _MISSING) is old for space, name, old in self._names))
            and (not self._cells or all(_contents(cell) is old for cell, old in self._cells))
            and (not self._arrays or all(array.tobytes() == old for array, old in self._arrays))
        )

    def _visit(self, value: Any) -> list[Any]:
        """Start watching `value`, and return what it leads to."""
        if isinstance(value, Tensor | ModuleType | logging.Logger):
            return []
        if isinstance(value, np.ndarray):
            self._arrays += [(value, value.tobytes())] if value.size <= _LARGEST_ARRAY else []
            return []
        if isinstance(value, dict | list | set | tuple):
            return self._collection(value.values() if isinstance(value, dict) else value)
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, type):
            return [*self._collection(vars(value).values()), *value.__bases__] if _is_users(value) else []
        slots = [name for kind in type(value).__mro__ if _is_users(kind) for name in _slot_names(kind)]
        found = self._collection(_Slots(value, slots)) if slots else []
        return [*found, *self._collection(getattr(value, "__dict__", {}).values()), type(value)]

    def _collection(self, members: Any) -> list[Any]:
        if len(members) > _LARGEST_CONTAINER:
            return []
        if not isinstance(members, tuple):
            self._collections.append(members)
        return list(members)

    def _function(self, function: FunctionType) -> list[Any]:
        cells = [(cell, _contents(cell)) for cell in function.__closure__ or ()]
        self._cells += cells
        found = [value for _, value in cells] + [function.__defaults__, function.__kwdefaults__]
        if _is_users(function):
            names, spaces = _names_in(function.__code__), [function.__globals__]
            used = [value for name in names if isinstance(value := function.__globals__.get(name), ModuleType)]
            spaces += [vars(module) for module in used if module.__name__.partition(".")[0] not in _FIXED_PACKAGES]
            watched = [(space, name, space[name]) for space in spaces for name in names if name in space]
            self._names += watched
            found += [value for _, _, value in watched]
        return found


class _Slots:
    """The values in an object's __slots__, read afresh on each iteration."""

    def __init__(self, owner: object, names: list[str]) -> None:
        self.owner, self.names = owner, names

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Any:
        return (getattr(self.owner, name, None) for name in self.names)


def _slot_names(kind: type) -> list[str]:
    return [name for name, member in vars(kind).items() if isinstance(member, MemberDescriptorType)]


def _is_users(definition: Any) -> bool:
    module = str(definition.__module__)
    return module == "__main__" or module.partition(".")[0] not in _FIXED_PACKAGES


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
