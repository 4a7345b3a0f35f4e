"""`--task relations`: the relation between the two entities of each sentence."""

import json
from typing import Any

import click

import rvnn_core as rv

from ..console import printable
from ..task import PIPELINE, Request, Task


class Relations(Task):
    name, estimator = "relations", rv.RelationClassifier
    read_options = (
        PIPELINE,
        click.Option(["--wordnet"], metavar="FOLDER", help="Relations: WordNet's files, for the feature hypernyms."),
    )

    def read(self, path: str, encoding: str, **options: Any) -> list[rv.EntityPair]:
        return rv.datasets.read_relations(path, encoding, **options)

    def predict(self, model: rv.RelationClassifier, request: Request, **options: Any) -> None:
        if request.path is None:
            pairs = rv.datasets.parse_relations(request.typed, **options)
        else:
            pairs = self.read(request.path, request.encoding, **options)
        classes = model.classes_.tolist()
        for pair, row in zip(pairs, model.predict_proba(pairs), strict=True):
            answer = ({} if pair.id is None else {"id": pair.id}) | {"label": classes[row.argmax()]}
            if request.as_json:
                print(json.dumps(answer | {"probabilities": dict(zip(classes, row.tolist(), strict=True))}))
            else:
                print(*map(printable, answer.values()), sep="\t")


TASK = Relations()
