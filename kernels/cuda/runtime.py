"""All that the kernels ask of CuPy: the card, memory, uploads and launches. Work goes to the current stream."""

import math
import os
import threading
from collections import deque
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ..program import padded
from .records import THREADS
from .source import OPTIONS, source

ALIGNMENT = 128  # bytes; of each part of an allocation
_LEAST_CUPY = 14
_INSTALL = "pip install 'rvnn-core[cuda12]', or 'rvnn-core[cuda13]' if nvidia-smi shows CUDA 13"


class DeviceError(RuntimeError):
    """The GPU cannot be used, or values on different devices have met. The message gives the cause and the cure."""


@cache
def cupy() -> Any:
    """CuPy, once it is known to reach a card."""
    try:
        module = import_module("cupy")
    except ImportError as error:
        raise DeviceError(f'device "cuda" needs CuPy, which cannot be imported ({error}). Run {_INSTALL}') from error
    if int(module.__version__.partition(".")[0]) < _LEAST_CUPY:
        raise DeviceError(f'device "cuda" needs CuPy {_LEAST_CUPY} or later, not {module.__version__}. Run {_INSTALL}')
    try:
        cause = None if module.cuda.runtime.getDeviceCount() else "CUDA lists no device"
    except RuntimeError as error:
        cause = str(error)
    if cause:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        raise DeviceError(
            f'device "cuda" found no usable GPU ({cause}). Check that nvidia-smi lists a card, and a CUDA version no '
            f"older than CuPy's{'' if hidden is None else f' (CUDA_VISIBLE_DEVICES is {hidden!r})'}; "
            'or use device "cpu"'
        )
    return module


def allocate(size: int) -> Any:
    """A pointer to that many bytes from CuPy's pool. They return there when it is dropped, in the stream's order."""
    try:
        return cupy().cuda.alloc(max(size, 1))
    except MemoryError as error:
        raise MemoryError(
            f"the GPU has no room for {size / 2**20:,.0f} MiB more. Lower batch_size (the trees in one fold); "
            "if the weights themselves do not fit, lower dim or max_vectors"
        ) from error


def empty(shape: tuple[int, ...], dtype: np.dtype) -> Any:
    return cupy().ndarray(shape, dtype, allocate(math.prod(shape) * dtype.itemsize))


def lay_out(*sizes: int) -> list[int]:
    """Where parts of these sizes start in one allocation, and then its size."""
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + padded(size, ALIGNMENT))
    return starts


_in_flight: deque[tuple[Any, Any]] = deque()  # pinned memory, with the event after which its copy is done
_in_flight_lock = threading.Lock()


def upload(arrays: Sequence[np.ndarray]) -> tuple[Any, list[int]]:
    """Copy host arrays in one transfer, without waiting for it. Gives the memory, and their offsets."""
    cuda = cupy().cuda
    *starts, size = lay_out(*[array.nbytes for array in arrays])
    memory, pinned = allocate(size), cuda.alloc_pinned_memory(max(size, 1))
    for array, start in zip(arrays, starts, strict=True):
        np.ndarray(array.shape, array.dtype, pinned, start)[...] = array
    memory.copy_from_host_async(pinned.ptr, size)
    with _in_flight_lock:
        while _in_flight and _in_flight[0][0].done:
            _in_flight.popleft()
        _in_flight.append((cuda.get_current_stream().record(), pinned))
    return memory, starts


def copy_to_card(array: np.ndarray) -> Any:
    return cupy().ndarray(array.shape, array.dtype, upload([array])[0])


def borrowed(array: Any, owner: object) -> Any:
    """A contiguous array's numbers as a new array, which keeps `owner` alive, as do all views of it."""
    cuda = cupy().cuda
    memory = cuda.UnownedMemory(array.data.ptr, array.nbytes, owner, array.device.id)
    return cupy().ndarray(array.shape, array.dtype, cuda.MemoryPointer(memory, 0))


class Kernel:
    """Each kernel takes one record by value, so CuPy never chooses a number's type or drops an array's strides."""

    def __init__(self, name: str, dtype: np.dtype, cooperative: bool) -> None:
        self.raw = cupy().RawKernel(source(dtype), name, OPTIONS, enable_cooperative_groups=cooperative)
        try:
            function = self.raw.kernel.ptr  # compiles, or reads CuPy's cache
        except (ImportError, OSError, RuntimeError) as error:
            raise DeviceError(f"CuPy cannot compile or load the kernels ({error}). Run {_INSTALL}") from error
        cuda = cupy().cuda
        each = cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(function, THREADS, 0)
        self.resident: int = each * cuda.Device().attributes["MultiProcessorCount"]  # blocks that run at once

    def __call__(self, grid: tuple[int, ...], record: bytes | bytearray) -> None:
        self.raw(grid, (THREADS,), (np.frombuffer(record, _opaque(len(record))),))


@cache
def _opaque(size: int) -> np.dtype:
    """CuPy would spell out a structured dtype's fields at every launch."""
    return np.dtype((np.void, size))


@cache
def kernel(name: str, dtype: np.dtype, cooperative: bool = False) -> Kernel:
    return Kernel(name, dtype, cooperative)
