"""From nodes that share subtrees to separate trees."""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function
from .cky import INTEGERS, TABLE
from .kbest import LEFT, RIGHT


def _add_up(nodes: Any, values: Any) -> None:
    for node in range(len(nodes)):
        for child in (nodes[node, LEFT], nodes[node, RIGHT]):
            if child >= 0:
                values[node] += values[child]


def _list_nodes(nodes: Any, sizes: Any, out: Any) -> None:
    for place in range(len(out) - 1, -1, -1):  # each node has been placed by its parent, or by the caller
        left, right = nodes[out[place], LEFT], nodes[out[place], RIGHT]
        if right >= 0:
            out[place - 1], out[place - 1 - sizes[right]] = right, left
        elif left >= 0:
            out[place - 1] = left


@cache
def _kernels() -> tuple[Any, Any]:
    return (
        compile_function(_add_up, numba.void(TABLE, numba.float64[::1]), "the sums over parses"),
        compile_function(_list_nodes, numba.void(TABLE, INTEGERS, INTEGERS), "the unpacking of parses"),
    )


def subtree_sums(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each node, the total of `values` over its subtree. Children must come before their parents."""
    sums = np.array(values, np.float64)
    _kernels()[0](nodes, sums)
    return sums


def unpacked(nodes: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of the trees under these roots, one tree after another in post-order; and the trees' offsets."""
    sizes = subtree_sums(nodes, np.ones(len(nodes))).astype(np.int32)
    offsets = np.append(0, np.cumsum(sizes[roots], dtype=np.int64))
    out = np.empty(offsets[-1], np.int32)
    out[offsets[1:] - 1] = roots
    _kernels()[1](nodes, sizes, out)
    return out, offsets
