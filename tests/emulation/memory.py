"""Stand-ins for `cupy.cuda`'s memory and streams, and the counts of what a real card would have been asked to do."""

import ctypes
from collections import Counter
from types import SimpleNamespace

import numpy as np

counts = Counter()  # launches, array_ops, uploads and syncs
card = SimpleNamespace(processors=3, largest_allocation=1 << 34)


class OutOfMemoryError(MemoryError):
    pass


class Memory:
    """It starts as NaN, or as -1 in integers, and turns so again when freed."""

    def __init__(self, size):
        self.block = np.full(size, 255, np.uint8)
        self.ptr, self.size = self.block.ctypes.data, size

    def __del__(self):
        self.block[...] = 255


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id=-1):
        self.ptr, self.size, self._owner = ptr, size, owner


class MemoryPointer:
    def __init__(self, mem, offset):
        assert 0 <= offset <= mem.size
        self.mem, self.ptr = mem, mem.ptr + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def bytes(self):
        """All from here to the allocation's end. Only the stand-in may ask."""
        room = self.mem.ptr + self.mem.size - self.ptr
        interface = {"data": (self.ptr, False), "shape": (room,), "typestr": "|u1", "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__=interface, keeps=self.mem))

    def copy_from_host_async(self, source, size):
        assert size <= len(self.bytes())
        counts["uploads"] += 1
        ctypes.memmove(self.ptr, source, size)


class PinnedMemoryPointer(bytearray):
    @property
    def ptr(self):
        return ctypes.addressof(ctypes.c_char.from_buffer(self))


def alloc(size):
    if size > card.largest_allocation:
        raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
    return MemoryPointer(Memory(size), 0)
