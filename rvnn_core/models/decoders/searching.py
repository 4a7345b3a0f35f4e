"""What the models that write a sequence share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...structure.beam import Found, checked_width
from ..base.recipes import Recipe
from .base import Decoded, DecodingModel, groups_of_like_size


@dataclass(repr=False, eq=False, kw_only=True)
class SearchingModel(DecodingModel):
    """DecodingModel lists the other settings.

    beam                How many hypotheses decoding keeps; 1 is greedy.
    """

    beam: int = 1

    def _recipe(self) -> Recipe:
        checked_width(self.beam)
        return super()._recipe()

    def _searched(
        self, search: Callable[[np.ndarray, np.ndarray, int], Found], sizes: np.ndarray, choices: np.ndarray
    ) -> Decoded:
        """`search` takes some examples' numbers, their limits and the beam. An example has that many `choices`."""
        limits, beam = self._limits(sizes, self.network_.layout["longest"]), checked_width(self.beam)
        outputs, scores, finished = [list[int]()] * len(sizes), np.zeros(len(sizes)), np.zeros(len(sizes), bool)
        for group in groups_of_like_size(choices, np.maximum(sizes, 4 * beam)):
            found, scores[group], finished[group] = search(group, limits[group], beam)
            for example, output in zip(group.tolist(), found, strict=True):
                outputs[example] = output
        return Decoded(outputs, scores, finished)

    @staticmethod
    def _scores(decoded: Decoded, targets: list[Any]) -> dict[str, float]:
        right = np.array([found == wanted for found, wanted in zip(decoded.outputs, targets, strict=True)])
        return {"accuracy": float((right & decoded.finished).mean()), "finished": float(decoded.finished.mean())}
