"""The built-in cells against the papers' equations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import (
    DTYPES,
    EQUATIONS,
    assert_all_close,
    assert_close,
    assert_identical,
    assert_matches_oracle,
    compiled_passes,
    fold_all,
    joined,
)
from strategies import any_forests, binary_forests, random_forest, seeds, strong_cell, widths, word_table

import rvnn_core as rv


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EQUATIONS)
@settings(max_examples=20)
@given(data=st.data(), dim=widths, input_dim=st.none() | widths, seed=seeds)
def test_runners_oracle_and_differences_agree(name, dtype, data, dim, input_dim, seed):
    forest = data.draw(any_forests if name == "childsum" else binary_forests)
    cell = strong_cell(name, dim, input_dim, dtype, seed)
    table = word_table(forest, cell.input_dim, dtype)
    with compiled_passes() as passes:
        found = fold_all(cell, forest, table)
    assert len(passes) == 1
    assert_identical(fold_all(cell, forest, table, runner="compiled"), found)
    assert_all_close(found, fold_all(cell, forest, table, runner="reference"))
    assert_matches_oracle(found, EQUATIONS[name], cell, forest, table)
    assert_close(joined(rv.fold(cell, forest, table, forest.tokens)), found["value"])
    if dtype == np.float64:
        tensors = cell.named_parameters() | {"table": table}
        assert rv.gradcheck(lambda: joined(rv.fold(cell, forest, table, forest.tokens)), tensors, directions=1)


@pytest.mark.parametrize("name", EQUATIONS)
def test_a_batch_equals_its_trees_one_by_one(name):
    forest, cell = random_forest(9, 6, binary=name != "childsum", words=5), strong_cell(name, 9, 7)
    table = word_table(forest, 7)

    def run(trees):
        with rv.Tape() as tape:
            states = joined(rv.fold(cell, trees, table, trees.tokens))
        return states.data, tape.gradients(states, 1)

    states, gradients = run(forest)
    singles = [run(forest[i : i + 1]) for i in range(len(forest))]
    assert_close(states, np.concatenate([single for single, _ in singles]))
    for tensor, gradient in gradients.items():
        assert_close(gradient, sum(np.asarray(single[tensor]) for _, single in singles))
