"""The top-down pass."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import (
    DTYPES,
    RUNNERS,
    assert_all_close,
    assert_close,
    assert_matches,
    compiled_passes,
    differentiate,
    joined,
    naive_fold,
    treelstm,
)
from strategies import chain, forests_up_to, normal, random_forest, strong_cell, widths, word_table

import rvnn_core as rv

BINARY = random_forest(5, 4, words=6)


class Plain(rv.Cell):
    def __init__(self, dim, dtype=np.float64, max_children=3):
        super().__init__(dim, rng=0)
        self.max_children = max_children
        self.D, self.e = self.weight(max_children, dim, dim, std=dim**-0.5), self.weight(max_children, dim, std=0.5)
        self.astype(dtype)

    def child(self, parent, position):
        return rv.tanh(self.D[position] @ parent + self.e[position])


class Remembering(Plain):
    def child(self, parent, position):
        h, c = parent
        c = super().child(h, position) + c / 2
        return rv.tanh(c), c


class Informed(Plain):
    """Its state is a vector and a matrix, and each node has an input and a category."""

    def child(self, parent, x, position, category):
        h, matrix = parent
        return rv.tanh(self.D[position] @ h + self.e[category] * x.mean()), rv.tanh(matrix * h + x[0, 0])


def plain(w, parent, k, node):
    return (np.tanh(w["D"][k] @ parent[0] + w["e"][k]),)


def remembering(w, parent, k, node):
    c = plain(w, parent, k, node)[0] + parent[1] / 2
    return np.tanh(c), c


def informed(w, parent, k, node):
    (h, matrix), x = parent, w["inputs"][node]
    return np.tanh(w["D"][k] @ h + w["e"][node % 3] * x.mean()), np.tanh(matrix * h + x[0, 0])


def naive_unfold(equations, weights, forest, root_states):
    rows = []

    def visit(tree, state):
        for position, child in enumerate(tree.children):
            visit(child, equations(weights, state, position, len(rows) + child.n_nodes - 1))
        rows.append(np.concatenate([np.ravel(part) for part in state]))

    for tree, state in zip(forest, root_states, strict=True):
        visit(tree, state)
    return np.array(rows)


def parameter(*shape, dtype=np.float64, seed=0):
    return rv.Parameter(normal(*shape, seed=seed), dtype)


def assert_all_agree(run, oracle, tensors, passes=1):
    """`run` takes a runner's name. Returns the lanes of the compiled passes."""
    with compiled_passes() as lanes:
        found = differentiate(lambda: run("auto"), tensors)
    assert len(lanes) == passes
    assert_all_close(found, differentiate(lambda: run("reference"), tensors))
    assert_matches(found, oracle, tensors)
    assert_close(joined(run("compiled")), found["value"])
    if found["value"].dtype == np.float64:
        assert rv.gradcheck(lambda: joined(run("compiled")), tensors, directions=1)
    return lanes


def check(kind, forest, dim, dtype=np.float64, shared=False, input_width=2):
    equations, shapes = {
        Plain: (plain, [(dim,)]),
        Remembering: (remembering, [(dim,), (dim,)]),
        Informed: (informed, [(dim,), (2, dim)]),
    }[kind]
    cell, ids = kind(dim, dtype), np.arange(len(forest)) % 2 * 2 if shared else None
    parts = {k: parameter(3 if shared else len(forest), *shape, dtype=dtype, seed=k) for k, shape in enumerate(shapes)}
    tensors, options = cell.named_parameters() | {f"part {k}": part for k, part in parts.items()}, {}
    if kind is Informed:
        tensors["inputs"] = parameter(forest.n_nodes, 2, input_width, dtype=dtype, seed=5)
        options = {"inputs": tensors["inputs"], "categories": np.arange(forest.n_nodes) % 3}
    states = parts[0] if kind is Plain else tuple(parts.values())

    def oracle(w):
        roots = [[w[f"part {k}"][row] for k in parts] for row in (ids if shared else range(len(forest)))]
        return naive_unfold(equations, w, forest, roots)

    return assert_all_agree(
        lambda runner: rv.unfold(cell, forest, states, ids, runner=runner, **options), oracle, tensors
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [Plain, Remembering, Informed])
@settings(max_examples=8)
@given(forests_up_to(3), widths, st.booleans(), widths)
def test_runners_oracle_and_differences_agree(kind, dtype, forest, dim, shared, input_width):
    assert check(kind, forest, dim, dtype, shared, input_width) == [1]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", [Remembering, Informed])
