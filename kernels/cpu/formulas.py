"""The elementwise opcodes as formulas on vectors. Numba does not vectorise exp or tanh, so they are spelled out."""

import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np
from llvmlite import ir

from ..program import Opcode
from .vectors import Value, builder

_LN2 = Decimal(2).ln()
_LN2_HIGH = round(math.log(2) * 2**12) / 2**12  # few bits, so its product with an exponent is exact
_LN2_LOW = float(_LN2 - Decimal(_LN2_HIGH))


def _format(x: Value) -> np.finfo:
    return np.finfo(np.float32 if x.element == ir.FloatType() else np.float64)


def _clamp(x: Value, low: float, high: float) -> Value:
    """NaN stays NaN."""
    x = (x < low).choose(x.like(low), x)
    return (x > high).choose(x.like(high), x)


def _split_exp(x: Value, halve: bool = False) -> tuple[Value, Value]:
    """(s, e) with exp(x) = s (1 + e), where s is a power of two and |e| < 0.42. `halve` gives s / 2."""
    info = _format(x)
    # Adding this rounds x / ln 2 to a whole number, and leaves the biased exponent in the lowest bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1 - halve
    rounded = x.fma(1 / math.log(2), rounder)
    whole = rounded - rounder
    rest = whole.fma(-_LN2_LOW, whole.fma(-_LN2_HIGH, x))
    bits = Value(builder().bitcast(rounded.ir, ir.VectorType(ir.IntType(info.bits), x.count)))
    scale = Value(builder().bitcast((bits << info.nmant).ir, x.ir.type))
    degree = 7 if info.bits == 32 else 13  # the Taylor series is then exact to rounding
    series = x.like(1 / math.factorial(degree))
    for power in range(degree - 1, 1, -1):
        series = series.fma(rest, 1 / math.factorial(power))
    return scale, series.fma(rest * rest, rest)


def exp(x: Value) -> Value:
    # Half the scale, doubled at the end, reaches both ends: the lowest gives 0 and the highest overflows.
    info = _format(x)
    scale, excess = _split_exp(_clamp(x, info.minexp * math.log(2), (info.maxexp + 0.2) * math.log(2)), halve=True)
    half = scale.fma(excess, scale)
    return half + half


def tanh(x: Value) -> Value:
    scale, excess = _split_exp(_clamp(x + x, -40, 40))
    grown = scale.fma(excess, scale - 1)  # exp(2x) - 1, without cancellation near 0
    return grown / (grown + 2)


def sigmoid(x: Value) -> Value:
    limit = -_format(x).minexp * math.log(2) - 1
    scale, excess = _split_exp(_clamp(-x, -limit, limit))
    return (x < -limit).choose(x.like(0), 1 / scale.fma(excess, scale + 1))


def maximum(a: Value, b: Value) -> Value:
    """NaN wins, as in NumPy."""
    return ((a > b) | a.compare("!=", a)).choose(a, b)


FORMULAS: dict[int, Callable[..., Value]] = {
    Opcode.COPY: lambda a: a,
    Opcode.ADD: lambda a, b: a + b,
    Opcode.SUBTRACT: lambda a, b: a - b,
    Opcode.MULTIPLY: lambda a, b: a * b,
    Opcode.DIVIDE: lambda a, b: a / b,
    Opcode.NEGATE: lambda a: -a,
    Opcode.MULTIPLY_ADD: lambda a, b, c: a.fma(b, c),
    Opcode.MULTIPLY_SUBTRACT: lambda a, b, c: (-a).fma(b, c),
    Opcode.MAXIMUM: maximum,
    Opcode.GREATER: lambda a, b: (a > b).choose(a.like(1), 0),
    Opcode.EQUAL: lambda a, b: a.compare("==", b).choose(a.like(1), 0),
    Opcode.WHERE: lambda mask, a, b: mask.compare("!=", 0).choose(a, b),
    Opcode.ABSOLUTE: lambda a: a.call("fabs"),
    Opcode.SQRT: lambda a: a.call("sqrt"),
    Opcode.EXP: exp,
    Opcode.TANH: tanh,
    Opcode.SIGMOID: sigmoid,
}
