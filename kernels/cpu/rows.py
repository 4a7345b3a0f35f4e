"""Vector loops over rows. Each may write up to one vector past `width`."""

from ..program import Opcode
from .formulas import FORMULAS, maximum
from .vectors import Pointer, Value, Variable, cases, emitted, loop, transposed, vectors


@emitted
def elementwise(
    opcode: Value,
    rows: Value,
    width: Value,
    out: Pointer,
    out_stride: Value,
    a: Pointer,
    a_stride: Value,
    b: Pointer,
    b_stride: Value,
    c: Pointer,
    c_stride: Value,
) -> None:
    for key in cases(opcode, list(FORMULAS)):
        formula = FORMULAS[key]
        operands = [(a, a_stride), (b, b_stride), (c, c_stride)][: formula.__code__.co_argcount]
        # A long formula takes two vectors at a time, which then share its constants.
        n = out.count
        paired = (width + (n - 1)) // (2 * n) * (2 * n) if key >= Opcode.EXP else 0
        for narrow in cases(width < n + 1, [0, 1]):
            for row in loop(0, rows):
                result, given = out + row * out_stride, [x + row * stride for x, stride in operands]
                for i in loop(0, paired, 2 * n) if key >= Opcode.EXP and not narrow else ():
                    both = formula(*(x[i].shuffle(x[i + n], range(2 * n)) for x in given))
                    result[i], result[i + n] = both.shuffle(both, range(n)), both.shuffle(both, range(n, 2 * n))
                for rest in [0] if narrow else loop(paired, width, n):
                    result[rest] = formula(*(x[rest] for x in given))


@emitted
def copy(out: Pointer, source: Pointer, width: Value) -> None:
    for i in loop(0, width, out.count):
        out[i] = source[i]


@emitted
def copy_exactly(out: Pointer, source: Pointer, width: Value) -> None:
    """Reads nothing past `width`, so `source` can be a caller's array. Pads with zeros."""
    for i, mask in vectors(out, width):
        out[i] = source.load(i, mask)


@emitted
def store_exactly(out: Pointer, source: Pointer, width: Value) -> None:
    """Writes nothing past `width`."""
    for i, mask in vectors(out, width):
        out.store(i, mask, source[i])


@emitted
def clear(out: Pointer, width: Value) -> None:
    for i in loop(0, width, out.count):
        out[i] = out.zero


@emitted
def add_into(out: Pointer, source: Pointer, width: Value) -> None:
    for i in loop(0, width, out.count):
        out[i] += source[i]


@emitted
def max_into(out: Pointer, source: Pointer, width: Value) -> None:
    for i in loop(0, width, out.count):
        out[i] = maximum(out[i], source[i])


@emitted
def repeat(rows: Value, width: Value, out: Pointer, out_stride: Value, a: Pointer, a_stride: Value) -> None:
    for i in loop(0, width, out.count):
        for row in loop(0, rows):
            out[row * out_stride + i] = a.repeated(row * a_stride)


@emitted
def collapse(
    take_max: Value, rows: Value, width: Value, out: Pointer, out_stride: Value, a: Pointer, a_stride: Value
) -> None:
    """The sum or the maximum of each row."""
    last = (width - 1) // a.count * a.count
    mask = a.below(width - last)
    for key in cases(take_max, [0, 1]):
        combine, neutral = (maximum, float("-inf")) if key else (Value.__add__, 0.0)
        for row in loop(0, rows):
            total = Variable(mask.choose(a[row * a_stride + last], neutral))
            for i in loop(0, last, a.count):
                total.value = combine(total.value, a[row * a_stride + i])
            out[row * out_stride] = total.value.across(combine)


@emitted
def prefetch(source: Pointer, width: Value) -> None:
    for i in loop(0, width, 64 // source.itemsize):
        source.prefetch(i)


@emitted
def claim(out: Pointer, width: Value) -> None:
    """Fetch lines that are about to be written. Taking one from another core's cache is slow unless many overlap."""
    for i in loop(0, width, 64 // out.itemsize):
        out.prefetch(i, write=True)


@emitted
def transpose_block(out: Pointer, out_stride: Value, source: Pointer, source_stride: Value) -> None:
    """A square, one vector wide."""
    for i, row in enumerate(transposed([source[source_stride * i] for i in range(out.count)])):
        out[out_stride * i] = row


@emitted
def store(past_caches: Value, out: Pointer, source: Pointer, width: Value) -> None:
    """Copy whole panels to an aligned place."""
    for streaming in cases(past_caches, [0, 1]):
        # The loops differ in step so that LLVM does not merge them, which would drop the hint.
        for i in loop(0, width, out.count * (1 + streaming)):
            if streaming:
                out.stream(i, source[i])
                out.stream(i + out.count, source[i + out.count])
            else:
                out[i] = source[i]
