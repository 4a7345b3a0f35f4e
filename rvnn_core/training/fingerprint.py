"""A digest of training data, to tell whether two runs have the same."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..autodiff import Tensor
from ..autodiff.arrays import on_gpu, to_host
from ..autodiff.tensor import storage
from ..trees import Forest, Tree, as_forest

_PLAIN = (str, bytes, int, float, bool, type(None), np.generic)


def fingerprint(data: Any) -> str:
    """Of arrays, trees, plain values, and lists, dicts and dataclasses of them. Origins are no part of it."""
    digest, waiting = hashlib.sha256(), [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, _PLAIN):
            digest.update(repr(value).encode(errors="backslashreplace") if type(value) is not bytes else value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).ravel().view(np.uint8).data)
        else:
            members = _members(value)
            digest.update(f"[{len(members)}".encode())
            waiting += members
        digest.update(b",")
    return digest.hexdigest()


def _members(value: Any) -> list[Any]:
    if isinstance(value, Forest | Tree):
        return list(as_forest(value).content())
    if isinstance(value, Tensor) or on_gpu(value):
        return [to_host(storage(value) if isinstance(value, Tensor) else value)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if "origin" not in field.name]
    raise TypeError(f"training data cannot hold a {type(value).__name__}")
