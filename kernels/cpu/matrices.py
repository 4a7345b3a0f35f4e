"""Products and transposes of matrices that differ from row to row. Their rows are not padded."""

from typing import Any

from ..program import padded
from .compiling import helper
from .memory import at, vector_length
from .product import product
from .rows import copy, transpose_block
from .vectors import Pointer, Value, Variable, emitted, loop, transposed


def scratch_size(size: int, width: int, count: int) -> int:
    return size // width * padded(width, count) + size + count


@emitted
def _matrix_vector(out: Pointer, matrix: Pointer, x: Pointer, height: Value, depth: Value) -> None:
    last = (depth - 1) // out.count * out.count
    inside = out.below(depth - last)
    for top in loop(0, height, out.count):  # a vector's length of rows at a time; past the end, the last again
        rows = [matrix + (top + i < height).choose(top + i, height - 1) * depth for i in range(out.count)]
        totals = [Variable(inside.choose(row[last] * x[last], 0)) for row in rows]
        for k in loop(0, last, out.count):
            for row, total in zip(rows, totals, strict=True):
                total.value = row[k].fma(x[k], total.value)
        first, *others = transposed([total.value for total in totals])
        out[top] = sum(others, first)


@helper
def multiply(out: Any, a: Any, b: Any, turned: bool, height: int, width: int, depth: int, scratch: Any) -> None:
    """out (height, width) = A · B (depth, width), where `a` holds A, or its transpose."""
    if width == 1 and not turned:
        _matrix_vector(out, a, b, height, depth)
        return
    if width == 1:  # the same numbers as bᵀ · a, which runs along whole vectors
        a, b, height, width, turned = b, a, 1, height, False
    stride, panel = padded(width, vector_length(out)), 2 * vector_length(out)
    direct = stride == width or height == 1
    result = out if direct else scratch
    a_stride, a_step = (1, height) if turned else (depth, 1)
    product(height, width, depth, a, a_stride, a_step, b, panel, width, False, result, 0, result, stride)
    if not direct:
        for i in range(height):  # close up the rows; done in `out`, the last could overrun its padding
            copy(at(scratch, height * stride + i * width), at(scratch, i * stride), width)
        copy(out, at(scratch, height * stride), height * width)


@helper
def transpose(out: Any, a: Any, height: int, width: int) -> None:
    """out (height, width) from a (width, height)."""
    count = vector_length(out)
    if min(height, width) < count:
        for i in range(height):
            for j in range(width):
                out[i * width + j] = a[j * height + i]
        return
    for top in range(0, height, count):
        for left in range(0, width, count):
            i, j = min(top, height - count), min(left, width - count)  # the last blocks overlap their neighbours
            transpose_block(at(out, i * width + j), width, at(a, j * height + i), height)
