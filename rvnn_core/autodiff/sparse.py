"""The gradient of a table of which only a few rows were read."""

from operator import attrgetter
from typing import Any

import numpy as np

from .arrays import Array, Shape, as_array, sum_rows, to_host


class RowGradient:
    """A gradient of that `shape`, which is zero outside `rows`. `values` has one row for each of them.

    `rows` are always on the host, and `values` on the table's device.
    """

    __slots__ = ("_rows", "_shape", "_uploaded_rows", "_values")

    def __init__(self, rows: Array, values: Array, shape: Shape) -> None:
        """Rows that repeat are summed."""
        rows, values, self._shape = to_host(rows), as_array(values), tuple(shape)
        if rows.ndim != 1 or (rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= shape[0])):
            raise ValueError(f"the rows of a RowGradient must be integers from 0 to {shape[0] - 1}")
        if values.shape != (len(rows), *shape[1:]):
            raise ValueError(f"a RowGradient of shape {shape} with {len(rows)} rows got values of shape {values.shape}")
        self._rows, position = np.unique(rows.astype(np.int32), return_inverse=True)
        self._values, self._uploaded_rows = sum_rows(values, position, len(self._rows)), None

    @classmethod
    def of_distinct(cls, rows: Array, values: Array, shape: Shape, uploaded_rows: Array = None) -> "RowGradient":
        """Without checks, for int32 rows that are known to be distinct and in range."""
        gradient = cls.__new__(cls)
        gradient._rows, gradient._values, gradient._shape = rows, values, shape
        gradient._uploaded_rows = uploaded_rows
        return gradient

    # Kernels check no bounds, so these cannot be replaced, nor the rows edited.
    values, shape = property(attrgetter("_values")), property(attrgetter("_shape"))

    @property
    def rows(self) -> Array:
        return self._rows.copy()

    def rows_for_update(self) -> Array:
        """The GPU's copy of the rows if it has one, which saves an upload."""
        return self._rows.copy() if self._uploaded_rows is None else self._uploaded_rows

    def dense(self) -> Array:
        table = (np.empty_like if len(self._rows) == self.shape[0] else np.zeros_like)(self.values, shape=self.shape)
        table[self._rows] = self.values
        return table

    def whole(self) -> Array:
        """`dense`, but with no copy if it has every row in order."""
        in_order = len(self._rows) == self.shape[0] and (self._rows[1:] > self._rows[:-1]).all()
        return self.values if in_order else self.dense()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_host(self.dense()), dtype)

    def __repr__(self) -> str:
        return f"RowGradient({len(self.rows)} rows of {self.shape})"
