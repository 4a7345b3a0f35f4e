"""A strict stand-in for CuPy, whose kernels are the real CUDA source, run on the host. Tests install it as `cupy`."""

import ctypes
from types import SimpleNamespace

import numpy as np

from . import compiler, memory
from .arrays import asarray, ndarray
from .memory import card, counts

__all__ = ["RawKernel", "asarray", "card", "counts", "cuda", "ndarray"]
__version__ = "14.0.0"

_FAILURES = {1: "its record has another size", 2: "a block's threads reached different barriers", 3: "it deadlocked"}


class RawKernel:
    def __init__(self, code, name, options=(), *, enable_cooperative_groups=False):
        self.name, self.cooperative = name, enable_cooperative_groups
        self.launch = getattr(compiler.library(code), f"launch_{name}")
        self.kernel = SimpleNamespace(ptr=id(self))

    def __call__(self, grid, block, args):
        (record,), (threads,), (x, y) = args, block, (*grid, 1)[:2]
        # CuPy passes a Python number as 64 bits, and an array without its strides, whatever the kernel expects.
        assert isinstance(record, np.ndarray) and record.size == 1, "pass one record, by value"
        assert all(type(length) is int for length in grid) and x > 0 and 0 < y < 2**16 and record.nbytes <= 4096
        assert not self.cooperative or x * y <= card.processors, "CuPy would shrink this grid, and only warn"
        counts["launches"] += 1
        address, size = ctypes.c_void_p(record.ctypes.data), ctypes.c_size_t(record.nbytes)
        if failure := self.launch(address, size, x, y, threads, self.cooperative):
            raise RuntimeError(f"{self.name} failed: {_FAILURES[failure]}")


cuda = SimpleNamespace(
    alloc=memory.alloc,
    alloc_pinned_memory=memory.PinnedMemoryPointer,
    MemoryPointer=memory.MemoryPointer,
    UnownedMemory=memory.UnownedMemory,
    Device=lambda: SimpleNamespace(attributes={"MultiProcessorCount": card.processors}),
    get_current_stream=lambda: SimpleNamespace(record=lambda: SimpleNamespace(done=True)),
    driver=SimpleNamespace(occupancyMaxActiveBlocksPerMultiprocessor=lambda function, threads, shared: 1),
    runtime=SimpleNamespace(getDeviceCount=lambda: 1),
)
