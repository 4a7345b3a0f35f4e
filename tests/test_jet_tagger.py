"""JetTagger, on jets made by rule: with one prong or with two."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from jet_oracles import gated, random_jet, simple
from oracles import assert_matches, differentiate
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from strategies import seeds, strong_cell

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.training.scores.roc import roc_scores
from rvnn_core.trees.inputs.jet_trees import TOPOLOGIES

_rng = np.random.default_rng(0)
JETS = rv.Jets([random_jet(_rng, _rng.integers(4, 12), 1 + k % 2) for k in range(240)], ["QCD", "W"] * 120)
TRAIN, TEST = JETS[:160], JETS[160:]


def tagger(cell="simple", **options):
    usual = {"dim": 8, "epochs": 6, "batch_size": 16, "learning_rate": 0.01, "verbose": False}
    return rv.JetTagger(cell, **usual | options)


@pytest.mark.parametrize(("name", "equations"), [("simple", simple), ("gated", gated)])
@settings(max_examples=5)
@given(seed=seeds)
def test_gradients_with_an_input_on_every_node(name, equations, seed):
    rng, cell = np.random.default_rng(seed), strong_cell(name, 5, 3, seed=seed)
    trees = rv.cluster_jets([random_jet(rng, count) for count in (1, 6, 3)])
    x = rv.Parameter(rng.normal(size=(trees.n_nodes, 3)), np.float64)

    def oracle(weights):
        stack = []
        for arity, row in zip(trees.arity, weights["x"], strict=True):
            stack.append(equations(weights, row, [stack.pop() for _ in range(arity)][::-1]))
        return np.concatenate(stack)

    def run():
        return rv.fold(cell, trees, x, at="roots", runner="compiled")

    tensors = cell.named_parameters() | {"x": x}
    assert_matches(differentiate(run, tensors), oracle, tensors)
    assert rv.gradcheck(run, tensors, directions=1)


@pytest.mark.parametrize(
    ("cell", "topology"), [*(("simple", name) for name in TOPOLOGIES), ("gated", "kt"), ("treelstm", "kt")]
)
def test_it_learns_saves_and_loads(cell, topology, tmp_path):
    model = tagger(cell, topology=topology).fit(TRAIN, dev=TRAIN[:40])
    assert model.evaluate(TEST)["auc"] > 0.95
    assert next(name for name in model.history_[0] if name.startswith("dev_")) == "dev_auc"
    model.save(tmp_path / "model")
    for copy in (rv.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(TEST), model.predict_proba(TEST))


def test_batches_parts_and_single_jets_agree(monkeypatch):
    model = tagger().fit(list(TRAIN), TRAIN.labels)
    whole = model.predict_proba(TEST)
    np.testing.assert_allclose(model.predict_proba(TEST[3]), whole[3:4], atol=1e-6)
    np.testing.assert_allclose(model.predict_nodes(TEST)[3].probabilities[-1], whole[3], atol=1e-6)
    monkeypatch.setattr("rvnn_core.models.predictors.jets._PARTICLES_AT_ONCE", 10)
    np.testing.assert_allclose(model.predict_proba(TEST), whole, atol=1e-6)
    assert model.predict(TEST).tolist() == model.classes_[whole.argmax(1)].tolist()
    assert (model.transform(TEST).shape, model.predict_proba([]).shape) == ((80, 8), (0, 2))


def test_the_gpu_trains_as_the_cpu_does(gpu):
    models = (tagger("gated", epochs=1, device=device).fit(TRAIN[:32], dev=TEST[:8]) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(*(model.predict_proba(TEST[:8]) for model in models), atol=1e-4)


def test_a_setting_changed_after_training_waits_for_the_next_fit(tmp_path):
    model = tagger().fit(TRAIN)
    before = model.predict_proba(TEST)
    model.set_params(topology="asc-pt", align=False).save(tmp_path / "model")
    np.testing.assert_array_equal(rv.load(tmp_path / "model").predict_proba(TEST), before)
    np.testing.assert_array_equal(model.fit(TRAIN).predict_proba(TEST), clone(model).fit(TRAIN).predict_proba(TEST))
    assert not np.allclose(model.predict_proba(TEST), before)


def test_the_papers_features_and_cross_validation():
    model = tagger(fields="kinematics", scaling="robust")
    assert cross_val_score(model, JETS, JETS.labels.astype(str), cv=2, scoring="roc_auc").min() > 0.9
    assert model.fit(TRAIN).network_.cell.input_dim == 7


@pytest.mark.parametrize(("signal", "column"), [(None, 1), ("QCD", 0)])
def test_scores_are_for_the_signal_class(signal, column):
    y, weights = np.where(np.arange(80) % 7, TEST.labels, "W"), np.arange(80) % 3
    model = tagger(signal=signal, epochs=2).fit(TRAIN)
    expected = roc_scores(model.predict_proba(TEST)[:, column], y == model.classes_[column], weights)
    accuracy = np.average(model.predict(TEST) == y, weights=weights)
    assert model.evaluate(TEST, y, weights) == pytest.approx({"accuracy": accuracy, **expected})


def test_without_two_classes_there_is_only_accuracy():
    assert list(tagger(epochs=1).fit(TRAIN).evaluate(TEST[::2])) == ["accuracy"]
    y = np.arange(160) % 3
    assert list(tagger(epochs=1).fit(TRAIN, y, dev=TRAIN, dev_y=y).evaluate(TRAIN, y)) == ["accuracy"]


@settings(max_examples=20)
@given(seed=seeds)
def test_the_auc_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    scores, is_signal, weights = rng.integers(6, size=30), np.arange(30) < 12, rng.random(30)
    expected = roc_auc_score(is_signal, scores, sample_weight=weights)
    assert roc_scores(scores, is_signal, weights)["auc"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "rejection"),
    [([9, 1, 10, 8, 7, 0], 4), ([9, 1, 10, 11, 7, 0], 2), ([1] * 6, 2), ([9, 9, 0, 0, 0, 0], 4)],
)
def test_the_rejection(scores, rejection):
    assert roc_scores(np.array(scores), np.arange(6) < 2)["rejection_at_50"] == rejection


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: tagger(topology="cone").fit(TRAIN), "topology must be one of kt, cambridge"),
        (lambda: tagger(align="no").fit(TRAIN), "align must be True or False"),
        (lambda: tagger(signal="top").fit(TRAIN), "signal is 'top', which is none of the classes"),
        (lambda: tagger().fit([]), "the training set has no jets"),
        (lambda: tagger().fit("jets.npz"), "read_jets"),
        (lambda: tagger().fit(TRAIN, dev=list(TEST)), "the dev set has no labels"),
        (lambda: tagger().fit(TRAIN[:3], [0, 1]), "one entry for each of the 3 jets"),
        (lambda: tagger().fit(TRAIN[:3], [0, 1, None]), "jet 2: a label must be"),
        (lambda: tagger(epochs=1).fit(TRAIN).evaluate(TEST[:2], ["W", "Z"]), "jet 1 has the label 'Z'"),
        (lambda: tagger(epochs=1).fit(TRAIN).predict([*TEST, []]), "jet 80 has no particles"),
    ],
)
def test_refusals(use, message):
    with pytest.raises(rv.InputError, match=message):
        use()


def test_the_commands(tmp_path, monkeypatch):
    def run(command, *more, status=0):
        result = CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    monkeypatch.chdir(tmp_path)
    np.savez("jets.npz", momenta=JETS.momenta, offsets=JETS.offsets, label=JETS.labels.astype(str))
    run("train --task jets --train jets.npz --dev jets.npz --topology anti-kt --no-align --epochs 2 --out m")
    model = rv.load("m")
    assert (model.cell, model.clustering_) == ("gated", {"topology": "anti-kt", "align": False})
    assert json.loads(run("evaluate m jets.npz --json").stdout) == pytest.approx(model.evaluate(JETS))
    assert run("predict --model m --input jets.npz").stdout.split() == model.predict(JETS).tolist()
    answer = json.loads(run("predict --model m --json", json.dumps(JETS[1].tolist())).stdout)
    assert answer["probabilities"]["W"] == pytest.approx(model.predict_proba(JETS[1])[0, 1])
    assert "input 1) has no particles" in run("predict --model m --first-is-jet", "[[1, 0, 0, 1]]", status=1).stderr


def test_init_brings_its_cell_and_its_trees(tmp_path):
    (source := tagger(topology="desc-pt").fit(TRAIN)).save(tmp_path / "source")
    model = rv.JetTagger(init=tmp_path / "source", epochs=1, learning_rate=1e-12, verbose=False).fit(TRAIN)
    np.testing.assert_allclose(model.predict_proba(TEST), source.predict_proba(TEST), atol=1e-5)
    for change in ({"topology": "kt"}, {"align": False}, {"init": "sentiment"}):
        with pytest.raises(rv.InputError, match=r"in init it is|trained JetTagger"):
            rv.JetTagger(**{"init": source} | change).fit(TRAIN)


def test_jets_can_be_drawn():
    model = tagger().fit(TRAIN)
    assert str(rv.plot_trees(TEST[:1], model)).startswith(model.predict(TEST[:1])[0])
