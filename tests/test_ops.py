"""One contract for every op: eagerly, and inside a cell on both runners."""

from types import SimpleNamespace

import numpy as np
import pytest
from oracles import DTYPES, assert_all_close, assert_close, differentiate, sigmoid
from strategies import from_arity, normal

import rvnn_core as rv


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("tanh", "exp", "log", "sqrt", "maximum", "minimum", "where")},
    sigmoid=sigmoid,
    softmax=softmax,
    log_softmax=lambda x, axis=-1: np.log(softmax(x, axis)),
    relu=lambda x: x * (x > 0),
    concat=lambda *pieces, axis=-1: np.concatenate(pieces, axis),
    split=lambda x, parts, axis=-1: np.split(x, parts, axis),
    dot=lambda a, b: (a * b).sum(-1),
    linear=lambda w, x: x @ w.T,
    quadratic=lambda v, x: np.einsum("...i,kij,...j->...k", x, v, x),
    cross_entropy=lambda x, p: -(p * np.log(softmax(x))).sum(-1),
)

# A function of a namespace (rv or NumPy) and of operands, then their shapes.
OPS = {
    "add": (lambda m, a, b: a + b, (9,), (9,)),
    "add outer": (lambda m, a, b: a + b, (3, 1), (5,)),
    "add scalar": (lambda m, a, b: a + b, (17,), ()),
    "subtract": (lambda m, a, b: a - b, (3, 7), (7,)),
    "multiply": (lambda m, a, b: a * b, (2, 3, 5), (2, 1, 5)),
    "multiply scalars": (lambda m, a, b: a * b, (), ()),
    "multiply add": (lambda m, a, b: (a * b + a) - b * b, (25,), (25,)),
    "divide": (lambda m, a, b: a / (b * b + 1), (3, 9), (3, 1)),
    "numbers": (lambda m, a: (2 - a) * 3 + 1 / (4 + a * a) - a / 5, (7,)),
    "arrays": (lambda m, a: np.arange(7) * a + np.ones((2, 1)), (7,)),
    "zeros": (lambda m, a, b: a * 0 + (0 + b) - 0 + (0 - a), (7,), (7,)),
    "negate": (lambda m, a: -a, (1,)),
    "absolute": (lambda m, a: abs(a), (9,)),
    "tanh": (lambda m, a: m.tanh(a), (3, 3)),
    "sigmoid": (lambda m, a: m.sigmoid(a), (17,)),
    "exp": (lambda m, a: m.exp(a), (8,)),
    "log": (lambda m, a: m.log(a * a + 0.5), (9,)),
    "sqrt": (lambda m, a: m.sqrt(a * a + 0.5), (9,)),
    "relu": (lambda m, a: m.relu(a), (25,)),
    "whole powers": (lambda m, a: a**0 + a**1 + a**2 + a**5 + (a * a + 1) ** -2 + (a * a + 1) ** 0.5, (7,)),
    "maximum": (lambda m, a, b: m.maximum(a, b), (3, 7), (7,)),
    "minimum": (lambda m, a, b: m.minimum(a, b), (9,), ()),
    "where": (lambda m, a, b: m.where(a > b, a * 2, b), (3, 7), (7,)),
    "compare": (lambda m, a, b: a * (a >= b) + b * (a <= 0) + a * (a < b) * (a != b) + b * (a == a), (9,), (9,)),
    "sum all": (lambda m, a: a.sum(), (3, 7)),
    "sum rows": (lambda m, a: a.sum(0), (3, 7)),
    "sum columns": (lambda m, a: a.sum(1, keepdims=True), (3, 17)),
    "sum middle": (lambda m, a: a.sum(1), (2, 3, 5)),
    "sum of one": (lambda m, a: a.sum(0), (1, 5)),
    "max all": (lambda m, a: a.max(), (25,)),
    "max rows": (lambda m, a: a.max(0), (4, 9)),
    "max columns": (lambda m, a: (a - 9).max(-1), (4, 3)),
    "mean": (lambda m, a: a.mean(0) + a.mean(), (3, 7)),
    "softmax": (lambda m, a: m.softmax(a), (3, 5)),
    "softmax rows": (lambda m, a: m.softmax(a, 0), (3, 5)),
    "log softmax": (lambda m, a: m.log_softmax(a), (17,)),
    "cross entropy": (lambda m, a, b: m.cross_entropy(a, m.softmax(b)), (2, 5), (2, 5)),
    "reshape": (lambda m, a: m.tanh(a.reshape(-1, 3)).sum(0), (3, 5)),
    "slice": (lambda m, a: a[3:14], (17,)),
    "slices overlap": (lambda m, a: a[1:8] * a[5:12] + a[10:], (17,)),
    "slices with gaps": (lambda m, a: a[11:14] * a[2:5], (25,)),
    "slice columns": (lambda m, a: a[:, 1:4], (3, 7)),
    "slice both": (lambda m, a: a[1:, ..., -3:, None], (3, 2, 7)),
    "item": (lambda m, a: a[-1, 2] * a[0], (3, 7)),
    "slice of a product": (lambda m, a, b: (a * b)[:3] + (a + b)[6:], (9,), (9,)),
    "concat": (lambda m, a, b: m.concat(a, b, a), (3,), (9,)),
    "concat computed": (lambda m, a, b: m.concat(m.tanh(a), b * 2, m.exp(a)[1:], a + 1), (3,), (9,)),
    "concat nested": (lambda m, a, b: m.concat(b, m.concat(m.tanh(a), b * b)), (7,), (1,)),
    "concat columns": (lambda m, a, b: m.concat(a, b), (3, 2), (3, 7)),
    "concat rows": (lambda m, a, b: m.concat(a, b, axis=0), (1, 7), (3, 7)),
    "split": (lambda m, a: m.concat(*m.split(m.tanh(a), 3)[::-1]), (21,)),
    "split rows": (lambda m, a: m.split(a, 2, 0)[1], (4, 5)),
    "dot": (lambda m, a, b: m.dot(a, b), (3, 9), (9,)),
    "vector @ vector": (lambda m, a, b: a @ b, (9,), (9,)),
    "matrix @ vector": (lambda m, x, w: w @ x, (9,), (17, 9)),
    "vector @ matrix": (lambda m, x, w: x @ w, (9,), (9, 25)),
    "product in a concat": (lambda m, x, w: m.concat(x[:2], w @ x[1:], w @ x[:-1] + x[:3]), (9,), (3, 8)),
    "product there and back": (lambda m, x, w: m.tanh(w @ x) @ w + x + w[0] * w.sum(), (7,), (3, 7)),
    "linear": (lambda m, x, w: m.concat(*m.linear(w, x)), (1, 7), (5, 7)),
    "quadratic": (lambda m, x, v: m.quadratic(v, x), (7,), (3, 7, 7)),
    "quadratic of one": (lambda m, x, v: m.quadratic(v, x), (1,), (1, 1, 1)),
    "quadratic of rows": (lambda m, x, v: m.quadratic(v, x), (3, 10), (9, 10, 10)),
    "quadratic of a slice": (lambda m, x, v: m.quadratic(v, x[3:12]) + x[:2], (17,), (2, 9, 9)),
}
# These are compiled only while the second operand is a weight.
WITH_A_WEIGHT = {
    "matrix @ matrix": (lambda m, a, b: a @ b, (3, 7), (7, 5)),
    "stack @ matrix": (lambda m, a, b: a @ b, (2, 3, 4), (4, 9)),
    "linear of rows": (lambda m, x, w: m.linear(w, x), (3, 7), (5, 7)),
    "transposed weight": (lambda m, x, w: w.T @ x, (3,), (3, 7)),
    "product of weights": (lambda m, x, w: (w @ w.T) @ x, (3,), (3, 7)),
}
WITH_A_WEIGHT["linear"] = OPS.pop("linear")
NEVER_COMPILED = {
    "transpose": (lambda m, a: a.T, (3, 7)),
    "power": (lambda m, a: (a * a + 1) ** 1.7, (7,)),
    "stack @ stack": (lambda m, a, b: a @ b, (2, 1, 3, 4), (3, 4, 2)),
}
EVERY_OP = OPS | WITH_A_WEIGHT | NEVER_COMPILED


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EVERY_OP)
def test_eager(name, dtype):
    function, *shapes = EVERY_OP[name]
    arrays = [normal(*shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)]
    tensors = [rv.Tensor(array.copy(), requires_grad=True) for array in arrays]
    with rv.Tape() as tape:
        output = function(rv, *tensors)
    seed = normal(*output.shape, dtype=dtype)
    gradients = tape.gradients(output, seed)
    assert output.dtype == dtype
    assert_close(output, function(NUMPY, *arrays))
    assert set(gradients) == set(tensors)
    for tensor, array in zip(tensors, arrays, strict=True):
        gradient = gradients.pop(tensor)
        np.testing.assert_array_equal(tensor.data, array)
        assert (gradient.shape, gradient.dtype, gradient.flags.writeable) == (array.shape, dtype, True)
        others = [seed, output.data, *gradients.values(), *(t.data for t in tensors)]
        assert not any(np.shares_memory(gradient, other) for other in others)
    if dtype == np.float64:
        assert rv.gradcheck(lambda: function(rv, *tensors), tensors)


