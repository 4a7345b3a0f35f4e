"""Beam search over merges of neighbours. A beam of one is the greedy search of Socher et al. (2011).

An edge (a, b) offers the merge with a on the left and b on the right. The parent inherits its children's edges,
and only those are scored afresh.
"""

from functools import cache
from typing import Any

import numpy as np

from ..cpu.compiling import compile_kernel, helper
from ..cpu.memory import pick, pointer
from .records import choice_at, edge_at, hypothesis_at, member_at, part_at, result_at, search_at
from .scoring import integers_at, is_correct, prepare, run, score_waiting


@helper
def _key(left: int, right: int) -> int:
    """A hash of a subtree, from those of its children."""
    mixed = np.uint64(left) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(right) + np.uint64(1)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed ^ (mixed >> np.uint64(31)))  # type: ignore[return-value]


@helper
def _start_part(search: Any, part: Any, size: int, group: int, key: int) -> None:
    """A part that fills its gold node goes on to fill the one above."""
    part.size, part.joined, part.key, part.seen_left, part.seen_right = size, group, key, -1, -1
    while search.leaf_groups and group >= 0 and size == pointer(search.group_sizes, size)[group]:
        group = pointer(search.group_parents, size)[group]
    part.group = group


@helper
def _offer(search: Any, memory: int, slot: int, left: int, right: int, waiting: int) -> int:
    """Write a new edge, and queue it for a score. Returns the length of the queue."""
    edge = edge_at(memory + search.edges, slot)
    edge.left, edge.right = left, right
    pointer(memory + search.waiting, memory)[waiting] = slot
    return waiting + 1


@helper
def _hypothesis(search: Any, memory: int, member: int, step: int, number: int) -> Any:
    """Even and odd steps take turns with two sets of hypotheses, and with two sets of their edges."""
    return hypothesis_at(memory + search.hypotheses, (2 * member + step % 2) * search.beam + number)


@helper
def _first_slot(search: Any, graph: Any, step: int, number: int) -> int:
    return 2 * search.beam * graph.first_edge + (step % 2 * search.beam + number) * graph.edges


@helper
def _admit(search: Any, memory: int, member: int, waiting: int) -> int:
    """Set up a graph's leaves, and its one hypothesis of no merges."""
    graph = member_at(memory + search.members, member)
    leaf = pointer(search.offsets, memory)[graph.graph]
    for k in range(graph.leaves):
        group = pointer(search.leaf_groups, memory)[leaf + k] if search.leaf_groups else 0
        _start_part(search, part_at(memory + search.parts, graph.first_row + k), 1, group, _key(-1, k))
        integers_at(memory + search.input)[graph.first_row + k] = integers_at(search.ids)[leaf + k]
    pairs = integers_at(search.pairs + 8 * pointer(search.edge_offsets, memory)[graph.graph])
    for k in range(graph.edges):
        left, right = graph.first_row + pairs[2 * k], graph.first_row + pairs[2 * k + 1]
        waiting = _offer(search, memory, _first_slot(search, graph, 0, 0) + k, left, right, waiting)
    start = _hypothesis(search, memory, member, 0, 0)
    start.key, start.last, start.edges, start.total, graph.hypotheses = 0, graph.first_row, graph.edges, 0.0, 1
    return waiting


