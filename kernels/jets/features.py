"""Put each jet in a standard position, and describe each node of its tree."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function, given, helper
from .angles import angle, rapidity, squared_pt

_KINEMATICS, _SPLITTINGS = 7, 8  # columns
_SOFT = 1e-3  # ratios and angles far below this are all alike, and their logarithms stay finite


@helper
def _pt2(momenta: np.ndarray, row: int) -> float:
    return squared_pt(momenta[row, 0], momenta[row, 1])


@helper
def _turn(momenta: np.ndarray, a: int, b: int, by: float) -> None:
    """Rotate in the plane of two axes, so that what lay at this angle lies along the first."""
    cos, sin = math.cos(by), math.sin(by)
    for row in range(len(momenta)):
        first, second = momenta[row, a], momenta[row, b]
        momenta[row, a], momenta[row, b] = cos * first + sin * second, cos * second - sin * first


@helper
def _align(momenta: np.ndarray, sizes: np.ndarray) -> None:
    """Lorentz transformations and reflections, so masses and sums still hold. They depend on the particles alone."""
    root = len(momenta) - 1
    _turn(momenta, 0, 1, angle(momenta[root, 1], momenta[root, 0]))
    y = rapidity(_pt2(momenta, root), momenta[root, 2], momenta[root, 3])
    cosh, sinh = math.cosh(y), math.sinh(y)
    yy = yz = zz = 0.0
    for row in range(len(momenta)):
        along, energy = momenta[row, 2], momenta[row, 3]
        momenta[row, 2], momenta[row, 3] = cosh * along - sinh * energy, cosh * energy - sinh * along
        if sizes[row] == 1:
            py, pz = momenta[row, 1], momenta[row, 2]
            p = math.sqrt(_pt2(momenta, row) + pz**2)
            yy, yz, zz = yy + py * py / p, yz + py * pz / p, zz + pz * pz / p
    _turn(momenta, 1, 2, 0.5 * angle(2 * yz, yy - zz))
    for axis in range(1, 3):
        skew = 0.0
        for row in range(len(momenta)):
            if sizes[row] == 1:
                skew += momenta[row, axis] ** 3 / (_pt2(momenta, row) + momenta[row, 2] ** 2)
        for row in range(len(momenta) if skew < 0 else 0):
            momenta[row, axis] = -momenta[row, axis]


@helper
def _log(ratio: float) -> float:
    return math.log(np.float32(1 + ratio / _SOFT))


@helper
def _separation(kinematics: np.ndarray, a: int, b: int) -> float:
    turn = abs(kinematics[a, 2] - kinematics[b, 2])
    return math.sqrt((kinematics[a, 1] - kinematics[b, 1]) ** 2 + min(turn, 2 * math.pi - turn) ** 2)


@helper
def _kinematics(momenta: np.ndarray, table: np.ndarray) -> None:
    """The paper's: |p|, η, φ, E, E / E of the jet, pT, θ."""
    total = momenta[len(momenta) - 1, 3]
    for row in range(len(momenta)):
        along, energy, pt = momenta[row, 2], momenta[row, 3], math.sqrt(_pt2(momenta, row))
        p = math.sqrt(pt**2 + along**2)
        table[row, 0], table[row, 1] = p, math.copysign(math.log((p + abs(along)) / pt), along)
        table[row, 2] = angle(momenta[row, 1], momenta[row, 0])
        table[row, 3], table[row, 4], table[row, 5] = energy, energy / total, pt
        table[row, 6] = angle(pt, along)


@helper
def _splittings(momenta: np.ndarray, sizes: np.ndarray, kinematics: np.ndarray, table: np.ndarray) -> None:
    """Logarithms of the share of pT and of ΔR to the axis; m; and logarithms of m, z, ΔR, kt and the particle count."""
    root, total = len(momenta) - 1, 0.0
    for row in range(len(momenta)):
        total += kinematics[row, 5] * (sizes[row] == 1)
    total = math.sqrt(squared_pt(total, 0.0))
    for row in range(len(momenta)):
        table[row, 0], table[row, 1] = _log(kinematics[row, 5] / total), _log(_separation(kinematics, row, root))
        if sizes[row] == 1:  # a particle's own mass would tell its species, which a detector seldom knows
            continue
        mass = math.sqrt(max(momenta[row, 3] ** 2 - momenta[row, 2] ** 2 - _pt2(momenta, row), 0.0))
        left, right = row - 1 - sizes[row - 1], row - 1
        a, b = math.sqrt(_pt2(momenta, left)), math.sqrt(_pt2(momenta, right))
        delta = _separation(kinematics, left, right)
        table[row, 2], table[row, 3] = mass, _log(mass / total)
        table[row, 4], table[row, 5] = _log(min(a, b) / (a + b)), _log(delta)
        table[row, 6], table[row, 7] = _log(min(a, b) * delta / total), math.log(np.float32(sizes[row] // 2 + 1))


def _describe(
    momenta: np.ndarray, sizes: np.ndarray, offsets: np.ndarray, align: bool, first: np.ndarray, second: np.ndarray
) -> None:
    for jet in range(len(offsets) - 1):
        a, b = offsets[jet], offsets[jet + 1]
        if align:
            _align(momenta[a:b], sizes[a:b])
        _kinematics(momenta[a:b], first[a:b])
        _splittings(momenta[a:b], sizes[a:b], first[a:b], second[a:b])


@cache
def _kernel() -> Any:
    trees, table = (numba.float64[:, ::1], given(numba.int32, 1), given(numba.int64, 1)), numba.float32[:, ::1]
    return compile_function(_describe, numba.void(*trees, numba.boolean, table, table), "jet features")


def describe(momenta: np.ndarray, sizes: np.ndarray, offsets: np.ndarray, align: bool) -> list[np.ndarray]:
    """The kinematics and the splittings, with a row for each node from `cluster`. `align` changes `momenta`."""
    tables = [np.zeros((len(momenta), columns), np.float32) for columns in (_KINEMATICS, _SPLITTINGS)]
    _kernel()(momenta, sizes, offsets, align, *tables)
    return tables
