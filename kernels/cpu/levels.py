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


@helper
def _greatest(values: Any, first: int, end: int) -> int:
    found = np.int32(0)
    for i in range(first, end):
        found = max(found, values[i])
    return found


@helper
def _route(job: Any, nodes: int, kinds: Any, ids: Any, routine_of: Any, worded: Any) -> int:
    """Give each node its routine, and list those whose word is read. Returns their number, or ~node to refuse one."""
    choice, flags, last_kind, table_rows = pointer(job.choice, ids), pointer(job.flags, ids), job.kinds, job.table_rows
    count = 0
    for node in range(nodes):
        routine = routine_of[node] = choice[2 * min(kinds[node], last_kind) + (ids[node] >= 0)]
        if routine < 0 or np.uint64(ids[node] + 1) > np.uint64(table_rows):
            return ~node
        worded[count], count = node, count + (flags[routine] & READS_INPUT & (ids[node] >= 0))
    return count


@helper
def _number_words(job: Any, ids: Any, worded: Any, count: int, words: Any, word_of: Any, table: Any) -> int:
    """List the distinct words, and give each of those nodes its word's place in the list. Returns its length."""
    slots, found = 16, 0
    while slots < 4 * min(count, job.table_rows):
        slots *= 2
    _fill(table, slots, -1)
    for i in range(count):
        word = words[-1] = words[found] = ids[worded[i]]  # so an empty slot matches, and ends the search
        slot = (word * 0x9E3779B1 >> 15) & (slots - 1)
        while words[table[slot]] != word:
            slot = (slot + 1) & (slots - 1)
        number = table[slot] = word_of[worded[i]] = pick(table[slot] < 0, found, table[slot])
        found += number == found
    words[-1] = -1
    return found


@helper
def _count_scored(job: Any, offsets: Any, arity: Any, lane_of: Any, first_row: Any) -> int:
    """The head's rows go lane by lane too, so that a state is mostly read on the core that computed it."""
    _fill(first_row, job.lanes + 1, 0)
    for tree in range(job.trees):
        count = 1 if job.scored == ROOTS else offsets[tree + 1] - offsets[tree]
        for node in range(offsets[tree], offsets[tree + 1] if job.scored == LEAVES else 0):
            count -= arity[node] > 0
        first_row[lane_of[tree] + 1] += count
    for lane in range(job.lanes):
        first_row[lane + 1] += first_row[lane]
    return np.int64(first_row[job.lanes])


@helper
def _add_head(job: Any, plan: Any, offsets: Any, arity: Any, lane_of: Any, next_row: Any, row_of: Any) -> None:
    base, first_read, scored, result = pointer(job.out, arity), plan.reads - plan.head_rows, job.scored, 0
    row_node, row_input = at(base, plan.node + plan.rows), at(base, plan.input + plan.rows)
    read_start, source = at(base, plan.read_start + plan.rows), at(base, plan.source + first_read)
    for tree in range(job.trees):
        i = next_row[lane_of[tree]]
        for node in range(offsets[tree + 1] - 1 if scored == ROOTS else offsets[tree], offsets[tree + 1]):
            if scored != LEAVES or arity[node] == 0:
                row_node[i], row_input[i], source[i] = node, result, row_of[node]
                i, result = i + 1, result + 1
        next_row[lane_of[tree]] = i
    for i in range(plan.head_rows + 1):
        read_start[i] = first_read + i


