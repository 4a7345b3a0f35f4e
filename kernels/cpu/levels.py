"""Sort a forest's nodes into levels: the schedule of a pass.

This runs on one thread before every pass, and tree shapes defeat branch prediction. So the loops over nodes
choose with arithmetic, and send what they have no use for to a spare slot.
"""

from functools import cache
from typing import Any

import numpy as np

from ..program import SCHEDULE, Stage, integers
from .compiling import compile_kernel, helper
from .job import schedule_at
from .memory import at, pick, pointer, record_reader
from .needs import downward, upward
from .subtrees import merge_subtrees

# A routine's flags. A shareable one gives the same state for the same input and children, so equal leaves have one row.
# If it is also merged, so have the equal subtrees of a lane.
READS_INPUT, SHAREABLE, MERGED = 1, 2, 4
NODES, ROOTS, LEAVES = range(3)  # where the head runs
_MOST_GROUP_BITS = 6  # within a level, rows are sorted by that many bits of their category
HEADER, _STAGES = SCHEDULE.itemsize // 4, len(Stage)
_SECTIONS = SCHEDULE.names.index("routine_start") if SCHEDULE.names else 0
REQUEST = integers(
    "offsets arity ids choice flags out memory own_kinds categories "
    "trees lanes kinds routines table_rows scored backward top_down"
)
request_at = record_reader(REQUEST)


@helper
def _assign_lanes(offsets: Any, trees: int, lanes: int, lane_of: Any, load: Any) -> None:
    """Lanes own whole trees: a run of them if that is even enough. Else the largest go first, each to the lightest."""
    nodes, largest = offsets[trees], 0
    for tree in range(trees):
        largest = max(largest, offsets[tree + 1] - offsets[tree])
    if lanes == 1 or lanes > 64 or 16 * lanes * largest < nodes:
        for tree in range(trees):
            lane_of[tree] = (offsets[tree] + offsets[tree + 1]) * lanes // (2 * nodes)
        return
    for lane in range(lanes):
        load[lane] = 0
    above = nodes + 1
    for halves in range(3, -1, -1):
        least = nodes * halves // (2 * trees)
        for tree in range(trees):
            size = offsets[tree + 1] - offsets[tree]
            if least <= size < above:
                lightest = 0
                for lane in range(1, lanes):
                    lightest = pick(load[lane] < load[lightest], lane, lightest)
                lane_of[tree] = lightest
                load[lightest] += size
        above = least


@helper
def _fill(out: Any, count: int, value: int) -> None:
    for i in range(count):
        out[i] = value


@helper
def _invert(keys: Any, count: int, key_count: int, start: Any, listed: Any) -> None:
    """List, for each key, the positions that hold it. Keys run to `key_count`, which stands for none."""
    _fill(start, key_count + 3, 0)
    for position in range(count):
        start[keys[position] + 2] += 1
    total = 0
    for key in range(key_count + 1):
        total += start[key + 1]
        start[key + 1] = total
    for position in range(count):
        place = start[keys[position] + 1]
        listed[place], start[keys[position] + 1] = position, place + 1


@helper
def _add_task(tasks: Any, count: int, routine: int, first: int, end: int) -> int:
    tasks[3 * count], tasks[3 * count + 1], tasks[3 * count + 2] = routine, first, end
    return count + (first < end)


