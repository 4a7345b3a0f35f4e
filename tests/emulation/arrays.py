"""A stand-in for `cupy.ndarray`. It refuses what CuPy refuses, and offers only what CuPy is known to have."""

import math
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .memory import MemoryPointer, UnownedMemory, alloc, counts

_FUNCTIONS = {np.broadcast_to, np.concatenate, np.empty_like, np.shape, np.where, np.zeros_like}
_METHOD_OPTIONS = {
    "all": (),
    "astype": ("order", "copy"),
    "copy": ("order",),
    "max": ("axis", "keepdims"),
    "ravel": (),
    "reshape": (),
    "sum": ("axis", "dtype", "keepdims"),
    "swapaxes": (),
}


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value._host if isinstance(value, ndarray) else value


def _key(key):
    """CuPy uploads an index that is on the host, and waits for the card to count a mask."""
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    key = key._host if isinstance(key, ndarray) else key
    counts["syncs"] += isinstance(key, np.ndarray) and key.dtype == bool
    return key


def _wrapped(result, source=None):
    """Reductions give arrays of no axes, never scalars. A view shares its source's memory."""
    if not isinstance(result, np.ndarray | np.generic):
        return result
    array = object.__new__(ndarray)
    array._host = np.asarray(result)
    if source is not None and np.may_share_memory(result, source._host):
        array._memory = source._memory
    else:
        counts["array_ops"] += 1
        array._host = array._host if array._host.flags.forc else array._host.copy()
        array._memory = UnownedMemory(array._host.ctypes.data, array._host.nbytes, array._host)
    return array


class ndarray(NDArrayOperatorsMixin):
    __slots__ = ("_host", "_memory")
    __hash__ = None
    device = SimpleNamespace(id=0)

    def __init__(self, shape, dtype=float, memptr=None):
        memptr = memptr or alloc(math.prod(shape) * np.dtype(dtype).itemsize)
        self._host, self._memory = np.ndarray(shape, dtype, memptr.bytes()), memptr.mem

    @property
    def data(self):
        return MemoryPointer(self._memory, self._host.ctypes.data - self._memory.ptr if self.size else 0)

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__

    @property
    def T(self):
        return _wrapped(self._host.T, self)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes", "flags"):
            return getattr(self._host, name)
        if name not in _METHOD_OPTIONS:
            raise AttributeError(f"the stand-in for cupy.ndarray has no {name!r}")

        def method(*arguments, **options):
            if unknown := options.keys() - _METHOD_OPTIONS[name]:
                raise TypeError(f"CuPy's {name} does not take {unknown}")
            return _wrapped(getattr(self._host, name)(*arguments, **options), self)

        return method

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *inputs, out=None):
        if method != "__call__":  # CuPy has a few, but `at` does not repeat and `reduce` lacks most ufuncs
            return NotImplemented
        with np.errstate(all="ignore"):
            result = ufunc(*_unwrapped(inputs), **({"out": _unwrapped(out)} if out else {}))
        return out[0] if out else _wrapped(result)

    def __array_function__(self, function, types, arguments, options):
        if function not in _FUNCTIONS:
            return NotImplemented
        return _wrapped(function(*_unwrapped(arguments), **options), self)

    def __getitem__(self, key):
        return _wrapped(self._host[_key(key)], self)

    def __setitem__(self, key, value):
        counts["array_ops"] += 1
        self._host[_key(key)] = _unwrapped(value)

    def __len__(self):
        return len(self._host)

    def get(self):
        counts["syncs"] += 1
        return self._host.copy()

    def item(self):
        return self.get().item()

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())

    def __reduce__(self):
        return asarray, (self.get(),)

    def __repr__(self):
        return repr(self.get())


def asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return values.astype(dtype or values.dtype, copy=False)
    counts["uploads"] += 1
    return _wrapped(np.array(values, dtype))