@pytest.mark.cpu_kernels
def test_several_lanes(kind, shared, set_threads, monkeypatch):
    set_threads(3)
    monkeypatch.setattr("rvnn_kernels.cpu.machine._WORK_PER_LANE", 1)
    assert check(kind, BINARY, 9, shared=shared) == [3]


def test_a_decoders_loss_reaches_the_encoder():
    encoder, decoder, table = strong_cell("treelstm", 7, 3), Remembering(7), word_table(BINARY, 3)
    targets, tensors = normal(BINARY.n_nodes, 7), encoder.named_parameters() | decoder.named_parameters()

    def head(state, target):
        return (state[0] - target) ** 2

    def run(runner):
        roots = rv.fold(encoder, BINARY, table, BINARY.tokens, at="roots", runner=runner)
        return rv.unfold(decoder, BINARY, roots, head=head, targets=targets, runner=runner)

    def oracle(w):
        roots = naive_fold(treelstm, w, BINARY)[BINARY.roots].reshape(-1, 2, 7)
        return (naive_unfold(remembering, w, BINARY, roots)[:, :7] - targets) ** 2

    assert_all_agree(run, oracle, tensors | {"table": table}, passes=2)
    assert np.abs(differentiate(lambda: run("compiled"), {"table": table})["table"]).max() > 0.1


def test_dropout_is_the_same_on_both_runners_and_on_the_way_back():
    class Dropping(Plain):
        def child(self, parent, position):
            return super().child(rv.dropout(parent, 0.3), position)

    cell, states = Dropping(7), parameter(len(BINARY), 7)
    tensors = cell.named_parameters() | {"states": states}

    def run(runner="compiled", training=True):
        return rv.unfold(cell, BINARY, states, training=training, rng=np.random.default_rng(0), runner=runner)

    assert_all_close(differentiate(run, tensors), differentiate(lambda: run("reference"), tensors))
    assert rv.gradcheck(run, tensors)
    assert not np.array_equal(run(), run(training=False))


class Counting(rv.Cell):
    def child(self, parent, position):
        return parent + 1


@pytest.mark.parametrize(("runner", "depth"), [("compiled", 100_000), ("reference", 1200)])
def test_a_deep_chain(runner, depth):
    forest, start = chain(depth), rv.Parameter([[0.0]], np.float64)
    with rv.Tape() as tape:
        depths = rv.unfold(Counting(1), forest, start, runner=runner)
    assert depths.data[[0, 1, 2, -1], 0].tolist() == [depth, depth, depth - 1, 0]
    assert np.asarray(tape.gradients(depths, 1)[start]).item() == forest.n_nodes


class Growing(rv.Cell):
    def child(self, parent, position):
        return rv.concat(parent, parent)


class Reading(rv.Cell):
    def child(self, parent, position, x):
        return parent + x


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"states": normal(3, 3)}, rv.InputError, "3.* rows for 2 trees"),
        ({"states": (normal(2, 3), normal(1, 3))}, rv.InputError, "rows for 2 trees"),
        ({"ids": [0, 2]}, rv.InputError, "from 0 to 1, but tree 1 has 2"),
        ({"ids": [-1, 0]}, rv.InputError, "tree 0 has -1"),
        ({"ids": [0]}, rv.InputError, "2 integers, one for each tree"),
        ({"inputs": normal(3, 3)}, rv.InputError, "3 rows for 5 nodes"),
        ({"forest": [], "states": normal(0, 3)}, rv.InputError, "no trees"),
        ({"cell": Plain(3, max_children=2)}, rv.InputError, "tree 1, node 3 has 3 children; Plain.max_children is 2"),
        ({"cell": strong_cell("rntn", 3)}, rv.RecordingError, "needs a `child` method"),
        ({"cell": Growing(3)}, rv.RecordingError, r"Growing.child returns a state of shapes \[\(6,\)\]"),
        ({"cell": Reading(3)}, rv.RecordingError, "needs inputs="),
        ({"states": normal(2, 3, dtype=np.float32)}, TypeError, "float32"),
        ({"targets": [0, 0], "head": lambda h, target: h}, rv.InputError, "5 nodes"),
    ],
)
def test_bad_input_never_reaches_a_kernel(changes, error, message, runner):
    forest = rv.parse_trees("(0 a) (0 (0 a) (0 b) (0 c))")
    with compiled_passes() as passes, pytest.raises(error, match=message):
        rv.unfold(**{"cell": Plain(3), "forest": forest, "states": normal(2, 3), "runner": runner} | changes)
    assert not passes
