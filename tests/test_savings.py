"""Work that a pass leaves out: equal subtrees, products with a missing input, and weights that did not change."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import DTYPES, EQUATIONS, assert_all_close, assert_close, assert_matches_oracle, fold_all
from strategies import any_forests, binary_forests, from_arity, random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_core.models.encoding import encoder
from rvnn_core.structure import plan
from rvnn_kernels.cpu.machine import Machine

pytestmark = pytest.mark.cpu_kernels


def with_few_words(forest, words):
    tokens = np.where(forest.tokens < 0, -1, forest.tokens % words)
    return rv.Forest.from_arrays(forest.offsets, forest.arity, tokens, list("abc"))


def rows_computed(run):
    with mock.patch.object(Machine, "forward", autospec=True, side_effect=Machine.forward) as forward:
        run()
    return forward.call_args.args[1].rows


@settings(max_examples=30)
@given(st.data(), st.sampled_from(["rntn", "treelstm", "childsum"]), st.integers(1, 3), st.integers(1, 4))
def test_equal_subtrees_give_what_they_give_apart(data, name, words, lanes):
    once = with_few_words(data.draw(any_forests if name == "childsum" else binary_forests), words)
    forest, cell = rv.Forest.concatenate([once, once[::-1], once]), strong_cell(name, 3, 2)
    table = word_table(forest, 2)
    with mock.patch.object(plan, "_WORTH_MERGING", 0), mock.patch.object(Machine, "lanes", lambda *_: lanes):
        found = fold_all(cell, forest, table)
    assert_matches_oracle(found, EQUATIONS[name], cell, forest, table)


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [("treelstm", {}, 3 + 3), ("treelstm", {"update_dropout": 0.5}, 3 + 5), ("surnn", {"categories": 2}, 3 + 5)],
)
def test_a_wide_cell_computes_a_subtree_once_unless_its_uses_can_differ(name, options, rows, set_threads):
    set_threads(1)
    forest = rv.parse_trees("(0 (0 (0 a) (0 b)) (0 (0 a) (0 b)))  (0 (0 (0 a) (0 b)) (0 c))")
    cell, extras = strong_cell(name, 120, **options), {"categories": np.arange(forest.n_nodes) % 2, "training": True}
    assert rows_computed(lambda: fold_all(cell, forest, word_table(forest, 120), **extras)) == rows


@pytest.mark.parametrize("threads", [1, 3])
def test_a_subtree_is_ready_for_its_uses_in_trees_of_any_height(threads, set_threads):
    set_threads(threads)
    chains = [from_arity([0] + [0, 2] * depth) for depth in (2, 30, 3, 9, 1, 17, 4) * 9]
    forest, cell = with_few_words(rv.Forest.concatenate(chains), 1), strong_cell("treelstm", 50, gain=0.7)
    table = word_table(forest, 50)
    assert_all_close(fold_all(cell, forest, table), fold_all(cell, forest, table, runner="reference"))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["simple", "gated"])
def test_no_input_is_an_input_of_zeros(name, dtype):
    forest, cell = random_forest(6, 5), strong_cell(name, 9, 4, dtype)
    table = word_table(forest, 4, dtype)
    table.data[-1] = 0
    ids = np.where(np.arange(forest.n_nodes) % 5, forest.tokens, 7)  # some inner nodes have an input

    def run(ids):
        with rv.Tape() as tape:
            states = rv.fold(cell, forest, table, ids)
        gradients = tape.gradients(states, np.cos(np.arange(states.size)).reshape(states.shape))
        return {key: gradients[weight] for key, weight in cell.named_parameters().items()} | {"states": states.numpy()}

    expected = run(np.where(ids < 0, len(table) - 1, ids))
    assert_all_close(run(ids), expected)
    assert_close(rv.fold(cell, forest, table, ids), expected["states"])


def test_ops_on_weights_alone_run_again_only_after_a_change():
    forest, cell = random_forest(2, 5), strong_cell("simple", 3)
    table = word_table(forest, 3)
    with mock.patch.object(Machine, "load", autospec=True, side_effect=Machine.load) as load:
        first, *_ = [rv.fold(cell, forest, table, forest.tokens).numpy() for _ in range(4)]
        assert load.call_count == 1
    cell.b_u.data += 1
    found = rv.fold(cell, forest, table, forest.tokens)
    assert_close(found, rv.fold(cell, forest, table, forest.tokens, runner="reference"))
    assert not np.allclose(found.numpy(), first)


class Doubling(rv.Average):
    def node(self, x, children):
        total, count = super().node(x, children)
        return 2 * total, count


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("kind", "dim", "width"), [(rv.Average, 8, 8), (rv.Average, 3, 43), (Doubling, 3, 3)])
def test_a_bag_of_words_is_the_state_of_the_root(kind, dim, width, dtype, set_threads):
    set_threads(3)
    forest = rv.Forest.concatenate([random_forest(300, 5, binary=False), from_arity([0] * 1200 + [1200])])
    cell, table = kind(dim, width, 0).astype(dtype), word_table(forest, width, dtype)
    table.data[:50, :-1], table.data[:9] = 0, 0
    found = rv.fold(cell, forest, table, forest.tokens, at="roots")
    for part, at_nodes in zip(found, rv.fold(cell, forest, table, forest.tokens, runner="reference"), strict=True):
        assert_close(part, at_nodes.numpy()[forest.roots])
    for bad in (-2, len(table)):
        with pytest.raises(rv.InputError, match=r"tree 300, node 1200 has an id outside the table"):
            rv.fold(cell, forest, table, np.append(forest.tokens[:-1], bad), at="roots")


class Counting(rv.Op):
    calls = 0

    def forward(self, weight):
        self.calls += 1
        return weight * self.calls


class Drifting(rv.TreeRNN):
    def binary(self, left, right, x):
        return Counting()(self.W) @ rv.concat(left, right) + rv.where(x > 0, (self.b + 1) / x, 0)


def test_a_users_op_on_weights_runs_for_each_fold_and_a_missing_input_raises_no_warning():
    forest, cell, table = rv.parse_trees("(0 (0 a) (0 b))"), Drifting(2, rng=0), np.ones((2, 2), np.float32)
    with np.errstate(all="raise"):
        first, second, third = (rv.fold(cell, forest, table, forest.tokens, at="roots").numpy() for _ in range(3))
    assert_close(third - second, second - first)
    assert abs(second - first).min() > 0.1


def test_a_stack_of_small_matrices_is_not_padded_to_many_times_its_size():
    forest, cell = random_forest(2, 3), rv.SURNN(2, categories=5000)
    fold_all(cell, forest, word_table(forest, 2, np.float32), categories=np.zeros(forest.n_nodes, int))
    (only,) = cell._plans.values()
    assert only.runner.packed.size <= 4 * cell.W.size


class Bare(rv.Cell):
    def __init__(self, dim, input_dim=None, rng=None):
        self.dim = dim

    def leaf(self, x):
        return x

    def binary(self, left, right):
        return left - right


def test_a_large_forest_is_predicted_in_parts_with_any_cell(monkeypatch):
    monkeypatch.setattr(encoder, "_NUMBERS_AT_ONCE", 1)
    trees = rv.parse_trees("(0 (0 a) (1 b)) (1 (1 b) (0 a))")
    model = rv.TreeClassifier(Bare, dim=2, epochs=1, verbose=False).fit(trees)
    assert_close(model.predict_proba(trees[[0, 1] * 3000]), np.tile(model.predict_proba(trees), (3000, 1)))


class Swapping(rv.Cell):
    def leaf(self, x):
        return x

    def binary(self, left, right):
        both = rv.tanh(rv.concat(left, right) * rv.concat(right, right) - rv.concat(right, left))
        return both[3 : 3 + self.dim] + left * right


def test_wide_states_are_read_once_into_their_concatenation():
    forest, cell = random_forest(5, 4), Swapping(515)
    table = word_table(forest, 515)
    assert_all_close(fold_all(cell, forest, table), fold_all(cell, forest, table, runner="reference"))
