"""Sort a forest's nodes into levels: the schedule of a bottom-up pass."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from ..program import SCHEDULE, Stage
from .compiling import compile_function, helper
from .job import schedule_at
from .memory import at, keep_alive, pointer

READS_INPUT, SHAREABLE = 1, 2  # a routine's flags; a shareable one gives the same state for the same input
_HEADER, _STAGES = len(SCHEDULE), len(Stage)


@helper
def _assign_lanes(offsets: Any, trees: int, lanes: int, lane_of: Any, load: Any) -> None:
    """Lanes own whole trees. With few trees each, the largest are placed first, each on the lightest lane."""
    nodes = offsets[trees]
    if lanes == 1 or trees * lanes > 16384:
        for tree in range(trees):
            lane_of[tree] = offsets[tree] * lanes // nodes
        return
    for lane in range(lanes):
        load[lane] = 0
    above = nodes + 1
    for quarters in (6, 4, 2, 0):
        least = nodes * quarters // (4 * trees)
        for tree in range(trees):
            size = offsets[tree + 1] - offsets[tree]
            if least <= size < above:
                lightest = 0
                for lane in range(1, lanes):
                    lightest = lane if load[lane] < load[lightest] else lightest
                lane_of[tree] = lightest
                load[lightest] += size
        above = least


@helper
def _invert(keys: Any, count: int, key_count: int, start: Any, listed: Any) -> None:
    """List, for each key, the positions that hold it. Negative keys are left out."""
    for key in range(key_count + 2):
        start[key] = 0
    for position in range(count):
        start[keys[position] + 2] += keys[position] >= 0
    for key in range(key_count):
        start[key + 2] += start[key + 1]
    for position in range(count):
        key = keys[position]
        if key >= 0:
            listed[start[key + 1]] = position
            start[key + 1] += 1


@helper
def _add_task(tasks: Any, count: int, routine: int, first: int, end: int) -> int:
    tasks[3 * count], tasks[3 * count + 1], tasks[3 * count + 2] = routine, first, end
    return count + (first < end)


@helper
def _number_word(table: Any, mask: int, words: Any, count: int, word: int) -> int:
    """The position of `word` among the distinct words so far, or `count` if it is new."""
    slot = (word * 0x9E3779B1 >> 15) & mask
    while table[slot] and words[table[slot] - 1] != word:
        slot = (slot + 1) & mask
    if not table[slot]:
        table[slot], words[count] = count + 1, word
    return table[slot] - 1


def _schedule(
    offsets: Any,
    arity: Any,
    ids: Any,
    table_rows: int,
    choice: Any,
    flags: Any,
    lanes: int,
    roots_only: bool,
    backward: bool,
) -> np.ndarray:
    nodes, trees, routines, kinds = len(arity), len(offsets) - 1, len(flags), len(choice) - 1
    slots = 16
    while slots < 2 * min(nodes, table_rows):
        slots *= 2
    memory = np.empty(7 * nodes + trees + 2 * lanes + slots + 2, np.int32)
    bucket_of = pointer(memory.ctypes.data, np.int32(0))
    routine_of, word_of, stack = at(bucket_of, nodes), at(bucket_of, 2 * nodes), at(bucket_of, 3 * nodes)
    words, first_leaf, row_of = at(bucket_of, 4 * nodes), at(bucket_of, 5 * nodes), at(bucket_of, 6 * nodes)
    lane_of = at(row_of, nodes)
    level_start = at(lane_of, trees)
    table = at(level_start, lanes + 2)
    _assign_lanes(offsets, trees, lanes, lane_of, table)
    for i in range(lanes + 2 + slots):
        level_start[i] = 0

    # Each node's routine, height and word. Leaves that repeat a word get no row of their own.
    touched = rows = widest = 0
    for tree in range(trees):
        top = 0
        for node in range(offsets[tree], offsets[tree + 1]):
            children, word, height = arity[node], ids[node], 0
            routine = choice[min(children, kinds), np.int64(word >= 0)]
            if routine < 0 or word < -1 or word >= table_rows:
                return np.full(_HEADER, node, np.int32)
            top -= children
            for child in range(children):
                height = max(height, stack[top + child] + 1)
            stack[top], top, widest = height, top + 1, max(widest, children)
            routine_of[node], word_of[node], bucket_of[node] = routine, -1, height
            if word >= 0 and flags[routine] & READS_INPUT:
                word = word_of[node] = _number_word(table, slots - 1, words, touched, word)
                if word == touched:
                    first_leaf[word], touched = -1, touched + 1
                if flags[routine] & SHAREABLE:
                    if first_leaf[word] >= 0:
                        bucket_of[node] = -1
                        continue
                    first_leaf[word] = node
            rows += 1
        level_start[lane_of[tree] + 1] = max(level_start[lane_of[tree] + 1], stack[0])

    # A bucket is one routine at one level. Level 0 holds all leaves; then come each lane's levels.
    for lane in range(lanes):
        level_start[lane + 1] += level_start[lane]
    levels = level_start[lanes] + 1
    counts = np.zeros((routines * levels + 1, 2), np.int32)
    for tree in range(trees):
        for node in range(offsets[tree], offsets[tree + 1]):
            height = bucket_of[node]
            if height >= 0:
                bucket = bucket_of[node] = routine_of[node] * levels + (
                    level_start[lane_of[tree]] + height if height else 0
                )
                counts[bucket + 1, 0] += 1
                counts[bucket + 1, 1] += arity[node]
    for bucket in range(routines * levels):
        counts[bucket + 1, 0] += counts[bucket, 0]
        counts[bucket + 1, 1] += counts[bucket, 1]

    head_rows = trees if roots_only else nodes
    all_rows, reads = rows + head_rows, nodes - trees + head_rows
    most_tasks = min(rows, routines * levels) + (routines + 1) * lanes + 1
    lengths = (
        routines + 2,
        routines + 2,
        all_rows,
        rows,
        all_rows + 1,
        reads,
        _STAGES * lanes + 1,
        3 * most_tasks,
        (rows + 2) * backward,
        reads * backward,
        touched * backward,
        (touched + 2) * backward,
        rows * backward,
    )
    array = np.empty(_HEADER + sum(lengths), np.int32)
    start = _HEADER
    for i, length in enumerate(lengths):
        array[_HEADER - len(lengths) + i], start = start, start + length
    plan, base = schedule_at(array.ctypes.data, 0), pointer(array.ctypes.data, np.int32(0))
    plan.refused, plan.lanes, plan.rows, plan.head_rows = -1, lanes, rows, head_rows
    plan.reads, plan.widest, plan.touched = reads, widest, touched * backward
    routine_start, routine_reads = at(base, plan.routine_start), at(base, plan.routine_reads)
    for routine in range(routines + 1):
        routine_start[routine], routine_reads[routine] = counts[routine * levels, 0], counts[routine * levels, 1]
    routine_start[routines + 1], routine_reads[routines + 1] = all_rows, reads

    task_start, tasks, count = at(base, plan.task_start), at(base, plan.tasks), 0
    for stage in range(_STAGES):
        for lane in range(lanes):
            task_start[stage * lanes + lane] = count
            if stage == Stage.HEAD:
                first, end = rows + head_rows * lane // lanes, rows + head_rows * (lane + 1) // lanes
                count = _add_task(tasks, count, routines, first, end)
                continue
            low, high = (0, 1) if stage == Stage.LEAVES else (level_start[lane] + 1, level_start[lane + 1] + 1)
            for level in range(low, high):
                for routine in range(routines):
                    first, end = counts[routine * levels + level, 0], counts[routine * levels + level + 1, 0]
                    if stage == Stage.LEAVES:
                        first, end = first + (end - first) * lane // lanes, first + (end - first) * (lane + 1) // lanes
                    count = _add_task(tasks, count, routine, first, end)
    task_start[_STAGES * lanes] = count

    row_node, row_input = at(base, plan.node), at(base, plan.input)
    read_start, source, row_word = at(base, plan.read_start), at(base, plan.source), routine_of
    top = 0
    for node in range(nodes):
        bucket, word = bucket_of[node], word_of[node]
        if bucket < 0:
            row = row_of[first_leaf[word]]
        else:
            row, read, children = counts[bucket, 0], counts[bucket, 1], arity[node]
            counts[bucket, 0], counts[bucket, 1], top = row + 1, read + children, top - children
            for child in range(children):
                source[read + child] = stack[top + child]
            row_node[row], read_start[row], row_word[row] = node, read, word
            row_input[row] = words[word] if word >= 0 else -1
        row_of[node] = stack[top] = row
        top += 1
    for i in range(head_rows):
        node = offsets[i + 1] - 1 if roots_only else i
        row_node[rows + i], read_start[rows + i], source[nodes - trees + i] = node, nodes - trees + i, row_of[node]
    read_start[all_rows] = reads

    if backward:
        _invert(source, reads, rows, at(base, plan.message_start), at(base, plan.messages))
        _invert(row_word, rows, touched, at(base, plan.user_start), at(base, plan.users))
        for word in range(touched):
            array[plan.touched_rows + word] = words[word]
    keep_alive(memory)
    return array


@cache
def scheduler() -> Any:
    def given(kind: Any, ndim: int = 1) -> Any:
        return types.Array(kind, ndim, "C", readonly=True)

    whole, small = numba.int64, numba.int32
    arguments = given(whole), given(small), given(small), whole, given(small, 2), given(small), whole
    return compile_function(_schedule, small[::1](*arguments, types.boolean, types.boolean), "the scheduler")
