"""Attention over a memory, masks, and binary trees with children missing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import DTYPES, RUNNERS, assert_all_close, assert_close, assert_matches, differentiate
from strategies import forests_up_to, normal, random_forest, widths

import rvnn_core as rv
from rvnn_core.structure import Memory

pytestmark = pytest.mark.cpu_kernels
TREES = random_forest(5, 3, words=6)


class Attender(rv.Cell):
    """Every op on a memory, whose columns are one spare, then keys, then values that overlap them."""

    def __init__(self, dim, dtype=np.float64):
        super().__init__(dim, rng=0)
        self.W, self.v = self.weight(2, dim, dim, std=dim**-0.5), self.weight(dim, std=dim**-0.5)
        self.astype(dtype)

    def attend(self, h, side, memory):
        keys, query = memory[1:][: self.dim], self.W[side] @ h
        weights = memory.softmax(keys.dot(query) / self.dim + keys.additive(query, self.v))
        return rv.tanh(h + memory[2:].mix(weights + memory.move(weights, 0) - 2 * memory.move(weights, 1)))

    def leaf(self, x, memory):
        return self.attend(x, 0, memory)

    def binary(self, left, right, *, memory):
        return self.attend(left - right / 2, 1, memory)

    def child(self, memory, parent, x, position):
        return self.attend(parent + x, position, memory)

    def loss(self, state, target, memory):
        chances = rv.log_softmax(memory[2:].additive(state, state), mask=memory.present)
        return rv.concat(state, rv.where(target == np.arange(memory.width), chances, 0).sum(keepdims=True))


def attend(w, h, side, rows, links):
    query, keys = w["W"][side] @ h, rows[:, 1:-1]
    weights = np.exp(keys @ query / len(h) + np.tanh(keys + query) @ w["v"])
    weights, context = weights / weights.sum(), 0
    for row, weight, (one, other) in zip(rows, weights, links, strict=True):
        context += weight * (row + (one >= 0) * rows[one] - 2 * (other >= 0) * rows[other])[2:]
    return np.tanh(h + context)


def naive(w, forest, sides, bounds, links, top_down):
    """The head's results by recursion, with the first row of each memory as the target."""
    results = []

    def visit(tree, state, start, rows, own):
        node, states = start + tree.n_nodes - 1, [0, 0]
        for k, child in enumerate(tree.children):
            end = start + child.n_nodes
            side = k if len(tree.children) == 2 else sides[end - 1]
            given = attend(w, state + w["table"][(end - 1) % 3], side, rows, own) if top_down else None
            states[side], start = visit(child, given, start, rows, own), end
        if not top_down:
            h = states[0] - states[1] / 2 if tree.children else w["table"][node % 3]
            state = attend(w, h, int(bool(tree.children)), rows, own)
        scores = np.tanh(rows[:, 2:] + state) @ state
        results.append([*state, scores[0] - np.log(np.exp(scores).sum())])
        return state

    for t, tree in enumerate(forest):
        first, end = bounds[t % 2 : t % 2 + 2]
        visit(tree, w["table"][0], forest.offsets[t], w["values"][first:end], np.maximum(links[first:end] - first, -1))
    return np.array(results)


def case(forest, dim, longest, top_down, dtype=np.float64):
    rng, cell, bounds = np.random.default_rng(dim), Attender(dim, dtype), [0, longest, longest + 2]
    links = np.vstack([rng.integers(-1, longest, (longest, 2)), [[longest + 1, -1], [longest + 1, longest]]])
    sides, ids = rng.integers(0, 2, forest.n_nodes), np.arange(forest.n_nodes) % 3
    own = {"values": rv.Parameter(normal(longest + 2, dim + 2), dtype), "table": rv.Parameter(normal(3, dim), dtype)}

    def run(runner):
        memory = Memory(own["values"], bounds, links).select(np.arange(len(forest)) % 2)
        shared = {"memory": memory, "sides": sides, "head": cell.loss, "targets": 0 * ids, "runner": runner}
        if top_down:
            roots = np.zeros(len(forest), int)
            return rv.unfold(cell, forest, own["table"], roots, inputs=own["table"], input_ids=ids, **shared)
        return rv.fold(cell, forest, own["table"], np.where(forest.arity, -1, ids), **shared)

    return run, cell.named_parameters() | own, lambda w: naive(w, forest, sides, bounds, links, top_down)


def check(*arguments):
    run, tensors, oracle = case(*arguments)
    found = differentiate(lambda: run("compiled"), tensors)
    assert_all_close(found, differentiate(lambda: run("reference"), tensors))
    assert_matches(found, oracle, tensors)
    return run, tensors


