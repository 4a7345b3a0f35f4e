"""The papers' equations in plain recursive NumPy, and the comparisons that the engine's tests share."""

import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
from jet_oracles import gated, simple
from strategies import normal

import rvnn_core as rv
from rvnn_core.autodiff.arrays import to_host
from rvnn_core.structure.plan import MACHINES
from rvnn_kernels.cpu.sweep import Sweep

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
        d = len(children[0][0])
        i, o, *f, u = (sum(w["U"][:, k * d : (k + 1) * d] @ h for k, (h, _) in enumerate(children)) + w["b"]).reshape(
            -1, d
        )
        c = sigmoid(i) * np.tanh(u) + sum(sigmoid(f[k]) * c for k, (_, c) in enumerate(children))
    return sigmoid(o) * np.tanh(c), c


def childsum(w, x, children):
    i, o, u = (w["W"] @ x + w["b"] + sum(w["U"] @ h for h, _ in children)).reshape(3, -1)
    c = sigmoid(i) * np.tanh(u) + sum(sigmoid(w["W_f"] @ x + w["U_f"] @ h + w["b_f"]) * c for h, c in children)
    return sigmoid(o) * np.tanh(c), c


def mvrnn(w, x, children):
    n = len(w["b"])
    if not children:
        width = w["P"].shape[1] if "P" in w else n
        *factors, diagonal = x[width:].reshape(-1, n)
        rank = len(factors) // 2
        low_rank = sum(np.outer(u, v) for u, v in zip(factors[:rank], factors[rank:], strict=True))
        return *treernn(w, x[:width], []), low_rank + np.diag(1 + diagonal)
    (a, A), (b, B) = children
    return np.tanh(w["W"] @ np.concatenate([B @ a, A @ b]) + w["b"]), w["W_M"] @ np.vstack([A, B])


def surnn(w, x, children, category):
    if not children:
        return treernn(w, x, [])
    (b,), (c,) = children
    return (np.tanh(w["W"][category] @ np.concatenate([b, c]) + w["b"][category]) * (category >= 0),)


def attention(w, x, children):
    scores = [np.exp(w["v"] @ np.tanh(w["K"] @ h + w["Q"] @ x)) for (h,) in children]
    read = sum(w["U"] @ h * score / sum(scores) for score, (h,) in zip(scores, children, strict=True))
    return (np.tanh(w["W"] @ x + read + w["b"]),)


def rnn(w, x, children):
    return (np.tanh(w["W"] @ x + sum(w["U"] @ h for (h,) in children) + w["b"]),)


def lstm(w, x, children):
    """One step of the textbook's LSTM, which starts from zeros."""
    ((h, c),) = children or [np.zeros((2, len(w["b_f"])))]
    (W_i, W_o, W_g), (U_i, U_o, U_g), (b_i, b_o, b_g) = (np.split(w[name], 3) for name in "WUb")
    i, o = sigmoid(W_i @ x + U_i @ h + b_i), sigmoid(W_o @ x + U_o @ h + b_o)
    f, g = sigmoid(w["W_f"] @ x + w["U_f"] @ h + w["b_f"]), np.tanh(W_g @ x + U_g @ h + b_g)
    return o * np.tanh(f * c + i * g), f * c + i * g


def average(w, x, children):
    own = w["P"] @ x if "P" in w else x
    return own + sum(total for total, _ in children), x.any() + sum(count for _, count in children)


EQUATIONS = {"treernn": treernn, "rntn": treernn, "treelstm": treelstm, "childsum": childsum}
EVERY_CELL = EQUATIONS | {cell.__name__: cell for cell in (mvrnn, surnn, attention, rnn, lstm, average, simple, gated)}


def naive_fold(equations, weights, forest, categories=None):
    """Each node's state parts side by side, in post-order."""
    row, table, states = {word: i for i, word in enumerate(forest.lexicon.words)}, weights["table"], []

    def visit(tree):
        children = [visit(child) for child in tree.children]
        x = np.zeros(table.shape[1]) if tree.word is None else table[row[tree.word]]
        state = equations(weights, x, children, *([] if categories is None else [categories[len(states)]]))
        states.append(np.concatenate([np.ravel(part) for part in state]))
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
    found = {name: to_host(gradients.get(t, np.zeros(t.shape, t.dtype))).copy() for name, t in tensors.items()}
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


def assert_matches_oracle(found, equations, cell, forest, table, slopes=True, categories=None):
    tensors = cell.named_parameters() | {"table": table}
    assert_matches(found, lambda weights: naive_fold(equations, weights, forest, categories), tensors, slopes)


def assert_matches(found, oracle, tensors, slopes=True):
    """`oracle` maps named arrays to the value. Slopes come from a complex step, which is exact to rounding."""
    weights = {name: np.array(t, np.float64) for name, t in tensors.items()}
    assert_close(found["value"], oracle(weights))
    mix = normal(*found["value"].shape, seed=7)
    for name, weight in weights.items() if slopes else ():
        direction = normal(*weight.shape, seed=3)
        slope = (mix * oracle(weights | {name: weight + 1e-30j * direction}).imag).sum() * 1e30
        tolerance = (3e-5 if found["value"].dtype == np.float32 else 1e-11) * (1 + np.linalg.norm(found[name]))
        assert abs((found[name] * direction).sum() - slope) <= tolerance, name


def assert_everything_agrees(equations, cell, forest, table, categories=None):
    """The compiled runner, the reference runner, the oracle and, in float64, finite differences."""
    with compiled_passes() as passes:
        found = fold_all(cell, forest, table, categories=categories)
    assert len(passes) == 1 + hasattr(cell, "word")
    assert_identical(fold_all(cell, forest, table, categories=categories, runner="compiled"), found)
    assert_all_close(found, fold_all(cell, forest, table, categories=categories, runner="reference"))
    assert_matches_oracle(found, equations, cell, forest, table, categories=categories)

    def run():
        return joined(rv.fold(cell, forest, table, forest.tokens, categories=categories))

    assert_close(run(), found["value"])
    if table.dtype == np.float64:
        assert rv.gradcheck(run, cell.named_parameters() | {"table": table}, directions=1)
    return found


@contextmanager
def compiled_passes():
    """Yields a list that gets the number of lanes of each pass that the kernels run, or "sweep"."""
    lanes, forward, run_sweep = [], MACHINES["cpu"].forward, Sweep.__call__

    def spy(machine, schedule, *arguments, **options):
        lanes.append(schedule.lanes)
        return forward(machine, schedule, *arguments, **options)

    def sweep_spy(sweep, *arguments):
        results = run_sweep(sweep, *arguments)
        lanes.extend([] if results is None else ["sweep"])
        return results

    with mock.patch.object(MACHINES["cpu"], "forward", spy), mock.patch.object(Sweep, "__call__", sweep_spy):
        yield lanes
