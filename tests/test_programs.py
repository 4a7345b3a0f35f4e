"""Random cells, so that fusing steps and reusing their storage meet combinations that nobody wrote by hand."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import assert_all_close, fold_all
from strategies import normal, random_forest, widths, word_table

import rvnn_core as rv

BINARY, WIDE = random_forest(3, 4, words=5), random_forest(3, 4, binary=False, words=5)

STEPS = [
    lambda cell, a, b, k: a + b,
    lambda cell, a, b, k: a - b,
    lambda cell, a, b, k: a * b,
    lambda cell, a, b, k: rv.tanh(a),
    lambda cell, a, b, k: a * 0,
    lambda cell, a, b, k: rv.stop_gradient(a) + b,
    lambda cell, a, b, k: cell.W @ a,
    lambda cell, a, b, k: a @ cell.W,
    lambda cell, a, b, k: rv.quadratic(cell.V, a),
    lambda cell, a, b, k: rv.concat(a, b)[k : k + len(a)],
    lambda cell, a, b, k: rv.concat(a[: k + 1], b)[: len(a)],
    lambda cell, a, b, k: rv.concat(a[k:], b[:k]) if k else a,
    lambda cell, a, b, k: a[k] * b,
    lambda cell, a, b, k: rv.softmax(a),
    lambda cell, a, b, k: rv.concat(a, b).reshape(2, -1).sum(0),
    lambda cell, a, b, k: rv.where(np.arange(len(a)) % 2, a, b),
    lambda cell, a, b, k: rv.dropout(a, 0.3),
]
numbers = st.integers(0, 30)
programs = st.lists(st.tuples(st.integers(0, len(STEPS)), numbers, numbers, numbers), min_size=3, max_size=12)


class Random(rv.Cell):
    def __init__(self, dim, program):
        self.dim, self.program = dim, program
        self.b, self.W, self.V = (rv.Parameter(normal(*[dim] * n) / dim ** (n / 2), np.float64) for n in (1, 2, 3))

    def compute(self, values, reduce=lambda a: a):
        values = [self.b, *values]
        for step, i, j, k in self.program:
            a, b = values[-1 - i % len(values)], values[-1 - j % len(values)]
            values.append(STEPS[step](self, a, b, k % self.dim) if step < len(STEPS) else reduce(a))
        return values

    def leaf(self, x):
        return self.compute([x])[-1], x


class RandomBinary(Random):
    def binary(self, left, right):
        values = self.compute([*left, *right])
        return rv.tanh(values[-1] + values[-3]), rv.tanh(values[-2])


class RandomWide(Random):
    def node(self, x, children):
        values = self.compute([x, *children], rv.sum_children)
        return rv.tanh(rv.sum_children(values[-1] + values[-3])), rv.tanh(x + rv.mean_children(values[-2]))


@settings(max_examples=80)
@given(st.booleans(), widths, programs)
def test_runners_agree_on_random_cells(wide, dim, program):
    cell, forest = (RandomWide(dim, program), WIDE) if wide else (RandomBinary(dim, program), BINARY)
    table = word_table(forest, dim)
    found, expected = (
        fold_all(cell, forest, table, runner=runner, training=True, rng=np.random.default_rng(0))
        for runner in ("compiled", "reference")
    )
    assert_all_close(found, expected)
