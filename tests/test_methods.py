"""Cells that choose weights by category, and the `branch` method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import DTYPES, RUNNERS, assert_everything_agrees, compiled_passes
from strategies import any_forests, forests_up_to, normal, seeds, strong_cell, widths, word_table

import rvnn_core as rv

PAIR = rv.parse_trees("(0 (0 a) (0 b))")


class Weights(rv.Cell):
    def __init__(self, dim, dtype=np.float64):
        super().__init__(dim, rng=0)
        self.W, self.b = self.weight(4, dim, dim, std=dim**-0.5), self.weight(4, dim, std=0.5)
        self.s, self.U = self.weight(4, std=1), self.weight(dim, dim, std=dim**-0.5)
        self.astype(dtype)

    def leaf(self, x):
        return rv.tanh(x)


class Typed(Weights):
    """A matrix, a vector and a number by category: at leaves, for each child, and twice in one method."""

    def leaf(self, category, x):
        return rv.tanh(self.W[category] @ x + self.b[category])

    def node(self, x, children, *, category):
        read = rv.sum_children(rv.tanh(self.W[category] @ children + self.b[category]))
        return rv.tanh(self.s[category] * read + x @ self.W[category] + self.U @ read)


def typed(w, x, children, category):
    matrix, b, s = (w[name][category] * (category >= 0) for name in "Wbs")
    if not children:
        return (np.tanh(matrix @ x + b),)
    read = sum(np.tanh(matrix @ h + b) for (h,) in children)
    return (np.tanh(s * read + matrix.T @ x + w["U"] @ read),)


@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=12)
@given(any_forests, widths, seeds)
def test_weights_by_category(dtype, forest, dim, seed):
    forest = rv.Forest([*forest, *rv.parse_trees("(0 a (0 a) (0 a) (0 a) (0 a))")])  # one word, in each category
    categories = np.append(np.random.default_rng(seed).integers(-1, 3, forest.n_nodes - 5), [-1, 0, 1, 2, 1])
    found = assert_everything_agrees(typed, Typed(dim, dtype), forest, word_table(forest, dim, dtype), categories)
    assert [found["b"][category].any() for category in range(4)] == [True, True, True, False]


@pytest.mark.parametrize("runner", RUNNERS)
def test_categories_that_change_before_the_backward_pass_do_not_reach_it(runner):
    cell, categories = strong_cell("surnn", 3, categories=2), np.array([0, 0, 1], np.int32)
    with rv.Tape() as tape:
        states = rv.fold(cell, PAIR, normal(2, 3), PAIR.tokens, categories=categories, runner=runner)
    categories[:] = 0
    assert np.asarray(tape.gradients(states, 1)[cell.b]).any(1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("categories", "message"),
    [
        (None, "SURNN chooses weights by category, so it needs categories="),
        ([0, 0, 2], "from -1 to 1, but node 2 has 2"),
        ([-2, 0, 0], "node 0 has -2"),
        ([0, 2**32, 0], "node 1 has 4294967296"),
        ([0, 0], "3 integers"),
        (["NP", "VP", "S"], "3 integers"),
    ],
)
def test_bad_categories_never_reach_a_kernel(categories, message):
    with compiled_passes() as passes, pytest.raises(rv.InputError, match=message):
        rv.fold(strong_cell("surnn", 3, categories=2), PAIR, normal(2, 3), PAIR.tokens, categories=categories)
    assert not passes


def test_the_shortest_table_bounds_the_categories():
    cell = Typed(3)
    cell.s = rv.Parameter([1, 2], np.float64)
    with pytest.raises(rv.InputError, match="from -1 to 1"):
        rv.fold(cell, PAIR, normal(2, 3), PAIR.tokens, categories=[3, 0, 0])


@pytest.mark.parametrize(
    "use",
    [
        lambda x, category: x if category else -x,
        lambda x, category: x if category == 1 else -x,
        lambda x, category: x if category != 1 else -x,
        lambda x, category: x if category > 1 else -x,
        lambda x, category: x if category in (1, 2) else -x,
        lambda x, category: [x, -x][category],
        lambda x, category: {0: x}[category],
        lambda x, category: x * int(category),
        lambda x, category: x[category],
    ],
)
def test_a_category_can_only_index_a_weight(use):
    class Misusing(rv.Cell):
        def leaf(self, x, category):
            return use(x, category)

    with pytest.raises(rv.RecordingError, match=r"self.W\[category\]"):
        rv.fold(Misusing(3), rv.parse_trees("(0 a)"), normal(1, 3), categories=[0])


class Ordered(Weights):
    max_children = 4

    def branch(self, *children, x, category):
        return rv.tanh(sum(self.W[k] @ h for k, h in enumerate(children)) / len(children) + x + self.b[category])


class Mixed(Ordered):
    """`binary` comes before `branch`, and `node` takes what is too wide for it."""

    max_children = 3

    def binary(self, left, right, x):
        return rv.tanh(self.U @ left - right + x)

    def node(self, x, children):
        return rv.tanh(x + rv.mean_children(children))


def ordered(w, x, children, category):
    mean = sum(w["W"][k] @ h / len(children) for k, (h,) in enumerate(children))
    return (np.tanh(x + (mean + w["b"][category] if children else 0)),)


def mixed(w, x, children, category):
    if len(children) == 2:
        return (np.tanh(w["U"] @ children[0][0] - children[1][0] + x),)
    return (np.tanh(x + np.mean(children, 0)[0]),) if len(children) > 3 else ordered(w, x, children, category)


@pytest.mark.parametrize(
    ("kind", "equations", "forests"), [(Ordered, ordered, forests_up_to(4)), (Mixed, mixed, any_forests)]
)
@settings(max_examples=10)
@given(data=st.data(), dim=widths)
def test_branch(kind, equations, forests, data, dim):
    every_arity = rv.Tree.parse("(0 a (0 b (0 a)) (0 (0 a) (0 c)) (0 c (0 b) (0 c) (0 a)) (0 b))")
    forest = rv.Forest([*data.draw(forests), every_arity])
    assert_everything_agrees(equations, kind(dim), forest, word_table(forest, dim), np.arange(forest.n_nodes) % 4)


def test_a_node_too_wide_for_branch_is_named():
    forest = rv.parse_trees("(0 a) (0 (0 a) (0 a) (0 a) (0 a) (0 a))")
    with pytest.raises(rv.InputError, match="tree 1, node 5 has 5 children; Ordered takes 0 or 1 or 2 or 3 or 4"):
        rv.fold(Ordered(3), forest, normal(1, 3), forest.tokens, categories=forest.arity * 0)
