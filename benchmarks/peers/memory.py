"""The most memory that this process has held since a given moment. Only Linux can tell."""

import ctypes
import gc
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any


def reset_peak() -> None:
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # or else an earlier row's freed memory would count
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_mb() -> float | None:
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return None


def in_child(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Its result and peak memory, from a fork, so that no row inherits the buffers of another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_with_peak, measure).result()


def _with_peak(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    return measure() | {"peak_mb": peak_mb()}
