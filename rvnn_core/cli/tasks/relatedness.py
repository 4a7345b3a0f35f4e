"""`--task relatedness`: a score for each pair of sentences."""

import json
from typing import Any

import rvnn_core as rv

from ..pair_task import PairTask
from ..task import Request


class Relatedness(PairTask):
    name, estimator = "relatedness", rv.PairRegressor

    def predict(self, model: rv.PairRegressor, request: Request, **options: Any) -> None:
        for score in model.predict(self.requested_pairs(request, **options)).tolist():
            print(json.dumps({"score": score}) if request.as_json else f"{score:.4f}")


TASK = Relatedness()
