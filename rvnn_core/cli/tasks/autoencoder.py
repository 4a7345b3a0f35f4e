"""`--task autoencoder`: a vector for each bracketed tree, learnt without labels."""

import json
from typing import Any

import rvnn_core as rv

from ..inputs import requested_trees
from ..task import Request, Task
from .trees import TASK as TREES


class Autoencoder(Task):
    name, estimator, read_options = "autoencoder", rv.TreeAutoencoder, TREES.read_options

    def read(self, path: str, encoding: str, **options: Any) -> rv.Forest:
        return TREES.read(path, encoding, **options)

    def implied_options(self, model: Any) -> dict[str, Any]:
        return TREES.implied_options(model)

    def predict(self, model: rv.TreeAutoencoder, request: Request, **options: Any) -> None:
        for vector in model.transform(requested_trees(request, **options)).tolist():
            print(json.dumps({"vector": vector}) if request.as_json else " ".join(f"{x:.6g}" for x in vector))


TASK = Autoencoder()
