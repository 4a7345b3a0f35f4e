"""The gradient of a table of which only a few rows were read."""

from typing import Any

import numpy as np

from .arrays import Array, Shape, sum_rows


class RowGradient:
    """A gradient that is zero outside `rows`. No row is listed twice."""

    __slots__ = ("rows", "shape", "values")

    def __init__(self, rows: Array, values: Array, shape: Shape) -> None:
        self.rows, self.values, self.shape = rows, values, shape

    @classmethod
    def summed(cls, rows: Array, values: Array, shape: Shape) -> "RowGradient":
        """Build one from rows that may repeat."""
        distinct, position = np.unique(rows, return_inverse=True)
        return cls(distinct, sum_rows(values, position, len(distinct)), shape)

    def checked_rows(self, count: int) -> Array:
        """`rows` as a kernel may use them on a table of `count` rows."""
        rows = self.rows
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or (rows.size and rows.astype(np.uint64).max() >= count):
            raise ValueError(f"the rows of a RowGradient must be integers from 0 to {count - 1}")
        return np.ascontiguousarray(rows, np.int32)

    def dense(self) -> Array:
        table = np.zeros_like(self.values, shape=self.shape)
        table[self.rows] = self.values
        return table

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.dense(), dtype)

    def __repr__(self) -> str:
        return f"RowGradient({len(self.rows)} rows of {self.shape})"
