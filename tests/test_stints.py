"""Many steps in one call are exactly the steps taken one by one. Crews and sweeps agree with the reference."""

import numpy as np
import pytest
from oracles import DTYPES, assert_all_close, assert_identical, compiled_passes, fold_all
from strategies import chain, random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.training.loop import Loop

pytestmark = pytest.mark.cpu_kernels
TREES = treebank(103)
ROOTS = [tree.label for tree in TREES]


class Tied(rv.TreeRNN):
    def binary(self, left, right):
        return rv.tanh((self.W * 2) @ rv.concat(left, right))


class Deaf(rv.ChildSumTreeLSTM):
    def leaf(self, x):
        return self.b_f, self.b_f


class Biased(rv.ChildSumTreeLSTM):
    def word(self, x):
        return super().word(x) + self.b_word

    def __init__(self, dim, input_dim=None, rng=None):
        super().__init__(dim, input_dim, rng)
        self.b_word = self.weight(4 * dim)


def assert_same_steps(model, data, fused, monkeypatch):
    with compiled_passes() as passes:
        together = [weight.numpy().copy() for weight in model.fit(*data).network_.parameters()]
    losses = [epoch["loss"] for epoch in model.history_]
    assert (len(passes) < 16) == fused
    monkeypatch.setattr(Loop, "_steps_at_once", lambda *_: 1)
    np.testing.assert_equal([weight.numpy() for weight in model.fit(*data).network_.parameters()], together)
    assert [epoch["loss"] for epoch in model.history_] == pytest.approx(losses)


@pytest.mark.parametrize(
    ("settings", "y", "fused"),
    [
        *(({"cell": cell}, None, True) for cell in ("treernn", "rntn", "treelstm", "average", "rnn", "lstm")),
        ({"cell": "surnn", "dim": 9}, None, True),
        ({"cell": "surnn", "dim": 13}, None, True),
        ({"cell": "treelstm", "dim": 120, "batch_size": 2, "epochs": 1}, None, True),
        ({"dim": 32, "batch_size": 7, "optimizer": "adam", "word_optimizer": "sgd"}, ROOTS, True),
        ({"batch_size": 1, "class_weight": "balanced", "word_learning_rate": 0}, None, True),
        ({"batch_size": 4, "batch_nodes": 200, "learning_rates": {"cell.b": 0}}, None, True),
        ({"cell": Tied}, None, False),
        ({"cell": "childsum", "input_dropout": 0.3, "dropout": 0.2}, None, True),
        ({"cell": "childsum", "dim": 110, "word_learning_rate": 0, "epochs": 1}, None, True),
        ({"cell": Deaf}, None, False),
    ],
)
def test_steps_in_one_call_are_the_same_steps(settings, y, fused, set_threads, monkeypatch):
    set_threads(2)
    model = rv.TreeClassifier(**{"dim": 5, "epochs": 2, "batch_size": 10, "verbose": False} | settings)
    assert_same_steps(model, (TREES, y), fused, monkeypatch)


@pytest.mark.parametrize("cell", ["childsum", "rntn"])
@pytest.mark.parametrize("threads", [1, 3])
def test_pairs_take_their_three_passes_in_one_call(cell, threads, set_threads, monkeypatch):
    set_threads(threads)
    model = rv.PairClassifier(cell, dim=27, epochs=2, batch_size=9, input_dropout=0.1, verbose=False)
    assert_same_steps(model, (rv.TreePairs(TREES, TREES[::-1]), ROOTS), True, monkeypatch)


def test_a_step_may_have_no_word(monkeypatch):
    bare = rv.Tree(1, children=[rv.Tree(0), rv.Tree(1)])
    model = rv.TreeClassifier(Biased, dim=3, epochs=2, batch_size=1, verbose=False)
    assert_same_steps(model, ([TREES[0], bare, TREES[1], bare] * 6,), True, monkeypatch)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("name", "dim"), [("treelstm", 105), ("childsum", 190), ("rntn", 27), ("rntn", 45)])
def test_a_crew_shares_a_lone_tree(name, dim, dtype, set_threads):
    forest, cell = random_forest(1, 12, name != "childsum"), strong_cell(name, dim, dim, dtype, gain=0.7)
    table = word_table(forest, dim, dtype)
    expected = fold_all(cell, forest, table, runner="reference")
    for threads in (1, 2, 3, 7):
        set_threads(threads)
        with compiled_passes() as lanes:
            found = fold_all(cell, forest, table)
        assert lanes[-1] == 1
        assert_all_close(found, expected)
        assert_identical(fold_all(cell, forest, table), found)


@pytest.mark.parametrize(("at", "depth"), [("nodes", 1023), ("roots", 1500)])
@pytest.mark.parametrize("name", ["treernn", "surnn", "attention"])
def test_threads_sweep_their_own_trees(name, at, depth, set_threads):
    parts = random_forest(150, 12, name != "attention"), chain(depth), random_forest(60, 2)
    forest, cell = rv.Forest.concatenate(parts), strong_cell(name, 5, 3, **{"categories": 3} if name == "surnn" else {})
    table, categories = word_table(forest, 3), np.arange(forest.n_nodes) % 3
    expected = rv.fold(cell, forest, table, forest.tokens, categories=categories, at=at, runner="reference").numpy()
    for threads in (1, 2, 5):
        set_threads(threads)
        with compiled_passes() as passes:
            found = rv.fold(cell, forest, table, forest.tokens, categories=categories, at=at)
        assert passes == ["sweep"]
        np.testing.assert_allclose(found.numpy(), expected, atol=1e-12)
    with pytest.raises(rv.InputError, match=r"tree 210, .* an id outside the table"):
        ids = np.where(np.arange(forest.n_nodes) == forest.offsets[-2], len(table), forest.tokens)
        rv.fold(cell, forest, table, ids, categories=categories, at=at)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("dim", "count", "trees"), [(16, 4, 150), (47, 4, 40), (21, 150, 150), (135, 3, 2), (135, 3, 40)]
)
def test_rows_of_one_category_go_through_its_matrix_together(dim, count, trees, dtype, set_threads):
    set_threads(2)
    forest, cell = random_forest(trees, 12), strong_cell("surnn", dim, dim, dtype, gain=0.7, categories=count)
    table, categories = word_table(forest, dim, dtype), np.random.default_rng(0).integers(-1, count - 1, forest.n_nodes)
    expected = fold_all(cell, forest, table, categories=categories, runner="reference")
    assert_all_close(fold_all(cell, forest, table, categories=categories), expected)


class Reusing(rv.SURNN):
    """Takes its category's matrix in every way but the plain one."""

    def binary(self, left, right, category):
        matrix = self.W[category]
        both = matrix.T @ left + right @ self.W[category] + self.W[category].T @ right
        return rv.tanh(
            matrix @ both + matrix[:, 0] + (self.W[category] @ rv.concat(both[:, None], both[:, None]))[:, 1]
        )


@pytest.mark.parametrize("dim", [3, 15])
def test_a_categorys_matrix_serves_other_ops_too(dim):
    forest, cell = random_forest(9, 6), Reusing(dim, rng=0, categories=3).astype(np.float64)
    table, categories = word_table(forest, dim), np.arange(forest.n_nodes) % 4 - 1
    expected = fold_all(cell, forest, table, categories=categories, runner="reference")
    assert_all_close(fold_all(cell, forest, table, categories=categories, runner="compiled"), expected)