@settings(max_examples=12)
@given(forests_up_to(2), widths, st.integers(1, 20), st.booleans())
def test_runners_oracle_and_finite_differences_agree(forest, dim, longest, top_down):
    run, tensors = check(forest, dim, longest, top_down)
    assert rv.gradcheck(lambda: run("compiled"), tensors, directions=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("top_down", [False, True])
def test_wide_rows_on_several_lanes(dtype, top_down, set_threads):
    set_threads(3)
    check(random_forest(12, 6, words=6), 75, 9, top_down, dtype)


def test_a_gpu_takes_the_reference_runner_and_says_so(gpu):
    run, tensors, _ = case(TREES, 3, 4, True)
    expected = differentiate(lambda: run("compiled"), tensors)
    for tensor in tensors.values():
        tensor.to("cuda")
    with pytest.warns(rv.SlowCellWarning, match="attention over a memory"), rv.Tape() as tape:
        result = run("auto")
    assert_close(result.numpy(), expected["value"])
    on_gpu = tape.gradients(result, 1)[tensors["values"]].get()
    for tensor in tensors.values():
        tensor.to("cpu")
    with rv.Tape() as tape:
        result = run("compiled")
    assert_close(on_gpu, tape.gradients(result, 1)[tensors["values"]])


@pytest.mark.parametrize("runner", RUNNERS)
def test_equal_leaves_keep_their_own_memories_and_a_fixed_memory_needs_no_gradient(runner):
    cell, values, forest = Attender(2), normal(4, 4), rv.parse_trees("(0 a) (0 a)")
    links = np.full((4, 2), -1)
    with rv.Tape() as tape:
        states = rv.fold(
            cell, forest, normal(1, 2), forest.tokens, memory=Memory(values, [0, 1, 4], links), runner=runner
        )
    w = {name: weight.data for name, weight in cell.named_parameters().items()}
    assert_close(states.data[1], attend(w, normal(1, 2)[0], 0, values[1:], links[1:]))
    assert set(tape.gradients(states, 1)) == set(cell.parameters())


@given(st.integers(0, 1000))
@settings(max_examples=15)
def test_masked_softmax(seed):
    x, mask = rv.Parameter(normal(4, 3, seed=seed), np.float64), normal(4, 3, seed=seed + 1) > 0
    weights = np.exp(x.data) * mask
    expected = weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)
    assert_close(rv.softmax(x, mask=mask).data, expected)
    assert_close(np.exp(rv.log_softmax(x, mask=mask).data), expected)
    assert rv.gradcheck(lambda: rv.softmax(x, mask=mask) + rv.where(mask, rv.log_softmax(x, mask=mask), 0), [x])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offsets": [0, 2, 2, 4]}, "tree 1 has no rows"),
        ({"offsets": [0, 3]}, "from 0 to its number of rows"),
        ({"links": [[1], [2], [3], [-1]]}, "from row 1 to 2, outside"),
        ({"links": [1, 0, 3, 2]}, "links must be integers of shape"),
        ({"width": 1}, "from its longest run"),
    ],
)
def test_a_bad_memory_is_refused(options, message):
    with pytest.raises(rv.InputError, match=message):
        Memory(np.zeros((4, 2)), **{"offsets": [0, 2, 4]} | options)


def test_a_pass_that_does_not_fit_its_memory_is_refused():
    cell, leaf, x = Attender(2), rv.parse_trees("(0 a)"), np.zeros((1, 2))
    with pytest.raises(rv.RecordingError, match="needs memory="):
        rv.fold(cell, leaf, x)
    with pytest.raises(rv.InputError, match="rows for 2 trees, and there are 1"):
        rv.fold(cell, leaf, x, memory=Memory(np.zeros((2, 4)), [0, 1, 2]))
    with pytest.raises(rv.RecordingError, match=r"query of shape \(1,\)"):
        rv.fold(cell, leaf, x, memory=Memory(np.zeros((1, 2)), leaf))
    with pytest.raises(rv.RecordingError, match="no link 0"):
        rv.fold(cell, leaf, x, memory=Memory(np.zeros((1, 4)), leaf))
    with pytest.raises(rv.InputError, match="node 3 has 3 children"):
        rv.fold(rv.TreeRNN(2).astype(float), rv.parse_trees("(0 (0 a) (0 b) (0 c))"), np.zeros((4, 2)), sides=[0] * 4)


def test_without_a_memory_that_name_is_free():
    class Named(rv.Cell):
        def leaf(self, x):
            return x

        def unary(self, memory):
            return memory + 1

    assert rv.fold(Named(1), rv.parse_trees("(0 (0 a))"), np.zeros((2, 1), np.float32)).data.tolist() == [[0], [1]]
