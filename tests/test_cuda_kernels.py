"""The CUDA kernels against the CPU's: on a card with --device cuda, and otherwise emulated on the host."""

import copy
from concurrent.futures import ThreadPoolExecutor

import devices
import numpy as np
import pytest
import test_ops
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracles import DTYPES, assert_all_close, assert_identical, differentiate, fold_all
from strategies import from_arity, normal, random_forest, strong_cell, widths, word_table
from test_programs import BINARY, WIDE, RandomBinary, RandomWide, programs

import rvnn_core as rv
from rvnn_core.cells import Decoder
from rvnn_core.trees import chains
from rvnn_kernels.cuda import layout, machine
from rvnn_kernels.program import LANE_OPCODES, Opcode

pytestmark = [pytest.mark.cpu_kernels, pytest.mark.usefixtures("gpu")]


@pytest.fixture(params=["lanes", "grid"])
def mode(request, monkeypatch):
    """Whatever a cell's size, give each block whole trees, or have the grid share every level and product."""
    monkeypatch.setattr(layout, "WIDE_BYTES", -1 if request.param == "grid" else np.inf)
    monkeypatch.setattr(layout, "SPREAD_BYTES", 0)


def moved(*objects):
    return [copy.deepcopy(thing).to("cuda") for thing in objects]


def check(cell, forest, table, repeat=False, **options):
    """Returns the cell's copy on the GPU."""

    def run(cell, table, **more):
        return fold_all(cell, forest, table, training=True, rng=np.random.default_rng(0), **options | more)

    on_gpu = moved(cell, table)
    found = run(*on_gpu)
    assert_all_close(found, run(cell, table, runner="auto"))
    if repeat:
        assert_identical(run(*on_gpu), found)
    return on_gpu[0]


def built_in(name, dtype):
    cell = rv.CELLS[name](7, 9, 0, **({"categories": 11} if name == "surnn" else {})).astype(dtype)
    for seed, weight in enumerate(cell.parameters()):
        weight.data = 0.15 * normal(*weight.shape, seed=seed)
    forest = random_forest(9, 6, not hasattr(cell, "node"), words=20)
    forest = chains(forest) if cell.reads_chains else forest
    categories = np.random.default_rng(0).integers(-1, 11, forest.n_nodes)
    table = word_table(forest, 9 + cell.word_extras(1).shape[1], dtype)
    table.data *= 0.4
    return cell, forest, table, categories


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", rv.CELLS)
def test_built_in_cells_match_and_repeat(name, dtype, mode):
    cell, forest, table, categories = built_in(name, dtype)
    check(cell, forest, table, repeat=True, categories=categories, runner="compiled")


@pytest.mark.parametrize("name", rv.CELLS)
def test_the_reference_runner_takes_cupy_arrays(name):
    cell, forest, table, categories = built_in(name, np.float32)
    check(cell, forest, table, categories=categories, runner="reference", input_dropout=0.2)


