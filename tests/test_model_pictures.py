"""Forget gates, similarity matrices and training curves."""

import numpy as np
import pytest
from click.testing import CliRunner
from svg_reading import cards, drawn_texts, pills

import rvnn_core as rv
from rvnn_core.cli import main

BINARY = rv.parse_trees("(0 (1 a) (0 (0 b) (1 c))) (1 (1 (0 c) (1 a)) (0 b))")
WIDE = rv.parse_trees("(0 (1 a) (0 (0 b)) (1 (0 c) (1 b))) (1 c) (1 (1 a) (0 b))")
HEADED = rv.parse_trees("(0 a (1 b (0 c)) (1 (0 a) (1 c)) (0 c)) (1 b)")


def trained(cell, trees=BINARY, **settings):
    return rv.TreeClassifier(cell, dim=4, epochs=3, word_std=1.0, verbose=False, **settings).fit(trees, dev=trees)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(("cell", "trees"), [("treelstm", WIDE), ("childsum", HEADED), ("lstm", BINARY)])
def test_gates_are_those_of_the_paper(cell, trees):
    model = trained(cell, trees)
    forest, gates = rv.forget_gates(model, trees)
    assert forest == (rv.chains(trees) if cell == "lstm" else trees)
    network, parents = model.network_, forest.parents()
    w = {name: weight.numpy() for name, weight in network.cell.named_parameters().items()}
    ids = network.vocabulary.encode(forest)
    h, x = rv.fold(network.cell, forest, network.embedding, ids)[0].numpy(), network.embedding.numpy()[ids]
    assert np.isnan(gates[forest.roots]).all()
    for node in np.flatnonzero(parents >= 0):
        parent, family = parents[node], np.flatnonzero(parents == parents[node]).tolist()
        if cell == "treelstm":
            sums = (w["U"][:, : 4 * len(family)] @ h[family].ravel() + w["b"]).reshape(-1, 4)[2 + family.index(node)]
        else:
            sums = w["W_f"] @ x[parent] * (ids[parent] >= 0) + w["U_f"] @ h[node] + w["b_f"]
        np.testing.assert_allclose(gates[node], sigmoid(sums), atol=1e-5)

    svg, means = rv.plot_gates(trees, model).svg(), gates[parents >= 0].mean(1)
    assert [pill.text for pill in pills(svg)] == [f"{mean:.2f}" for mean in means]
    assert cards(svg)[0][1:3] == ["mean forget gate", f"{means[0]:.3f}"]


def test_gates_of_binarised_trees_with_fields_and_pooling():
    trees = HEADED.with_fields({"size": np.arange(HEADED.n_nodes, dtype=float)})
    for cell in ("childsum", "treelstm"):
        model = trained(cell, trees, pooling="mean")
        forest, gates = rv.forget_gates(model, trees)
        assert (forest.n_nodes > trees.n_nodes) == (cell == "treelstm")
        model.network_.pool = None
        np.testing.assert_array_equal(gates, rv.forget_gates(model, forest).gates)


def test_a_chain_reads_from_left_to_right():
    assert cards(rv.plot_gates(BINARY[0], trained("lstm")).svg())[-1] == ["a b c"]


def test_gates_need_a_tree_lstm():
    with pytest.raises(rv.InputError, match="treelstm, childsum or lstm, not TreeRNN"):
        rv.plot_gates(BINARY, trained("treernn"))
    assert rv.forget_gates(trained("treelstm"), []).gates.shape == (0, 4)


def test_similarity_of_any_models_vectors():
    model, (first, second) = trained("treernn"), BINARY
    words = model.transform(rv.parse_trees("(0 a) (0 b) (0 c)"))
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    distances = rv.node_similarity(model, [(first, second)])[0].distances
    np.testing.assert_allclose(distances[:3, :3], 1 - words @ words[[2, 0, 1]].T, atol=1e-5)
    picture = rv.plot_similarity((first, second), model)
    assert cards(picture.svg())[3 * 5 + 4] == ["row", "b c", "column", "c a b", "distance", f"{distances[3, 4]:.3f}"]
    *numbers, label = picture.text().splitlines()[1].split()
    assert label == "a" and np.allclose(list(map(float, numbers)), distances[0], atol=0.006)