@helper
def _choose(search: Any, memory: int, member: int, step: int) -> int:
    """List the best distinct ways to add one merge, best first, and return their number. Ties go to the first."""
    graph, choices, kept = member_at(memory + search.members, member), memory + search.choices, 0
    for number in range(graph.hypotheses):
        hypothesis, first = _hypothesis(search, memory, member, step, number), _first_slot(search, graph, step, number)
        hypothesis.rival, rival_gain = -1, -np.inf
        for slot in range(first, first + hypothesis.edges):
            edge = edge_at(memory + search.edges, slot)
            total = hypothesis.total + edge.gain
            if search.only_correct and not is_correct(search, memory, edge.left, edge.right):
                if edge.gain > rival_gain:
                    hypothesis.rival, rival_gain = slot, edge.gain
                continue
            if kept == search.beam and not total > choice_at(choices, kept - 1).total:
                continue
            left, right = part_at(memory + search.parts, edge.left), part_at(memory + search.parts, edge.right)
            key, repeated = hypothesis.key + _key(left.key, right.key), False
            for place in range(kept):
                repeated |= choice_at(choices, place).key == key
            if repeated:
                continue
            kept = min(kept + 1, search.beam)
            place = kept - 1
            while place and total > choice_at(choices, place - 1).total:
                old, new = choice_at(choices, place - 1), choice_at(choices, place)
                new.key, new.hypothesis, new.edge, new.total = old.key, old.hypothesis, old.edge, old.total
                place -= 1
            new = choice_at(choices, place)
            new.key, new.hypothesis, new.edge, new.total = key, number, slot, total
    return kept


@helper
def _choose_greedily(search: Any, memory: int, member: int, step: int) -> int:
    """`_choose` for a beam of one with nothing ruled out, without a branch to mispredict."""
    graph, choice = member_at(memory + search.members, member), choice_at(memory + search.choices, 0)
    hypothesis, first = _hypothesis(search, memory, member, step, 0), _first_slot(search, graph, step, 0)
    best, most = first, -np.inf
    for slot in range(first, first + hypothesis.edges):
        gain = edge_at(memory + search.edges, slot).gain
        best, most = pick(gain > most, slot, best), max(most, gain)
    hypothesis.rival, choice.key, choice.hypothesis, choice.edge, choice.total = -1, 0, 0, best, 0.0
    return min(hypothesis.edges, 1)


@helper
def _merge(search: Any, memory: int, member: int, step: int, number: int, row: int, waiting: int) -> int:
    """Make choice `number` into a hypothesis of the next step, whose new part is `row`."""
    graph, choice = member_at(memory + search.members, member), choice_at(memory + search.choices, number)
    old, chosen = (
        _hypothesis(search, memory, member, step, choice.hypothesis),
        edge_at(memory + search.edges, choice.edge),
    )
    parts, a, b = memory + search.parts, chosen.left, chosen.right
    left, right, parent = part_at(parts, a), part_at(parts, b), part_at(parts, row)
    correct = is_correct(search, memory, a, b)
    _start_part(search, parent, left.size + right.size, left.group if correct else -1, _key(left.key, right.key))
    parent.previous, parent.score = old.last, chosen.gain if correct else chosen.gain - search.margin
    parent.rival_left = -1
    if old.rival >= 0:
        rival = edge_at(memory + search.edges, old.rival)
        parent.rival_left, parent.rival_right, parent.rival_gain = rival.left, rival.right, rival.gain
    source = integers_at(memory + search.source)
    source[2 * row], source[2 * row + 1], integers_at(memory + search.input)[row] = a, b, -1

    first, out = _first_slot(search, graph, step, choice.hypothesis), _first_slot(search, graph, step + 1, number)
    edges = memory + search.edges
    new = _hypothesis(search, memory, member, step + 1, number)
    new.key, new.last, new.total, new.edges = choice.key, row, choice.total, -out
    for slot in range(first, first + old.edges):
        edge = edge_at(edges, slot)
        from_parent, to_parent = (edge.left == a) | (edge.left == b), (edge.right == a) | (edge.right == b)
        if not (from_parent | to_parent):
            same = edge_at(edges, out)
            same.left, same.right, same.gain = edge.left, edge.right, edge.gain
        elif not to_parent and part_at(parts, edge.right).seen_left != row:
            part_at(parts, edge.right).seen_left = row
            waiting = _offer(search, memory, out, row, np.int64(edge.right), waiting)
        elif not from_parent and part_at(parts, edge.left).seen_right != row:
            part_at(parts, edge.left).seen_right = row
            waiting = _offer(search, memory, out, np.int64(edge.left), row, waiting)
        else:
            continue
        out += 1
    new.edges += out
    return waiting


