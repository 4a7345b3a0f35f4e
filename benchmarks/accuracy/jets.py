"""W against QCD jets: each topology with the simple and the gated cell, and boosted trees on the same jets.

The row `table` runs all the others. The best network is the one with the highest AUC on dev. Its lead over the boosted
trees on test is given with the spread that it has when the test jets are resampled.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jets_baseline import observables, tuned
from report import Scores, options, report

import rvnn_core as rv
from rvnn_core.training.scores.roc import roc_scores
from rvnn_core.trees.inputs.jet_trees import TOPOLOGIES

BASELINE, RESAMPLINGS = "boosted-trees", 200
NETWORKS: dict[str, dict[str, Any]] = {
    f"{cell}-{topology}": {"cell": cell, "topology": topology}
    for cell in ("simple", "gated")
    for topology in TOPOLOGIES
} | {"gated-kt-paper-features": {"cell": "gated", "topology": "kt", "fields": "kinematics"}}


def main() -> None:
    arguments = options(__doc__, ["table", BASELINE, *NETWORKS]).parse_args()
    train, dev, test = (rv.datasets.read_jets(arguments.data / f"{split}.npz") for split in ("train", "dev", "test"))
    is_w, dev_aucs, outputs = test.labels == 1, defaultdict(list), defaultdict(list)

    def run(row: str, seed: int) -> Callable[[], Scores]:
        if row == BASELINE:
            model, inputs = tuned(train, dev, seed), observables
        else:
            model, inputs = rv.JetTagger(**NETWORKS[row], random_state=seed).fit(train, dev=dev), lambda jets: jets

        def scores() -> Scores:
            dev_aucs[row].append(roc_scores(model.predict_proba(inputs(dev))[:, 1], dev.labels == 1)["auc"])
            outputs[row].append(model.predict_proba(inputs(test))[:, 1])
            return {"dev_auc": dev_aucs[row][-1]} | roc_scores(outputs[row][-1], is_w)

        return scores

    for row in [BASELINE, *NETWORKS] if arguments.row == "table" else [arguments.row]:
        report(row, arguments.seeds, partial(run, row))
    if arguments.row == "table":
        best = max(NETWORKS, key=lambda row: np.mean(dev_aucs[row]))

        def lead(jets: np.ndarray) -> float:
            aucs = [[roc_scores(one[jets], is_w[jets])["auc"] for one in outputs[row]] for row in (best, BASELINE)]
            return float(np.mean(aucs[0]) - np.mean(aucs[1]))

        spread = np.std(list(map(lead, np.random.default_rng(0).integers(len(test), size=(RESAMPLINGS, len(test))))))
        gain = lead(np.arange(len(test)))
        print(f"best on dev: {best}; its test AUC less that of {BASELINE}: {gain:+.4f} ± {spread:.4f}")


if __name__ == "__main__":
    main()
