"""A recording must not freeze Python silently."""

import math

import numpy as np
import pytest
from oracles import RUNNERS, assert_all_close, assert_close, compiled_passes, differentiate
from strategies import normal

import rvnn_core as rv

LEAF, X = rv.parse_trees("(0 a)"), normal(1, 3)
GAIN = 2.0


class Leaf(rv.Cell):
    def __init__(self, function):
        self.function, self.W = function, rv.Parameter(normal(3, 3), np.float64)

    def leaf(self, x):
        return self.function(self, x)


def run(cell, **options):
    return rv.fold(cell, LEAF, X, **options).data


@pytest.mark.parametrize(
    "function",
    [
        lambda self, x: x if x.sum() > 0 else -x,
        lambda self, x: x if self.W.sum() > 0 else -x,
        lambda self, x: max(x[0], x[1]),
        lambda self, x: x * float(x[0]),
        lambda self, x: x * int(x[0]),
        lambda self, x: x * math.exp(x[0]),
        lambda self, x: rv.Tensor(np.asarray(x)),
        lambda self, x: rv.Tensor(x.data),
        lambda self, x: self.W.data @ x,
        lambda self, x: x.__setitem__(0, 1),
        lambda self, x: x[[0, 1]],
        lambda self, x: 1.0,
        lambda self, x: rv.fold(self, LEAF, X),
    ],
)
def test_what_cannot_be_replayed_raises(function):
    with pytest.raises(rv.RecordingError):
        run(Leaf(function))
    assert rv.Tensor([1.0]).item() == 1  # the failed recording is over


def test_malformed_cells_are_explained():
    class Narrowing(Leaf):
        def unary(self, child):
            return child[1:]

    class Unreduced(Leaf):
        def node(self, x, children):
            return children

    class Misplaced(Leaf):
        def unary(self, child):
            return rv.sum_children(child)

    for kind, message in [(Narrowing, "Narrowing.unary returns"), (Unreduced, "reduce it"), (Misplaced, "`node`")]:
        with pytest.raises(rv.RecordingError, match=message):
            run(kind(lambda self, x: x))
    with pytest.raises(rv.RecordingError, match="`leaf` or a `node`"):
        run(rv.Cell(3))


def test_an_unchanged_cell_is_recorded_once(capsys):
    cell = Leaf(lambda self, x: print("recording") or self.W @ x)
    for _ in range(3):
        run(cell)
        cell.W.data *= 2
    assert capsys.readouterr().out == "recording\n"


def test_changed_settings_record_again(monkeypatch):
    enclosed = 1.0
    cell = Leaf(lambda self, x: x * GAIN * enclosed * self.gain * self.options["gains"][0] * self.mask)
    cell.gain, cell.options, cell.mask = 1.0, {"gains": [1.0]}, np.ones(3)
    assert_close(run(cell), 2 * X)
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert_close(run(cell), 3 * X)
    enclosed = 2.0
    assert_close(run(cell), 6 * X)
    cell.gain = 2.0
    assert_close(run(cell), 12 * X)
    cell.options["gains"][0] = 2.0
    assert_close(run(cell), 24 * X)
    cell.mask[:] = 2
    assert_close(run(cell), 48 * X)
    cell.function = lambda self, x: -x
    assert_close(run(cell), -X)


def test_a_changed_keyword_default_object_records_again():
    options = {"gain": 1.0}
    cell = Leaf(lambda self, x, *, options=options: x * options["gain"])
    run(cell)
    options["gain"] = 2.0
    assert_close(run(cell), 2 * X)


def test_a_changed_setting_behind_a_static_method_records_again(monkeypatch):
    class Scaling(rv.Cell):
        @staticmethod
        def scaled(x):
            return GAIN * x

        def leaf(self, x):
            return self.scaled(x)

    cell = Scaling(3)
    run(cell)
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert_close(run(cell), 3 * X)


def test_a_replaced_long_list_records_again():
    cell = Leaf(lambda self, x: x * self.gains[0])
    cell.gains = [1.0] * 300
    run(cell)
    cell.gains = [2.0] * 300
    assert_close(run(cell), 2 * X)


def test_training_and_prediction_are_recorded_apart():
    cell = Leaf(lambda self, x: -x if rv.is_training() else x)
    for training in (True, False, True):
        assert_close(run(cell, training=training), -X if training else X)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("function", [lambda self, x: self.W @ x, lambda self, x: x @ (self.W + 1 - 1).T])
def test_every_change_to_a_weight_is_seen(function, runner):
    cell, expected = Leaf(function), X @ normal(3, 3).T

    def check(factor):
        assert_close(run(cell, runner=runner), factor * expected, np.float32)

    check(1)
    cell.W.data *= 2
    check(2)
    view = np.asarray(cell.W).T[:]
    check(2)
    check(2)
    view *= 2
    check(4)
    view *= 2
    del view
    check(8)
    rv.SGD([cell.W], 1.0).step({cell.W: normal(3, 3)})
    check(7)
    cell.astype(np.float32)
    assert_close(rv.fold(cell, LEAF, X.astype(np.float32), runner=runner), 7 * expected)
    cell.astype(np.float64).W.data = 3 * normal(3, 3)
    check(3)
    cell.W = rv.Parameter(-normal(3, 3), np.float64)
    check(-1)
    array = normal(3, 3)
    cell.W = rv.Tensor(array)
    check(1)
    array *= 5
    check(5)


def test_freezing_and_thawing_are_seen():
    cell = Leaf(lambda self, x: self.W @ x)
    for trained in (True, False, True):
        cell.W.requires_grad = trained
        with rv.Tape() as tape:
            loss = rv.fold(cell, LEAF, X).sum()
        assert (cell.W in tape.gradients(loss)) == trained


def test_gradients_after_a_step_are_refused():
    cell = Leaf(lambda self, x: self.W @ x)
    with rv.Tape() as tape:
        loss = rv.fold(cell, LEAF, X).sum()
    rv.SGD([cell.W]).step(tape.gradients(loss))
    with pytest.raises(RuntimeError, match="before the step"):
        tape.gradients(loss)


class Softplus(rv.Op):
    def forward(self, x):
        return np.logaddexp(x, 0)

    def backward(self, grad, out, x):
        return [grad * rv.sigmoid(x)]


def test_an_op_that_the_kernels_lack_warns_once_and_is_right():
    cell = Leaf(lambda self, x: Softplus()(self.W @ x))
    with compiled_passes() as passes, pytest.warns(rv.SlowCellWarning, match="Softplus") as caught:
        run(cell)
        found = differentiate(lambda: rv.fold(cell, LEAF, X), {"W": cell.W})
    assert [warning.filename for warning in caught] == [__file__]
    assert not passes
    assert_all_close(found, differentiate(lambda: rv.log(1 + rv.exp(rv.linear(cell.W, X))), {"W": cell.W}))
    with pytest.raises(NotImplementedError, match="Softplus"):
        run(cell, runner="compiled")
