"""`--task autoencoder`: a vector for each bracketed tree, learnt without labels."""

import json
from typing import Any

import rvnn_core as rv

from ..inputs import requested_trees
from ..task import Request
from ..tree_task import TreeTask, reading


class Autoencoder(TreeTask):
    name, estimator = "autoencoder", rv.TreeAutoencoder

    def predict(self, model: rv.TreeAutoencoder, request: Request, **options: Any) -> None:
        for vector in model.transform(requested_trees(request, **reading(options))).tolist():
            print(json.dumps({"vector": vector}) if request.as_json else " ".join(f"{x:.6g}" for x in vector))


TASK = Autoencoder()
