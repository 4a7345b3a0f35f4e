"""xᵀVx sees only V's symmetric part, which halves the work. This file defines the pairs of x that remain.

Cut x into blocks X[0], X[1], ... of one vector each, n numbers long. *Strip* b holds the vectors of pairs

    X[a] * roll(X[b], -r)    for each a < b, for r = 0 .. n - 1;    then for a = b, for r = 0 .. n / 2

so every x[i] x[j] occurs once, apart from the last vector's, which occur twice at half the weight.
"""

from typing import Any

from numba.extending import register_jitable

from ..program import padded
from .vectors import Pointer, Value, cases, emitted, loop, transposed


@register_jitable
def strip_start(b: Any, count: int) -> Any:
    """How many pairs come before strip b."""
    return (b * (b - 1) // 2 * count + b * (count // 2 + 1)) * count


@register_jitable
def pair_count(m: int, count: int) -> int:
    return strip_start(padded(m, count) // count, count)


def _sheared(vectors: list[Value], sign: int) -> list[Value]:
    """result[r][l] = vectors[(r + sign · l) mod n][l]: a square's rows become its diagonals, or back."""
    n = len(vectors)
    for bit in (1 << k for k in range(n.bit_length() - 1)):
        picks = [n + j if j & bit else j for j in range(n)]
        vectors = [vectors[r].shuffle(vectors[(r + sign * bit) % n], picks) for r in range(n)]
    return vectors


def _square(matrix: Pointer, m: Value, top: Value, left: Value, ragged: int) -> list[tuple[Pointer, Value | None]]:
    """The rows of one block of a slice of V, each with the mask of what lies inside the slice."""
    rows = [top * matrix.count + i for i in range(matrix.count)]
    left *= matrix.count
    return [
        (matrix + (row * m + left), matrix.below((row < m).choose(m - left, 0)) if ragged else None) for row in rows
    ]


def _halve_ends(diagonals: list[Value]) -> list[Value]:
    """In a block plus its transpose, diagonals 0 and n / 2 are each their own mirror image."""
    half = len(diagonals) - 1
    return [vector if 0 < r < half else vector * 0.5 for r, vector in enumerate(diagonals)]


@emitted
def fold_symmetric(out: Pointer, matrix: Pointer, m: Value) -> None:
    """The weight of each pair, from one slice of V."""
    n = out.count
    for b in loop(0, (m + (n - 1)) // n):
        strip = out + strip_start(b, n)
        for ragged in cases(m < (b + 1) * n, [0, 1]):

            def diagonals(a: Value, b: Value = b, ragged: int = ragged) -> list[Value]:
                lower, upper = (
                    [row.load(0, mask) for row, mask in _square(matrix, m, *at, ragged)] for at in [(b, a), (a, b)]
                )
                return _sheared([x + y for x, y in zip(lower, transposed(upper), strict=True)], 1)

            for a in loop(0, b):
                for r, vector in enumerate(diagonals(a)):
                    strip[(a * n + r) * n] = vector
            for r, vector in enumerate(_halve_ends(diagonals(b)[: n // 2 + 1])):
                strip[(b * n + r) * n] = vector


@emitted
def unfold_symmetric(matrix: Pointer, pairs: Pointer, m: Value) -> None:
    """The gradient of one slice of V, from that of the pairs' weights."""
    n = pairs.count
    for b in loop(0, (m + (n - 1)) // n):
        strip = pairs + strip_start(b, n)
        for ragged in cases(m < (b + 1) * n, [0, 1]):
            for a in loop(0, b):
                lower = _sheared([strip[(a * n + r) * n] for r in range(n)], -1)
                _store(_square(matrix, m, b, a, ragged), lower)
                _store(_square(matrix, m, a, b, ragged), transposed(lower))
            own = _halve_ends([strip[(b * n + r) * n] for r in range(n // 2 + 1)])
            half = _sheared(own + [pairs.zero] * (n - len(own)), -1)
            _store(_square(matrix, m, b, b, ragged), [x + y for x, y in zip(half, transposed(half), strict=True)])


def _store(square: list[tuple[Pointer, Value | None]], vectors: list[Value]) -> None:
    for (row, mask), vector in zip(square, vectors, strict=True):
        row.store(0, mask, vector)
