"""Heads, dropout, users' cells and bad input."""

import numpy as np
import pytest
from oracles import (
    DTYPES,
    RUNNERS,
    assert_all_close,
    assert_close,
    assert_matches_oracle,
    compiled_passes,
    differentiate,
    fold_all,
    joined,
)
from strategies import chain, from_arity, normal, random_forest, strong_cell, word_table

import rvnn_core as rv

BINARY, WIDE = random_forest(5, 5, words=6), random_forest(5, 5, binary=False, words=6)


class Weights(rv.Cell):
    def __init__(self, dtype=np.float64):
        super().__init__(7, rng=0)
        self.A, self.B = self.weight(7, 7, std=0.4), self.weight(7, 7, std=0.4)
        self.v, self.s = self.weight(7, std=1), rv.Parameter(0.7)
        self.astype(dtype)


class Custom(Weights):
    def leaf(self, x):
        return rv.tanh(x)


class Attention(Custom):
    def node(self, x, children):
        scores = self.v @ rv.tanh(self.A @ children + self.B @ x)
        return rv.tanh(x + rv.sum_children(rv.softmax_children(scores) * children))


class Pooling(Custom):
    def node(self, x, children):
        return rv.tanh(x + self.A @ rv.max_children(children) + rv.mean_children(self.v * children))


class NodeOnly(Weights):
    def node(self, x, children):
        chosen = rv.sum_children(rv.softmax_children(self.v @ children) * children)
        return rv.tanh(x + self.v + chosen + rv.max_children(children * self.s) + rv.mean_children(children + x))


class WeightsInManyForms(Custom):
    def binary(self, left, right):
        mixed = self.A @ left + right @ self.A + self.A @ right + (self.A @ self.B) @ left + self.B.T @ right
        return rv.tanh(self.s * mixed + self.A[0] * rv.sigmoid(self.v) + (self.A * left).sum(0) + self.s)


class SameTensorTwice(Custom):
    def leaf(self, x):
        return x, x

    def binary(self, left, right):
        h = rv.tanh(self.A @ left[0] + right[1])
        return h, h


class PassedThrough(Custom):
    def leaf(self, x):
        return x, self.v, x[2:5], x[:3] * 2

    def binary(self, left, right):
        return right[0], left[0], left[1][1:4], left[2]


class UnusedInputAndChild(Custom):
    def leaf(self, x):
        return self.v, self.v * 0

    def binary(self, left, right):
        return rv.tanh(self.A @ right[0]), rv.Tensor(np.ones(7, self.v.dtype))


class MatrixAndScalarState(Custom):
    def leaf(self, x):
        return x[:3, None] * x[None, 2:], x.sum()

    def binary(self, left, right):
        return rv.tanh(left[0] * right[1] + right[0] @ self.A[:5, :5]), self.s * left[0].mean()


class EveryMethod(Custom):
    def unary(self, child, x):
        return rv.tanh(self.A @ child + x)

    def binary(self, x, left, right):
        return rv.tanh(self.B @ left - right * x)

    def node(self, x, children):
        return rv.tanh(rv.sum_children(children * x + self.v) + rv.sum_children(self.s) + rv.sum_children(x))


class Frozen(WeightsInManyForms):
    def __init__(self, dtype):
        super().__init__(dtype)
        self.A.requires_grad = self.s.requires_grad = False


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "kind",
    [
        Attention,
        Pooling,
        NodeOnly,
        WeightsInManyForms,
        SameTensorTwice,
        PassedThrough,
        UnusedInputAndChild,
        MatrixAndScalarState,
        EveryMethod,
        Frozen,
    ],
)
def test_users_cells(kind, dtype):
    cell, forest = kind(dtype), WIDE if hasattr(kind, "node") else BINARY
    table = word_table(forest, 7, dtype)
    found = fold_all(cell, forest, table, runner="compiled")
    assert_all_close(found, fold_all(cell, forest, table, runner="reference"))
    assert_close(joined(rv.fold(cell, forest, table, forest.tokens)), found["value"])
    assert not any(found[name].any() for name, w in cell.named_parameters().items() if not w.requires_grad)
    if dtype == np.float64:
        tensors = [table, *(weight for weight in cell.parameters() if weight.requires_grad)]
        assert rv.gradcheck(lambda: joined(rv.fold(cell, forest, table, forest.tokens)), tensors)


