"""TreeClassifier: what it learns, what it must not see, and how training ends."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from devices import model_scope
from hooks import before_step

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.models.base.recipes import SETTINGS
from rvnn_core.training.scores import metrics

TREES = treebank(260)
TRAIN, DEV = TREES[:200], TREES[200:]  # 8 steps an epoch


def classifier(cell="rntn", **settings):
    return rv.TreeClassifier(cell, **{"dim": 8, "epochs": 2, "batch_size": 25, "verbose": False} | settings)


def weights(model):
    return {name: weight.data.tobytes() for name, weight in model.network_.named_parameters().items()}


def word_vector(model, word):
    return model.network_.embedding.data[model.network_.vocabulary.row(word)]


def interrupt(loop):
    raise KeyboardInterrupt


def poison(loop):
    [*loop.parameters.values()][-1].data[...] = np.nan


def script_dev_scores(monkeypatch, *scores):
    remaining = iter(scores)
    monkeypatch.setattr(rv.TreeClassifier, "_scores", lambda *_: {"root_accuracy": next(remaining)})


@pytest.fixture(scope=model_scope)
def model():
    return classifier().fit(TRAIN)


@pytest.mark.parametrize("cell", rv.CELLS)
def test_each_cell_learns_and_batches_agree_with_single_trees(cell):
    model = classifier(cell, dim=12, epochs=20, learning_rate=0.1, dropout=0.0).fit(TRAIN)
    assert model.evaluate(DEV)["node_accuracy"] > 0.8
    single = np.concatenate([model.predict_proba(tree) for tree in DEV])
    np.testing.assert_allclose(model.predict_proba(DEV), single, atol=1e-5)


def test_the_ways_to_predict_agree(model):
    probabilities, nodes = model.predict_proba(DEV), model.predict_nodes(DEV)
    assert model.predict(DEV).tolist() == model.classes_[probabilities.argmax(1)].tolist()
    np.testing.assert_allclose([tree.probabilities[-1] for tree in nodes], probabilities, atol=1e-6)
    assert [tree.spans[-1].tolist() for tree in nodes] == [[0, len(tree.words)] for tree in DEV]
    assert model.score(DEV) == np.mean(model.predict(DEV) == [tree.label for tree in DEV])
    assert model.transform(DEV).shape == (len(DEV), 8)


def test_a_large_forest_is_predicted_in_parts(model):
    many = DEV[np.arange(3000) % len(DEV)]
    np.testing.assert_allclose(model.predict_proba(many), np.tile(model.predict_proba(DEV), (50, 1)), atol=1e-5)
    assert len(model.predict_nodes([*many, rv.Tree.parse("(1 (1 a) (1 b) (1 c))")])[3000].labels) == 4


def test_a_huge_tree_is_refused(model):
    huge = rv.Forest.from_arrays([0, 2_000_001], np.sign(np.arange(2_000_001)), np.full(2_000_001, -1), ())
    with pytest.raises(rv.InputError, match=r"tree 1, .* 2,000,001 nodes; a model takes up to 2,000,000"):
        model.predict([DEV[0], *huge])


def test_no_trees_give_no_predictions(model):
    assert (model.predict([]).shape, model.predict_proba([]).shape, model.predict_nodes([])) == ((0,), (0, 5), [])


def test_the_vocabulary_comes_from_the_training_trees_alone():
    trees = rv.parse_trees("(0 bad) (1 good) (1 secret)")  # slices share one lexicon
    assert set(classifier().fit(trees[:2], dev=trees[2:]).network_.vocabulary.words) == {"bad", "good"}


def test_unseen_words_keep_their_pretrained_vectors_up_to_the_cap(tmp_path, capsys):
    vectors = rv.Vectors(["good", "splendid", "(", "beyond"], np.arange(24).reshape(4, 6) / 24)
    model = classifier(vectors=vectors, max_vectors=2, verbose=True).fit(TRAIN)
    assert "vectors cover 1 of" in capsys.readouterr().err
    model.save(tmp_path / "m")
    for each in (model, rv.load(tmp_path / "m")):
        assert (word_vector(each, "splendid") == vectors["splendid"]).all()
        assert (word_vector(each, "-LRB-") == vectors["("]).all()
        assert (word_vector(each, "beyond") == word_vector(each, "nowhere")).all()
        assert (word_vector(each, "good") != vectors["good"]).any()


def test_the_unknown_vector_learns_from_rare_words():
    trees = rv.parse_trees("(0 common) " * 100 + " ".join(f"(1 rare{n})" for n in range(50)))
    model = classifier(epochs=30, word_dropout=1.0, learning_rate=0.1).fit(trees)
    assert model.predict_proba(rv.Tree(word="unheard"))[0, 1] > 0.8


def test_labels_are_not_features(model):
    assert (model.predict_proba(DEV) == model.predict_proba(DEV.with_root_labels(["x"] * len(DEV)))).all()


def test_y_replaces_every_label():
    y = ["yes", "no"]
    labelled = classifier().fit(rv.parse_trees("(1 (2 a) (3 b)) (4 (0 b) (1 c))"), y)
    bare = classifier().fit(rv.parse_trees("((-1 a) (-1 b)) ((-1 b) (-1 c))"), y)
    assert labelled.classes_.tolist() == ["no", "yes"]
    assert weights(labelled) == weights(bare)


def test_a_label_unseen_in_training_is_named(model):
    strange = rv.parse_trees("(1 good) (7 bad)")
    with pytest.raises(rv.InputError, match=r"tree 1.* label 7, which training never saw"):
        model.evaluate(strange)
    with pytest.raises(rv.InputError, match=r"dev set.* label 7"):
        classifier().fit(TRAIN, dev=strange)


def test_binary_accuracy_sums_each_side_and_skips_neutral():
    probabilities = np.tile([0.0, 0.3, 0.3, 0.2, 0.2], (5, 1))  # positive, though the likeliest class is not
    assert metrics.binary_sentiment_accuracy(probabilities, np.array([3, 4, 1, 2, -1])) == 2 / 3


def test_the_seed_decides_the_weights():
    first, again, other = (
        weights(classifier(random_state=seed, dropout=0.3, input_dropout=0.2).fit(TRAIN)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_rate_of_zero_freezes_one_weight():
    short, long = (weights(classifier(epochs=n, learning_rates={"cell.V": 0}).fit(TRAIN)) for n in (1, 2))
    assert [name for name in short if short[name] == long[name]] == ["cell.V"]


def test_training_stops_early_and_restores_the_best_epoch(model, monkeypatch):
    script_dev_scores(monkeypatch, 0.1, 0.5, 0.5, 0.2, 0.9)
    stopped = classifier(epochs=10, patience=2).fit(TRAIN, dev=DEV)
    assert len(stopped.history_) == 4
    assert weights(stopped) == weights(model)
    assert (stopped.predict_proba(DEV) == model.predict_proba(DEV)).all()


@pytest.mark.parametrize(("action", "error"), [(interrupt, KeyboardInterrupt), (poison, rv.DivergenceError)])
def test_a_broken_off_run_keeps_the_best_epoch(model, monkeypatch, action, error):
    script_dev_scores(monkeypatch, 0.1, 0.5, 0.2)
    before_step(monkeypatch, 27, action)
    stopped = classifier(epochs=10)
    with pytest.raises(error):
        stopped.fit(TRAIN, dev=DEV)
    assert weights(stopped) == weights(model)


def test_divergence_without_dev_keeps_the_last_finished_epoch(model, monkeypatch):
    before_step(monkeypatch, 19, poison)
    stopped = classifier(epochs=3)
    with pytest.raises(rv.DivergenceError, match=r"diverged in epoch 3.*from epoch 2"):
        stopped.fit(TRAIN)
    assert weights(stopped) == weights(model)


def test_a_huge_rate_diverges_and_leaves_finite_weights():
    model = classifier(optimizer="sgd", learning_rate=1e30)
    with pytest.raises(rv.DivergenceError, match="Lower the learning rate"):
        model.fit(TRAIN)
    assert np.isfinite(model.predict_proba(DEV)).all()


def test_ctrl_c_before_the_first_step_changes_nothing(model, monkeypatch):
    before_step(monkeypatch, 0, interrupt)
    fresh, trained = classifier(), copy.deepcopy(model)
    for each in (fresh, trained):
        with pytest.raises(KeyboardInterrupt):
            each.fit(DEV)
    assert weights(trained) == weights(model)
    with pytest.raises(rv.InputError, match="not trained yet"):
        fresh.predict(DEV)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_predicts_alike_and_shares_nothing(model, duplicate):
    expected, twin = model.predict_proba(DEV), duplicate(model)
    assert (twin.predict_proba(DEV) == expected).all()
    twin.network_.cell.W.data[...] = 0
    assert (twin.predict_proba(DEV) != expected).any()
    assert (model.predict_proba(DEV) == expected).all()


def test_a_chain_100_000_deep_trains():
    chain = rv.parse_trees("(1 (0 a) " * 100_000 + "(1 b)" + ")" * 100_000)
    model = classifier(epochs=1).fit(chain)
    assert np.isfinite(model.predict_nodes(chain)[0].probabilities).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "rntm"}, "cell must be one of"),
        ({"dim": 0}, "dim must be"),
        ({"batch_size": 2.5}, "batch_size must be"),
        ({"epochs": "3"}, "epochs must be"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
        ({"learning_rate": 0, "word_learning_rate": 0}, "nothing to train"),
        ({"learning_rates": {"V": 0.1}}, "the weights are .*cell.V"),
        ({"learning_rates": {"cell.V": -1}}, "rate of cell.V"),
        ({"learning_rates": 0.1}, "must be a dict"),
        ({"dropout": 1}, "dropout must be"),
        ({"clip": 0}, "clip must be"),
        ({"optimizer": "lbfgs"}, "optimizer must be one of"),
        ({"device": "tpu"}, "device must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"cell": rv.RNTN(4)}, "disagree on dim"),
        ({"vectors": rv.Vectors(["a"], [[1, 2]]), "word_dim": 3}, "disagree on word_dim"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(rv.InputError, match=message):
        classifier(**settings).fit(TRAIN)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"trees": []}, "no trees"),
        ({"trees": ["not good"]}, "not a Tree"),
        ({"trees": rv.parse_trees("(1 a) (1 b)")}, "one class"),
        ({"trees": rv.parse_trees("(-1 a)")}, "no labels"),
        ({"trees": TRAIN, "y": [0, 1]}, "200"),
        ({"trees": TRAIN, "dev_y": [0, 1]}, "there is no dev"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(rv.InputError, match=message):
        classifier().fit(**data)


def test_settings_follow_scikit_learn():
    model = rv.TreeClassifier().set_params(dim=4)
    assert repr(rv.TreeClassifier(**model.get_params())) == "TreeClassifier(dim=4)"
    assert set(SETTINGS) <= inspect.signature(rv.TreeClassifier).parameters.keys()
    with pytest.raises(rv.InputError, match="no setting 'size'"):
        model.set_params(size=4)


def test_roots_without_a_label_are_counted_aloud(capsys):
    classifier(verbose=True).fit(rv.parse_trees("(-1 bad) (0 fair) (1 good)"))
    assert "1 of 3 training trees have no label at the root" in capsys.readouterr().err
    classifier(verbose=True).fit(TRAIN[:5])
    assert "no label" not in capsys.readouterr().err
