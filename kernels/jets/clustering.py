"""Merge each jet's particles, two at a time, into one binary tree.

Sequential recombination merges the pair with the least min(pT_i^2a, pT_j^2a) ΔR², by adding their four-momenta.
In that pair, the one of lower weight pT^2a has the other as its nearest neighbour (Cacciari and Salam, 2006). So each
cluster holds a partner, and a key: its weight times their ΔR². If the partner has since been merged, the key is still
a lower bound, and is renewed only when it is the least. Time thus grows as n², also if many particles coincide.
"""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from ..cpu.compiling import compile_function, given, helper
from ..cpu.memory import aligned_zeros, pick, pointer
from ..cpu.vectors import VECTOR_BYTES
from ..program import padded
from .angles import angle, rapidity, squared_pt
from .scans import FAR, NEVER, find_least, meet

_VECTOR = VECTOR_BYTES // 8
_MERGED = -1


class Order(IntEnum):
    KT = 0
    CAMBRIDGE = 1
    ANTI_KT = 2
    SOFTEST_FIRST = 3
    HARDEST_FIRST = 4


class _Work(NamedTuple):
    """Pointers, for one jet. Nodes are numbered as they are made, particles first. Unmerged ones fill the slots."""

    y: Any  # [slot]
    phi: Any  # [slot]
    weight: Any  # [slot]
    key: Any  # [slot]
    partner: Any  # [slot] a node, as a float
    new: Any  # to and from the scans
    nearest: Any
    least: Any
    momenta: Any  # [4 node + k]
    node: Any  # [slot]
    slot: Any  # [node] or _MERGED; in the end, its row in the result
    size: Any  # [node] the nodes of its subtree
    left: Any  # [node]
    right: Any  # [node]


_ROWS = len(_Work._fields) + 3  # the momenta take four


@helper
def _vacate(work: _Work, slot: int) -> None:
    work.y[slot], work.phi[slot], work.weight[slot], work.key[slot] = FAR, 0.0, 1.0, NEVER


@helper
def _insert(work: _Work, node: int, count: int, y: float, phi: float, weight: float) -> None:
    """Put a cluster after the `count` that there are."""
    work.new[0], work.new[1], work.new[2] = y, phi, node
    meet(work.y, work.phi, work.weight, work.key, work.partner, count, work.new, work.nearest, work.least)
    work.node[count], work.slot[node] = node, count
    work.y[count], work.phi[count], work.weight[count] = y, phi, weight
    work.key[count] = weight * work.nearest[0] if count else NEVER
    work.partner[count] = work.node[int(work.nearest[_VECTOR])]


@helper
def _enter(work: _Work, node: int, count: int, order: int) -> None:
    px, py = work.momenta[4 * node], work.momenta[4 * node + 1]
    pt2 = squared_pt(px, py)
    if order >= Order.SOFTEST_FIRST:
        work.node[count], work.slot[node] = node, count
        work.key[count] = pt2 if order == Order.SOFTEST_FIRST else -pt2
    else:
        y = rapidity(pt2, work.momenta[4 * node + 2], work.momenta[4 * node + 3])
        weight = pt2 if order == Order.KT else 1.0 if order == Order.CAMBRIDGE else 1 / pt2
        _insert(work, node, count, y, angle(py, px), weight)


@helper
def _remove(work: _Work, node: int, last: int) -> None:
    slot = work.slot[node]
    work.node[slot], work.key[slot], work.partner[slot] = work.node[last], work.key[last], work.partner[last]
    work.y[slot], work.phi[slot], work.weight[slot] = work.y[last], work.phi[last], work.weight[last]
    work.slot[work.node[last]] = slot
    work.slot[node] = _MERGED
    _vacate(work, last)


@helper
def _join(work: _Work, a: int, b: int, parent: int) -> None:
    p = work.momenta
    harder = pick(squared_pt(p[4 * a], p[4 * a + 1]) >= squared_pt(p[4 * b], p[4 * b + 1]), a, b)
    work.left[parent], work.right[parent] = harder, a + b - harder
    work.size[parent] = work.size[a] + work.size[b] + 1
    for k in range(4):
        p[4 * parent + k] = p[4 * a + k] + p[4 * b + k]