@helper
def _list_tasks(plan: Any, base: Any, starts: Any, level_start: Any, routines: int, step: int) -> None:
    """`starts[step * (routine * levels + level)]` is the first row of that routine at that level."""
    task_start, tasks, count = at(base, plan.task_start), at(base, plan.tasks), 0
    lanes, rows, levels = plan.lanes, plan.rows, level_start[plan.lanes]
    for lane in range(lanes):
        task_start[lane] = count
        for routine in range(routines):  # leaves are shared out evenly, which mostly matches their trees' lanes
            first, size = starts[step * routine * levels], starts[step * (routine * levels + lanes)]
            size -= first
            count = _add_task(tasks, count, routine, first + size * lane // lanes, first + size * (lane + 1) // lanes)
    for lane in range(lanes):
        task_start[lanes + lane] = count
        for level in range(level_start[lane], level_start[lane + 1]):
            for routine in range(routines):
                bucket = at(starts, step * (routine * levels + level))
                count = _add_task(tasks, count, routine, bucket[0], bucket[step])
    for lane in range(lanes):
        task_start[2 * lanes + lane] = count
        first, end = plan.head_rows * lane // lanes, plan.head_rows * (lane + 1) // lanes
        count = _add_task(tasks, count, routines, rows + first, rows + end)
    task_start[_STAGES * lanes] = count


def _schedule(address: int, phase: int, number: int) -> None:
    job, small = request_at(address, number), np.int32(0)
    offsets, trees, arity, ids = (
        pointer(job.offsets, address),
        job.trees,
        pointer(job.arity, small),
        pointer(job.ids, small),
    )
    choice, flags, base = pointer(job.choice, small), pointer(job.flags, small), pointer(job.out, small)
    nodes, routines, kinds, own_kinds, table_rows = (
        offsets[trees],
        job.routines,
        job.kinds,
        job.own_kinds,
        job.table_rows,
    )
    lanes, scored, backward, top_down = job.lanes, job.scored, job.backward != 0, job.top_down != 0
    plan, size, memory = schedule_at(job.out, 0), nodes + 2, job.memory
    stack = at(pointer(memory, small), 2)
    bucket_of, routine_of, word_of = at(stack, size), at(stack, 2 * size), at(stack, 3 * size)
    words, worded, owner, row_of = at(stack, 4 * size), at(stack, 5 * size), at(stack, 6 * size), at(stack, 7 * size)
    lane_of, needs, tree_height, kind = (
        at(stack, 8 * size),
        at(stack, 9 * size),
        at(stack, 10 * size),
        at(stack, 11 * size),
    )
    level_start = at(stack, 12 * size)
    table, most_needed = at(level_start, 2 * lanes + 2), 1 if top_down else nodes
    _assign_lanes(offsets, trees, lanes, lane_of, table)
    _fill(level_start, lanes + 1, 0)
    if top_down:
        downward(arity, nodes, stack, needs, bucket_of, kind)
    else:
        upward(arity, nodes, stack, needs, bucket_of)
        kind = arity
    route = pointer(own_kinds, small) if own_kinds else kind

    # Each node's routine.
    word_count = widest = 0
    for tree in range(trees):
        tallest = 0
        for node in range(offsets[tree], offsets[tree + 1]):
            word = ids[node]
            routine = choice[2 * min(route[node], kinds) + (word >= 0)]
            if (routine < 0) | (word < -1) | (word >= table_rows):
                plan.refused = node
                return
            routine_of[node], word_of[node], owner[node], worded[word_count] = routine, -1, node, node
            word_count += (word >= 0) & (flags[routine] & READS_INPUT != 0)
            tallest, widest = max(tallest, bucket_of[node]), max(widest, kind[node])
        tree_height[tree], level_start[lane_of[tree] + 1] = tallest, max(level_start[lane_of[tree] + 1], tallest)

    # Number the distinct words. A leaf that repeats a word is owned by the first, and gets no row of its own.
    slots, touched, first_leaf = 16, 0, row_of
    while slots < 4 * min(word_count, table_rows):
        slots *= 2
    _fill(table, slots, -1)
    _fill(first_leaf, word_count, -1)
    for i in range(word_count):
        node = worded[i]
        word = words[-1] = words[touched] = ids[node]  # so an empty slot matches, and ends the search
        slot = (word * 0x9E3779B1 >> 15) & (slots - 1)
        while words[table[slot]] != word:
            slot = (slot + 1) & (slots - 1)
        number = table[slot] = word_of[node] = pick(table[slot] < 0, touched, table[slot])
        touched += number == touched
        if (flags[routine_of[node]] & SHAREABLE != 0) & (kind[node] == 0):
            owner[node] = first_leaf[number] = pick(first_leaf[number] < 0, node, first_leaf[number])
    merges = False
    for routine in range(routines):
        merges |= flags[routine] & MERGED != 0
    for lane in range(lanes if merges else 0):
        merge_subtrees(
            offsets, trees, lane_of, lane, arity, needs, routine_of, word_of, flags, MERGED, owner, row_of, table
        )

    # First come each lane's leaves, then each lane's higher levels.
    level_start[0] = lanes
    for lane in range(lanes):
        level_start[lane + 1] += level_start[lane]
    levels, level_of = level_start[lanes], bucket_of
    for tree in range(trees):
        # Each tree is stretched to the height of its lane, or the top levels would hold a node or two each.
        lane, first = lane_of[tree], level_start[lane_of[tree]]
        stretch = ((level_start[lane + 1] - first) << 16) // max(1, tree_height[tree])
        for node in range(offsets[tree], offsets[tree + 1]):
            level_of[node] = pick(bucket_of[node] > 0, first + (bucket_of[node] * stretch >> 16) - 1, lane)
    for node in range(nodes if merges else 0):  # a subtree must be ready for each of its uses
        level_of[owner[node]] = min(level_of[owner[node]], level_of[node] + levels * (kind[node] == 0))

    # A bucket is one routine at one level, and one group of categories.
    bits, categories = 0, pointer(job.categories, small) if job.categories else ids
    while job.categories and bits < _MOST_GROUP_BITS and levels << (bits + 2) <= nodes:
        bits += 1
    spare, step, starts = routines * levels << bits, 2 << bits, table  # for each bucket, its first row and first read
    _fill(starts, 2 * spare + 4, 0)
    for node in range(nodes):
        bucket = (routine_of[node] * levels + level_of[node] << bits) + (categories[node] & (1 << bits) - 1)
        bucket = bucket_of[node] = pick(owner[node] == node, bucket, spare)
        starts[2 * bucket + 2] += 1
        starts[2 * bucket + 3] += min(kind[node], most_needed)
    for i in range(2 * spare):
        starts[i + 2] += starts[i]
    rows, child_reads = np.int64(starts[2 * spare]), starts[2 * spare + 1]

    next_row = at(level_start, lanes + 1)  # for each lane, where its rows of the head start
    _fill(next_row, lanes + 1, 0)
    for tree in range(trees):
        count = 1 if scored == ROOTS else offsets[tree + 1] - offsets[tree]
        for node in range(offsets[tree], offsets[tree + 1] if scored == LEAVES else 0):
            count -= arity[node] > 0
        next_row[lane_of[tree] + 1] += count
    for lane in range(lanes):
        next_row[lane + 1] += next_row[lane]
    head_rows = next_row[lanes]
    all_rows, reads = rows + head_rows, child_reads + head_rows
    most_tasks = min(rows, routines * levels) + (routines + 1) * lanes + 1
    forward = (
        routines + 2,
        routines + 2,
        all_rows,
        all_rows,
        all_rows + 1,
        reads + 1,
        _STAGES * lanes + 1,
        3 * most_tasks,
    )
    start = HEADER
    for i, length in enumerate(forward + (rows + 3, reads, touched, touched + 3, rows)):  # noqa: RUF005
        base[_SECTIONS + i], start = start, start + (length if backward or i < len(forward) else 0)
    plan.refused, plan.length, plan.lanes, plan.rows, plan.head_rows = -1, start, lanes, rows, head_rows
    plan.reads, plan.widest, plan.touched = reads, min(widest, most_needed), touched * backward
    routine_start, routine_reads = at(base, plan.routine_start), at(base, plan.routine_reads)
    for routine in range(routines + 1):
        bucket = at(starts, step * routine * levels)
        routine_start[routine], routine_reads[routine] = bucket[0], bucket[1]
    routine_start[routines + 1], routine_reads[routines + 1] = all_rows, reads
    _list_tasks(plan, base, starts, level_start, routines, step)

    # Give each node its row, and each row the nodes that it reads. The head's first row serves as the spare.
    row_node, row_input, row_word = at(base, plan.node), at(base, plan.input), routine_of
    read_start, source, own = at(base, plan.read_start), at(base, plan.source), needs
    words[-1] = -1
    for node in range(nodes):
        bucket, word, count = at(starts, 2 * bucket_of[node]), word_of[node], min(kind[node], most_needed)
        row, read, following, count = bucket[0], bucket[1], at(own, count), pick(owner[node] == node, count, 0)
        bucket[0], bucket[1] = row + (owner[node] == node), read + count
        source[pick(count > 0, read + count - 1, reads)], source[pick(count > 0, read, reads)] = own[count - 1], own[0]
        for child in range(1, count - 1):
            source[read + child] = own[child]
        row_node[row], read_start[row], row_input[row] = node, read, words[word]
        row_word[row], row_of[node] = pick(word < 0, touched, word), row
        row_of[node], own = row_of[owner[node]], following
    for read in range(child_reads):
        source[read] = row_of[source[read]]

    # The head's rows go lane by lane too, so that a state is mostly read on the core that computed it.
    result = 0
    for tree in range(trees):
        i = next_row[lane_of[tree]]
        for node in range(offsets[tree + 1] - 1 if scored == ROOTS else offsets[tree], offsets[tree + 1]):
            if scored != LEAVES or arity[node] == 0:
                row_node[rows + i], row_input[rows + i] = node, result
                read_start[rows + i], source[child_reads + i] = child_reads + i, row_of[node]
                i, result = i + 1, result + 1
        next_row[lane_of[tree]] = i
    read_start[all_rows] = reads

    if backward:
        _invert(source, reads, rows, at(base, plan.message_start), at(base, plan.messages))
        _invert(row_word, rows, touched, at(base, plan.user_start), at(base, plan.users))
        for word in range(touched):
            base[plan.touched_rows + word] = words[word]


@cache
def scheduler() -> Any:
    return compile_kernel(_schedule, "the scheduler")
