"""The coordinates of a four-momentum."""

import math

import numpy as np

from ..cpu.compiling import helper

_TINY = 1e-80  # stands in for a squared pT of zero, which a sum of particles may have
_STEPS = 64
_ARCTANGENTS = np.arctan(np.arange(_STEPS + 1) / _STEPS)


@helper
def squared_pt(px: float, py: float) -> float:
    return max(px * px + py * py, _TINY)


@helper
def rapidity(pt2: float, pz: float, energy: float) -> float:
    """In a form that loses no digits near the beam. A squared mass that rounding made negative counts as zero."""
    return math.copysign(0.5 * math.log((energy + abs(pz)) ** 2 / max((energy + pz) * (energy - pz), pt2)), pz)


@helper
def angle(y: float, x: float) -> float:
    """atan2 of finite numbers, to rounding, and faster than libm's: a tabled angle, and a series for what is left."""
    low, high = min(abs(x), abs(y)), max(abs(x), abs(y), _TINY)
    step = int(_STEPS * low / high + 0.5)
    rest = (_STEPS * low - step * high) / (_STEPS * high + step * low)
    square = rest * rest
    octant = _ARCTANGENTS[step] + rest + rest * square * (-1 / 3 + square * (1 / 5 - square * (1 / 7)))
    quadrant = math.pi / 4 + math.copysign(math.pi / 4 - octant, abs(y) - abs(x))
    return math.copysign(math.pi / 2 - math.copysign(math.pi / 2 - quadrant, x), y)
