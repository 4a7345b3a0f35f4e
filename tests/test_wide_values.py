"""Values too wide to keep for each node, and the `word` method."""

import numpy as np
import pytest
from oracles import DTYPES, assert_all_close, assert_close, compiled_passes, differentiate, fold_all
from strategies import normal, random_forest, word_table

import rvnn_core as rv


class Wide(rv.Cell):
    """Matrices by category, shared and per child, in a state of which the head reads one part."""

    def __init__(self):
        super().__init__(25, 25, 0)
        self.table, self.shared = self.weight(4, 25, 25, std=0.1), self.weight(25, 25)

    def leaf(self, x, category):
        return rv.tanh(x @ self.table[category]), self.table[category] * x

    def node(self, x, children, category):
        vectors, matrices = children
        matrix = rv.tanh(rv.sum_children(self.shared @ matrices))
        return rv.tanh(self.table[category] @ (matrix @ rv.sum_children(vectors)) + x), matrix


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("threads", [1, 3])
def test_wide_values_agree_with_the_reference_and_with_differences(dtype, threads, set_threads):
    set_threads(threads)
    forest, cell = random_forest(30, 5, binary=False), Wide().astype(dtype)
    table, options = (
        word_table(forest, 25, dtype),
        {"categories": np.arange(forest.n_nodes) % 5 - 1, "head": cell.output},
    )
    found = fold_all(cell, forest, table, runner="compiled", **options)
    assert_all_close(found, fold_all(cell, forest, table, runner="reference", **options))
    if dtype == np.float64:
        assert rv.gradcheck(lambda: rv.fold(cell, forest, table, forest.tokens, **options), cell.parameters())


class Sum(rv.Cell):
    def __init__(self):
        super().__init__(3, 2, 0)
        self.W = self.weight(3, 2)

    def word(self, x):
        return self.W @ x + 1

    def node(self, x, children):
        return x + rv.sum_children(children)


def test_a_node_with_no_word_gets_zeros_in_place_of_the_word_methods_result():
    forest, cell = rv.parse_trees("(-1 (-1 a) (-1 b (-1 a)))"), Sum().astype(np.float64)
    table = rv.Parameter(normal(2, 2), np.float64)
    a, b = table.data @ cell.W.data.T + 1
    with compiled_passes() as passes:
        assert_close(rv.fold(cell, forest, table, forest.tokens), [a, a, a + b, 2 * a + b])
    assert len(passes) == 2
    assert_close(rv.fold(cell, forest, table, np.full(4, -1)), np.zeros((4, 3)))
    dense = differentiate(lambda: rv.fold(cell, forest, table[[0, 0, 1, 1]]), {"table": table})
    assert_close(dense["value"][-1], 2 * a + 2 * b)


def test_each_use_of_a_word_has_its_own_dropout():
    forest, cell = rv.parse_trees("(-1 a)" * 50), Sum()
    table, rng = np.ones((1, 2), np.float32), np.random.default_rng(0)
    states = rv.fold(cell, forest, table, forest.tokens, training=True, input_dropout=0.5, rng=rng)
    assert len(np.unique(states.numpy(), axis=0)) == 4


@pytest.mark.parametrize("bad", [-2, 2])
def test_a_bad_id_names_its_own_node(bad):
    with pytest.raises(rv.InputError, match=r"tree 1, node 0 .*outside the table"):
        rv.fold(Sum(), rv.parse_trees("(-1 a) (-1 a)"), np.ones((2, 2), np.float32), [0, bad])
