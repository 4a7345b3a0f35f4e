import copy
import pickle

import numpy as np
import pytest
from oracles import RUNNERS, assert_close
from strategies import normal, random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_core.autodiff.elementwise import Tanh


def test_gradients_add_up_and_skip_what_is_frozen_or_unused():
    w, frozen, unused = rv.Parameter([1, 2]), rv.Tensor([3, 4]), rv.Parameter([5])
    with rv.Tape() as tape:
        loss = (w * w + w * frozen + rv.stop_gradient(w)).sum()
        rv.tanh(unused)
    for _ in range(2):
        gradients = tape.gradients(loss)
        assert len(gradients) == 1
        assert gradients[w].tolist() == [5, 8]


def test_gradients_need_a_scalar_from_this_tape():
    w = rv.Parameter([1, 2])
    with rv.Tape() as tape:
        doubled = 2 * w
    with pytest.raises(ValueError, match="sum it"):
        tape.gradients(doubled)
    with pytest.raises(ValueError, match="with block"):
        tape.gradients(doubled.sum())


def test_rows_of_a_table_give_a_sparse_gradient():
    table = rv.Parameter(normal(6, 2), np.float64)
    with rv.Tape() as tape:
        loss = table[[1, 1, -1]].sum() + table[np.array([[1], [2]])].sum()
    gradient = tape.gradients(loss)[table]
    assert sorted(gradient.rows) == [1, 2, 5]
    assert gradient.dense()[:, 0].tolist() == [0, 3, 1, 0, 0, 1]
    assert rv.gradcheck(lambda: rv.tanh(table)[[0, 0]] * table[[1, 2]] + table.sum(), [table])


def test_a_module_lists_each_weight_once():
    module, inner = rv.Module(), rv.Module()
    inner.w, inner.outer = rv.Parameter([1]), module
    module.parts, module.again = [inner, {"b": rv.Parameter([2])}], inner.w
    assert list(module.named_parameters()) == ["parts.0.w", "parts.1.b"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda cell: pickle.loads(pickle.dumps(cell))])
def test_a_copied_cell_has_weights_of_its_own(duplicate):
    cell, forest = strong_cell("rntn", 3), random_forest(2, 4)
    arguments = forest, word_table(forest, 3), forest.tokens
    expected, twin = rv.fold(cell, *arguments), duplicate(cell)
    cell.V.data = 0
    assert_close(rv.fold(twin, *arguments), expected)
    assert twin.V.rate_scale == cell.V.rate_scale


def test_gradcheck_catches_a_wrong_derivative(monkeypatch):
    monkeypatch.setattr(Tanh, "backward", lambda self, grad, out, x: [grad * (1.001 - out * out)])
    x = rv.Parameter(normal(5), np.float64)
    with pytest.raises(AssertionError, match="x: the tape gives"):
        rv.gradcheck(lambda: rv.tanh(x), {"x": x})
    np.testing.assert_array_equal(x, normal(5))
    cell, forest = strong_cell("treernn", 3), random_forest(2, 4)
    table = word_table(forest, 3)
    for runner in RUNNERS:
        with pytest.raises(AssertionError, match="W: the tape gives"):
            rv.gradcheck(lambda r=runner: rv.fold(cell, forest, table, forest.tokens, runner=r), {"W": cell.W})


def test_gradcheck_refuses_float32():
    x = rv.Parameter([1])
    with pytest.raises(ValueError, match="float64"):
        rv.gradcheck(lambda: x * x, [x])
