"""`--task paraphrase`: whether two sentences say the same."""

from typing import Any

import click

import rvnn_core as rv

from ..pair_task import PairTask
from ..task import Request
from ..tree_output import print_classes


class Paraphrase(PairTask):
    name, estimator, dataset = "paraphrase", rv.ParaphraseDetector, None
    fit_options = (click.Option(["--autoencoder"], metavar="FILE", help="A model of --task autoencoder to build on."),)

    def read(self, path: str, encoding: str, **options: Any) -> rv.TreePairs:
        return rv.datasets.read_msrp(path, encoding, **options)

    def options_for_cell(self, cell: type[rv.Cell]) -> dict[str, Any]:
        return {"tree_kind": "binarised"}

    def fit(self, model: Any, train: Any, dev: Any, autoencoder: str | None = None) -> None:
        pretrained = None if autoencoder is None else rv.load(autoencoder)
        if not isinstance(pretrained, rv.TreeAutoencoder | None):
            raise rv.InputError(f"{autoencoder} holds a {type(pretrained).__name__}; train it with --task autoencoder")
        if pretrained is not None and pretrained.cell != model.cell:
            raise rv.InputError(f"{autoencoder} has the cell {pretrained.cell}; name that in place of {model.cell}")
        model.fit(train, dev=dev, pretraining=pretrained)

    def predict(self, model: rv.ParaphraseDetector, request: Request, **options: Any) -> None:
        print_classes(model, self.requested_pairs(request, **options), request.as_json, nodes=False)


TASK = Paraphrase()
