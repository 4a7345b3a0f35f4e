"""The optimiser's step, fused into one pass over each weight. `Rule` gives the formula."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..program import integers
from ..rule import Rule, Update
from .compiling import compile_kernel
from .job import share
from .memory import address_of, at, pointer, record_reader, stack_integers, vector_length
from .rows import claim
from .threads import get_threads, launch
from .vectors import Pointer, Value, cases, emitted, vectors

_NUMBERS_PER_LANE = 16_384
_PREFETCH_ROWS = 6
_FEW_LAYERS = 32  # too few to share among lanes
_HEAD = integers("count lanes")  # the Rule's factors follow, then one entry for each weight
_ENTRY = np.dtype(
    [*integers("weight mean square columns gradient stride rows chosen").descr, ("rate", "f8"), ("l2", "f8")],
    align=True,
)
_FACTORS = len(Rule._fields)
_SLOTS = _FACTORS + 1  # and l2
_head_at, _entry_at = record_reader(_HEAD), record_reader(_ENTRY)


@emitted
def _update_row(
    moments: Value, width: Value, weight: Pointer, mean: Pointer, square: Pointer, gradient: Pointer, factors: Pointer
) -> None:
    rate, scale, mean_keep, mean_take, square_keep, square_take, epsilon, l2 = map(factors.repeated, range(8))
    for key in cases(moments, range(4)):
        for i, mask in vectors(weight, width):
            old = weight.load(i, mask)
            move = g = old.fma(l2, gradient.load(i, mask) * scale)
            if key & 1:
                move = mean.load(i, mask).fma(mean_keep, g * mean_take)
                mean.store(i, mask, move)
            if key & 2:
                total = square.load(i, mask).fma(square_keep, g * g * square_take)
                square.store(i, mask, total)
                move = move / (total.call("sqrt") + epsilon)
            weight.store(i, mask, (-rate).fma(move, old))


@cache
def _kernel(dtype: np.dtype) -> Any:
    zero, rule_start, entries = dtype.type(0), _HEAD.itemsize, _HEAD.itemsize + 8 * _FACTORS

    def update(address: int, phase: int, lane: int) -> None:
        head, rule = _head_at(address, 0), pointer(address + rule_start, 0.0)
        factors = pointer(stack_integers(_SLOTS), zero)
        for i in range(_FACTORS):
            factors[i] = rule[i]
        for e in range(head.count):
            entry = _entry_at(address + entries, e)
            width, chosen = entry.columns, pointer(entry.chosen, np.int32(0))
            factors[0], factors[_FACTORS] = rule[0] * entry.rate, entry.l2
            weight, mean, square = pointer(entry.weight, zero), pointer(entry.mean, zero), pointer(entry.square, zero)
            gradient, moments = pointer(entry.gradient, zero), (entry.mean != 0) + 2 * (entry.square != 0)
            first, end = share(entry.rows, 2 * vector_length(weight), lane, head.lanes)
            for r in range(first, end):
                row = (chosen[r] if entry.chosen else r) * width
                if entry.chosen and r + _PREFETCH_ROWS < end:
                    claim(at(weight, chosen[r + _PREFETCH_ROWS] * width), width)
                    claim(at(square if entry.square else weight, chosen[r + _PREFETCH_ROWS] * width), width)
                own = at(gradient, r * entry.stride)
                _update_row(moments, width, at(weight, row), at(mean, row), at(square, row), own, factors)

    return compile_kernel(update, f"the optimiser in {dtype}")


@cache
def _packer(count: int) -> struct.Struct:
    return struct.Struct(f"2q{_FACTORS}d" + "8q2d" * count)


def place(weight: np.ndarray, mean: np.ndarray | None, square: np.ndarray | None) -> tuple[int, ...]:
    """What `update` needs of a weight and its moments. They must stay alive and in place."""
    addresses = (0 if array is None else array.ctypes.data for array in (weight, mean, square))
    return *addresses, weight.size // max(1, len(weight)) if weight.ndim else 1


def is_stack(gradient: np.ndarray) -> bool:
    """Whether it is matrices whose rows are evenly spaced, as a pass leaves them. Such a gradient needs no copy."""
    strides = gradient.strides
    return (
        len(strides) == 3 and strides[::2] == (gradient.shape[1] * strides[1], gradient.itemsize) and gradient.size > 0
    )


def update(dtype: np.dtype, rule: Rule, updates: Sequence[Update]) -> None:
    """Apply updates of one dtype, whose shapes have been checked."""
    job, lanes = _job(dtype, rule, updates)
    launch(_kernel(dtype).address, job, 0, 1, lanes)


def repeated(
    dtype: np.dtype, rules: Sequence[Rule], updates: Sequence[Update], counts: np.ndarray, rows: np.ndarray
) -> tuple[int, np.ndarray, int]:
    """The kernel, a job for each rule, and their lanes. An update by rows takes that many from these addresses."""
    job, lanes = _job(dtype, rules[0], updates)
    layout = np.dtype([("head", _HEAD), ("rule", "f8", _FACTORS), ("entries", _ENTRY, (len(updates),))])
    jobs = np.frombuffer(job * len(rules), layout)
    jobs["rule"] = rules[0] if rules[0] == rules[-1] else rules
    for entry in (jobs["entries"][:, number] for number, own in enumerate(updates) if own[2] is not None):
        entry["rows"], entry["chosen"] = counts, rows
    return _kernel(dtype).address, jobs, lanes


def _job(dtype: np.dtype, rule: Rule, updates: Sequence[Update]) -> tuple[bytearray, int]:
    entries: list[float] = []
    numbers, itemsize = 0, dtype.itemsize
    for (weight, mean, square, columns), gradient, rows, rate, l2 in updates:
        size = gradient.size
        numbers += size
        if rows is None and is_stack(gradient) and (len(gradient) < _FEW_LAYERS or not gradient.flags.c_contiguous):
            columns = gradient.shape[2]
            gradient = gradient.reshape(-1, columns)
        if gradient.ndim < 2 and rows is None:
            entries += weight, mean, square, size, address_of(gradient), 0, 1, 0, rate, l2
        else:
            stride, chosen = gradient.strides[0] // itemsize, 0 if rows is None else address_of(rows)
            entries += weight, mean, square, columns, address_of(gradient), stride, len(gradient), chosen, rate, l2
    lanes = max(1, min(get_threads(), numbers // _NUMBERS_PER_LANE))
    return bytearray(_packer(len(updates)).pack(len(updates), lanes, *rule, *entries)), lanes
