"""Fields, regression, several labels, weights and pooling."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn import metrics
from strategies import any_forests, normal, seeds

import rvnn_core as rv
from rvnn_core.models.encoding.features import Features
from rvnn_core.models.encoding.scaling import Scaler
from rvnn_core.models.predictors import heads


def plans(count, seed=0):
    """A tree's target is the sum of its scans' sizes, doubled for a slow scan."""
    rng = np.random.default_rng(seed)

    def scan():
        return {
            "word": "scan",
            "size": rng.uniform(100, 900),
            "speed": rng.choice(["slow", "fast"]),
            "v": rng.random(3),
        }

    trees = [{"word": "join", "children": [scan() for _ in range(rng.integers(1, 4))]} for _ in range(count)]
    totals = [sum(c["size"] * (1 + (c["speed"] == "slow")) for c in tree["children"]) for tree in trees]
    return rv.from_nested(trees), np.array(totals)


TRAIN, Y = plans(300)
TEST, TEST_Y = plans(60, 1)


def regressor(cell="childsum", **chosen):
    return rv.TreeRegressor(cell, **{"dim": 16, "epochs": 15, "learning_rate": 0.01, "verbose": False} | chosen)


def classifier(**chosen):
    return rv.TreeClassifier("childsum", **{"dim": 16, "epochs": 25, "learning_rate": 0.01, "verbose": False} | chosen)


@pytest.mark.parametrize("cell", ["childsum", "treelstm", "mvrnn", "lstm"])
def test_regression_reads_fields_and_survives_saving(cell, tmp_path):
    model = regressor(cell).fit(TRAIN, Y, dev=TRAIN[:50], dev_y=Y[:50])
    assert model.score(TEST, TEST_Y) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(rv.load(tmp_path / "m").predict(TEST), model.predict(TEST))
    np.testing.assert_allclose(model.predict(TEST[3]), model.predict(TEST)[3:4], 1e-4)


@pytest.mark.parametrize("chosen", [{}, {"target_scaling": "log", "loss": "absolute"}])
def test_several_outputs_in_any_units(chosen):
    model = regressor(**chosen).fit(TRAIN, np.column_stack([Y * 1e9, Y * 1e-9]))
    wanted, weights = np.column_stack([TEST_Y * 1e9, TEST_Y * 1e-9]), np.arange(60) % 3
    predicted, scores = model.predict(TEST), model.evaluate(TEST, wanted, weights)
    assert metrics.r2_score(wanted, predicted, multioutput="raw_values").min() > 0.85
    for name, oracle in (
        ("r2", metrics.r2_score),
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
    ):
        assert scores[f"root_{name}"] == pytest.approx(oracle(wanted, predicted, sample_weight=weights))
    q_errors = np.maximum(predicted / wanted, wanted / predicted)
    assert model.evaluate(TEST, wanted)["root_median_q_error"] == pytest.approx(np.median(q_errors, 0).mean())


def test_regression_on_some_nodes():
    sizes = TRAIN.fields["size"][TRAIN.node_order()].tolist()
    model = regressor("rntn", fields="size").fit(TRAIN.with_labels(sizes))
    values = model.predict_nodes(TRAIN[0])[0].values
    np.testing.assert_allclose(values[1:], sizes[1 : len(values)], atol=50)
    assert list(model.evaluate(TRAIN.with_labels(sizes))) == ["node_r2", "node_mse", "node_mae", "node_median_q_error"]


def test_unseen_values_work_and_wrong_fields_are_named():
    model = regressor(epochs=1).fit(TRAIN, Y)
    odd = [{"word": "scan", "size": 500, "speed": speed, "other": 1} for speed in ("new", "newer", "slow")]
    first, second, known = model.predict(rv.from_nested(odd))
    assert first == second != known
    assert np.isfinite(model.predict(rv.from_nested([{"size": 1e300}])))
    with pytest.raises(rv.InputError, match="node 0: the field 'size' is text, but in training it was a number"):
        model.predict(rv.from_nested([{"size": "big"}]))
    with pytest.raises(rv.InputError, match="no training node has the field 'sise'"):
        regressor(fields=["sise"]).fit(TRAIN, Y)
    always = regressor(epochs=1).fit(rv.from_nested([{"size": 1}, {"size": 2}]), [1, 2])
    with pytest.raises(rv.InputError, match="tree 0, node 0 lacks the field 'size'"):
        always.predict(rv.Tree(None, "word"))


def test_trees_with_only_categories_are_read():
    trees = rv.Forest([rv.Tree(category=name) for name in "abab"])
    assert classifier().fit(trees, [0, 1, 0, 1]).predict(trees).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, np.nan], r"y\[1\] must be a finite"), ([[1, 2], [1]], r"y\[1\] must be 2 finite"), (None, "has no labels")],
)
def test_bad_targets_are_named(y, message):
    with pytest.raises(rv.InputError, match=message):
        regressor().fit(TRAIN[:2], y)


@pytest.mark.parametrize("kind", ["standard", "robust", "log", "none"])
def test_scalers_invert(kind):
    values = np.column_stack([normal(50) * 100, np.full(50, 7.0), np.zeros(50)])
    scaler = Scaler.described(Scaler.fitted(values, kind).describe())
    np.testing.assert_allclose(scaler.unscale(scaler.scale(values)), values, atol=1e-9)


def test_only_a_long_tail_gets_a_logarithm():
    values = normal(500, 1)
    for column in values * 1e200, np.exp(3 * values):
        assert abs(Scaler.fitted(column, "auto").scale(column) - values).mean() < 0.05


def test_several_labels_as_sets_or_rows(tmp_path):
    sets = [{"slow"} & {c.fields["speed"] for c in t.children} | ({"wide"} if t.n_nodes > 2 else set()) for t in TRAIN]
    rows = [[int(name in own) for name in ("slow", "wide")] for own in sets]
    by_sets, by_rows = (classifier().fit(TRAIN, y, dev=TRAIN[:30], dev_y=y[:30]) for y in (sets, rows))
    by_sets.save(tmp_path / "m")
    assert rv.load(tmp_path / "m").predict(TRAIN).tolist() == sets
    assert by_rows.predict(TRAIN).tolist() == rows
    scores, predicted = by_rows.evaluate(TRAIN, rows[::-1]), by_rows.predict(TRAIN)
    assert scores["root_accuracy"] == pytest.approx(metrics.accuracy_score(rows[::-1], predicted))
    for average in "micro", "macro":
        assert scores[f"root_{average}_f1"] == pytest.approx(metrics.f1_score(rows[::-1], predicted, average=average))
    with pytest.raises(rv.InputError, match="tree 1 has the label 'new', which training never saw"):
        by_sets.evaluate(TRAIN[:2], [set(), {"new"}])


def test_fractions_are_classes_until_there_are_too_many():
    model = classifier(epochs=1).fit(TRAIN[:4], [0.5, 1, 1.0, 0.5])
    assert model.classes_.tolist() == [0.5, 1] and model.score(TRAIN[:2], model.predict(TRAIN[:2])) == 1
    with pytest.raises(rv.InputError, match="use TreeRegressor"):
        classifier().fit(TRAIN, Y)


@pytest.mark.parametrize(
    ("chosen", "weights", "share"),
    [
        ({}, None, 0.25),
        ({"class_weight": "balanced"}, None, 0.5),
        ({"class_weight": {1: 9}}, None, 0.75),
        ({}, [1, 1, 0, 8], 0.8),
    ],
)
def test_weights_move_the_best_answer(chosen, weights, share):
    same = rv.from_nested(["w"] * 4)
    model = classifier(epochs=300, dropout=0, word_dropout=0, learning_rate=0.1, **chosen)
    assert model.fit(same, [0, 0, 0, 1], sample_weight=weights).predict_proba(same)[0, 1] == pytest.approx(
        share, abs=0.01
    )


def test_weights_in_regression():
    same = rv.from_nested(["w"] * 2)
    model = regressor(epochs=300, decay=0.99).fit(same, [0, 10], sample_weight=[1, 4])
    assert model.predict(same)[0] == pytest.approx(8, abs=0.1)
    with pytest.raises(rv.InputError, match=r"sample_weight\[1\] is -1"):
        model.fit(same, [0, 10], sample_weight=[1, -1])


@pytest.mark.parametrize(("pooling", "reduce"), [("mean", np.mean), ("max", np.max)])
def test_pooling_is_over_the_users_own_nodes(pooling, reduce):
    model = regressor("treernn", epochs=1, pooling=pooling).fit(TRAIN, Y)
    pooled, network = model.transform(TEST), model.network_
    network.pool, network.output = None, network.cell.output
    np.testing.assert_allclose(pooled, [reduce(nodes, 0) for nodes in model.transform_nodes(TEST)], atol=1e-6)


ORACLES = {
    heads.SigmoidHead: lambda z, t: np.logaddexp(0, z) - t * z,
    heads.SquaredErrorHead: lambda z, t: (z - t) ** 2,
    heads.AbsoluteErrorHead: lambda z, t: abs(z - t),
    heads.SoftmaxHead: lambda z, t: t * (np.log(np.exp(z).sum(1, keepdims=True)) - z),
}


@pytest.mark.parametrize("pooling", ["root", "mean", "max"])
@pytest.mark.parametrize("kind", ORACLES)
@settings(max_examples=2)
@given(any_forests, seeds)
def test_losses_and_their_gradients(kind, pooling, forest, seed):
    nodes = forest.n_nodes
    forest = forest.with_fields({"x": normal(nodes, seed=seed), "kind": [str(n % 2) for n in range(nodes)]})
    model = regressor("treernn", dim=3, word_dim=2, hidden=0, pooling=pooling)
    network, rng = model._network(model._start(forest, None, None, None))
    head = network.head = kind(network, 2, rng)
    network.astype(np.float64)
    trees, targets = network.checked(forest), abs(normal(len(forest), 3, seed=seed))

    def losses():
        return network.fold(trees, head.weighted_loss, "roots", targets)

    expected = ORACLES[kind](network.infer(trees, head.logits, "roots"), targets[:, :2]).sum(1) * targets[:, 2]
    np.testing.assert_allclose(losses().numpy(), expected)
    assert rv.gradcheck(losses, {name: w for name, w in network.named_parameters().items() if w.size})


def test_one_column_of_text_is_not_taken_for_sets_of_labels():
    with pytest.raises(rv.InputError, match="flat list of labels"):
        classifier().fit(TRAIN[:2], np.array([["fast"], ["slow"]]))


def test_a_training_tree_may_have_no_input_at_all():
    trees = rv.from_nested([{"size": 1}, {"size": 2}, {}])
    assert regressor(epochs=200).fit(trees, [1, 2, 9]).predict(trees) == pytest.approx([1, 2, 9], abs=0.5)


def test_wide_vectors_are_scaled_and_compared_in_blocks():
    values = np.random.default_rng(0).random((8000, 768), np.float32)
    forest = rv.from_parents([[-1]] * len(values)).with_fields({"v": values})
    features = Features.fitted(forest, None, "auto", np.random.default_rng(0))
    tracemalloc.start()
    numbers = features.encode(forest, np.dtype(np.float32)).numbers
    values[-1, -1] += 1
    assert forest == forest[:]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * values.nbytes
    assert forest != forest.with_fields({"v": values})
    assert np.allclose(numbers, features.columns[0].scaler.scale(forest.fields["v"].values), atol=1e-6)
