"""Ask the scheduler for one schedule, or for many at once."""

import struct
from typing import Any

import numpy as np

from ..program import Schedule, padded
from .job import REQUEST
from .levels import scheduler
from .memory import CACHE_LINE, Workspace, address_of, address_or_none, warm_empty
from .sections import HEADER
from .threads import get_threads, launch, launch_all

_INT32, _pack = np.dtype(np.int32), struct.Struct(f"{REQUEST.itemsize // 8}q").pack


def room(nodes: Any, routines: int, lanes: Any, backward: bool) -> tuple[Any, Any]:
    """The integers of a schedule, and the bytes needed to make it."""
    length = HEADER + (17 if backward else 11) * nodes + 8 * (routines + 2) * lanes + 40
    return length, 4 * ((20 + 2 * routines) * nodes + (3 + 2 * routines) * lanes + 96)


def request(
    offsets: np.ndarray,
    arity: np.ndarray,
    ids: np.ndarray,
    choice: np.ndarray,
    flags: np.ndarray,
    table_rows: int,
    lanes: int,
    scored: int,
    backward: bool,
    top_down: bool,
    places: tuple[int, int, int, int] = (0, 0, 0, 0),
) -> bytearray:
    """`places` are the addresses of the result, the working memory, the kinds and the categories."""
    arrays, sizes = map(address_of, (offsets, arity, ids, choice, flags)), (len(choice) - 1, len(flags), table_rows)
    return bytearray(_pack(*arrays, *places, len(offsets) - 1, lanes, *sizes, scored, backward, top_down))


def make_schedule(
    offsets: np.ndarray,
    arity: np.ndarray,
    ids: np.ndarray,
    choice: np.ndarray,
    flags: np.ndarray,
    table_rows: int,
    lanes: int,
    scored: int,
    backward: bool,
    top_down: bool,
    kinds: np.ndarray | None = None,
    categories: np.ndarray | None = None,
) -> Schedule:
    """The schedule of a valid forest in post-order. It checks `ids`, and each node against `choice`.

    `kinds`, contiguous int32, gives each node's row of `choice` in place of the one that its shape gives.
    """
    length, space = room(len(arity), len(flags), lanes, backward)
    out, memory = warm_empty((length,), _INT32), Workspace(space)
    places = address_of(out), memory.address, address_or_none(kinds), address_or_none(categories)
    job = request(offsets, arity, ids, choice, flags, table_rows, lanes, scored, backward, top_down, places)
    launch(scheduler().address, job, 0, 1, 1)
    return Schedule(out)


def make_schedules(
    offsets: np.ndarray,
    arity: np.ndarray,
    ids: np.ndarray,
    choice: np.ndarray,
    flags: np.ndarray,
    table_rows: int,
    cuts: np.ndarray,
    lanes: np.ndarray,
    scored: int,
    categories: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """A schedule for training on the trees between each two `cuts`, all in one array, and where each starts."""
    count, trees, firsts = len(lanes), np.diff(cuts), offsets[cuts[:-1]]
    own_offsets = offsets.take(cuts[:-1, None] + np.arange(trees.max() + 1), mode="clip") - firsts[:, None]
    lengths, rooms = room(offsets[cuts[1:]] - firsts, len(flags), lanes, True)
    starts, space, threads = lengths.cumsum() - lengths, padded(int(rooms.max()), CACHE_LINE), get_threads()
    out, memory = warm_empty((int(lengths.sum()),), _INT32), Workspace(space * threads)
    first = request(own_offsets[0], arity, ids, choice, flags, table_rows, 0, scored, True, False)
    jobs = np.frombuffer(first * count, REQUEST)
    jobs["offsets"] = address_of(own_offsets) + own_offsets.strides[0] * np.arange(count)
    jobs["arity"], jobs["ids"] = address_of(arity) + 4 * firsts, address_of(ids) + 4 * firsts
    jobs["out"], jobs["lanes"], jobs["trees"] = address_of(out) + 4 * starts, lanes, trees
    jobs["categories"] = 0 if categories is None else address_of(categories) + 4 * firsts
    jobs["memory"] = memory.address + space * (np.arange(count) % threads)
    # Each launch makes one schedule on every thread.
    launches = [
        (scheduler().address, address_of(jobs) + k * jobs.itemsize, 0, 1, min(threads, count - k))
        for k in range(0, count, threads)
    ]
    launch_all(np.array(launches))
    return out, starts