@helper
def _report(search: Any, memory: int, member: int) -> None:
    """Write the best tree in post-order. Going through its merges backwards meets each parent before its children."""
    graph, parts, source = member_at(memory + search.members, member), memory + search.parts, memory + search.source
    leaf, row = (
        pointer(search.offsets, memory)[graph.graph],
        _hypothesis(search, memory, member, graph.leaves - 1, 0).last,
    )
    part_at(parts, row).place = 2 * (leaf + graph.leaves - 1) - graph.graph
    for step in range(graph.leaves - 2, -1, -1):
        part = part_at(parts, row)
        left, right = part_at(parts, integers_at(source)[2 * row]), part_at(parts, integers_at(source)[2 * row + 1])
        left.place, right.place = part.place - 2 * right.size, part.place - 1
        node, row = result_at(search.results, part.place), part.previous
        node.size, node.leaf, node.step, node.gold, node.score = part.size, -1, step, part.joined, part.score
        node.rival_left, node.rival_right, node.rival_gain = part.rival_left, part.rival_right, part.rival_gain
    for k in range(graph.leaves):
        part = part_at(parts, graph.first_row + k)
        node = result_at(search.results, part.place)
        node.size, node.leaf, node.step, node.gold, node.score = 1, leaf + k, -1, part.joined, 0.0
        node.rival_left = -1
    for place in range(2 * leaf - graph.graph, 2 * (leaf + graph.leaves) - graph.graph - 1):
        node = result_at(search.results, place)
        if node.rival_left < 0:
            node.rival_right, node.rival_gain = -1, -np.inf
        else:
            node.rival_left, node.rival_right = (
                part_at(parts, node.rival_left).place,
                part_at(parts, node.rival_right).place,
            )


@helper
def _search_bunch(search: Any, memory: int, members: int, rows: int) -> None:
    waiting = steps = 0
    for member in range(members):
        waiting = _admit(search, memory, member, waiting)
        steps = max(steps, member_at(memory + search.members, member).leaves)
    routine, first = search.leaf_routine, 0
    for step in range(steps):
        if step < steps - 1:
            run(search, memory, routine, first, rows)
            score_waiting(search, memory, waiting)
        routine, first, waiting = search.merge_routine, rows, 0
        for member in range(members):
            graph = member_at(memory + search.members, member)
            if graph.hypotheses and step == graph.leaves - 1:
                _report(search, memory, member)
            elif step < graph.leaves:
                if search.beam == 1 and not search.only_correct:
                    graph.hypotheses = _choose_greedily(search, memory, member, step)
                else:
                    graph.hypotheses = _choose(search, memory, member, step)
                for number in range(graph.hypotheses):
                    waiting = _merge(search, memory, member, step, number, rows, waiting)
                    rows += 1


def _search(address: int, phase: int, lane: int) -> None:
    search = search_at(address, 0)
    memory = search.memory + lane * search.lane_memory
    offsets, edge_offsets = pointer(search.offsets, memory), pointer(search.edge_offsets, memory)
    prepare(search, memory)
    turn = lane
    while turn < search.count:
        members = rows = slots = 0
        while turn < search.count:
            number = pointer(search.order, memory)[turn]
            leaves, edges = offsets[number + 1] - offsets[number], edge_offsets[number + 1] - edge_offsets[number]
            if rows + leaves > search.most_leaves or slots + edges > search.most_edges:
                break
            graph = member_at(memory + search.members, members)
            graph.graph, graph.leaves, graph.first_row, graph.first_edge, graph.edges = (
                number,
                leaves,
                rows,
                slots,
                edges,
            )
            members, rows, slots, turn = members + 1, rows + leaves, slots + edges, turn + search.lanes
        _search_bunch(search, memory, members, rows)


@cache
def search_kernel() -> Any:
    return compile_kernel(_search, "the search over merges")
