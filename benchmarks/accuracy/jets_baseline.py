"""Boosted trees on each jet's mass, pT, multiplicity and N-subjettiness (Thaler and Van Tilburg, 2011)."""

from itertools import pairwise, product
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import rvnn_core as rv

AXES, EXPONENTS = 4, np.array([0.5, 1.0, 2.0])
GRID = {"max_leaf_nodes": (8, 24, 64), "min_samples_leaf": (20, 100), "max_features": (0.3, 1.0)}


def observables(jets: rv.Jets) -> np.ndarray:
    """For each jet: mass, pT, multiplicity, τ_1 to τ_4 for three angular exponents, and each τ_N+1 / τ_N."""
    trees = rv.cluster_jets(jets, "kt")
    px, py, pz, energy = trees.fields["momentum"].values.T
    pt, y, phi = np.hypot(px, py), np.arctanh(pz / energy), np.arctan2(py, px)

    def separation(a: Any, b: Any) -> np.ndarray:
        return np.hypot(y[a] - y[b], (phi[a] - phi[b] + np.pi) % (2 * np.pi) - np.pi)

    # In post-order, a node's second child comes just before it.
    parents, nodes = trees.parents(), np.arange(trees.n_nodes)
    first = np.flatnonzero((parents >= 0) & (parents != nodes + 1))
    left, scale = nodes.copy(), np.full(trees.n_nodes, -1.0)
    left[parents[first]] = first
    scale[parents[first]] = pt[parents[first] - 1] * separation(first, parents[first] - 1)

    leaves, roots = np.flatnonzero(trees.arity == 0), trees.roots
    axes, counts, taus = roots[:, None].copy(), np.diff(jets.offsets), []
    for _ in range(AXES):
        nearest = separation(leaves[:, None], axes.repeat(counts, 0)).min(1)
        sums = np.add.reduceat(pt[leaves, None] * nearest[:, None] ** EXPONENTS, jets.offsets[:-1])
        taus.append(sums / np.add.reduceat(pt[leaves], jets.offsets[:-1])[:, None])
        hardest = np.arange(len(axes)), scale[axes].argmax(1)  # undoing its merge gives one more exclusive kt axis
        split = axes[hardest]
        axes[hardest] = left[split]
        axes = np.column_stack([axes, split - (trees.arity[split] > 0)])
    mass = np.sqrt(np.maximum(energy**2 - pz**2 - pt**2, 0))[roots]
    return np.column_stack([mass, pt[roots], counts, *taus, *(b / (a + 1e-12) for a, b in pairwise(taus))])


def tuned(train: rv.Jets, dev: rv.Jets, seed: int) -> HistGradientBoostingClassifier:
    """The best on dev of the grid's settings, each with as many trees as help there."""
    x, dev_x = observables(train), observables(dev)
    fixed = {"learning_rate": 0.04, "max_iter": 2000, "early_stopping": True, "n_iter_no_change": 40}
    models = (
        HistGradientBoostingClassifier(**dict(zip(GRID, values, strict=True)), **fixed, random_state=seed).fit(
            x, train.labels, X_val=dev_x, y_val=dev.labels
        )
        for values in product(*GRID.values())
    )
    return max(models, key=lambda model: roc_auc_score(dev.labels, model.decision_function(dev_x)))
