"""Every estimator inside scikit-learn's tools."""

import copy
import pickle

import numpy as np
import pytest
from estimators import CASES, TREES, TWO_CLASSES, assert_same_answers, each_kind, trained
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

import rvnn_core as rv
from rvnn_core.models.base.estimator import Estimator

HALVES = KFold(2)
each_container = pytest.mark.parametrize("container", [lambda inputs: inputs, list], ids=["own", "list"])


def scores_by_hand(case, **settings):
    def half(rows):
        return case.inputs[rows], None if case.y is None else case.y[rows]

    first, second = half(slice(len(case.inputs) // 2)), half(slice(len(case.inputs) // 2, None))
    return [case.new(**settings).fit(*train).score(*test) for train, test in [(second, first), (first, second)]]


def test_no_estimator_is_left_out():
    exported = [getattr(rv, name) for name in rv.__all__]
    assert {kind.__name__ for kind in exported if isinstance(kind, type) and issubclass(kind, Estimator)} == set(CASES)


@each_kind
def test_a_clone_is_untrained_and_trains_to_the_same_model(name):
    model, case = trained(name)[0], CASES[name]
    fresh = clone(model)
    check_is_fitted(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert fresh.get_params() == model.get_params() == case.new().get_params()
    assert_same_answers(name, fresh.fit(case.inputs, case.y))


@each_kind
def test_scikit_learn_knows_classifiers_from_regressors(name):
    model = trained(name)[0]
    assert is_regressor(model) == name.endswith("Regressor")
    assert is_classifier(model) == name.endswith(("Classifier", "Detector", "Tagger"))


@each_kind
def test_pickles_and_copies_answer_the_same(name):
    model = trained(name)[0]
    assert_same_answers(name, pickle.loads(pickle.dumps(model)))
    assert_same_answers(name, copy.deepcopy(model))


@each_kind
@each_container
def test_as_the_last_step_of_a_pipeline(name, container):
    case = CASES[name]
    pipeline = make_pipeline(FunctionTransformer(container), case.new()).fit(case.inputs, case.y)
    assert_same_answers(name, pipeline if hasattr(pipeline, case.method) else pipeline[-1])
    assert pipeline.score(case.inputs, case.y) == trained(name)[0].score(case.inputs, case.y)


@pytest.mark.parametrize("name", ["TreeClassifier", "TreeAutoencoder", "ParaphraseDetector"])
def test_as_a_transformer_before_another_model(name):
    case = CASES[name]
    pipeline = make_pipeline(case.new(), LogisticRegression()).fit(case.inputs, TWO_CLASSES)
    vectors = trained(name)[0].transform(case.inputs)
    expected = LogisticRegression().fit(vectors, TWO_CLASSES).predict_proba(vectors)
    np.testing.assert_array_equal(pipeline.predict_proba(case.inputs), expected)


@each_kind
@each_container
def test_cross_validation(name, container):
    case = CASES[name]
    scores = cross_val_score(case.new(), container(case.inputs), case.y, cv=HALVES, error_score="raise")
    assert scores.tolist() == pytest.approx(scores_by_hand(case))


@each_kind
@each_container
@pytest.mark.cpu_kernels
def test_a_grid_search_in_two_processes(name, container):
    case, widths = CASES[name], [4, 6]
    expected = [np.mean(scores_by_hand(case, dim=dim)) for dim in widths]
    search = GridSearchCV(case.new(), {"dim": widths}, cv=HALVES, n_jobs=2, error_score="raise")
    search.fit(container(case.inputs), case.y)
    assert search.cv_results_["mean_test_score"].tolist() == pytest.approx(expected, abs=1e-4)
    assert search.score(case.inputs, case.y) == search.best_estimator_.score(case.inputs, case.y)


def test_named_scorers_and_held_out_probabilities():
    model, y = CASES["TreeClassifier"].new(), np.array(["no", "yes"] * 6)
    chances = cross_val_predict(model, TREES, y, cv=2, method="predict_proba")
    losses = cross_val_score(model, TREES, y, cv=2, scoring="neg_log_loss", error_score="raise")
    assert losses.mean() == pytest.approx(np.log(chances[np.arange(12), TWO_CLASSES]).mean(), 1e-5)


def test_labels_on_the_trees_need_no_y():
    trees, model = rv.parse_trees("(0 (0 bad) (1 film))  (1 (1 good) (1 film))" * 4), rv.TreeClassifier(verbose=False)
    assert cross_val_score(model, trees, cv=2, error_score="raise").tolist() == [1, 1]


@pytest.mark.cpu_kernels
def test_a_cell_defined_on_the_spot_reaches_other_processes():
    class Local(rv.TreeRNN):
        def leaf(self, x):
            return rv.sigmoid(x)

    grid = {"cell": [Local, Local(4, rng=0), "rntn"]}
    parallel, serial = (
        GridSearchCV(CASES["TreeClassifier"].new(), grid, scoring="neg_log_loss", cv=2, n_jobs=jobs, refit=False)
        .fit(TREES, TWO_CLASSES)
        .cv_results_["mean_test_score"]
        for jobs in (2, 1)
    )
    assert len(set(serial)) == 3 and parallel == pytest.approx(serial, 1e-4)
