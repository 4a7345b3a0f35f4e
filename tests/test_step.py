"""A step gives the rows that a fold or an unfold gives."""

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.structure.step import Step

PAIRS = rv.parse_trees("(0 (0 a) (0 b)) (0 (0 c) (0 a))")


def parts(state):
    return [part.numpy() for part in (state if isinstance(state, tuple) else [state])]


@pytest.mark.parametrize("name", ["treernn", "rntn", "mvrnn", "surnn", "treelstm", "childsum", "attention"])
def test_leaf_and_binary_steps_match_a_fold(name):
    cell = rv.CELLS[name](5, 3, 0)
    table = np.hstack([np.random.default_rng(0).normal(size=(3, 3)), cell.word_extras(3)]).astype(np.float32)
    folded = rv.fold(cell, PAIRS, table, PAIRS.tokens, categories=np.zeros(6, int), at="roots")

    leaves = Step(cell, "leaf")(inputs=table, categories=[0, 0, 0])
    step = Step(cell, "binary", lambda state: cell.output(state).sum())
    merged, total = step(leaves, [0, 2], [1, 0], categories=[0, 0])
    for ours, theirs in zip(parts(merged), parts(folded), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_allclose(total.numpy(), parts(folded)[0].sum(1), atol=1e-5)


@pytest.mark.parametrize("name", ["rnn", "lstm"])
def test_a_unary_step_reads_its_input_from_a_table(name):
    cell, chains = rv.CELLS[name](5, 3, 0), rv.trees.chains(PAIRS)
    table = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
    first, doubled = Step(cell, "leaf", lambda state: 2 * cell.output(state))(inputs=table, ids=np.array([0, 2]))
    second = Step(cell, "unary")(first, inputs=table, ids=[1, 0])
    np.testing.assert_allclose(doubled.numpy(), 2 * parts(first)[0])
    np.testing.assert_allclose(parts(second), parts(rv.fold(cell, chains, table, chains.tokens, at="roots")), atol=1e-6)


def test_child_steps_match_an_unfold():
    cell, roots = rv.Decoder(4, rng=0), np.random.default_rng(0).normal(size=(2, 4)).astype(np.float32)
    unfolded = rv.unfold(cell, PAIRS, roots).numpy()
    for position in (0, 1):
        children = Step(cell, "child", position=position)(roots, [1, 0])
        np.testing.assert_allclose(children.numpy(), unfolded[[3 + position, position]], atol=1e-6)


def test_a_step_refuses_a_missing_method_and_missing_rows():
    with pytest.raises(rv.RecordingError, match="TreeRNN has no `child`"):
        Step(rv.TreeRNN(4), "child")
    with pytest.raises(rv.InputError, match="reads 2 of the states"):
        Step(rv.TreeRNN(4), "binary")(np.zeros((2, 4), np.float32), [0])
