"""The models on pairs of trees."""

import numpy as np
import pytest
from oracles import childsum, naive_fold

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.models.pairs.targets import Scale
from rvnn_core.training.loop import Loop
from rvnn_core.training.scores.correlation import pearson, spearman

TREES = treebank(60)
GAPS = [a.label - b.label for a, b in zip(TREES[:30], TREES[30:], strict=True)]
PAIRS = rv.TreePairs(
    TREES[:30], TREES[30:], scores=[5 - 0.9 * abs(gap) for gap in GAPS], labels=[str(np.sign(gap)) for gap in GAPS]
)
SMALL = {"dim": 6, "hidden": 5, "epochs": 1, "verbose": False}
both_models = pytest.mark.parametrize("kind", [rv.PairRegressor, rv.PairClassifier])


def test_a_score_is_shared_between_its_neighbours_and_comes_back():
    scale, pairs = Scale(0, 10, 3), rv.TreePairs(TREES[:4], TREES[:4], scores=[0, 1, 5, 10])
    assert np.allclose(scale.distributions(pairs), [[1, 0, 0], [0.8, 0.2, 0], [0, 1, 0], [0, 0, 1]])
    assert np.allclose(scale.answers(scale.distributions(pairs)), pairs.scores)


def test_correlations():
    a, b = np.array([1.0, 2, 2, 9]), np.array([1.0, 3, 2, 4])
    assert pearson(a, b) == pytest.approx(12 / np.sqrt(41 * 5))
    assert spearman(a, b) == pytest.approx(4.5 / np.sqrt(4.5 * 5))  # the ranks of a are 1, 2.5, 2.5, 4
    assert pearson(np.ones(4), b) == 0


def test_the_joint_loss_follows_the_equations_and_has_its_gradient(monkeypatch):
    tasks = []
    monkeypatch.setattr(Loop, "run", lambda loop, task: tasks.append(task) or setattr(loop, "steps", 1))
    cell = rv.ChildSumTreeLSTM(6, rng=0).astype(np.float64)
    settings = SMALL | {"activation": "tanh", "symmetric": False, "joint_weight": 0.5, "word_dropout": 0}
    network = rv.PairRegressor(cell, **settings).fit(PAIRS).network_
    (task,), group = tasks, np.array([7, 2, 11])
    (batch,) = task.batches([group])

    w = {name.removeprefix("cell."): np.array(weight) for name, weight in network.named_parameters().items()}
    w["table"] = w["embedding"][[network.vocabulary.row(word) for word in TREES.lexicon.words]]
    expected = []
    for pair in group:
        a, b = (naive_fold(childsum, w, TREES[k : k + 1])[-1, :6] for k in (pair, pair + 30))
        hidden = np.tanh(w["head.layers.W.0"] @ np.r_[a * b, abs(a - b), a - b] + w["head.layers.b.0"])
        p, q = (
            np.exp(z) / np.exp(z).sum() for z in np.split(w["head.layers.W.1"] @ hidden + w["head.layers.b.1"], [5])
        )
        floor, share = divmod(PAIRS.scores[pair], 1)
        kl = sum(t * np.log(t / p[k]) for k, t in ((int(floor) - 1, 1 - share), (int(floor), share)) if t)
        expected.append(kl - 0.5 * np.log(q[np.sign(GAPS[pair]) + 1]))
    assert np.allclose(task.losses(batch), expected)
    assert rv.gradcheck(lambda: task.losses(batch), network.named_parameters())


@both_models
def test_it_learns_and_survives_saving(kind, tmp_path):
    model = kind(dim=16, epochs=60, patience=60, learning_rate=0.02, joint_weight=0.5, verbose=False)
    assert model.fit(PAIRS, dev=PAIRS).score(PAIRS) > 0.9
    model.save(tmp_path / "model")
    loaded = rv.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.predict(list(PAIRS)) == model.predict(PAIRS)).all()
    assert model.predict([]).shape == (0,) and model.transform(TREES).shape == (60, 16)


@both_models
def test_only_the_classifier_minds_the_order(kind):
    model = kind(**SMALL).fit(PAIRS)
    swapped = model.predict_proba(rv.TreePairs(PAIRS.second, PAIRS.first))
    assert np.allclose(model.predict_proba(PAIRS), swapped) == (kind is rv.PairRegressor)


@pytest.mark.parametrize("cell", rv.CELLS)
def test_any_cell_gives_a_pair_the_same_score_alone(cell):
    model = rv.PairRegressor(cell, **SMALL).fit(PAIRS)
    assert model.predict(PAIRS[[4]]) == pytest.approx(model.predict(PAIRS)[4], abs=1e-5)


def test_the_gpu_agrees(gpu):
    models = [rv.PairClassifier(**SMALL, joint_weight=1, device=name).fit(PAIRS[:8]) for name in ("cpu", "cuda")]
    assert np.allclose(*(model.predict_proba(PAIRS[:8]) for model in models), atol=1e-4)


def test_with_equal_dev_scores_the_least_error_picks_the_epoch():
    model = rv.PairRegressor(**SMALL | {"epochs": 4}).fit(PAIRS, dev=PAIRS[:2], dev_y=[3, 3])
    assert model.evaluate(PAIRS[:2], [3, 3]) == {"mse": min(epoch["dev_mse"] for epoch in model.history_)}


WIDE = rv.Tree.parse("(-1 (-1 a) (-1 b) (-1 c))")


@pytest.mark.parametrize(
    ("settings", "pairs", "y", "message"),
    [
        ({}, PAIRS[:2], [3, 5.5], "pair 1: the score 5.5 is outside the range 1 to 5"),
        ({}, PAIRS[:2], [3, np.nan], "pair 1: the score nan"),
        ({}, PAIRS[:2], ["3", 3], "pair 0: the score must be a number"),
        ({}, PAIRS[:2], [3], "1 scores for 2 pairs"),
        ({}, list(PAIRS), None, "have no scores"),
        ({}, TREES, None, "pair 0 is Tree"),
        ({}, [], None, "no pairs"),
        ({"max_score": 1}, PAIRS, None, "min_score must be"),
        ({"score_points": 1}, PAIRS, None, "score_points must be"),
        ({"joint_weight": -1}, PAIRS, None, "joint_weight must be"),
        ({"joint_weight": 1}, list(PAIRS), PAIRS.scores, "have no labels"),
    ],
)
def test_bad_input_is_named(settings, pairs, y, message):
    with pytest.raises(rv.InputError, match=message):
        rv.PairRegressor(**SMALL | settings).fit(pairs, y)


def test_bad_labels_are_named():
    model = rv.PairClassifier(**SMALL)
    with pytest.raises(rv.InputError, match="one class"):
        model.fit(PAIRS[:2], ["a", "a"])
    with pytest.raises(rv.InputError, match="pair 1 has the label 'c'"):
        model.fit(PAIRS[:2], ["a", "b"], dev=PAIRS[:2], dev_y=["a", "c"])
