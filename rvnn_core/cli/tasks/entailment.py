"""`--task entailment`: a class for each pair of sentences."""

from typing import Any

import rvnn_core as rv

from ..pair_task import PairTask
from ..task import Request
from ..tree_output import print_classes


class Entailment(PairTask):
    name, estimator = "entailment", rv.PairClassifier

    def predict(self, model: rv.PairClassifier, request: Request, **options: Any) -> None:
        print_classes(model, self.requested_pairs(request, **options), request.as_json, nodes=False)


TASK = Entailment()
