"""The built-in cells against the papers' equations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import (
    DTYPES,
    EQUATIONS,
    EVERY_CELL,
    assert_close,
    assert_everything_agrees,
    compiled_passes,
    joined,
    treelstm,
)
from strategies import (
    any_forests,
    binary_forests,
    forests_up_to,
    random_forest,
    seeds,
    strong_cell,
    table_for,
    widths,
)

import rvnn_core as rv

OPTIONS = {"surnn": {"categories": 3}, "mvrnn": {"rank": 2}}


def takes_any_tree(cell):
    return cell.reads_chains or hasattr(cell, "node")


def as_read_by(cell, forest):
    return rv.chains(forest) if cell.reads_chains else forest


def categories_for(name, forest, seed=0):
    return np.random.default_rng(seed).integers(-1, 3, forest.n_nodes) if name == "surnn" else None


def test_every_cell_has_an_oracle():
    assert EVERY_CELL.keys() == rv.CELLS.keys()


def check_a_drawn_case(name, dtype, data, dim, input_dim, seed):
    options = {"rank": data.draw(st.integers(1, 3))} if name == "mvrnn" else OPTIONS.get(name, {})
    cell = strong_cell(name, dim, input_dim, dtype, seed, **options)
    forest = as_read_by(cell, data.draw(any_forests if takes_any_tree(cell) else binary_forests))
    table = table_for(cell, forest, dtype)
    assert_everything_agrees(EVERY_CELL[name], cell, forest, table, categories_for(name, forest, seed))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EVERY_CELL)
def test_runners_oracle_and_differences_agree(name, dtype):
    cases = given(data=st.data(), dim=widths, input_dim=st.none() | widths, seed=seeds)
    examples = 20 if name in EQUATIONS else 8  # the others share most of their steps with these
    settings(max_examples=examples)(cases(lambda **case: check_a_drawn_case(name, dtype, **case)))()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("most", [2, 3, 4])
@settings(max_examples=4)
@given(data=st.data(), dim=widths, seed=seeds)
def test_the_n_ary_tree_lstm_with_missing_children(most, dtype, data, dim, seed):
    leaves = [rv.Tree(word=word) for word in "abcd"]
    every_arity = [rv.Tree(children=leaves[:count]) for count in range(1, most + 1)]
    forest = rv.Forest([*data.draw(forests_up_to(most)), rv.Tree(children=every_arity)])
    cell = strong_cell("treelstm", dim, 5, dtype, seed, max_children=most)
    assert_everything_agrees(treelstm, cell, forest, table_for(cell, forest, dtype))


@pytest.mark.parametrize("name", EVERY_CELL)
@pytest.mark.cpu_kernels
def test_every_weight_matters_on_several_lanes(name, set_threads, monkeypatch):
    set_threads(3)
    monkeypatch.setattr("rvnn_kernels.cpu.machine._WORK_PER_LANE", 1)
    cell = strong_cell(name, 9, 7, **OPTIONS.get(name, {}))
    forest = as_read_by(cell, random_forest(7, 4, binary=not takes_any_tree(cell), words=5))
    with compiled_passes() as lanes:
        table, categories = table_for(cell, forest), categories_for(name, forest)
        found = assert_everything_agrees(EVERY_CELL[name], cell, forest, table, categories)
    assert set(lanes) == {3, "sweep"}  # with a tape, and without
    assert [key for key, value in found.items() if np.abs(value).max() < 0.1] == []


@pytest.mark.parametrize("name", EVERY_CELL)
def test_a_batch_equals_its_trees_one_by_one(name):
    cell = strong_cell(name, 9, 7, **OPTIONS.get(name, {}))
    forest = as_read_by(cell, random_forest(9, 6, binary=not takes_any_tree(cell), words=5))
    table = table_for(cell, forest)

    def run(trees):
        with rv.Tape() as tape:
            states = joined(rv.fold(cell, trees, table, trees.tokens, categories=np.roll(trees.tokens, 1) % 3))
        return states.data, tape.gradients(states, 1)

    states, gradients = run(forest)
    singles = [run(forest[i : i + 1]) for i in range(len(forest))]
    assert_close(states, np.concatenate([single for single, _ in singles]))
    for tensor, gradient in gradients.items():
        assert_close(gradient, sum(np.asarray(single[tensor]) for _, single in singles))


def test_the_lstm_reads_a_trees_words_from_left_to_right():
    forest = rv.parse_trees("(0 (0 a) (0 (0 b) (0 c))) (0 (0 (0 c) (0 a)) (0 a) (0 b)) (0 b)")
    cell = strong_cell("lstm", 5, 3)
    table, weights = table_for(cell, forest), {name: np.array(w) for name, w in cell.named_parameters().items()}
    chains = rv.chains(forest)
    found = rv.fold(cell, chains, table, chains.tokens, head=cell.output, at="roots").data
    for tree, h in zip(forest, found, strict=True):
        before = []
        for word in tree.words:
            before = [EVERY_CELL["lstm"](weights, table.data[forest.lexicon.words.index(word)], before)]
        assert_close(h, before[0][0])


def test_the_average_is_the_mean_of_the_words():
    forest = rv.Forest([*rv.parse_trees("(0 a (0 (0 b) (0 c)) (0 a)) (0 c)"), rv.Tree(children=[rv.Tree()])])
    cell, table = rv.Average(2), np.array([[0, 4], [-2, 8], [1.0, 0]])
    means = rv.fold(cell, forest, table, forest.tokens, head=cell.output, at="roots", runner="compiled")
    assert means.data.tolist() == [[0, 3], [-2, 8], [0, 0]]


def test_a_words_matrix_starts_as_the_identity_and_can_learn():
    cell, forest = rv.MVRNN(4, 3, rng=0), rv.parse_trees("(0 a)")
    table = rv.Parameter(np.hstack([np.ones((1, 3)), cell.word_extras(1)]))
    with rv.Tape() as tape:
        _, matrix = rv.fold(cell, forest, table, forest.tokens)
    np.testing.assert_allclose(matrix.data[0], np.eye(4), atol=0.01)
    assert np.asarray(tape.gradients(matrix, 1)[table])[0, 3:].reshape(7, 4)[3:].all()