def attention(w, x, children):
    scores = np.exp([w["v"] @ np.tanh(w["A"] @ h + w["B"] @ x) for (h,) in children])
    return (np.tanh(x + sum(score / scores.sum() * h for score, (h,) in zip(scores, children, strict=True))),)


def pooling(w, x, children):
    if not children:
        return (np.tanh(x),)
    h = np.concatenate(children)
    return (np.tanh(x + w["A"] @ h[h.real.argmax(0), range(7)] + w["v"] * h.mean(0)),)


@pytest.mark.parametrize(("kind", "equations"), [(Attention, attention), (Pooling, pooling)])
def test_reductions_over_children(kind, equations):
    cell, table = kind(), word_table(WIDE, 7)
    assert_matches_oracle(fold_all(cell, WIDE, table), equations, cell, WIDE, table)


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("at", ["nodes", "roots", "leaves"])
def test_a_head_equals_the_same_ops_after_the_fold(at, runner):
    cell, table, w = strong_cell("treelstm", 9, 7), word_table(BINARY, 7), rv.Parameter(normal(5, 9), np.float64)
    rows = {"nodes": np.arange(BINARY.n_nodes), "roots": BINARY.roots, "leaves": np.flatnonzero(BINARY.arity == 0)}[at]
    targets, tensors = rows % 6 - 1, cell.named_parameters() | {"table": table, "head": w}

    def head(state, target):
        logits = rv.linear(w, state[0])
        return rv.cross_entropy(logits, target), logits

    def inside():
        return rv.fold(cell, BINARY, table, BINARY.tokens, head=head, targets=targets, at=at, runner=runner)

    def after():
        return head([part[rows] for part in rv.fold(cell, BINARY, table, BINARY.tokens)], targets)

    assert_all_close(differentiate(inside, tensors), differentiate(after, tensors))


@pytest.mark.parametrize("runner", RUNNERS)
def test_dense_inputs_equal_a_table(runner):
    cell, table, ids = strong_cell("childsum", 3, 7), word_table(WIDE, 7), np.maximum(WIDE.tokens, 0)
    tensors = cell.named_parameters() | {"table": table}
    dense = differentiate(lambda: rv.fold(cell, WIDE, table[ids], runner=runner), tensors)
    assert_all_close(dense, differentiate(lambda: rv.fold(cell, WIDE, table, ids), tensors))
    strided = np.asfortranarray(table.data[ids])
    assert_close(joined(rv.fold(cell, WIDE, strided, runner=runner)), dense["value"])


@pytest.mark.parametrize("runner", RUNNERS)
def test_two_folds_on_one_tape(runner):
    cell, table = strong_cell("rntn", 3), word_table(BINARY, 3)

    def stacked():
        first = rv.fold(cell, BINARY, table, BINARY.tokens, runner=runner)
        return first * rv.fold(cell, BINARY, first, runner=runner)

    assert rv.gradcheck(stacked, [table, *cell.parameters()])


class Dropping(Custom):
    def node(self, x, children):
        return rv.tanh(rv.dropout(self.v, 0.2) * x + rv.sum_children(rv.dropout(self.A @ children, 0.4)))


def test_dropout_is_the_same_on_both_runners_and_on_the_way_back():
    cell, table = Dropping(), word_table(WIDE, 7)

    def head(h):
        return rv.dropout(h, 0.1)

    def run(runner="compiled", seed=0):
        options = {"training": True, "input_dropout": 0.3, "rng": np.random.default_rng(seed)}
        return rv.fold(cell, WIDE, table, WIDE.tokens, head=head, runner=runner, **options)

    tensors = cell.named_parameters() | {"table": table}
    assert_all_close(differentiate(run, tensors), differentiate(lambda: run("reference"), tensors))
    assert rv.gradcheck(run, tensors)
    assert not np.array_equal(run(), run(seed=1))