@helper
def _recombine(work: _Work, n: int, order: int) -> None:
    count = n
    while count > 1:
        slot = pick(work.key[count - 1] < work.least[0], count - 1, int(work.least[_VECTOR]))  # as _insert left them
        a, b, y, phi, weight = work.node[slot], int(work.partner[slot]), work.y[slot], work.phi[slot], work.weight[slot]
        _remove(work, a, count - 1)
        if work.slot[b] == _MERGED:
            _insert(work, a, count - 1, y, phi, weight)
        else:
            _remove(work, b, count - 2)
            _join(work, a, b, 2 * n - count)
            _enter(work, 2 * n - count, count - 2, order)
            count -= 1
    _vacate(work, 0)


@helper
def _chain(work: _Work, n: int) -> None:
    top = 0
    for taken in range(n):
        find_least(work.key, n - taken, work.least)
        node = work.node[int(work.least[_VECTOR])]
        _remove(work, node, n - taken - 1)
        if taken:
            _join(work, top, node, n + taken - 1)
        top = n + taken - 1 if taken else node


@helper
def _work(room: np.ndarray) -> _Work:
    at, step = np.int64(room.ctypes.data), room.strides[0]
    return _Work(
        y=pointer(at, FAR),
        phi=pointer(at + step, FAR),
        weight=pointer(at + 2 * step, FAR),
        key=pointer(at + 3 * step, FAR),
        partner=pointer(at + 4 * step, FAR),
        new=pointer(at + 5 * step, FAR),
        nearest=pointer(at + 6 * step, FAR),
        least=pointer(at + 7 * step, FAR),
        node=pointer(at + 8 * step, at),
        slot=pointer(at + 9 * step, at),
        size=pointer(at + 10 * step, at),
        left=pointer(at + 11 * step, at),
        right=pointer(at + 12 * step, at),
        momenta=pointer(at + 13 * step, FAR),
    )


@helper
def _write(work: _Work, n: int, end: int, momenta: np.ndarray, sizes: np.ndarray) -> None:
    """Lay the tree out in post-order, in the rows before `end`."""
    work.slot[2 * n - 2] = end - 1
    for node in range(2 * n - 2, -1, -1):
        row = work.slot[node]
        sizes[row] = work.size[node]
        for k in range(4):
            momenta[row, k] = work.momenta[4 * node + k]
        if node >= n:
            work.slot[work.right[node]] = row - 1
            work.slot[work.left[node]] = row - 1 - work.size[work.right[node]]


def _cluster(
    particles: np.ndarray, offsets: np.ndarray, order: int, room: np.ndarray, momenta: np.ndarray, sizes: np.ndarray
) -> None:
    work = _work(room)
    for slot in range(room.shape[1]):
        _vacate(work, slot)
    for jet in range(len(offsets) - 1):
        start, n = offsets[jet], offsets[jet + 1] - offsets[jet]
        for node in range(n):
            for k in range(4):
                work.momenta[4 * node + k] = particles[start + node, k]
            work.size[node] = 1
            _enter(work, node, node, order)
        if order >= Order.SOFTEST_FIRST:
            _chain(work, n)
        else:
            _recombine(work, n, order)
        _write(work, n, 2 * offsets[jet + 1] - jet - 1, momenta, sizes)


@cache
def _kernel() -> Any:
    inputs = given(numba.float64, 2), given(numba.int64, 1), numba.int64, numba.float64[:, ::1]
    return compile_function(_cluster, numba.void(*inputs, numba.float64[:, ::1], numba.int32[::1]), "jet clustering")


def cluster(particles: np.ndarray, offsets: np.ndarray, order: Order) -> tuple[np.ndarray, np.ndarray]:
    """Each node's four-momentum, and the number of nodes in its subtree, in post-order with the harder child first.

    Jet j is the rows offsets[j]:offsets[j + 1] of (px, py, pz, E). Nothing checks that each jet has a particle, and
    that each E is positive and each number below 1e20.
    """
    nodes = 2 * len(particles) - len(offsets) + 1
    momenta, sizes = np.empty((nodes, 4)), np.empty(nodes, np.int32)
    width = padded(2 * int(np.diff(offsets).max(initial=1)), _VECTOR) + _VECTOR
    room = aligned_zeros(_ROWS * width, momenta.dtype).reshape(_ROWS, width)
    _kernel()(particles, offsets, int(order), room, momenta, sizes)
    return momenta, sizes
