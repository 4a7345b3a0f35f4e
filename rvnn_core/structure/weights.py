"""The weights and constants of a program, numbered in the order that the kernels take them."""

import numpy as np

from rvnn_kernels.program import Form, Space, padded

from .instructions import Buffer, Place, View
from .symbols import Constant, Scope, Symbol


class WeightTable:
    def __init__(self, dtype: np.dtype, align: int) -> None:
        self.dtype, self.align = dtype, align
        self.symbols: list[Symbol] = []  # a weight that is used in two forms is listed twice
        self.layouts: list[tuple[Form, int, int, int, int]] = []  # form, layers, rows, columns, shift
        self.row_length = 0
        self._numbers: dict[object, int] = {}

    def number(self, weight: Symbol, form: Form) -> int:
        key = (
            (weight.op.array.tobytes(), weight.shape, form)
            if isinstance(weight.op, Constant)
            else (weight.serial, form)
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.symbols)
            self.symbols.append(weight)
            if form in (Form.ROW, Form.TABLE):
                rows = 1 if form == Form.ROW else len(weight)
                self.layouts.append((form, 0, rows, weight.size // rows, self.row_length))
                self.row_length += rows * padded(weight.size // rows, self.align)
            else:
                layers = len(weight) if form == Form.MATRIX and weight.ndim == 3 else 0
                self.layouts.append((form, layers, weight.shape[bool(layers)], weight.shape[-1], 0))
        return self._numbers[key]

    def row(self, weight: Symbol) -> View:
        """A weight as an operand: a row with no stride, which is the same for every node."""
        shift = self.layouts[self.number(weight, Form.ROW)][-1]
        return View(Buffer(weight.size, False, Place(Space.WEIGHTS, 0, shift, 0)))

    def filled(self, value: float, width: int) -> View:
        array = np.full(width, value, self.dtype)
        return self.row(Symbol(Constant(array), (), array.shape, self.dtype, Scope.SHARED, False))