def test_gates_and_similarity_take_texts():
    model, texts = trained("treelstm", parser="balanced", tokenizer="words"), ("a b c", "c a")
    trees = model.parse(texts)
    np.testing.assert_array_equal(rv.forget_gates(model, texts).gates, rv.forget_gates(model, trees).gates)
    expected = rv.node_similarity(model, [tuple(trees)])[0].distances
    for pairs in (texts, [texts], [(trees[0], texts[1])]):
        np.testing.assert_array_equal(rv.node_similarity(model, pairs)[0].distances, expected)


def test_a_paraphrase_detector_shows_its_own_distances():
    pairs = [(BINARY[0], BINARY[1]), (BINARY[0], BINARY[0])]
    model = rv.ParaphraseDetector(dim=4, epochs=1, autoencoder_epochs=1, distance="euclidean", verbose=False)
    expected = [f"{x:.3f}" for found in model.fit(pairs, [0, 1]).similarity(pairs) for x in found.distances.flat]
    assert [card[-1] for card in cards(rv.plot_similarity(pairs, model).svg())] == expected


def test_similarity_refuses():
    wide = rv.Tree(children=[rv.Tree(word="a")] * 300)
    with pytest.raises(rv.InputError, match="90,601 pairs of nodes are too many"):
        rv.plot_similarity((wide, wide), None)
    with pytest.raises(rv.InputError, match="gives each node of a tree a vector"):
        rv.plot_similarity(tuple(BINARY), trained("lstm"))


def test_curves():
    runs = {
        "a": [{"epoch": 1, "loss": 2.0, "seconds": 3}, {"epoch": 2, "loss": 1.0, "dev_f1": float("nan")}],
        "b": [{"epoch": 1, "loss": 3.0, "dev_f1": 0.5}],
    }
    picture = rv.plot_history(runs)
    assert cards(picture.svg()) == [["epoch 1", "a", "2", "b", "3"], ["epoch 2", "a", "1"], ["epoch 1", "b", "0.5"]]
    assert drawn_texts(picture.svg())[:9] == ["a", "b", "loss", "epoch", "1", "1.5", "2", "2.5", "3"]
    assert picture.text().split()[:5] == ["loss", "▅▁", "2", "→", "1"]


@pytest.mark.parametrize("losses", [[0.0, 0.0], [1e308, -1e308], [5e-324, 0.0], [1.0, 1.0 + 1e-15]])
def test_extreme_curves_stay_finite(losses):
    svg = rv.plot_history([{"loss": loss} for loss in losses]).svg()
    assert len(cards(svg)) == 2 and "nan" not in svg and "inf" not in svg


@pytest.mark.parametrize(
    ("run", "message"), [([], "no finished epoch"), ("m.st", "expected a"), (rv.TreeClassifier(), "not trained")]
)
def test_curves_refuse(run, message):
    with pytest.raises(rv.InputError, match=message):
        rv.plot_history(run)


def test_the_history_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, run = trained("treernn"), lambda *arguments: CliRunner().invoke(main, ["history", "m", *arguments])
    model.save("m")
    assert run().stdout == f"{rv.plot_history(model)}\n"
    assert run("--out", "c.svg").exit_code == 0
    assert "exists" in run("--out", "c.svg").stderr and "must end in" in run("--out", "c.png").stderr
    assert (tmp_path / "c.svg").read_text("utf-8") == rv.plot_history(model).svg()
    model.save("n")
    assert run("n", "--out", "c.svg", "--force").exit_code == 0
    assert drawn_texts((tmp_path / "c.svg").read_bytes())[:2] == ["m", "n"]
