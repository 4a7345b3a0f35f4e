"""Sort a forest's nodes into levels: the schedule of a pass.

This runs on one thread before every pass, and tree shapes defeat branch prediction. So the loops over nodes
choose with arithmetic, and send what they have no use for to a spare slot.
"""

from functools import cache
from typing import Any

import numpy as np

from . import sections
from .compiling import compile_kernel, helper
from .job import MERGED, READS_INPUT, request_at, schedule_at
from .memory import at, pick, pointer
from .needs import downward, upward
from .sections import fill
from .sharing import merge_subtrees, number_words, share_leaves

_MOST_GROUP_BITS = 6  # within a level, rows are sorted by that many bits of their category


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
def _greatest(values: Any, first: int, end: int) -> Any:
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
def _assign_levels(job: Any, offsets: Any, lane_of: Any, level_of: Any, level_start: Any, heights: Any) -> None:
    """Turn each node's height into its level. First come each lane's leaves, then each lane's higher levels."""
    fill(level_start, job.lanes + 1, 0)
    for tree in range(job.trees):
        root = offsets[tree + 1] - 1
        heights[tree] = _greatest(level_of, offsets[tree] if job.top_down else root, root + 1)
        level_start[lane_of[tree] + 1] = max(level_start[lane_of[tree] + 1], heights[tree])
    level_start[0] = job.lanes
    for lane in range(job.lanes):
        level_start[lane + 1] += level_start[lane]
    for tree in range(job.trees):
        # Each tree is stretched to the height of its lane, or the top levels would hold a node or two each.
        lane, first = lane_of[tree], level_start[lane_of[tree]]
        stretch = ((level_start[lane + 1] - first) << 16) // max(1, heights[tree])
        for node in range(offsets[tree], offsets[tree + 1]):
            level_of[node] = pick(level_of[node] > 0, first + (level_of[node] * stretch >> 16) - 1, lane)


@helper
def _count_buckets(job: Any, nodes: int, levels: int, routine_of: Any, owner: Any, level_of: Any, starts: Any) -> int:
    """Turn each node's level into its bucket: one routine at one level, and one of 2^bits groups of categories.

    `starts` gets the first row of each, and of a spare one for the nodes that have no row. Returns the bits.
    """
    bits, categories = 0, pointer(job.categories, owner) if job.categories else owner
    while job.categories and bits < _MOST_GROUP_BITS and levels << (bits + 2) <= nodes:
        bits += 1
    spare = job.routines * levels << bits
    fill(starts, spare + 2, 0)
    for node in range(nodes):
        bucket = ((routine_of[node] * levels + level_of[node]) << bits) + (categories[node] & ((1 << bits) - 1))
        level_of[node] = pick(owner[node] == node, bucket, spare)
    for node in range(nodes):
        starts[level_of[node] + 1] += 1
    for bucket in range(spare):
        starts[bucket + 1] += starts[bucket]
    return bits


def _schedule(address: int, phase: int, number: int) -> None:
    job, small = request_at(address, number), np.int32(0)
    offsets, arity, ids = pointer(job.offsets, address), pointer(job.arity, small), pointer(job.ids, small)
    plan, base, flags = schedule_at(job.out, 0), pointer(job.out, small), pointer(job.flags, small)
    trees, routines, lanes = job.trees, job.routines, job.lanes
    nodes = offsets[trees]
    # The working memory, which `schedules.room` sizes: twelve arrays by node, two by lane, and a table for any use.
    # Until `row_of` is filled, and once `stack` and `routine_of` have served, they are lent out too.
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

    fill(word_of, nodes, -1)
    touched = number_words(ids, worded, word_count, min(word_count, job.table_rows), words, word_of, table)
    fill(row_of, touched, -1)
    for node in range(nodes):
        owner[node] = node
    share_leaves(worded, word_count, kind, routine_of, word_of, flags, owner, row_of)
    _assign_levels(job, offsets, lane_of, level_of, level_start, stack)
    levels, all_flags = level_start[lanes], 0
    for routine in range(routines):
        all_flags |= flags[routine]
    if all_flags & MERGED:
        for lane in range(lanes):
            merge_subtrees(offsets, trees, lane_of, lane, needs, need_start, routine_of, word_of, flags, owner, table)
        for node in range(nodes):  # a subtree must be ready for each of its uses; a leaf stays with its lane
            level_of[owner[node]] = min(level_of[owner[node]], pick(kind[node] > 0, level_of[node], levels))

    bits, bucket_of, starts = _count_buckets(job, nodes, levels, routine_of, owner, level_of, table), level_of, table
    rows = plan.rows = starts[routines * levels << bits]
    plan.refused, plan.head_rows = -1, sections.count_scored(job, offsets, arity, lane_of, next_row)
    plan.widest = min(_greatest(kind, 0, nodes), 1 if job.top_down else nodes)
    sections.lay_out(job, plan, nodes, touched, levels)
    routine_start, routine_reads, row_node = (
        at(base, plan.routine_start),
        at(base, plan.routine_reads),
        at(base, plan.node),
    )
    for routine in range(routines + 1):
        routine_start[routine] = starts[routine * levels << bits]
    routine_start[routines + 1] = rows + plan.head_rows
    sections.list_tasks(plan, base, starts, level_start, routines, 1 << bits)
    for node in range(nodes):  # the head's first row serves as the spare
        row = row_of[node] = starts[bucket_of[node]]
        row_node[row], starts[bucket_of[node]] = node, row + (row < rows)
        row_of[node] = row_of[owner[node]]
    sections.add_reads(plan, base, needs, need_start, row_of, words, word_of)
    sections.add_head(job, plan, offsets, arity, lane_of, next_row, row_of)
    for routine in range(routines + 2):
        routine_reads[routine] = base[plan.read_start + routine_start[routine]]
    if job.backward:
        sections.add_backward(plan, base, words, word_of, routine_of)


@cache
def scheduler() -> Any:
    return compile_kernel(_schedule, "the scheduler")
