"""`--task pointers`: from a sequence of points to positions in it."""

from typing import Any

import click

import rvnn_core as rv

from ..decoding_task import SEARCH_OPTIONS, DecodingTask, arguments
from ..task import Request


class Pointers(DecodingTask):
    name, estimator, predict_options = "pointers", rv.PointerNetwork, SEARCH_OPTIONS
    read_options = (
        click.Option(["--coordinates"], type=int, metavar="N", help="Pointers: the numbers in a point.  [default: 2]"),
    )

    def read(self, path: str, encoding: str, coordinates: int = 2, **options: Any) -> rv.PointerExamples:
        return rv.datasets.read_pointers(path, encoding, coordinates)

    def implied_options(self, model: rv.PointerNetwork) -> dict[str, Any]:
        return {"coordinates": model.n_features_in_}

    def evaluate(self, model: rv.PointerNetwork, examples: rv.PointerExamples) -> dict[str, float]:
        """Closed targets also get the scores of polygons, and tours their lengths."""
        scores = model.evaluate(examples)
        if all(len(target) > 2 and target[0] == target[-1] for _, target in examples):
            outputs = model.decode(examples).outputs
            scores |= rv.datasets.hull_scores(examples, outputs)
            if all(len(set(target.tolist())) == len(points) for points, target in examples):
                scores |= rv.datasets.tour_scores(examples, outputs)
        return scores

    def inputs(self, model: rv.PointerNetwork, request: Request) -> rv.PointerExamples:
        if request.path is None:
            return rv.datasets.parse_pointers(request.typed, model.n_features_in_, arguments(request))
        return self.read(request.path, request.encoding, model.n_features_in_)

    def written(self, outputs: list[list[int]]) -> list[list[int]]:
        return [[position + 1 for position in output] for output in outputs]  # as in the files


TASK = Pointers()