LARGE = {
    "thick levels": ("treernn", 25, 40, lambda: random_forest(300, 3)),
    "rntn 33": ("rntn", 33, 33, lambda: random_forest(14, 4)),
    "split sums": ("treelstm", 110, 301, lambda: random_forest(3, 5)),
    "scratch beyond shared memory": ("childsum", 50, 20, lambda: random_forest(50, 3, binary=False)),
    "500 children": ("childsum", 9, 5, lambda: from_arity([0] * 500 + [500, 0, 1, 0, 0, 2, 3], inner_words=True)),
    "one leaf": ("treelstm", 3, 3, lambda: from_arity([0])),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", LARGE)
def test_sizes_that_cross_tiles_and_chunks(case, dtype, mode):
    name, dim, input_dim, make = LARGE[case]
    forest = make()
    check(strong_cell(name, dim, input_dim, dtype, gain=0.7), forest, word_table(forest, input_dim, dtype))


@pytest.mark.parametrize(("name", "dim", "wide"), [("rntn", 32, False), ("treelstm", 150, True)])
def test_a_cell_of_large_weights_takes_the_whole_grid(name, dim, wide):
    forest = random_forest(2, 3)
    cell = check(strong_cell(name, dim, dtype=np.float32), forest, word_table(forest, dim, np.float32))
    assert [plan.runner.layout.wide for plan in cell._plans.values()] == [wide]


def test_many_more_blocks_than_rows(gpu, mode, monkeypatch):
    if hasattr(gpu, "card"):  # a real one has them anyway
        monkeypatch.setattr(gpu.card, "processors", 24)
    forest = random_forest(12, 3)
    check(strong_cell("rntn", 33, dtype=np.float32), forest, word_table(forest, 33, np.float32))


def test_the_emulation_exposes_a_missing_barrier(request, monkeypatch):
    monkeypatch.setattr(machine, "barriers", lambda program: np.zeros(len(program.instructions), np.int32))
    forest = random_forest(9, 6)
    with devices.emulated(request.config), pytest.raises(AssertionError):
        check(strong_cell("treelstm", 7), forest, word_table(forest, 7))


class EveryOpcode(rv.Cell):
    def __init__(self):
        super().__init__(6, rng=0)
        self.W, self.V, self.E = self.weight(6, 6), self.weight(6, 6, 6), self.weight(3, 6)

    def node(self, x, children, category):
        mixed = rv.max_children(rv.dropout(children, 0.3)) + rv.mean_children(x * (self.W @ children))
        square = rv.tanh(rv.quadratic(self.V, x) + self.E[category] - mixed).reshape(2, 3)
        y = rv.concat((square @ square.T @ square).reshape(6)[1:], x[:1]) - x * mixed
        return rv.tanh(rv.where(y > 0, rv.sqrt(abs(y) + 1), rv.maximum(y, x)) / rv.exp(rv.sigmoid(y)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("at", ["nodes", "roots"])
def test_every_opcode(at, dtype, mode):
    forest, rng = random_forest(12, 5, binary=False, words=9), np.random.default_rng(0)
    targets = rng.integers(-1, 6, forest.n_nodes if at == "nodes" else len(forest))
    options = {"categories": rng.integers(-1, 3, forest.n_nodes), "head": rv.cross_entropy, "targets": targets}
    cell = check(EveryOpcode().astype(dtype), forest, word_table(forest, 6, dtype), at=at, input_dropout=0.1, **options)
    (plan,) = cell._plans.values()
    assert set(Opcode) - set(plan.runner.program.instructions["opcode"].tolist()) == set(LANE_OPCODES)


@pytest.mark.parametrize("name", test_ops.EVERY_OP)
def test_every_op_eagerly_and_in_a_cell(name):
    function, *shapes = test_ops.EVERY_OP[name]
    tensors = [rv.Parameter(normal(*shape, seed=i)) for i, shape in enumerate(shapes)]
    found, expected = (
        differentiate(lambda given=given: function(rv, *given), dict(zip("abc", given, strict=False)))
        for given in (moved(*tensors), tensors)
    )
    assert_all_close(found, expected)
    if name != "power":  # the kernels lack it
        cell = test_ops.Applying(function, shapes[:-1] or shapes, tensors[-1] if shapes[1:] else None, True)
        forest = from_arity([0, 0, 0, 3, 0, 1, 2, 0], [0, 7, 8], words=5, inner_words=True)
        width = sum(int(np.prod(shape)) for shape in cell.shapes)
        check(cell, forest, word_table(forest, width, np.float32), runner="compiled")


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(wide=st.booleans(), dim=widths, program=programs)
def test_random_cells(mode, wide, dim, program):
    cell, forest = (RandomWide(dim, program), WIDE) if wide else (RandomBinary(dim, program), BINARY)
    check(cell, forest, word_table(forest, dim))


def test_unfold_after_fold(mode):
    forest = random_forest(9, 6)
    parts = strong_cell("rntn", 7), Decoder(7, rng=0).astype(np.float64), word_table(forest, 7)

    def run(encoder, decoder, table):
        def decoded():
            roots = rv.fold(encoder, forest, table, forest.tokens, at="roots")
            return rv.unfold(decoder, forest, roots) + rv.fold(encoder, forest, table, forest.tokens)

        return differentiate(decoded, {"V": encoder.V, "W": decoder.W[1], "table": table})

    assert_all_close(run(*moved(*parts)), run(*parts))


def test_nan_and_infinity_keep_their_meaning():
    class Mapping(rv.Cell):
        def leaf(self, x):
            functions = rv.exp, rv.tanh, rv.sigmoid, rv.log, rv.sqrt, rv.relu, abs
            return rv.concat(*(function(x) for function in functions), x.max()[None], x[1:].max()[None])

    x, forest = rv.Tensor(np.float32([[np.nan, np.inf, -np.inf, 0]])), from_arity([0])
    np.testing.assert_array_equal(rv.fold(Mapping(1), forest, *moved(x)), rv.fold(Mapping(1), forest, x))


def test_python_threads_share_a_cell():
    forest = random_forest(8, 5)
    cell, table = moved(strong_cell("rntn", 5), word_table(forest, 5))
    batches = [forest[i:] for i in range(6)]
    expected = [fold_all(cell, batch, table) for batch in batches]
    with ThreadPoolExecutor(3) as pool:
        for found, wanted in zip(pool.map(lambda batch: fold_all(cell, batch, table), batches), expected, strict=True):
            assert_identical(found, wanted)
