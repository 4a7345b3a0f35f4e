"""`--task jets`: a class for each jet, from its particles."""

from typing import Any

import click

import rvnn_core as rv

from ..task import Request, Task
from ..tree_output import print_classes


class JetTagging(Task):
    name, estimator = "jets", rv.JetTagger
    read_options = (
        click.Option(
            ["--first-is-jet/--first-is-particle"],
            default=None,
            help="What starts each line of JSON.  [default: the jet, if it is the sum of the rest]",
        ),
    )

    def read(self, path: str, encoding: str, **options: Any) -> rv.Jets:
        return rv.datasets.read_jets(path, encoding, **options)

    def predict(self, model: rv.JetTagger, request: Request, **options: Any) -> None:
        if request.path is None:
            jets = rv.datasets.parse_jets(request.typed, **options)
        else:
            jets = self.read(request.path, request.encoding, **options)
        print_classes(model, jets, request.as_json, False)


TASK = JetTagging()