def _schedule(address: int, phase: int, number: int) -> None:
    job, small = request_at(address, number), np.int32(0)
    offsets, arity, ids = pointer(job.offsets, address), pointer(job.arity, small), pointer(job.ids, small)
    plan, base, flags = schedule_at(job.out, 0), pointer(job.out, small), pointer(job.flags, small)
    trees, routines, lanes, backward = job.trees, job.routines, job.lanes, job.backward != 0
    nodes = offsets[trees]
    size, stack = nodes + 3, at(pointer(job.memory, small), 2)
    level_of, routine_of, word_of = at(stack, size), at(stack, 2 * size), at(stack, 3 * size)
    words, worded, owner, row_of = at(stack, 4 * size), at(stack, 5 * size), at(stack, 6 * size), at(stack, 7 * size)
    lane_of, needs, need_start = at(stack, 8 * size), at(stack, 9 * size), at(stack, 10 * size)
    kind, level_start = at(stack, 11 * size), at(stack, 12 * size)
    next_row, table = at(level_start, lanes + 1), at(level_start, 2 * lanes + 2)
    _assign_lanes(offsets, trees, lanes, lane_of, table)
    if job.top_down:
        downward(arity, nodes, stack, needs, need_start, level_of, kind)
    else:
        upward(arity, nodes, stack, needs, need_start, level_of)
        kind = arity
    word_count = _route(job, nodes, pointer(job.own_kinds, small) if job.own_kinds else kind, ids, routine_of, worded)
    if word_count < 0:
        plan.refused = ~word_count
        return
    _fill(word_of, nodes, -1)
    touched = _number_words(job, ids, worded, word_count, words, word_of, table)

    # A node that repeats another is owned by the first, and gets no row of its own.
    first_leaf, merges = row_of, False
    _fill(first_leaf, touched, -1)
    for node in range(nodes):
        owner[node] = node
    for i in range(word_count):
        node, word = worded[i], word_of[worded[i]]
        if (flags[routine_of[node]] & SHAREABLE != 0) & (kind[node] == 0):
            owner[node] = first_leaf[word] = pick(first_leaf[word] < 0, node, first_leaf[word])
    for routine in range(routines):
        merges |= flags[routine] & MERGED != 0
    for lane in range(lanes if merges else 0):
        merge_subtrees(
            offsets, trees, lane_of, lane, needs, need_start, routine_of, word_of, flags, MERGED, owner, table
        )

    # First come each lane's leaves, then each lane's higher levels.
    heights = stack
    _fill(level_start, lanes + 1, 0)
    for tree in range(trees):
        root = offsets[tree + 1] - 1
        heights[tree] = _greatest(level_of, offsets[tree] if job.top_down else root, root + 1)
        level_start[lane_of[tree] + 1] = max(level_start[lane_of[tree] + 1], heights[tree])
    level_start[0] = lanes
    for lane in range(lanes):
        level_start[lane + 1] += level_start[lane]
    levels = level_start[lanes]
    for tree in range(trees):
        # Each tree is stretched to the height of its lane, or the top levels would hold a node or two each.
        lane, first = lane_of[tree], level_start[lane_of[tree]]
        stretch = ((level_start[lane + 1] - first) << 16) // max(1, heights[tree])
        for node in range(offsets[tree], offsets[tree + 1]):
            level_of[node] = pick(level_of[node] > 0, first + (level_of[node] * stretch >> 16) - 1, lane)
    for node in range(nodes if merges else 0):  # a subtree must be ready for each of its uses
        level_of[owner[node]] = min(level_of[owner[node]], level_of[node] + levels * (kind[node] == 0))

    # A bucket is one routine at one level, and one group of categories.
    bits, categories = 0, pointer(job.categories, small) if job.categories else ids
    while job.categories and bits < _MOST_GROUP_BITS and levels << (bits + 2) <= nodes:
        bits += 1
    spare, bucket_of, starts = routines * levels << bits, level_of, table
    _fill(starts, spare + 2, 0)
    for node in range(nodes):
        bucket = (routine_of[node] * levels + level_of[node] << bits) + (categories[node] & (1 << bits) - 1)
        bucket_of[node] = pick(owner[node] == node, bucket, spare)
    for node in range(nodes):
        starts[bucket_of[node] + 1] += 1
    for bucket in range(spare):
        starts[bucket + 1] += starts[bucket]

    rows, head_rows = np.int64(starts[spare]), _count_scored(job, offsets, arity, lane_of, next_row)
    all_rows, most_reads, start = rows + head_rows + 1, nodes - trees + head_rows + 1, HEADER
    most_tasks = min(rows, routines * levels) + (routines + 1) * lanes + 1
    forward = (
        routines + 2,
        routines + 2,
        all_rows,
        all_rows,
        all_rows,
        most_reads,
        _STAGES * lanes + 1,
        3 * most_tasks,
    )
    for i, length in enumerate(forward + (rows + 3, most_reads, touched, touched + 3, rows)):  # noqa: RUF005
        base[_SECTIONS + i], start = start, start + (length if backward or i < len(forward) else 0)
    plan.refused, plan.length, plan.lanes, plan.rows, plan.head_rows = -1, start, lanes, rows, head_rows
    plan.widest, plan.touched = min(_greatest(kind, 0, nodes), 1 if job.top_down else nodes), touched * backward
    routine_start, routine_reads = at(base, plan.routine_start), at(base, plan.routine_reads)
    for routine in range(routines + 1):
        routine_start[routine] = starts[routine * levels << bits]
    routine_start[routines + 1] = rows + head_rows
    _list_tasks(plan, base, starts, level_start, routines, 1 << bits)

    # Give each node its row, and each row what it reads. The head's first row serves as the spare.
    row_node, row_input, row_word = at(base, plan.node), at(base, plan.input), routine_of
    read_start, source, read = at(base, plan.read_start), at(base, plan.source), 0
    for node in range(nodes):
        row = row_of[node] = starts[bucket_of[node]]
        row_node[row], starts[bucket_of[node]] = node, row + (row < rows)
        row_of[node] = row_of[owner[node]]
    for row in range(rows):
        node = row_node[row]
        first, count, word = need_start[node], need_start[node + 1] - need_start[node], word_of[node]
        read_start[row], row_input[row], row_word[row] = read, words[word], pick(word < 0, touched, word)
        if count:  # a loop would be slow to start, and two children are the rule
            source[read], source[read + count - 1] = row_of[needs[first]], row_of[needs[first + count - 1]]
            for child in range(1, count - 1):
                source[read + child] = row_of[needs[first + child]]
            read += count
    plan.reads = read + head_rows
    _add_head(job, plan, offsets, arity, lane_of, next_row, row_of)
    for routine in range(routines + 2):
        routine_reads[routine] = read_start[routine_start[routine]]

    if backward:
        _invert(source, plan.reads, rows, at(base, plan.message_start), at(base, plan.messages))
        _invert(row_word, rows, touched, at(base, plan.user_start), at(base, plan.users))
        for word in range(touched):
            base[plan.touched_rows + word] = words[word]


@cache
def scheduler() -> Any:
    return compile_kernel(_schedule, "the scheduler")
