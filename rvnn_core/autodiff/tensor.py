"""Tensor, an array that the tape can follow, and Parameter, one that training changes."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NoReturn, Self, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from rvnn_kernels.cuda.runtime import borrowed

from ..errors import RecordingError
from .arrays import FLOATS, Array, Shape, aligned_copy, as_array, beside, device_of, on_gpu, to_device, to_host

Operand: TypeAlias = "Tensor | float | np.ndarray"
_LONG_ROW = 128


def refuse_to_freeze() -> NoReturn:
    raise RecordingError(
        "a cell is recorded once and replayed at every node, so it cannot branch on a tensor or read its numbers. "
        "Choose with rv.where(a > b, this, that), and compute with rv's ops instead of NumPy's or Python's"
    )


class Tensor:
    """A float32 or float64 array, NumPy's or CuPy's. Other numbers become float32."""

    __slots__ = ("_array", "requires_grad")
    __array_ufunc__ = None  # so that `array * tensor` reaches __rmul__
    __hash__ = object.__hash__

    per_node = False
    updates = 0  # optimiser steps taken

    def __init__(self, data: Any, requires_grad: bool = False) -> None:
        array = data if type(data) is np.ndarray else as_array(data)
        if array.dtype not in FLOATS:
            if not np.can_cast(array.dtype, np.float32, "same_kind"):
                raise TypeError(f"a tensor holds real numbers, not {array.dtype}")
            array = array.astype(np.float32)
        self._array: Array = array
        self.requires_grad = requires_grad

    @property
    def data(self) -> Array:
        """The numbers themselves, not a copy."""
        if tape.active_tape().symbolic:
            refuse_to_freeze()
        return self._lend()

    @data.setter
    def data(self, values: Any) -> None:
        self.data[...] = beside(values, self._array)

    def numpy(self) -> np.ndarray:
        """The numbers on the host: `data` on the CPU, and a copy from a GPU."""
        return to_host(self.data)

    @property
    def device(self) -> str:
        return device_of(self._array)

    def to(self, device: str) -> Self:
        """Move the numbers, in place, to "cpu" or "cuda". Do so before a tape sees this tensor."""
        self._array = to_device(self._array, device)
        return self

    def _lend(self) -> Array:
        return self._array

    def revision(self) -> object:
        """Equal between two calls only if the numbers cannot have changed."""
        return object()

    @property
    def shape(self) -> Shape:
        return self._array.shape

    @property
    def dtype(self) -> np.dtype:
        return self._array.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return shaping.Transpose()(self) if self.ndim > 1 else self

    def reshape(self, *shape: Any) -> Tensor:
        return shaping.reshape(self, tuple(shape[0]) if len(shape) == 1 and np.iterable(shape[0]) else shape)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return reductions.reduce(reductions.Sum, self, axis, keepdims)

    def max(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return reductions.reduce(reductions.Max, self, axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return self.sum(axis, keepdims) / (self.size if axis is None else self.shape[axis])

    def __add__(self, other: Operand) -> Tensor:
        return elementwise.Add().broadcasting(self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return elementwise.Subtract().broadcasting(self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return elementwise.Subtract().broadcasting(other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return elementwise.Multiply().broadcasting(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Tensor:
        return elementwise.Divide().broadcasting(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return elementwise.Divide().broadcasting(other, self)

    def __neg__(self) -> Tensor:
        return elementwise.Negate()(self)

    def __abs__(self) -> Tensor:
        return elementwise.absolute(self)

    def __pow__(self, exponent: float) -> Tensor:
        return elementwise.power(self, exponent)

    def __matmul__(self, other: Operand) -> Tensor:
        return linalg.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return linalg.matmul(other, self)

    # Comparisons give masks of 0 and 1.
    def __gt__(self, other: Any) -> Tensor:
        return elementwise.Greater().broadcasting(self, other)

    def __lt__(self, other: Any) -> Tensor:
        return elementwise.Greater().broadcasting(other, self)

    def __ge__(self, other: Any) -> Tensor:
        return (self > other) + (self == other)

    def __le__(self, other: Any) -> Tensor:
        return (self < other) + (self == other)

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        if not isinstance(other, Tensor | int | float | np.ndarray | np.number):
            return NotImplemented
        return elementwise.Equal().broadcasting(self, cast(Operand, other))

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else 1 - equal

    def __getitem__(self, key: Any) -> Tensor:
        return shaping.index(self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise RecordingError(
            "assigning into a tensor has no derivative. Build a new one with rv.concat or rv.where; "
            "to edit a weight outside a cell, assign into its .data"
        )

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.data)

    def item(self) -> float:
        return self.data.item()

    __float__ = item

    def __int__(self) -> int:
        return int(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and on_gpu(self._array):
            raise ValueError("a tensor on the GPU can only become a NumPy array by a copy")
        return np.array(self.numpy(), dtype, copy=copy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._array!r})"


class _Loan:
    """Views of a CuPy array refer to its memory and not to the array, so the memory is made to hold this."""

    def __init__(self, array: Array) -> None:
        self.array = array


class Parameter(Tensor):
    """A weight. `rate_scale` multiplies the optimiser's learning rate for this weight alone."""

    __slots__ = ("_loan", "_version", "rate_scale", "updates")

    def __init__(self, data: Any, dtype: DTypeLike = np.float32, rate_scale: float = 1.0) -> None:
        self._version = self.updates = 0
        self.rate_scale = rate_scale
        self.requires_grad = True
        self.replace(as_array(data), dtype)

    def replace(self, data: Array, dtype: DTypeLike, may_keep: bool = False) -> None:
        """Take a copy of `data` as the new storage, on the device that `data` is on.

        With `may_keep` nothing else has the array, so it serves as it is where its rows are too long to need aligning.
        """
        if np.dtype(dtype) not in FLOATS:
            raise TypeError(f"weights are float32 or float64, not {np.dtype(dtype)}")
        keeps = may_keep and data.dtype == dtype and data.flags.carray and data.shape[-1:] >= (_LONG_ROW,)
        self._array = data if keeps else aligned_copy(data, dtype)
        self._loan: weakref.ref | None = None
        self._version += 1

    def to(self, device: str) -> Self:
        if device != self.device:
            self.replace(to_device(self._array, device), self.dtype)
        return self

    def _lend(self) -> Array:
        # Kernels keep packed copies of weights, and whoever holds the array can edit it at any time.
        # Every view of this loan keeps the loan alive, so the weak reference tells when all are gone.
        loan = self._loan() if self._loan else None
        if loan is None:
            loan = _Loan(self._array) if on_gpu(self._array) else np.asarray(memoryview(self._array))
            self._loan = weakref.ref(loan)
        return borrowed(self._array, loan) if isinstance(loan, _Loan) else loan

    def revision(self) -> int:
        if (loan := self._loan) is not None:
            self._version += 1
            if loan() is None:
                self._loan = None
        return self._version

    def overwriting(self) -> Array:
        """The storage, for a caller that changes it now and keeps no reference."""
        self._version += 1
        self.updates += 1
        return self._array

    def __reduce__(self) -> tuple:
        return Parameter, (self._array, self.dtype, self.rate_scale), (None, {"requires_grad": self.requires_grad})


# A tensor's array, for a caller that only reads it. Unlike `.data`, this leaves packed copies valid.
storage: Callable[[Tensor], Array] = attrgetter("_array")


def as_tensors(*operands: Operand) -> list[Tensor]:
    """Wrap numbers and arrays, in the precision and on the device of the tensors beside them."""
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Tensor)}
    if len(dtypes) > 1:
        raise TypeError("float32 and float64 tensors do not mix; convert the model with .astype(), or the data")
    dtype = dtypes.pop() if dtypes else None
    active = tape.active_tape()
    uploads = not active.symbolic and any(on_gpu(getattr(operand, "_array", operand)) for operand in operands)

    def wrap(values: Any) -> Tensor:
        if on_gpu(values):
            return Tensor(values.astype(dtype or values.dtype, copy=False))
        array = np.asarray(values, dtype)
        return active.constant(array).to("cuda") if uploads else active.constant(array)

    return [operand if isinstance(operand, Tensor) else wrap(operand) for operand in operands]


from . import elementwise, linalg, reductions, shaping, tape  # noqa: E402  (they build on Tensor)
