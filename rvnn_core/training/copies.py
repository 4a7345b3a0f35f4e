"""The copies of the weights that a run keeps: the best so far, and their running average."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..autodiff import Parameter
from ..autodiff.arrays import Array, aligned_copy, beside
from ..autodiff.tensor import storage

Arrays = dict[str, Array]


class Copies:
    """`rows` says of some tables how many rows training can change. The others are never copied."""

    def __init__(self, parameters: Mapping[str, Parameter], rows: Mapping[Parameter, int]) -> None:
        self.parameters = parameters
        self.reach: dict[str, Any] = {
            name: slice(rows[weight]) if weight in rows else ... for name, weight in parameters.items()
        }
        self.saved = self.take()  # what is put back in the end
        self.average: Arrays = {}
        self.current: Arrays = {}  # where training goes on from, while the average stands in its place

    def live(self) -> Arrays:
        return {name: storage(weight)[self.reach[name]] for name, weight in self.parameters.items()}

    def take(self) -> Arrays:
        return {name: aligned_copy(array, array.dtype) for name, array in self.live().items()}

    def put(self, arrays: Arrays) -> None:
        for name, weight in self.parameters.items():
            weight.overwriting()[self.reach[name]] = beside(arrays[name][self.reach[name]], storage(weight))

    def are_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.live().values())

    def put_average(self, epoch: int, earlier: float) -> None:
        self.current = self.take()
        self.average = self.average or self.take()
        share = (1 - earlier) / (1 - earlier**epoch)  # so that the shares of all epochs sum to one
        for name, average in self.average.items():
            average += share * (self.current[name] - average)
        self.put(self.average)

    def put_current(self) -> None:
        if self.current:
            self.put(self.current)
            self.current = {}
