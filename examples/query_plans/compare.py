"""The network against the planner's own cost, cross-validated over query templates. Needs scikit-learn.

Each fold fits the calibrations, and chooses the network's settings, on its training templates alone.
"""

from collections import defaultdict

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from train import plans, q_errors, records, templates, times

import rvnn_core as rv

GRID = {"loss": ["squared", "absolute"], "dim": [16, 64]}
log_costs, log_times = np.log([[record["plan"]["Total Cost"]] for record in records]), np.log(times)


def calibrated_costs(train, test):
    """Three maps from the cost to a time. The first two minimise the absolute error of its logarithm."""
    x, y = log_costs[train], log_times[train]
    logs = {
        "cost times a constant": log_costs[test, 0] + np.median(y - x[:, 0]),
        "cost to a power": QuantileRegressor(alpha=0).fit(x, y).predict(log_costs[test]),
        "any rising function of cost": IsotonicRegression(out_of_bounds="clip").fit(x, y).predict(log_costs[test]),
    }
    return {name: np.exp(values) for name, values in logs.items()}


def networks(train, test):
    model = rv.TreeRegressor(target_scaling="log", verbose=False)
    scorer = make_scorer(lambda measured, predicted: -np.median(q_errors(predicted, measured)))
    search = GridSearchCV(model, GRID, scoring=scorer, cv=GroupKFold(3))
    search.fit(plans[train], times[train], groups=templates[train])
    return {
        "TreeRegressor, defaults": model.fit(plans[train], times[train]).predict(plans[test]),
        "TreeRegressor, tuned in each fold": search.predict(plans[test]),
    }


if __name__ == "__main__":
    errors = defaultdict(lambda: np.empty(len(times)))
    folds = list(GroupKFold(6).split(times, groups=templates))
    for train, test in folds:
        for name, predicted in (calibrated_costs(train, test) | networks(train, test)).items():
            errors[name][test] = q_errors(predicted, times[test])
    print(f"{'q-error':34} median    90%    99%   median of each fold")
    for name, found in errors.items():
        overall = " ".join(f"{value:6.2f}" for value in np.percentile(found, [50, 90, 99]))
        print(f"{name:34} {overall}  ", *(f"{np.median(found[test]):.2f}" for _, test in folds))
