"""The elementwise opcodes as formulas on vectors. Numba vectorises no exp, log or tanh, so they are spelled out."""

import math
from collections.abc import Callable, Sequence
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


def _reduced(x: Value, factor: int, halve: bool = False) -> tuple[Value, Value]:
    """(s, r) with exp(factor x) = s exp(factor r), where s is a power of two. `halve` gives s / 2."""
    info = _format(x)
    # Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1 - halve
    rounded = x.fma(factor / math.log(2), rounder)
    whole = rounded - rounder
    rest = whole.fma(-_LN2_LOW / factor, whole.fma(-_LN2_HIGH / factor, x))
    return (rounded.as_integers() << info.nmant).as_floats(x), rest


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.fma(x, coefficient)
    return total


def _pade(rest: Value, factor: int) -> tuple[Value, Value]:
    """(a, b) with exp(factor r) = (a + b r) / (a - b r), exact to rounding. It suits a formula that divides anyway."""
    n = 3 if _format(rest).bits == 32 else 6
    terms = [math.comb(n, k) / math.perm(2 * n, k) * factor**k for k in range(n + 1)]
    square = rest * rest
    return _polynomial(square, terms[::2]), _polynomial(square, terms[1::2])


def exp(x: Value) -> Value:
    # Half the scale, doubled at the end, reaches both ends: the lowest gives 0 and the highest overflows.
    info = _format(x)
    scale, rest = _reduced(_clamp(x, info.minexp * math.log(2), (info.maxexp + 0.2) * math.log(2)), 1, halve=True)
    degree = 7 if info.bits == 32 else 13  # the Taylor series is then exact to rounding
    series = _polynomial(rest, [1 / math.factorial(power) for power in range(2, degree + 1)])
    half = scale.fma(series.fma(rest * rest, rest), scale)
    return half + half


def tanh(x: Value) -> Value:
    scale, rest = _reduced(_clamp(x, -20, 20), 2)
    even, odd = _pade(rest, 2)
    odd, less, more = odd * rest, scale - 1, scale + 1  # near 0 the scale is 1, so nothing cancels
    return less.fma(even, more * odd) / more.fma(even, less * odd)


def sigmoid(x: Value) -> Value:
    # At the ends the scale is infinite or 0, which gives exactly 0 or 1.
    info = _format(x)
    scale, rest = _reduced(_clamp(x, -info.maxexp * math.log(2), (info.maxexp - 1) * math.log(2)), -1)
    even, odd = _pade(rest, -1)
    below = (-odd).fma(rest, even)
    return below / scale.fma(odd.fma(rest, even), below)


def log(x: Value) -> Value:
    info = _format(x)
    is_tiny = x < float(info.tiny)
    bits = is_tiny.choose(x * 2.0**info.nmant, x).as_integers()
    # x = 2^exponent m, with m between √½ and √2, and log m = 2 artanh(z).
    exponent = (bits - int(info.dtype.type(math.sqrt(0.5)).view(f"i{info.bits // 8}"))) >> info.nmant
    m = (bits - (exponent << info.nmant)).as_floats(x)
    whole = Value(builder().sitofp(exponent.ir, x.ir.type)) - is_tiny.choose(x.like(info.nmant), 0)
    z = (m - 1) / (m + 1)
    series = _polynomial(z * z, [2 / (2 * k + 1) for k in range(5 if info.bits == 32 else 11)])
    result = (x < math.inf).choose(whole.fma(_LN2_HIGH, z.fma(series, whole * _LN2_LOW)), x)
    return (x > 0).choose(result, x.compare("==", 0).choose(x.like(-math.inf), math.nan))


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
    Opcode.SQUASHED_SLOPE: lambda a, b, c: a * (-b).fma(b, c),
    Opcode.MAXIMUM: maximum,
    Opcode.GREATER: lambda a, b: (a > b).choose(a.like(1), 0),
    Opcode.EQUAL: lambda a, b: a.compare("==", b).choose(a.like(1), 0),
    Opcode.WHERE: lambda mask, a, b: mask.compare("!=", 0).choose(a, b),
    Opcode.ABSOLUTE: lambda a: a.call("fabs"),
    Opcode.SQRT: lambda a: a.call("sqrt"),
    Opcode.EXP: exp,
    Opcode.TANH: tanh,
    Opcode.SIGMOID: sigmoid,
    Opcode.LOG: log,
}