class Identity(rv.Cell):
    def leaf(self, x):
        return x


def test_dropout_has_its_rate_differs_between_repeated_words_and_needs_training():
    forest = from_arity([0] * 500, list(range(501)))
    arguments = Identity(100), forest, np.ones((1, 100)), np.zeros(500, int)
    dropped = rv.fold(*arguments, training=True, input_dropout=0.2, rng=np.random.default_rng(0)).data
    assert set(np.unique(dropped)) == {0, 1.25}
    assert abs((dropped == 0).mean() - 0.2) < 0.01
    assert np.abs((dropped == 0).mean(0) - 0.2).max() < 0.08
    assert len(np.unique(dropped, axis=0)) == 500
    assert (rv.fold(*arguments, input_dropout=0.2).data == 1).all()
    assert (rv.dropout(rv.Tensor(np.ones(9)), 0.5).data == 1).all()
    assert abs(rv.dropout(rv.Tensor(np.ones(10_000)), 0.2, np.random.default_rng(0)).mean().item() - 1) < 0.02


class Counting(Identity):
    def binary(self, left, right):
        return left + right


def test_a_chain_100_000_deep():
    forest, one = chain(100_000), rv.Parameter([[1.0]], np.float64)
    with rv.Tape() as tape:
        root = rv.fold(Counting(1), forest, one, np.where(forest.arity, -1, 0), at="roots")
    assert root.item() == np.asarray(tape.gradients(root)[one]).item() == 100_001


PAIR = rv.parse_trees("(0 (0 a) (0 b))")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"ids": [0, 2, -1]}, rv.InputError, "tree 0, node 1.*outside the table"),
        ({"ids": [0, -2, -1]}, rv.InputError, "outside the table"),
        ({"ids": [0, 2**32, -1]}, rv.InputError, "outside the table"),
        ({"ids": np.array([0, 2**64 - 1, 0], np.uint64)}, rv.InputError, "outside the table"),
        ({"ids": [0, 1]}, rv.InputError, "3 integers"),
        ({"ids": [0.0, 1.0, -1.0]}, rv.InputError, "3 integers"),
        ({"ids": [0, 1, 1]}, rv.InputError, "leaves only"),
        ({"ids": None}, rv.InputError, "2 rows for 3 nodes"),
        ({"inputs": normal(0, 3)}, rv.InputError, "outside the table"),
        ({"inputs": normal(2, 4)}, ValueError, "shape"),
        ({"inputs": normal(2, 3, dtype=np.float32)}, TypeError, "float32"),
        ({"forest": rv.parse_trees("(0 (0 (0 a)))")}, rv.InputError, "1 child; RNTN takes 0 or 2"),
        ({"forest": from_arity([0, 0, 0, 3]), "ids": [0, 0, 0, -1]}, rv.InputError, "3 children"),
        ({"forest": PAIR[:0], "ids": np.zeros(0, int)}, rv.InputError, "from 1 to"),
        ({"targets": [0, 0, 0]}, ValueError, "head"),
        ({"targets": [0, 0], "head": lambda h, target: h}, rv.InputError, "3 nodes"),
        ({"at": "twigs"}, ValueError, "at must be"),
        ({"runner": "fast"}, ValueError, "runner must be"),
        ({"input_dropout": 1.0}, ValueError, "dropout rate"),
        ({"cell": "rntn"}, TypeError, "rv.Cell"),
    ],
)
def test_bad_input_never_reaches_a_kernel(changes, error, message):
    arguments = {"cell": strong_cell("rntn", 3), "forest": PAIR, "inputs": normal(2, 3), "ids": [0, 1, -1]}
    with compiled_passes() as passes, pytest.raises(error, match=message):
        rv.fold(**arguments | changes)
    assert not passes
