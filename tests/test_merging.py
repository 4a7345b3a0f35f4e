"""The search over merges against enumeration, and its loss against finite differences."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import normal, seeds, strong_cell

import rvnn_core as rv
from rvnn_core.models.merging.context import SpanRNN
from rvnn_core.structure.margin import MarginLoss
from rvnn_core.structure.merging import search_merges
from rvnn_core.trees.inputs.graphs import Gold, Graphs

pytestmark = pytest.mark.cpu_kernels
DIM, WIDE = 3, 1024
CELL = strong_cell("treernn", DIM, gain=2.0)
V = rv.Parameter(normal(DIM, seed=5), np.float64)


def score(state):
    return rv.dot(V, state if isinstance(state, rv.Tensor) else state[0])


@st.composite
def graphs(draw, most=5):
    """A connected graph, with a label for each node."""
    size = draw(st.integers(1, most))
    pairs = [(draw(st.integers(0, node - 1)), node) for node in range(1, size)]
    pairs = [pair[:: draw(st.sampled_from([1, -1]))] for pair in pairs]
    pairs += draw(st.lists(st.tuples(st.integers(0, size - 1), st.integers(0, size - 1)), max_size=2))
    return size, pairs, draw(st.lists(st.integers(-1, 1), min_size=size, max_size=size))


class Oracle:
    """Plain Python on nested pairs. A leaf is its number."""

    def __init__(self, pairs, labels, x):
        self.pairs, self.x = pairs, x
        self.regions = [{node} for node in range(len(x))]
        for a, b in pairs * len(x):
            if labels[a] == labels[b] >= 0:
                self.regions[a] = self.regions[b] = self.regions[a] | self.regions[b]

    def leaves(self, tree):
        return {tree} if isinstance(tree, int) else self.leaves(tree[0]) | self.leaves(tree[1])

    def vector(self, tree):
        if isinstance(tree, int):
            return np.tanh(self.x[tree])
        return np.tanh(CELL.W.numpy() @ np.concatenate([self.vector(child) for child in tree]) + CELL.b.numpy())

    def is_correct(self, tree):
        inside = self.leaves(tree)
        nested = all(inside <= region or region <= inside or not region & inside for region in self.regions)
        return nested and (isinstance(tree, int) or all(map(self.is_correct, tree)))

    def gain(self, tree, margin):
        return V.numpy() @ self.vector(tree) + (0 if self.is_correct(tree) else margin)

    def total(self, tree, margin):
        return 0 if isinstance(tree, int) else self.gain(tree, margin) + sum(self.total(t, margin) for t in tree)

    def merges(self, parts):
        ordered = [pair for two in combinations(parts, 2) for pair in (two, two[::-1])]
        return [(s, t) for s, t in ordered if any(a in self.leaves(s) and b in self.leaves(t) for a, b in self.pairs)]

    def beam(self, width, margin):
        """With no limit on the width, this is every tree."""
        kept = [frozenset(range(len(self.x)))]
        total = cache(lambda tree: self.total(tree, margin))
        for _ in range(len(self.x) - 1):
            grown = {parts - set(merge) | {merge} for parts in kept for merge in self.merges(parts)}
            kept = sorted(grown, key=lambda parts: -sum(map(total, parts)))[:width]
        return [next(iter(parts)) for parts in kept]

    def stepwise_loss(self, margin):
        def gain(merge):
            return self.gain(merge, margin)

        rival = correct = frozenset(range(len(self.x)))
        lead = most = hinges = 0
        for _ in range(len(self.x) - 1):
            theirs, offered = max(self.merges(rival), key=gain), self.merges(correct)
            ours = max(filter(self.is_correct, offered), key=gain)
            rival, correct = rival - set(theirs) | {theirs}, correct - set(ours) | {ours}
            lead += gain(theirs) - gain(ours)
            most = most if all(map(self.is_correct, rival)) else max(most, lead)
            hinges += max(map(gain, offered)) - gain(ours)
        return most + hinges


def nested(found, first_leaves):
    stack = []
    for leaf in found.leaves.tolist():
        stack.append(leaf if leaf >= 0 else (stack.pop(-2), stack.pop()))

    def shifted(tree, by):
        return tree - by if isinstance(tree, int) else tuple(shifted(child, by) for child in tree)

    return [shifted(tree, first) for tree, first in zip(stack, first_leaves.tolist(), strict=False)]


def problem(drawn, seed):
    sizes, edges, labels = zip(*drawn, strict=True)
    batch = Graphs(sizes, edges)
    x = normal(batch.n_leaves, DIM, seed=seed)
    oracles = [Oracle(*given) for given in zip(edges, labels, np.split(x, batch.offsets[1:-1]), strict=True)]
    return batch, x, Gold.of_labels(batch, np.concatenate(labels)), oracles


@settings(max_examples=25)
@given(st.lists(graphs(), min_size=1, max_size=3), seeds, st.sampled_from([0.0, 0.7]))
def test_a_wide_beam_and_the_loss_match_enumeration(drawn, seed, margin):
    batch, x, gold, oracles = problem(drawn, seed)
    every = [oracle.beam(None, margin) for oracle in oracles]
    correct = [next(filter(oracle.is_correct, trees)) for oracle, trees in zip(oracles, every, strict=True)]

    found = search_merges(CELL, score, batch, x, beam=WIDE, gold=gold, margin=margin)
    assert nested(found, batch.offsets) == [trees[0] for trees in every]
    assert found.totals == pytest.approx([o.total(trees[0], 0) for o, trees in zip(oracles, every, strict=True)])
    found = search_merges(CELL, score, batch, x, beam=WIDE, gold=gold, only_correct=True)
    assert nested(found, batch.offsets) == correct
    gaps = [
        o.total(trees[0], margin) - o.total(best, 0) for o, trees, best in zip(oracles, every, correct, strict=True)
    ]
    loss = MarginLoss(CELL, score, margin=margin, beam=WIDE, stepwise=False)
    assert loss(batch, x, gold).item() == pytest.approx(sum(gaps), abs=1e-9)


@settings(max_examples=25)
@given(
    st.lists(graphs(7), min_size=1, max_size=3), seeds, st.integers(1, 3), st.sampled_from(["compiled", "reference"])
)
def test_greedy_search_and_narrow_beams_match_a_plain_search(drawn, seed, beam, runner):
    batch, x, gold, oracles = problem(drawn, seed)
    found = search_merges(CELL, score, batch, x, beam=beam, gold=gold, margin=0.3, runner=runner)
    assert nested(found, batch.offsets) == [oracle.beam(beam, 0.3)[0] for oracle in oracles]


@settings(max_examples=10)
@given(
    st.lists(graphs(6), min_size=1, max_size=3),
    seeds,
    st.sampled_from([1, 3]),
    st.sampled_from(["treernn", "childsum"]),
)
def test_the_loss_has_the_gradients_of_its_scores_and_vectors(drawn, seed, beam, name):
    batch, x, gold, _ = problem(drawn, seed)
    x = rv.Parameter(x, np.float64)
    cell = strong_cell(name, DIM, gain=2.0)
    loss = MarginLoss(cell, score, margin=0.5, beam=beam, node_loss=lambda state, target: score(state) * target[0])
    assert rv.gradcheck(lambda: loss(batch, x, gold, targets=lambda tree: tree.sizes), [x, V, *cell.parameters()])


def test_the_papers_loss_still_learns_from_a_greedy_tree_that_ends_behind():
    gold, gaps = Gold.of_trees(rv.from_nested([(("a", "b"), ("c", "d"))])), []
    loss = MarginLoss(CELL, score, margin=0, stepwise=False)
    for seed in range(60):
        problem = Graphs.sequences([4]), normal(4, DIM, seed=seed)
        greedy, correct = (search_merges(CELL, score, *problem, gold=gold, only_correct=only) for only in (False, True))
        gaps.append(greedy.totals[0] - correct.totals[0])
        assert loss(*problem, gold).item() == pytest.approx(gaps[-1], abs=1e-9)
    assert min(gaps) < -1e-3


@settings(max_examples=25)
@given(st.lists(graphs(7), min_size=1, max_size=3), seeds)
def test_the_stepwise_loss_matches_a_plain_one(drawn, seed):
    batch, x, gold, oracles = problem(drawn, seed)
    loss = MarginLoss(CELL, score, margin=0.4)(batch, x, gold)
    assert loss.item() == pytest.approx(sum(oracle.stepwise_loss(0.4) for oracle in oracles), abs=1e-9)


@pytest.mark.parametrize("name", ["rntn", "mvrnn", "surnn", "treelstm", "childsum", "attention", "span"])
def test_any_cell_scores_its_merges_as_a_fold_does(name, set_threads):
    cell = SpanRNN(DIM, 4, 0).astype(np.float64) if name == "span" else strong_cell(name, DIM, 4)
    sentences, ids = Graphs.sequences([1, 40, 2, 7] * 20), np.random.default_rng(0).integers(0, 300, 1000)
    table = normal(300, 4 + cell.word_extras(1).shape[1]) / 2
    set_threads(3)
    found = search_merges(cell, score, sentences, table, ids)
    folded = found.fold(cell, table, head=score).numpy()
    np.testing.assert_allclose(found.scores, np.where(found.leaves < 0, folded, 0), atol=1e-9)
    assert found.leaves[found.leaves >= 0].tolist() == list(range(1000))
    slow = search_merges(cell, score, Graphs.sequences([1, 40]), table, ids[:41], runner="reference")
    assert slow.forest == found.forest[:2]


@settings(max_examples=3)
@given(seeds)
def test_the_span_cell_follows_its_equation_and_has_its_gradients(seed):
    cell, x = SpanRNN(DIM, 2, seed).astype(np.float64), rv.Parameter(normal(3, 2, seed=seed), np.float64)
    tree, ids = rv.parse_trees("(0 (0 (0 a) (0 b)) (0 c))"), np.array([0, 1, -1, 2, -1])
    (a, b, c), W, P = x.numpy(), cell.W.numpy(), cell.P.numpy()

    def merge(left, right, *ends):
        return np.tanh(
            W @ np.concatenate([left, right]) + sum(E.numpy() @ e for E, e in zip(cell.E, ends, strict=True))
        )

    root = merge(merge(np.tanh(P @ a), np.tanh(P @ b), a, a, b, b), np.tanh(P @ c), a, b, c, c)
    np.testing.assert_allclose(rv.fold(cell, tree, x, ids, head=cell.output).numpy()[-1], root)
    assert rv.gradcheck(lambda: rv.fold(cell, tree, x, ids, head=cell.output), [x, *cell.parameters()])


def test_any_binarisation_of_a_flat_node_is_correct():
    gold = Gold.of_trees(rv.parse_trees("(0 (0 (0 (0 a) (0 b) (0 c))) (0 d))"))
    arguments = CELL, score, Graphs.sequences([4])
    found = (search_merges(*arguments, normal(4, DIM, seed=seed), gold=gold, only_correct=True) for seed in range(20))
    assert {nested(tree, np.zeros(1, int))[0] for tree in found} == {(((0, 1), 2), 3), ((0, (1, 2)), 3)}


def test_scores_that_are_not_numbers_still_give_trees():
    found = search_merges(CELL, score, Graphs.sequences([5, 3]), np.full((8, DIM), np.nan), beam=2)
    assert len(found.forest) == 2 and np.isnan(found.totals).all()


def test_graphs_and_gold_survive_pickling():
    batch = Graphs([3, 1], [[(0, 1), (2.0, 1.0), (0, 1)], []])
    copy, gold = pickle.loads(pickle.dumps((batch, Gold.of_labels(batch, [0, 0, 1, 1]))))
    assert copy.pairs.tolist() == [[0, 1], [2, 1]] and gold.leaves.tolist() == [0, 0, 2, 3]


def test_bad_graphs_and_settings_are_refused_by_name():
    path, x = Graphs.sequences([3]), normal(3, DIM)
    crossing = Gold.of_trees(rv.parse_trees("(0 (0 (0 a) (0 c)) (0 b))"), order=[0, 2, 1])
    for message, attempt in {
        "graph 1 is not connected": lambda: Graphs([1, 3], [[], [(0, 1)]]),
        r"graph 0 has the edge \(0, 2\)": lambda: Graphs([2], [[(0, 2)]]),
        "must be pairs": lambda: Graphs([2], [[(0, 0.5)]]),
        "must be from 1 to 10000": lambda: Graphs.sequences([10_001]),
        "has 2 rows for 3 leaves": lambda: search_merges(CELL, score, path, x[:2]),
        "leaf 1 has -1": lambda: search_merges(CELL, score, path, x, [0, -1, 2]),
        "need gold": lambda: search_merges(CELL, score, path, x, margin=1),
        "has no correct tree": lambda: MarginLoss(CELL, score)(path, x, crossing),
        "gold has 3 leaves": lambda: search_merges(CELL, score, Graphs.sequences([2]), x[:2], gold=crossing),
    }.items():
        with pytest.raises(rv.InputError, match=message):
            attempt()
    with pytest.raises(rv.RecordingError, match="cannot merge two children"):
        search_merges(rv.RNN(DIM).astype(np.float64), score, path, x)
    with pytest.raises(rv.RecordingError, match="one number"):
        search_merges(CELL, CELL.output, path, x)
