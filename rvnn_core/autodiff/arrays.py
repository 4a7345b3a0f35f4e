"""What the library needs to know about the arrays under its tensors: NumPy's on "cpu", and CuPy's on "cuda".

NumPy hands its functions on to CuPy's arrays, so most code needs no more than this.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rvnn_kernels.cpu.memory import aligned_zeros
from rvnn_kernels.cuda import runtime
from rvnn_kernels.cuda.segments import combine_rows

from ..errors import DeviceError, InputError

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def on_gpu(values: object) -> bool:
    return type(values) is not np.ndarray and hasattr(values, "__cuda_array_interface__")


def device_of(values: object) -> str:
    return "cuda" if on_gpu(values) else "cpu"


def check_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise InputError(f'device must be "cpu" or "cuda", not {device!r}')
    if device == "cuda":
        runtime.cupy()


def check_one_device(arrays: Iterable[Array], what: str) -> None:
    if len(set(map(on_gpu, arrays))) > 1:
        raise DeviceError(f'{what} are on different devices; move them to one with .to("cuda") or .to("cpu")')


def as_array(values: Any) -> Array:
    """An array on the device that the values are on."""
    return runtime.cupy().asarray(values) if on_gpu(values) else np.asarray(values)


def to_host(values: Any) -> np.ndarray:
    """From a GPU this is a copy, which waits for the work before it."""
    return values.get() if on_gpu(values) else np.asarray(values)


def to_device(array: Array, device: str) -> Array:
    """The array itself, if it is there already."""
    check_device(device)
    if device == "cpu":
        return to_host(array)
    return array if on_gpu(array) else runtime.copy_to_card(array)


def beside(values: Any, array: Array) -> Any:
    """Values in a form that can meet `array` in an op or an assignment."""
    if isinstance(values, int | float):
        return values
    return to_device(as_array(values), device_of(array))


def contiguous(array: Array) -> Array:
    return array if array.flags.c_contiguous else array.copy(order="C")


def aligned_copy(array: Array, dtype: DTypeLike) -> Array:
    """A C-contiguous copy that starts on a cache line, so that a table's rows span few of them."""
    copy = zeros_like(array, dtype)
    copy[...] = array
    return copy


def zeros_like(array: Array, dtype: DTypeLike | None = None) -> Array:
    """Aligned likewise. On the CPU, its pages take no memory until they are written."""
    dtype = np.dtype(dtype or array.dtype)
    if not on_gpu(array):
        return aligned_zeros(array.size, dtype).reshape(array.shape)
    zeros = runtime.empty(array.shape, dtype)
    zeros[...] = 0
    return zeros


def combine_at(combine: np.ufunc, total: Array, rows: np.ndarray, values: Array) -> None:
    """`np.add.at` or `np.maximum.at`, in a fixed order on either device. `total` is contiguous."""
    if on_gpu(total):
        combine_rows(total, rows, contiguous(values), combine is np.maximum)
    else:
        combine.at(total, rows, values)


def sum_rows(values: Array, rows: np.ndarray, count: int) -> Array:
    """Add `values[i]` into row `rows[i]` of `count` rows of zeros."""
    total = np.zeros_like(values, shape=(count, *values.shape[1:]), order="C")
    combine_at(np.add, total, rows, values)
    return total
