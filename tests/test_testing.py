"""rvnn_core.testing passes good cells, and names what is wrong with bad ones."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given, settings

import rvnn_core as rv
from rvnn_core import testing

METHODS = {
    "treernn": "leaf binary",
    "mvrnn": "leaf binary",
    "surnn": "leaf binary",
    "treelstm": "leaf branch",
    "childsum": "word node",
    "average": "leaf node",
}


class Softplus(rv.Op):
    def __init__(self, error=0.0):
        self.error = error

    def forward(self, x):
        return np.logaddexp(x, 0)

    def backward(self, grad, out, x):
        return [grad * rv.sigmoid(x) * (1 + self.error)]


class Centred(rv.Op):
    """By mistake it averages over the nodes too."""

    def forward(self, x):
        return x - x.mean()

    def backward(self, grad, out, x):
        return [grad - grad.mean()]


class Everything(rv.Cell):
    """Has each method. The one named `odd` ends with `twist`."""

    max_children = 3

    def __init__(self, dim=3, input_dim=None, rng=0, odd=None, twist=None):
        super().__init__(dim, input_dim, rng)
        self.W, self.b, self.odd, self.twist = self.weight(dim, dim), self.weight(dim), odd, twist

    def layer(self, method, x):
        return (self.twist if method == self.odd else rv.tanh)(self.W @ x + self.b)

    def word(self, x):
        return self.layer("word", x)

    def leaf(self, x):
        return self.layer("leaf", x)

    def unary(self, child):
        return self.layer("unary", child)

    def binary(self, x, left, right):
        return self.layer("binary", x + left * right)

    def branch(self, *children):
        return self.layer("branch", rv.dropout(sum(children), 0.3))

    def node(self, x, children):
        return self.layer("node", x + rv.max_children(children))

    def child(self, parent, position, x):
        return self.layer("child", parent * (1 + position) + x)


class Pairwise(rv.Cell):
    def __init__(self, dim=3, input_dim=None, rng=0, twist=rv.tanh):
        super().__init__(dim, input_dim, rng)
        self.W, self.twist = self.weight(dim, 2 * dim), twist

    def leaf(self, x):
        return x

    def binary(self, left, right):
        return self.twist(self.W @ rv.concat(left, right))


@pytest.mark.parametrize("name", rv.CELLS)
def test_the_built_in_cells_pass(name):
    report = testing.check_cell(rv.CELLS[name])
    assert report.slow_because is None and report.idle_weights == []
    assert name not in METHODS or report.methods == METHODS[name].split()


def test_every_method_is_run_and_the_cell_is_left_alone():
    cell = Everything()
    before = pickle.dumps(cell)
    assert testing.check_cell(cell).methods == ["word", "leaf", "unary", "binary", "branch", "node", "child"]
    assert testing.time_cell(cell, seconds=0.01).runner == "compiled"
    assert pickle.dumps(cell) == before


@pytest.mark.parametrize("method", ["word", "leaf", "unary", "binary", "branch", "node", "child"])
def test_a_derivative_that_is_wrong_by_a_thousandth_is_traced_to_its_method(method):
    with pytest.raises(AssertionError, match=rf"^Everything[^:]*\.{method}\b.*gradient is wrong.*method of Softplus"):
        testing.check_cell(Everything(odd=method, twist=Softplus(error=1e-3)))


def test_the_right_derivative_passes_and_its_slowness_is_reported():
    assert "Softplus" in testing.check_cell(Pairwise(twist=Softplus())).slow_because
    with pytest.warns(rv.SlowCellWarning):
        assert testing.time_cell(Pairwise(twist=Softplus()), seconds=0.01).runner == "reference"


@pytest.mark.parametrize(
    ("twist", "message"),
    [
        (rv.log, "the state is not finite"),
        (lambda x: rv.sqrt(rv.relu(x)), "the gradient of W is not finite"),
        (Centred(), "without the other trees"),
        (lambda x: x + np.random.default_rng().random(3), "recorded again"),
        (lambda x: x * rv.stop_gradient(x), "pass gradients=False"),
        (lambda x: Softplus(0.5)(x) if rv.is_training() else x, "gradient is wrong in training"),
    ],
)
def test_other_faults_are_named(twist, message):
    with pytest.raises(AssertionError, match=f"^Pairwise.binary, at a node with 2 children: .*{message}"):
        testing.check_cell(Pairwise(twist=twist))


def test_runners_that_disagree():
    cell = Pairwise(twist=lambda x: x + 1e5 * (rv.tanh(x) - (2 * rv.sigmoid(2 * x) - 1)))  # zero, but for rounding
    with pytest.raises(AssertionError, match=r"binary.*compiled and the reference runner differ .* in float32"):
        testing.check_cell(cell, gradients=False)


def test_a_gradient_may_be_stopped_on_purpose():
    assert testing.check_cell(Pairwise(twist=rv.stop_gradient), gradients=False).idle_weights == ["W"]


def test_a_weight_that_a_model_would_miss():
    hidden = rv.Parameter(np.ones(3))
    with pytest.raises(AssertionError, match=r"shape \(3,\) that is not among its parameters"):
        testing.check_cell(Pairwise(twist=lambda x: x * hidden))


def test_an_output_of_the_wrong_width():
    class Doubled(Pairwise):
        def output(self, state):
            return rv.concat(state, state)

    with pytest.raises(AssertionError, match=r"output\(state\) gives \(14,\), and a model's head needs \(7,\)"):
        testing.check_cell(Doubled)


def test_constant_tensors_and_frozen_weights_are_allowed():
    class Masked(Pairwise):
        def leaf(self, x):
            return x * self.mask

    cell = Masked()
    cell.mask, cell.W.requires_grad = rv.Tensor(np.array([1, 0, 1], np.float32)), False
    assert testing.check_cell(cell) == testing.CellReport(["leaf", "binary"])


def test_a_cell_that_only_unfolds():
    assert testing.check_cell(rv.Decoder).methods == ["child"]
    assert testing.time_cell(rv.Decoder, seconds=0.01).train_trees_per_second > 0


def test_a_callers_trees_are_used():
    trees = rv.parse_trees("(0 a) (0 (0 a) (0 b))")
    assert testing.check_cell(Pairwise, trees[0]).methods == ["leaf"]
    timing = testing.time_cell(Pairwise, trees, seconds=0.01, runner="reference")
    assert "at 2 nodes a tree, on the reference runner" in str(timing)
    with pytest.raises(rv.InputError, match="has 1 child; Pairwise takes 0 or 2"):
        testing.check_cell(Pairwise, rv.parse_trees("(0 (0 a))"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: testing.check_cell("rntn"), "subclass or an instance"),
        (lambda: testing.check_cell(Pairwise, []), "no trees"),
        (lambda: testing.time_cell(Pairwise, seconds=0), "seconds"),
        (lambda: testing.time_cell(Pairwise, batch_size=0), "batch_size"),
        (lambda: testing.trees(3, 2), "min_children"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(rv.InputError, match=message):
        call()


@settings(max_examples=20)
@given(testing.forests(2, 3, inner_words=False, words=["a", "b"], labels=[0, 1], max_trees=2))
def test_forests_keep_to_their_arguments(forest):
    assert len(forest) <= 2 and set(forest.arity) <= {0, 2, 3} and (forest.labels >= 0).all()
    assert ((forest.tokens >= 0) == (forest.arity == 0)).all() and set(forest.lexicon.words) <= {"a", "b"}


def test_forests_for_a_cell_have_the_nodes_that_it_takes():
    def kinds(forest):
        return set(zip(forest.arity.tolist(), (forest.tokens >= 0).tolist(), strict=True))

    @settings(max_examples=50)
    @given(testing.forests_for(Everything))
    def collect(forest):
        seen.update(kinds(forest))

    seen = set()
    collect()
    assert {(0, True), (1, False), (2, True), (3, False), (4, True)} <= seen and not seen & {(1, True), (3, True)}
    assert find(testing.forests_for(Pairwise), lambda forest: forest.n_nodes > len(forest)).arity.tolist() == [0, 0, 2]


@pytest.mark.cpu_kernels
def test_only_the_strategies_need_hypothesis():
    script = """
import sys
sys.modules["hypothesis"] = None
import rvnn_core as rv
from rvnn_core import testing
print(testing.check_cell(rv.TreeRNN).methods, testing.time_cell(rv.TreeRNN, seconds=0.01).runner)
testing.forests()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "['leaf', 'binary'] compiled\n"
    assert done.stderr.endswith("ImportError: the strategies need Hypothesis: pip install hypothesis\n")