class Applying(rv.Cell):
    """Applies a function to operands cut from each node's input, or from each child's."""

    def __init__(self, function, shapes, weight, per_child):
        self.function, self.shapes, self.w, self.per_child = function, shapes, weight, per_child

    def apply(self, x):
        operands = []
        for shape in self.shapes:
            size = int(np.prod(shape))
            operands.append(x[:size].reshape(shape))
            x = x[size:]
        return self.function(rv, *operands, *([] if self.w is None else [self.w]))

    def leaf(self, x):
        return x, self.apply(x)

    def node(self, x, children):
        return x, rv.sum_children(self.apply(children[0])) if self.per_child else self.apply(x) + 0.5


FOREST = from_arity([0, 0, 0, 3, 0, 1, 2, 0], [0, 7, 8])
CASES = [(name, False) for name in EVERY_OP] + [(name, True) for name, op in EVERY_OP.items() if len(op) == 3]


@pytest.mark.parametrize(("dtype", "per_child"), [(np.float64, False), (np.float32, False), (np.float64, True)])
@pytest.mark.parametrize(("name", "with_weight"), CASES)
def test_in_a_cell(name, with_weight, dtype, per_child):
    function, *shapes = EVERY_OP[name]
    weight = rv.Parameter(normal(*shapes.pop(), seed=1), dtype) if with_weight else None
    cell = Applying(function, shapes, weight, per_child)
    x = rv.Parameter(normal(FOREST.n_nodes, sum(int(np.prod(shape)) for shape in shapes)), dtype)
    tensors = cell.named_parameters() | {"x": x}
    before = {name: np.array(tensor) for name, tensor in tensors.items()}

    def eagerly():
        results = [cell.apply(row) for row in x]
        for node in np.flatnonzero(FOREST.arity):
            children = np.flatnonzero(FOREST.parents() == node)
            results[node] = sum(cell.apply(x[k]) for k in children) if per_child else results[node] + 0.5
        return x, rv.concat([result.reshape(1, -1) for result in results], axis=0)

    expected = differentiate(eagerly, tensors)
    compiles = name in OPS or (with_weight and name in WITH_A_WEIGHT)
    for runner in ["reference", "compiled"][: 1 + compiles]:
        assert_all_close(differentiate(lambda r=runner: rv.fold(cell, FOREST, x, runner=r), tensors), expected)
    if compiles:
        assert_close(rv.fold(cell, FOREST, x)[1].data.reshape(len(x), -1), expected["value"][:, x.shape[1] :])
    assert all(np.array_equal(tensor, before[name]) for name, tensor in tensors.items())


