"""Run a kernel's phases on several threads, with a barrier after each.

Work is cut into lanes, and results depend on the number of lanes alone, not on which thread ran which.
Worker k waits for lane k, spinning briefly and then asleep. The caller takes every lane that nobody has
claimed, so a late, sleeping or starved worker delays nothing. Plain threads survive `fork`, unlike OpenMP's.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiling import compile_function, helper
from .memory import aligned_zeros, at, call_kernel, pointer
from .vectors import X86

MAX_THREADS = 64
LAUNCH = ("kernel", "job", "first", "end", "lanes")
_LAUNCH_SIZE = len(LAUNCH)
_first_byte = ctypes.c_char.from_buffer
_DEFAULT_CAP = 8  # a batch rarely has work for more, and waiting threads spin
_PATIENT_SPINS = 2_000  # after these, let other processes have the core
_IDLE_SPINS = 30_000  # about half a millisecond: longer than Python takes between two launches

# The board, in int64s. Each counter that threads write has its own cache line.
_KERNEL, _JOB, _PHASE, _BUSY, _DONE, _OFFERS, _LINE = 0, 1, 2, 8, 16, 24, 8


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(typing_context: Any, cell: Any, value: Any) -> Any:
        signature = types.int64(cell, types.int64)
        return signature, lambda context, builder, _, arguments: builder.atomic_rmw(operation, *arguments, "acq_rel")

    return update


_exchange, _add = _atomic("xchg"), _atomic("add")
_yield = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32())


@intrinsic
def _peek(typing_context: Any, cell: Any) -> Any:
    return types.int64(cell), lambda context, builder, _, arguments: builder.load_atomic(arguments[0], "acquire", 8)


@intrinsic
def _pause(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nothing = ir.FunctionType(ir.VoidType(), [])
        if X86:
            builder.call(cgutils.get_or_insert_function(builder.module, nothing, "llvm.x86.sse2.pause"), [])
        return context.get_dummy_value()

    return types.void(), generate


@helper
def _wait(spins: int) -> int:
    _pause()
    if spins > _PATIENT_SPINS and spins % 256 == 0:
        _yield()
    return spins + 1


@helper
def _claim(board: Any, lane: int) -> bool:
    offer = at(board, _OFFERS + lane * _LINE)
    return _peek(offer) == 1 and _exchange(offer, 0) == 1


@helper
def run_phases(address: int, kernel: int, job: int, first: int, end: int, lanes: int) -> None:
    """With the workers of the board at `address`, or alone if that is 0. A kernel on one lane may call this too."""
    board = pointer(address, address)
    for phase in range(first, end):
        if address == 0 or lanes == 1:
            for lane in range(lanes):
                call_kernel(kernel, job, phase, lane)
            continue
        board[_KERNEL], board[_JOB], board[_PHASE], board[_DONE] = kernel, job, phase, 0
        for lane in range(1, lanes):
            _exchange(at(board, _OFFERS + lane * _LINE), 1)
        delegated, spins = lanes, 0
        for lane in range(lanes):
            if lane == 0 or _claim(board, lane):
                call_kernel(kernel, job, phase, lane)
                delegated -= 1
        while _peek(at(board, _DONE)) < delegated:
            spins = _wait(spins)


def _lead(address: int, kernel: int, job: int, first: int, end: int, lanes: int) -> None:
    """If `kernel` is 0, `job` is a list of `lanes` launches."""
    if address:
        _exchange(at(pointer(address, address), _BUSY), 1)
    listed, count = pointer(job, job), 1 if kernel else lanes
    is_list = kernel == 0
    for number in range(count):
        if is_list:
            own = at(listed, _LAUNCH_SIZE * number)
            kernel, job, first, end, lanes = own[0], own[1], own[2], own[3], own[4]
        run_phases(address, kernel, job, first, end, lanes)
    if address:
        _exchange(at(pointer(address, address), _BUSY), 0)


def _follow(address: int, lane: int) -> None:
    board = pointer(address, address)
    spins = 0
    while spins < _IDLE_SPINS or _peek(at(board, _BUSY)):
        if _claim(board, lane):
            call_kernel(board[_KERNEL], board[_JOB], board[_PHASE], lane)
            _add(at(board, _DONE), 1)
            spins = 0
        spins = _wait(spins)


@cache
def _leader() -> Any:
    return compile_function(_lead, types.void(*[types.int64] * 6), "the launcher")


@cache
def _follower() -> Any:
    return compile_function(_follow, types.void(types.int64, types.int64), "the worker threads")


class _Worker(threading.Thread):
    def __init__(self, board: np.ndarray, lane: int) -> None:
        super().__init__(name=f"rvnn-{lane}", daemon=True)
        self.board, self.lane, self.follow = board, lane, _follower()
        self.alarm = threading.Lock()  # held while nobody asks for this worker
        self.start()

    def run(self) -> None:
        address = self.board.ctypes.data
        while self.alarm.acquire():
            self.follow(address, self.lane)


class _Pool:
    def __init__(self) -> None:
        self.board = aligned_zeros(_OFFERS + MAX_THREADS * _LINE, np.dtype(np.int64))
        self.address = self.board.ctypes.data
        self.workers: list[_Worker] = []
        self.owner: list[int] = []

    def wake(self, count: int) -> None:
        while len(self.workers) < count:
            self.workers.append(_Worker(self.board, len(self.workers) + 1))
        for worker in self.workers[:count]:
            if worker.alarm.locked():
                worker.alarm.release()


_pool = _Pool()
_threads = min(numba.config.NUMBA_NUM_THREADS, _DEFAULT_CAP)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def get_threads() -> int:
    """The most threads that a kernel uses."""
    return _threads


def set_threads(count: int) -> None:
    """Set the most threads that a kernel uses. The default is NUMBA_NUM_THREADS, or the cores, up to 8."""
    global _threads
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_THREADS:
        raise ValueError(f"the number of threads must be a whole number from 1 to {MAX_THREADS}, not {count!r}")
    _threads = int(count)


def launch(kernel: int, record: bytearray, first: int, end: int, lanes: int, crew: int = 1) -> None:
    """Call the kernel at that address for each phase in first:end and each lane.

    With a `crew` of threads for one lane to share its work with, the record's first field gets their board.
    """
    job = ctypes.addressof(_first_byte(record))
    if lanes * crew == 1:
        return _leader()(0, kernel, job, first, end, 1)
    boards = [np.frombuffer(record, np.int64, 1)] if crew > 1 else []
    _with_workers(lanes * crew, boards, kernel, job, first, end, lanes)


def launch_all(launches: np.ndarray, boards: Sequence[np.ndarray] = ()) -> None:
    """Each has the fields of LAUNCH. `boards` are the fields of jobs that may have a crew."""
    _with_workers(int(launches[..., -1].max()), boards, 0, launches.ctypes.data, 0, 0, launches.size // _LAUNCH_SIZE)


def _with_workers(threads: int, boards: Sequence[np.ndarray], *call: int) -> None:
    # One caller at a time has the workers; others run their own lanes. Unlike with a lock,
    # Ctrl-C cannot land between taking the claim and the `try` that gives it back.
    me, queue = threading.get_ident(), _pool.owner
    try:
        queue.append(me)
        board = _pool.address if queue[0] == me and threads > 1 else 0
        if board:
            _pool.wake(threads - 1)
        for fields in boards:
            fields[:] = board
        _leader()(board, *call)
    finally:
        if me in queue:
            queue.remove(me)
