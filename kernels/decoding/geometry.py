"""Exact convex hulls and shortest tours of small sets of points in the plane."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from ..cpu.compiling import compile_function, given, helper


@helper
def _turn(points: Any, a: int, b: int, c: int) -> float:
    """Positive if a, b, c run counter-clockwise."""
    x, y = points[a, 0], points[a, 1]
    return (points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x)


def _hulls(sets: Any, order: Any, out: Any, sizes: Any) -> None:
    """Andrew's monotone chain: the lower half from left to right, then the upper half back."""
    n = sets.shape[1]
    chain = np.empty(2 * n, np.int64)
    for s in range(len(sets)):
        points, top, floor = sets[s], 0, 1
        for k in range(2 * n - 1):
            point = order[s, k if k < n else 2 * n - 2 - k]
            floor = top if k == n else floor
            while top > floor and _turn(points, chain[top - 2], chain[top - 1], point) <= 0:
                top -= 1
            chain[top], top = point, top + 1
        corners, lowest = max(1, top - 1), 0
        for k in range(corners):
            lowest = k if chain[k] < chain[lowest] else lowest
        for k in range(corners + 1):
            out[s, k] = chain[(lowest + k) % corners]
        sizes[s] = corners + 1


def _tours(sets: Any, out: Any) -> None:
    """Held and Karp: the shortest path from the last point through each subset of the others, ending at each."""
    m = sets.shape[1] - 1
    shortest, distance, tour = np.empty((1 << m, m)), np.empty((m + 1, m + 1)), np.empty(m + 1, np.int64)
    members = np.empty(m + 1, np.int64)
    for s in range(len(sets)):
        points = sets[s]
        for a in range(m + 1):
            for b in range(m + 1):
                distance[a, b] = np.sqrt((points[a, 0] - points[b, 0]) ** 2 + (points[a, 1] - points[b, 1]) ** 2)
        for subset in range(1, 1 << m):
            count = 0
            for point in range(m):
                members[count] = point
                count += subset >> point & 1
            for i in range(count):
                last = members[i]
                before, best = subset ^ 1 << last, distance[m, last] if count == 1 else np.inf
                shortest[before, last] = np.inf
                for j in range(count):
                    best = min(best, shortest[before, members[j]] + distance[last, members[j]])
                shortest[subset, last] = best
        subset, tour[0], start, area = (1 << m) - 1, m, 0, 0.0
        for k in range(1, m + 1):
            best = np.inf
            for point in range(m):
                if subset >> point & 1 and shortest[subset, point] + distance[point, tour[k - 1]] < best:
                    best, tour[k] = shortest[subset, point] + distance[point, tour[k - 1]], point
            subset ^= 1 << tour[k]
            start, area = k if tour[k] == 0 else start, area + _turn(points, m, tour[k - 1], tour[k])
        for k in range(m + 2):
            out[s, k] = tour[(start + (k if area >= 0 else -k)) % (m + 1)]


_SETS, _TABLE = given(numba.float64, 3), numba.int64[:, ::1]


@cache
def _hull_kernel() -> Any:
    return compile_function(_hulls, types.void(_SETS, _TABLE, _TABLE, numba.int64[::1]), "convex hulls")


@cache
def _tour_kernel() -> Any:
    return compile_function(_tours, types.void(_SETS, _TABLE), "shortest tours")


def convex_hulls(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For finite float64 (sets, n, 2): corners, counter-clockwise from the lowest and back to it, and how many."""
    out, sizes = np.empty((len(sets), sets.shape[1] + 1), np.int64), np.empty(len(sets), np.int64)
    _hull_kernel()(sets, np.ascontiguousarray(np.lexsort((sets[:, :, 1], sets[:, :, 0]))), out, sizes)
    return out, sizes


def shortest_tours(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for tours, from point 0. Time and memory double with each point."""
    out = np.empty((len(sets), sets.shape[1] + 1), np.int64)
    _tour_kernel()(sets, out)
    return out, np.full(len(sets), out.shape[1])