@pytest.mark.parametrize("name", ["__gt__", "__lt__", "__ge__", "__le__", "__eq__", "__ne__"])
def test_comparisons_follow_numpy_on_special_values(name):
    values = np.array([np.nan, -np.inf, 0, 1, np.inf])
    np.testing.assert_array_equal(
        getattr(rv.Tensor(values[:, None]), name)(values), getattr(values[:, None], name)(values)
    )


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda x: x @ x),
        (ValueError, lambda x: x + np.ones(2)),
        (ValueError, lambda x: x.reshape(4)),
        (ValueError, lambda x: x[:, ::2]),
        (ValueError, lambda x: x.sum(2)),
        (ValueError, lambda x: rv.split(x, 2)),
        (ValueError, lambda x: rv.split(x, 0)),
        (ValueError, lambda x: rv.split(x, -1)),
        (ValueError, lambda x: rv.concat(x, x.T)),
        (ValueError, lambda x: rv.quadratic(x, x)),
        (IndexError, lambda x: x[2]),
        (IndexError, lambda x: x[[0, 2]]),
        (TypeError, lambda x: x[True]),
        (TypeError, lambda x: x**x),
        (TypeError, lambda x: x + rv.Tensor(np.float32(1))),
    ],
)
def test_bad_operands(error, call):
    with pytest.raises(error):
        call(rv.Tensor(normal(2, 3)))


def test_cross_entropy_of_class_numbers():
    logits = rv.Tensor(normal(3, 4) + 1000)
    expected = -np.log(softmax(normal(3, 4)))
    assert_close(rv.cross_entropy(logits, np.array([3, -1, 0])), [expected[0, 3], 0, expected[2, 0]])


@pytest.mark.parametrize("target", [4, -2, 0.5, np.nan])
def test_cross_entropy_refuses_what_is_no_class(target):
    with pytest.raises(ValueError, match="from 0 to 3"):
        rv.cross_entropy(rv.Tensor(normal(2, 4)), np.array([0, target]))
