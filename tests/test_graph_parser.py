"""The parser of graphs: its cells, the estimator, its files and its commands."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from sklearn.base import clone
from strategies import normal, seeds

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.models.merging.graph_network import Descent

pytestmark = pytest.mark.cpu_kernels
SMALL = {"dim": 8, "hidden": 16, "learning_rate": 0.02, "verbose": False}
RING = [(k, (k + 1) % 10) for k in range(10)]


def rings(count, seed):
    """Two arcs of a ring. All nodes show which arc they are in, but only one shows which arc is called what."""
    rng, graphs = np.random.default_rng(seed), []
    for _ in range(count):
        arc, flipped = np.roll(np.arange(10) < rng.integers(3, 8), rng.integers(10)), rng.integers(2)
        hint = np.eye(10)[rng.integers(10)] * (2 * flipped - 1)
        graphs.append(rv.Graph(np.column_stack([arc, hint]), RING, np.where(arc ^ flipped, "in", "out")))
    return graphs


TRAIN, TEST = rings(160, 0), rings(30, 1)


@pytest.fixture(scope="module")
def model():
    return rv.GraphParser(epochs=15, **SMALL).fit(TRAIN, dev=TRAIN[:30])


def test_the_tree_carries_what_a_node_cannot_see(model):
    flat = rv.GraphParser(epochs=15, ancestors=False, tree_weight=0, **SMALL).fit(TRAIN)
    scores = model.evaluate(TEST)
    assert flat.score(TEST) < 0.7 and scores["node_accuracy"] > 0.95 and scores["correct_merges"] > 0.9
    right = [
        graph.labels[c][k] for graph, row in zip(TEST, model.predict(TEST), strict=True) for k, c in enumerate(row)
    ]
    assert np.mean(right) == pytest.approx(scores["node_accuracy"])


def test_a_parse_names_its_leaves_and_dates_its_merges(model):
    lone = rv.Graph([[1, 0]], [])
    trees, classes = model.parse([TEST[0], lone]), model.predict([TEST[0], lone])
    first, leaves = trees[:1], trees[:1].arity == 0
    nodes = [int(word) for word in trees[0].words]
    assert sorted(nodes) == list(range(10)) and str(trees[1]) == f"({classes[1][0]} 0)"
    assert [first.label_names[code] for code in first.labels[leaves]] == classes[0][nodes].tolist()
    assert sorted(first.fields["step"].values[~leaves]) == list(range(9))
    assert model.predict([]) == [] and len(model.parse([])) == 0


def test_it_learns_given_trees_without_labels():
    def graph(order):
        tree = [[[order[0], order[1]], order[2]], order[3]]
        return rv.Graph(np.eye(4)[np.argsort(order)], [(a, b) for a in range(4) for b in range(a)], tree=tree)

    rng = np.random.default_rng(0)
    parser = rv.GraphParser(epochs=8, **SMALL).fit([graph(rng.permutation(4).tolist()) for _ in range(60)])
    assert parser.evaluate([graph([3, 1, 0, 2])]) == {"correct_merges": 1}
    with pytest.raises(rv.InputError, match="no classes; call parse"):
        parser.predict([graph([0, 1, 2, 3])])


def test_a_tree_may_share_its_lexicon_with_others():
    tree = rv.parse_trees("(0 (0 x) (0 y))  (0 (0 1) (0 0))")[1]
    graph = rv.Graph([[0.0], [1.0]], [(0, 1)], tree=tree)
    assert rv.GraphParser(epochs=1, **SMALL).fit([graph]).score([graph]) == 1


class Own(rv.Cell):
    def leaf(self, x):
        return rv.tanh(x[: self.dim])

    def binary(self, left, right):
        return rv.maximum(left, right)


@pytest.mark.parametrize("cell", [rv.RegionRNN, "treelstm", "mvrnn", Own])
def test_any_cell_trains_and_survives_saving(cell, tmp_path):
    y = [[None, 0, 0, 0, 0, 1, 1, 1, 1, -1]] * 16
    parser = clone(rv.GraphParser(cell, epochs=2, beam=2, **SMALL)).fit(TRAIN[:16], y)
    parser.save(tmp_path / "model")
    for copy in (rv.load(tmp_path / "model", Own if cell is Own else None), pickle.loads(pickle.dumps(parser))):
        assert copy.parse(TEST) == parser.parse(TEST) and copy.classes_.tolist() == [0, 1]
        np.testing.assert_array_equal(copy.predict_proba(TEST), parser.predict_proba(TEST))


@settings(max_examples=3)
@given(seeds)
def test_the_region_cell_and_the_descent_follow_their_equations_and_have_their_gradients(seed):
    cell, descent = rv.RegionRNN(3, 2, seed).astype(np.float64), Descent(3, seed).astype(np.float64)
    tree, ids = rv.parse_trees("(0 (0 (0 a) (0 b)) (0 c))"), np.array([0, 1, -1, 2, -1])
    x = rv.Parameter(normal(3, 2, seed=seed), np.float64)

    def contexts():
        vectors = rv.fold(cell, tree, x, ids, head=cell.output)
        return rv.unfold(descent, tree, vectors[4:], inputs=vectors)

    leaves = np.tanh(x.numpy() @ cell.P.numpy().T)
    joined = np.concatenate([leaves.mean(0), abs(leaves[:2].mean(0) - leaves[2])])
    root = np.tanh(cell.W.numpy() @ joined + cell.S.numpy() @ np.log([3, 2 / 3]))
    gate, news = np.split(descent.W.numpy() @ np.concatenate([root, leaves[2]]) + descent.b.numpy(), 2)
    below = root + (np.tanh(news) + leaves[2] - root) / (1 + np.exp(-gate))
    np.testing.assert_allclose(contexts().numpy()[3:], [below, root])
    assert rv.gradcheck(contexts, [x, *cell.parameters(), *descent.parameters()])


def test_bad_graphs_are_refused_by_name(model):
    pair = [[0, 1], [1, 0]], [(0, 1)]
    for message, attempt in {
        "here: the graph is not connected": lambda: rv.Graph(pair[0], [], origin="here"),
        "features must be a row of finite numbers": lambda: rv.Graph([[0.0], [np.nan]], [(0, 1)]),
        "1 labels for 2 nodes": lambda: rv.Graph(*pair, ["a"]),
        "node numbers from 0 to 1, each once": lambda: rv.Graph(*pair, tree=[0, 0]),
        "graph 1 has 1 features, but the model reads 2": lambda: model.predict([TEST[0], rv.Graph([[1]], [])]),
        "graph 0 has the label 'up', which training never saw": lambda: model.evaluate([rv.Graph(*pair, ["up", "in"])]),
        "dev is empty": lambda: clone(model).fit(TRAIN[:2], dev=[]),
        "item 0 is list": lambda: model.predict([[1]]),
        "has no tree and no labels": lambda: clone(model).fit([rv.Graph(*pair)]),
        "graph 1 has no tree, but others have": lambda: clone(model).fit(
            [rv.Graph(*pair, tree=[0, 1]), rv.Graph(*pair)]
        ),
        r"graph 1 \(far\) has a tree that its edges do not allow": lambda: clone(model).fit(
            [rv.Graph(*pair, tree=[0, 1]), rv.Graph(np.eye(3, 2), [(0, 1), (1, 2)], tree=[[0, 2], 1], origin="far")]
        ),
    }.items():
        with pytest.raises(rv.InputError, match=message):
            attempt()


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_commands_for_graphs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = json.dumps({"features": [[0], [0.1], [1]], "edges": [[0, 1], [1, 2]], "labels": ["a", "a", "b"]})
    Path("g.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n{line}\r\n".encode())
    run("train", "--task", "graphs", "--train", "g.jsonl", "--epochs", "40", "--decay", "1", "--out", "m", "--quiet")
    assert json.loads(run("evaluate", "m", "g.jsonl", "--json").stdout)["node_accuracy"] == 1
    assert run("predict", "--model", "m", "--input", "g.jsonl").stdout == "(a (a (a 0) (a 1)) (b 2))\n" * 2
    assert json.loads(run("predict", "--model", "m", "--json", line).stdout)["labels"] == ["a", "a", "b"]
    Path("bad.jsonl").write_text(f"{line}\n{line.replace('[1, 2]', '[1, 3]')}")
    assert "bad.jsonl, line 2: the graph has the edge (1, 3)" in run("evaluate", "m", "bad.jsonl", status=1).stderr


def test_the_commands_for_sentences(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree = "(S (NP (DT the) (NN cat)) (VBD sat))"
    Path("trees.txt").write_text(tree)
    Path("text.txt").write_text(f"the cat sat\n\n{'a ' * 10_001}\nthe cat sat\n")
    run("train", "--task", "parser", "--train", "trees.txt", "--context", "0", "--out", "m", "--quiet")
    assert json.loads(run("evaluate", "m", "trees.txt", "--json").stdout)["labelled_f1"] == 1
    result = run("predict", "--model", "m", "--input", "text.txt")
    assert result.stdout.splitlines() == [tree, "", "", tree] and "line 3: too long (10,001 words" in result.stderr
    assert json.loads(run("predict", "--model", "m", "--json", " ").stdout) == {"tree": None, "status": "empty"}
