import numpy as np
import pytest
from oracles import DTYPES, assert_close
from strategies import normal

import rvnn_core as rv


# Each gives the direction of step t, and updates the moments m and v.
def sgd(g, m, v, t):
    return g, m, v


def momentum(g, m, v, t):
    return 0.8 * m + g, 0.8 * m + g, v


def adagrad(g, m, v, t):
    return g / (np.sqrt(v + g * g) + 1e-3), m, v + g * g


def adam(g, m, v, t):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v


RULES = [(rv.SGD, {}, sgd), (rv.SGD, {"momentum": 0.8}, momentum), (rv.AdaGrad, {}, adagrad), (rv.Adam, {}, adam)]
DENSE = [(), (1,), (17,), (3, 7), (9, 1), (3, 5, 5), (301, 333)]
SPARSE = [(9,), (9, 1), (9, 25), (9, 2, 3), (900, 301)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("l2", "clip", "scale"), [(0, None, 1), (0.1, 2.0, 0.5), (0.1, 1e6, 0.5)])
@pytest.mark.parametrize(("kind", "options", "formula"), RULES)
def test_steps_follow_the_formulas(kind, options, formula, l2, clip, scale, dtype, set_threads):
    set_threads(2)
    rng = np.random.default_rng(0)
    weights = [rv.Parameter(normal(*shape), dtype, rate_scale=1 + i % 2) for i, shape in enumerate(DENSE + SPARSE)]
    expected = [np.stack([np.array(w, np.float64), np.zeros(w.shape), np.zeros(w.shape)], -1) for w in weights]
    idle = rv.Parameter([1], dtype)
    optimizer = kind([*weights, idle, weights[0]], 0.05, l2, clip, **options)
    for t in (1, 2, 3):
        rows = [...] * len(DENSE) + [rng.permutation(shape[0])[: shape[0] // 2] for shape in SPARSE]
        values = [rng.normal(size=w.data[r].shape).astype(dtype) for w, r in zip(weights, rows, strict=True)]
        gradients = {
            w: g.copy("F") if r is ... else rv.RowGradient(r, g.copy(), w.shape)
            for w, r, g in zip(weights, rows, values, strict=True)
        }
        optimizer.step(gradients, scale)
        norm = scale * np.sqrt(sum((g.astype(np.float64) ** 2).sum() for g in values))
        factor = scale * min(1, (clip or np.inf) / norm)
        for w, r, g, state in zip(weights, rows, values, expected, strict=True):
            old, m, v = np.moveaxis(state[r], -1, 0)
            direction, m, v = formula(factor * g.astype(np.float64) + l2 * old, m, v, t)
            state[r] = np.stack([old - 0.05 * w.rate_scale * direction, m, v], -1)
            assert_close(w, state[..., 0], name=f"{w.shape} at step {t}")
            np.testing.assert_array_equal(np.asarray(gradients[w])[r], g)
    assert idle.item() == 1


@pytest.mark.parametrize(
    "gradient",
    [
        lambda: normal(2, 3),
        lambda: normal(3, 2, dtype=np.float32),
        lambda: rv.RowGradient(np.array([3]), normal(1, 2), (3, 2)),
        lambda: rv.RowGradient(np.array([-1]), normal(1, 2), (3, 2)),
        lambda: rv.RowGradient(np.array([3]), normal(1, 2), (4, 2)),
        lambda: rv.RowGradient(np.array([0, 1]), normal(1, 2), (3, 2)),
    ],
)
def test_a_bad_gradient_changes_nothing(gradient):
    weight = rv.Parameter(normal(3, 2), np.float64)
    with pytest.raises(ValueError, match=r"[gG]radient"):
        rv.Adam([weight]).step({weight: gradient()})
    np.testing.assert_array_equal(weight, normal(3, 2))


def test_a_gradient_with_no_rows():
    weight = rv.Parameter(normal(3, 2), np.float64)
    rv.AdaGrad([weight], clip=1).step({weight: rv.RowGradient(np.zeros(0, int), normal(0, 2), (3, 2))})
    np.testing.assert_array_equal(weight, normal(3, 2))


def test_clipping_a_gradient_whose_square_overflows():
    weight = rv.Parameter([0, 0])
    rv.SGD([weight], 1.0, clip=5).step({weight: np.array([3e20, 4e20], np.float32)})
    assert_close(weight, [-3, -4])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (rv.SGD, {"learning_rate": -1}),
        (rv.SGD, {"l2": np.nan}),
        (rv.SGD, {"clip": 0}),
        (rv.SGD, {"momentum": -1}),
        (rv.AdaGrad, {"epsilon": -1}),
        (rv.Adam, {"betas": (1, 0.999)}),
    ],
)
def test_bad_settings(kind, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kind([], **options)
