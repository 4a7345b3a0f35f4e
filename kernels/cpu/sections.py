"""Write the sections of a schedule, once its nodes are sorted. `program.SCHEDULE` lists them."""

from typing import Any

import numpy as np

from ..program import SCHEDULE, Stage
from .compiling import helper
from .job import LEAVES, ROOTS
from .memory import at, pick, pointer

HEADER, _STAGES = SCHEDULE.itemsize // 4, len(Stage)
_SECTIONS = SCHEDULE.names.index("routine_start") if SCHEDULE.names else 0


@helper
def fill(out: Any, count: int, value: int) -> None:
    for i in range(count):
        out[i] = value


@helper
def lay_out(job: Any, plan: Any, nodes: int, touched: int, levels: int) -> None:
    """Give each section its place, in the order of SCHEDULE. The plan has its numbers of rows."""
    rows, routines, lanes, base = np.int64(plan.rows), job.routines + 2, job.lanes, pointer(job.out, np.int32(0))
    all_rows, reads, start = rows + plan.head_rows + 1, nodes - job.trees + plan.head_rows + 1, HEADER
    tasks = 3 * (min(rows, job.routines * levels) + routines * lanes)
    forward = routines, routines, all_rows, all_rows, all_rows, reads, _STAGES * lanes + 1, tasks
    for i, length in enumerate(forward + (rows + 3, reads, touched, touched + 3, rows)):  # noqa: RUF005
        base[_SECTIONS + i], start = start, start + int(length if job.backward or i < len(forward) else 0)
    plan.length, plan.lanes, plan.touched = start, lanes, touched * job.backward


@helper
def _add_task(tasks: Any, count: int, routine: int, first: int, end: int) -> int:
    tasks[3 * count], tasks[3 * count + 1], tasks[3 * count + 2] = routine, first, end
    return count + (first < end)


@helper
def list_tasks(plan: Any, base: Any, starts: Any, level_start: Any, routines: int, step: int) -> None:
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
def add_reads(plan: Any, base: Any, needs: Any, need_start: Any, row_of: Any, words: Any, word_of: Any) -> None:
    """Give each row, which has its node, its input and the rows that it reads."""
    row_node, row_input, read = at(base, plan.node), at(base, plan.input), 0
    read_start, source = at(base, plan.read_start), at(base, plan.source)
    for row in range(plan.rows):
        node = row_node[row]
        first, count = need_start[node], need_start[node + 1] - need_start[node]
        read_start[row], row_input[row] = read, words[word_of[node]]
        if count:  # a loop would be slow to start, and two children are the rule
            source[read], source[read + count - 1] = row_of[needs[first]], row_of[needs[first + count - 1]]
            for child in range(1, count - 1):
                source[read + child] = row_of[needs[first + child]]
            read += count
    plan.reads = read + plan.head_rows


@helper
def count_scored(job: Any, offsets: Any, arity: Any, lane_of: Any, first_row: Any) -> Any:
    """The head's rows go lane by lane too, so that a state is mostly read on the core that computed it."""
    fill(first_row, job.lanes + 1, 0)
    for tree in range(job.trees):
        count = 1 if job.scored == ROOTS else offsets[tree + 1] - offsets[tree]
        for node in range(offsets[tree], offsets[tree + 1] if job.scored == LEAVES else 0):
            count -= arity[node] > 0
        first_row[lane_of[tree] + 1] += count
    for lane in range(job.lanes):
        first_row[lane + 1] += first_row[lane]
    return np.int64(first_row[job.lanes])


@helper
def add_head(job: Any, plan: Any, offsets: Any, arity: Any, lane_of: Any, next_row: Any, row_of: Any) -> None:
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


@helper
def _invert(keys: Any, count: int, key_count: int, start: Any, listed: Any) -> None:
    """List, for each key, the positions that hold it. Keys run to `key_count`, which stands for none."""
    fill(start, key_count + 3, 0)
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
def add_backward(plan: Any, base: Any, words: Any, word_of: Any, row_word: Any) -> None:
    """Who reads each row, and who takes each word. `row_word` is working memory."""
    rows, touched, row_node = plan.rows, plan.touched, at(base, plan.node)
    _invert(at(base, plan.source), plan.reads, rows, at(base, plan.message_start), at(base, plan.messages))
    for row in range(rows):
        row_word[row] = pick(word_of[row_node[row]] < 0, touched, word_of[row_node[row]])
    _invert(row_word, rows, touched, at(base, plan.user_start), at(base, plan.users))
    for word in range(touched):
        base[plan.touched_rows + word] = words[word]
