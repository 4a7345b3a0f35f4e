"""The papers' equations in plain recursive NumPy, and the comparisons that the engine's tests share."""

import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
from strategies import normal

import rvnn_core as rv
from rvnn_kernels.cpu.machine import Machine

DTYPES = [np.float32, np.float64]
RUNNERS = ["compiled", "reference"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def treernn(w, x, children):
    if not children:
        return (np.tanh(w["P"] @ x if "P" in w else x),)
    (a,), (b,) = children
    ab = np.concatenate([a, b])
    return (np.tanh(w["W"] @ ab + w["b"] + (w["V"] @ ab @ ab if "V" in w else 0)),)


def treelstm(w, x, children):
    if not children:
        i, o, u = (w["W"] @ x + w["b_leaf"]).reshape(3, -1)
        c = sigmoid(i) * np.tanh(u)
    else:
        (h1, c1), (h2, c2) = children
        i, o, f1, f2, u = (w["U"][:, : len(h1)] @ h1 + w["U"][:, len(h1) :] @ h2 + w["b"]).reshape(5, -1)
        c = sigmoid(i) * np.tanh(u) + sigmoid(f1) * c1 + sigmoid(f2) * c2
    return sigmoid(o) * np.tanh(c), c


def childsum(w, x, children):
    i, o, u = (w["W"] @ x + w["b"] + sum(w["U"] @ h for h, _ in children)).reshape(3, -1)
    c = sigmoid(i) * np.tanh(u) + sum(sigmoid(w["W_f"] @ x + w["U_f"] @ h + w["b_f"]) * c for h, c in children)
    return sigmoid(o) * np.tanh(c), c


EQUATIONS = {"treernn": treernn, "rntn": treernn, "treelstm": treelstm, "childsum": childsum}


def naive_fold(equations, weights, forest):
    """Each node's state parts side by side, in post-order."""
    row, table, states = {word: i for i, word in enumerate(forest.lexicon.words)}, weights["table"], []

    def visit(tree):
        children = [visit(child) for child in tree.children]
        state = equations(weights, np.zeros(table.shape[1]) if tree.word is None else table[row[tree.word]], children)
        states.append(np.concatenate(state))
        return state

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    try:
        for tree in forest:
            visit(tree)
    finally:
        sys.setrecursionlimit(limit)
    return np.array(states)


def joined(result):
    return rv.concat([part.reshape(len(part), -1) for part in result]) if isinstance(result, tuple) else result


def differentiate(function, tensors):
    """The value of `function()`, and under each tensor's name the gradient of a fixed random mix of it."""
    with rv.Tape() as tape:
        output = joined(function())
    gradients = tape.gradients(output, normal(*output.shape, seed=7))
    found = {name: np.array(gradients.get(t, np.zeros(t.shape, t.dtype))) for name, t in tensors.items()}
    return {"value": np.array(output)} | found


def fold_all(cell, forest, table, **options):
    tensors = cell.named_parameters() | {"table": table}
    return differentiate(lambda: rv.fold(cell, forest, table, forest.tokens, **options), tensors)


def assert_close(found, expected, dtype=None, name=""):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape, name
    assert np.isfinite(found).all(), name
    tolerance = 3e-5 if (dtype or found.dtype) == np.float32 else 1e-11
    np.testing.assert_allclose(found, expected, 0, tolerance * np.abs(expected).max(initial=1), err_msg=name)


def assert_all_close(found, expected):
    for name in expected:
        assert found[name].dtype == expected[name].dtype, name
        assert_close(found[name], expected[name], name=name)


def assert_identical(found, expected):
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], name)


def assert_matches_oracle(found, equations, cell, forest, table, slopes=True):
    """Slopes come from a complex step, which is exact to rounding."""
    weights = {name: np.array(t, np.float64) for name, t in (cell.named_parameters() | {"table": table}).items()}
    assert_close(found["value"], naive_fold(equations, weights, forest))
    mix = normal(*found["value"].shape, seed=7)
    for name, weight in weights.items() if slopes else ():
        direction = normal(*weight.shape, seed=3)
        slope = (mix * naive_fold(equations, weights | {name: weight + 1e-30j * direction}, forest).imag).sum() * 1e30
        tolerance = (3e-5 if table.dtype == np.float32 else 1e-11) * (1 + np.linalg.norm(found[name]))
        assert abs((found[name] * direction).sum() - slope) <= tolerance, name


@contextmanager
def compiled_passes():
    """Yields a list that gets the number of lanes of each pass that the kernels run."""
    lanes, forward = [], Machine.forward

    def spy(machine, schedule, *arguments, **options):
        lanes.append(schedule.lanes)
        return forward(machine, schedule, *arguments, **options)

    with mock.patch.object(Machine, "forward", spy):
        yield lanes
