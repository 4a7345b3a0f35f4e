"""Raw pointers for Numba. Kernels take addresses, so a call costs no array unpacking and any thread can make it."""

import ctypes
import math
from collections import deque
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vectors import I64, VECTOR_BYTES

CACHE_LINE = 64
_LEAST_LENT = 1 << 17
# By the power of two: many small blocks, for a step of many passes, a few large ones, and none over 256 MB.
_spare: list[deque[tuple[int, np.ndarray]]] = [
    deque(maxlen=16 if power <= 21 else 4 if power <= 25 else 2 if power <= 28 else 0) for power in range(128)
]
_pointer_at, _OBJECT_HEADER = ctypes.c_size_t.from_address, object.__basicsize__


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line, with room on both sides for a vector that runs over."""
    margin = 4 * CACHE_LINE // dtype.itemsize
    block = np.zeros(count + 3 * margin, dtype)
    start = margin + -block.ctypes.data % CACHE_LINE // dtype.itemsize
    return block[start : start + count]


def address_of(array: np.ndarray) -> int:
    """`array.ctypes.data`, several times faster: in NumPy's C interface it is the first field of an array."""
    return _pointer_at(id(array) + _OBJECT_HEADER).value


def address_or_none(array: np.ndarray | None) -> int:
    return 0 if array is None else address_of(array)


class Workspace:
    """Bytes for a pass. They are handed on when it is dropped, as fresh pages cost more than a small pass does.

    Sizes are rounded up to a power of two, so that batches of like size take the same block. Unused pages cost nothing.
    """

    __slots__ = ("address", "block", "size", "spare")

    def __init__(self, size: int) -> None:
        self.size, power = size, (size - 1).bit_length()
        try:
            self.spare = _spare[power] or _spare[power + 1]
            self.address, self.block = self.spare.pop()
        except IndexError:
            self.spare = _spare[power]
            self.block = aligned_zeros(1 << power if self.spare.maxlen else size, np.dtype(np.uint8))
            self.address = self.block.ctypes.data

    def __del__(self) -> None:
        if hasattr(self, "block"):
            self.spare.append((self.address, self.block))


class _Lent(Workspace):
    """An array made from this keeps it alive."""

    __slots__ = ("__array_interface__",)
    __array_interface__: dict[str, Any]


def warm_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """`np.empty`, in a Workspace if it is so large that the allocator would take fresh pages for it."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LEAST_LENT:
        return np.empty(shape, dtype)
    space = _Lent(size)
    space.__array_interface__ = {"version": 3, "shape": shape, "typestr": dtype.str, "data": (space.address, False)}
    return np.asarray(space)


@intrinsic
def pointer(typing_context: Any, address: Any, like: Any) -> Any:
    """`address` as a pointer to the type of `like`, which is a number or another pointer."""
    kind = like if isinstance(like, types.CPointer) else types.CPointer(like)
    if isinstance(address, types.CPointer):
        return kind(address, like), lambda context, builder, _, given: builder.bitcast(
            given[0], context.get_value_type(kind)
        )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.int64, like), generate


@intrinsic
def at(typing_context: Any, base: Any, offset: Any) -> Any:
    """A pointer `offset` elements on."""
    return base(base, types.int64), lambda context, builder, _, arguments: builder.gep(arguments[0], [arguments[1]])


@intrinsic
def address_at(typing_context: Any, place: Any) -> Any:
    """A pointer, or the place of a record, as an integer."""
    return types.int64(place), lambda context, builder, _, arguments: builder.ptrtoint(arguments[0], I64)


@intrinsic
def call_kernel(typing_context: Any, kernel: Any, job: Any, phase: Any, lane: Any) -> Any:
    """Call the function from `compile_kernel` that lies at this address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [I64] * 3).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), generate


@intrinsic
def vector_length(typing_context: Any, floats: Any) -> Any:
    """How many of these floats a vector holds. It is a constant to the compiler."""
    return types.int64(floats), lambda *_: I64(8 * VECTOR_BYTES // floats.dtype.bitwidth)


@intrinsic
def stack_integers(typing_context: Any, count: Any) -> Any:
    """Room for a constant number of integers, until the calling function returns."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    signature = types.CPointer(types.int64)(count)
    return signature, lambda context, builder, *_: cgutils.alloca_once(builder, I64, size=count.literal_value)


def record_reader(dtype: np.dtype) -> Any:
    """A function of (address, i) that gives record i of the array at that address."""
    kind = numba.from_dtype(dtype)

    @intrinsic
    def record(typing_context: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            start = builder.add(arguments[0], builder.mul(arguments[1], I64(dtype.itemsize)))
            return builder.inttoptr(start, context.get_value_type(kind))

        return kind(types.int64, types.int64), generate

    return record


@intrinsic
def pick(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for integers, without a branch to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate
