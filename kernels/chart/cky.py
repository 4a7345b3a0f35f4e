"""Exact Viterbi CKY. A vector holds spans of one width that start at neighbouring words.

Each symbol has a triangle of scores, with a row for each width and no gaps between them:

    width 1: n starts | width 2: n - 1 starts | ... | width n: 1 start | room for a vector that runs over

Only the rows from `narrowest[symbol]` to `widest[symbol]` are written, and only they may be read. That makes a rule
with a tag on one side cost one split instead of all, and a rule whose tag is absent cost none.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function, helper
from ..cpu.memory import at, pointer
from ..cpu.vectors import VECTOR_BYTES, Pointer, Value, Variable, emitted, loop

_LANES = VECTOR_BYTES // 4
FLOATS, INTEGERS, TABLE = numba.float32[::1], numba.int32[::1], numba.int32[:, ::1]


def triangle_size(words: int) -> int:
    """An odd number of cache lines, or the same row of all symbols would compete for a few cache sets."""
    return ((words * (words + 1) // 2 + 2 * _LANES) // 16 + 1 | 1) * 16


@helper
def row_start(width: int, words: int) -> int:
    return (width - 1) * (2 * words + 2 - width) // 2


def _larger(a: Value, b: Value) -> Value:
    return (a > b).choose(a, b)


@emitted
def _best_splits(
    out: Pointer, left: Pointer, right: Pointer, first: Value, last: Value, width: Value, words: Value
) -> None:
    """For each span, the best sum over the left child's widths. The pointers are at the operands for `first`.

    The vector before `out` gets the best of all spans.
    """
    spans, nothing = words - width + 1, out.zero.like(-np.inf)
    overall = Variable(nothing)
    for start in loop(0, spans, out.count):
        best, on_left, on_right = Variable(nothing), Variable(start), Variable(start)
        for cut in loop(first, last + 1):
            best.value = _larger(left[on_left.value] + right[on_right.value], best.value)
            on_left.value += words + 1 - cut
            on_right.value -= spans + cut
        out[start] = inside = out.below(spans - start).choose(best.value, nothing)
        overall.value = _larger(inside, overall.value)
    out[-out.count] = overall.value.across(_larger)


@emitted
def _improve(out: Pointer, source: Pointer, score: Pointer, spans: Value) -> None:
    added = score.repeated(0)
    for start in loop(0, spans, out.count):
        out[start] = _larger(source[start] + added, out[start])


@emitted
def _clear(out: Pointer, size: Value) -> None:
    for start in loop(0, size, out.count):
        out[start] = out.zero.like(-np.inf)


@helper
def _open(triangle: Any, narrowest: Any, widest: Any, symbol: int, width: int, words: int) -> None:
    """Extend a symbol's written rows to this width."""
    if widest[symbol] == 0:
        narrowest[symbol], widest[symbol] = width, width - 1
    first = row_start(widest[symbol] + 1, words)
    _clear(at(triangle, first), row_start(width + 1, words) + _LANES - 1 - first)
    widest[symbol] = width


def _fill(
    lexical: Any,
    pairs: Any,
    parents: Any,
    scores: Any,
    unary: Any,
    unary_scores: Any,
    chart: Any,
    size: int,
    narrowest: Any,
    widest: Any,
    scratch: Any,
) -> None:
    words, like = len(lexical), np.float32(0)
    base, best = pointer(chart.ctypes.data, like), at(pointer(scratch.ctypes.data, like), _LANES)
    score, unary_score = pointer(scores.ctypes.data, like), pointer(unary_scores.ctypes.data, like)
    for symbol in range(len(widest)):
        narrowest[symbol], widest[symbol] = 1, 0
    for word in range(words):
        for tag in range(lexical.shape[1]):
            if lexical[word, tag] > -np.inf:
                if widest[tag] == 0:
                    _open(at(base, tag * size), narrowest, widest, tag, 1, words)
                base[tag * size + word] = lexical[word, tag]
    for width in range(1, words + 1):
        row, spans = row_start(width, words), words - width + 1
        for pair in range(len(pairs) - 1 if width > 1 else 0):
            left, right = pairs[pair, 0], pairs[pair, 1]
            first = max(narrowest[left], width - widest[right])
            last = min(widest[left], width - narrowest[right])
            if first > last:
                continue
            on_left = at(base, left * size + row_start(first, words))
            on_right = at(base, right * size + row_start(width - first, words) + first)
            _best_splits(best, on_left, on_right, first, last, width, words)
            if best[-1] == -np.inf:
                continue
            for rule in range(pairs[pair, 2], pairs[pair + 1, 2]):
                parent = parents[rule]
                if widest[parent] < width:
                    _open(at(base, parent * size), narrowest, widest, parent, width, words)
                _improve(at(base, parent * size + row), best, at(score, rule), spans)
        for rule in range(len(unary)):
            parent, child = unary[rule, 0], unary[rule, 1]
            if widest[child] == width:
                if widest[parent] < width:
                    _open(at(base, parent * size), narrowest, widest, parent, width, words)
                _improve(at(base, parent * size + row), at(base, child * size + row), at(unary_score, rule), spans)


@cache
def fill_kernel() -> Any:
    """`lexical` is (words, tags), and the tags are the first symbols. `Rules` describes the next five arguments."""
    rules = TABLE, INTEGERS, FLOATS, TABLE, FLOATS
    signature = numba.void(numba.float32[:, ::1], *rules, FLOATS, numba.int64, INTEGERS, INTEGERS, FLOATS)
    return compile_function(_fill, signature, "the chart parser")
