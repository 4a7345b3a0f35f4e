"""Sizes that cross the kernels' blocks, and their own exp, log, tanh and sigmoid."""

import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from oracles import (
    DTYPES,
    EQUATIONS,
    assert_all_close,
    assert_identical,
    assert_matches_oracle,
    compiled_passes,
    fold_all,
)
from strategies import chain, from_arity, random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_kernels.cpu.memory import Workspace, address_of, warm_empty
from rvnn_kernels.cpu.vectors import VECTOR_BYTES

LARGE = {
    "hundreds of rows a level": ("treernn", 25, 100, lambda: random_forest(300, 5)),
    "rntn 35": ("rntn", 35, 35, lambda: random_forest(60, 8)),
    "rntn 50": ("rntn", 50, 300, lambda: random_forest(20, 8)),
    "deep": ("rntn", 17, 17, lambda: chain(800)),
    "treelstm 150": ("treelstm", 150, 300, lambda: random_forest(25, 8)),
    "products over 768 deep": ("treelstm", 420, 801, lambda: random_forest(5, 5)),
    "childsum 100": ("childsum", 100, 101, lambda: random_forest(60, 6, binary=False)),
    "500 children": ("childsum", 33, 50, lambda: from_arity([0] * 500 + [500, 0, 1, 0, 0, 2, 3], inner_words=True)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", LARGE)
@pytest.mark.cpu_kernels
def test_large_cases_on_one_two_and_three_threads(case, dtype, set_threads):
    name, dim, input_dim, make = LARGE[case]
    forest, cell = make(), strong_cell(name, dim, input_dim, dtype, gain=0.7)
    table = word_table(forest, input_dim, dtype)
    expected = fold_all(cell, forest, table, runner="reference")
    for threads in (1, 2, 3):
        set_threads(threads)
        with compiled_passes() as lanes:
            found = fold_all(cell, forest, table)
        assert lanes[hasattr(cell, "word") :] == [1 if "768" in case else threads]  # a crew, for large weights
        assert_all_close(found, expected)
        assert_identical(fold_all(cell, forest, table), found)
    assert_matches_oracle(found, EQUATIONS[name], cell, forest, table, slopes=False)


class Mapping(rv.Cell):
    def __init__(self, function):
        self.function = function

    def leaf(self, x):
        return self.function(x)


def compiled(function, x):
    return rv.fold(Mapping(function), rv.parse_trees("(0 a)"), x[None], runner="compiled").data[0]


FUNCTIONS = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "sigmoid": lambda x: 1 / (1 + np.exp(-x))}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy_over_the_whole_range(name, dtype):
    info = np.finfo(dtype)
    edge = 1.1 * float(np.log(info.max))
    sizes = np.concatenate(
        [np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 5000), np.linspace(0, edge, 20_000)]
    )
    x = np.concatenate([sizes, -sizes, np.linspace(-3, 3, 10_000)]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.longdouble)).astype(dtype)
    found, finite = compiled(getattr(rv, name), x), np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    # Results at the very bottom of the range may be flushed to zero.
    np.testing.assert_allclose(found[finite], expected[finite], rtol=4 * info.eps, atol=4 * info.tiny)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["exp", "tanh", "sigmoid", "log", "sqrt", "relu", "absolute"])
def test_nan_and_infinity_keep_their_meaning(name, dtype):
    x, function = np.array([np.nan, np.inf, -np.inf, 0], dtype), getattr(rv, name)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(compiled(function, x), function(x))


@pytest.mark.parametrize("position", [0, 8, 18])
def test_nan_survives_reductions(position):
    x = np.ones(19, np.float32)
    x[position] = np.nan
    assert np.isnan(compiled(lambda x: rv.concat(x.max()[None], x.sum()[None]), x)).all()


def check_float32_agreement():
    for name in EQUATIONS:
        for dim in (3, 17, 35):
            forest, cell = random_forest(20, 5, name != "childsum"), strong_cell(name, dim, 9, np.float32)
            table = word_table(forest, 9, np.float32)
            found = fold_all(cell, forest, table, runner="compiled")
            assert_all_close(found, fold_all(cell, forest, table, runner="reference"))


def test_another_vector_width():
    width = 64 if VECTOR_BYTES != 64 else 16
    script = f"import test_kernels as t; assert t.VECTOR_BYTES == {width}; t.check_float32_agreement()"
    environment = os.environ | {"RVNN_VECTOR_BYTES": str(width)}
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment, check=True)


def test_the_fast_address_is_numpys_own():
    whole = np.frombuffer(bytes(400), np.float32).reshape(10, 10)
    for array in whole, whole[3:, 2::2], whole.T, whole[:0], np.ones(()):
        assert address_of(array) == array.ctypes.data


def test_a_large_workspace_is_reused_however_many_small_ones_wait():
    small, large = [Workspace(100) for _ in range(16)], Workspace(1 << 25)
    block = large.block
    del small, large
    assert Workspace(1 << 25).block is block


def test_an_array_in_a_workspace_keeps_it_until_its_last_view_goes():
    shape, dtype = (300, 1000), np.dtype(np.float32)
    first = warm_empty(shape, dtype)
    address, row = address_of(first), first[0]
    del first
    second = warm_empty(shape, dtype)
    assert not np.shares_memory(second, row)
    del row
    assert address_of(warm_empty(shape, dtype)) == address


def test_a_cell_does_not_keep_the_tape_that_it_was_recorded_under():
    forest, cell = random_forest(2, 3), strong_cell("treernn", 3)
    with rv.Tape() as tape:
        rv.fold(cell, forest, word_table(forest, 3), forest.tokens)
    gone = weakref.ref(tape)
    del tape
    assert gone() is None
