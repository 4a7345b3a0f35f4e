"""Random cells, so that fusing steps and reusing their storage meet combinations that nobody wrote by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import DTYPES, assert_all_close, assert_everything_agrees, fold_all
from strategies import normal, random_forest, widths, word_table

import rvnn_core as rv

BINARY, WIDE = random_forest(3, 4, words=5), random_forest(3, 4, binary=False, words=5)


def outer(a, b):
    """A node's own matrix, of full rank and bounded."""
    return rv.tanh(a[:, None] + b[None] * a[0]) / len(b) ** 0.5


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
    lambda cell, a, b, k: outer(a, b) @ a,
    lambda cell, a, b, k: a @ outer(a, b),
    lambda cell, a, b, k: outer(a, b[: k + 1]).T[k],
    lambda cell, a, b, k: (outer(a, b[: k + 1]) @ outer(b[: k + 1], a[k:])).mean(-1),
    lambda cell, a, b, k: (outer(a[k:], b).T @ outer(b[k:], a[: k + 1]))[:, k],
    lambda cell, a, b, k: (cell.W @ outer(a, b[k:]))[:, 0],
    lambda cell, a, b, k: cell.b[:, None] * a[k] @ b[None, :1] @ a[:1],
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


class Products(rv.Cell):
    """Its input holds two stacks of matrices, either of which may be stored transposed."""

    def __init__(self, shapes, flipped):
        self.shapes, self.flipped = shapes, flipped

    def factors(self, x, transposed):
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        for flat, (stack, m, n), flip in zip((x[: sizes[0]], x[sizes[0] :]), self.shapes, self.flipped, strict=True):
            yield transposed(flat.reshape(stack, n, m)) if flip else flat.reshape(stack, m, n)

    def leaf(self, x):
        a, b = self.factors(x, lambda matrices: matrices.T)
        return a @ b, a.T


@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=20)
@given(widths, widths, widths, st.sampled_from([1, 2]), st.tuples(st.booleans(), st.booleans()))
def test_products_and_transposes_of_a_nodes_matrices(dtype, height, depth, width, stack, flipped):
    cell = Products([(stack, height, depth), (stack, depth, width)], flipped)
    forest = rv.parse_trees("(0 a) (0 b) (0 c) (0 a)")

    def equations(w, x, children):
        a, b = cell.factors(x, lambda matrices: matrices.swapaxes(1, 2))
        return np.einsum("sik,skj->sij", a, b), a.swapaxes(1, 2)

    assert_everything_agrees(equations, cell, forest, word_table(forest, stack * depth * (height + width), dtype))
