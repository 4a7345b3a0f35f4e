"""Between a slice of V in the paper's form and the weights of its pairs, which quadratic.py defines."""

from typing import Any

from numba.extending import register_jitable

from ..program import padded
from .compiling import helper
from .memory import at, vector_length
from .rows import copy_exactly, transpose_block
from .vectors import Pointer, Value, emitted, loop


@register_jitable
def pair_count(m: int, count: int) -> int:
    return (m // 2 + 1) * padded(m, count)


def scratch_size(m: int, count: int) -> int:
    """For a panel's height of folded slices, and the work of folding one."""
    span = padded(m, count)
    return 2 * count * pair_count(m, count) + (span + 2) * span + 3 * count * (span + count)


@emitted
def _add_mirror(out: Pointer, own: Pointer, mirror: Pointer, m: Value, s: Value, valid: Value) -> None:
    """out[i] = own[i] + mirror[(i + s) mod m] for i below `valid`, and zeros to the end of the span."""
    for i in loop(0, m, out.count):
        turned = out.below(m - s - i).choose(mirror[i + s], mirror[i + s - m])
        out[i] = out.below(valid - i).choose(own[i] + turned, 0)


@helper
def fold_symmetric(out: Any, matrix: Any, m: int, scratch: Any) -> None:
    """The weight of each pair, from one slice of V."""
    count = vector_length(out)
    span = padded(m, count)
    # diagonals[s, i] = V[i, (i + s) mod m]: write rows out twice, and transpose them along a slope.
    diagonals, rings, ring = scratch, at(scratch, (span + 2) * span), 2 * span + count
    for top in range(0, m, count):
        for i in range(min(count, m - top)):
            copy_exactly(at(rings, i * ring), at(matrix, (top + i) * m), m)
            copy_exactly(at(rings, i * ring + m), at(matrix, (top + i) * m), min(m, top + count))
        for s in range(0, m, count):
            transpose_block(at(diagonals, s * span + top), span, at(rings, top + s), ring + 1)
    copy_exactly(out, diagonals, m)
    for s in range(1, m // 2 + 1):
        valid = m if 2 * s < m else s  # the last shift of an even m meets each pair twice
        _add_mirror(at(out, s * span), at(diagonals, s * span), at(diagonals, (m - s) * span), m, s, valid)


@helper
def unfold_symmetric(matrix: Any, pairs: Any, m: int) -> None:
    """The gradient of one slice of V, from that of the pairs' weights."""
    span = padded(m, vector_length(pairs))
    for s in range(m // 2 + 1):
        row = at(pairs, s * span)
        for i in range(m - s):
            matrix[i * (m + 1) + s] = matrix[i * (m + 1) + s * m] = row[i]
        if 2 * s < m:
            for i in range(s):
                matrix[i * (m + 1) + m - s] = matrix[i * (m + 1) + (m - s) * m] = row[m - s + i]
