"""The k best derivations of a filled chart, with their common subtrees stored once.

An *item* is a symbol over a span, and an *edge* is one way to build it. In pre-order, a derivation is a choice of
edge for each of its items. Each but the best derivation has one source (Lawler, 1972): the earlier derivation that
makes the same choices up to some place, and there takes the next better edge. After that place it takes best edges
only, so the chart gives its score before it is built. Cycles of unary rules need no special care.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from ..cpu.compiling import compile_function, helper
from .cky import FLOATS, INTEGERS, TABLE, row_start

SYMBOL, START, SPLIT, END, LEFT_SYMBOL, RIGHT_SYMBOL = range(6)  # the columns of the edges that are returned
EDGE, LEFT, RIGHT, HEIGHT = range(4)  # of the nodes
_FIRST, _SORTED, _END = 3, 4, 5  # an item's run of edges, after its symbol, start and width
_RULE, _CUT, _NUMBER = range(3)  # of an edge in the pool
FULL = -1


@helper
def _intern(slots: Any, rows: Any, count: int, a: int, b: int, c: int) -> int:
    """The row that begins with a, b, c. A new one is added as number `count`."""
    mask = len(slots) - 1
    slot = ((a * 0x9E3779B1 + b * 0x85EBCA6B + c * 0xC2B2AE35) >> 12) & mask
    while slots[slot] >= 0:
        row = slots[slot]
        if rows[row, 0] == a and rows[row, 1] == b and rows[row, 2] == c:
            return row
        slot = (slot + 1) & mask
    slots[slot], rows[count, 0], rows[count, 1], rows[count, 2] = count, a, b, c
    return count


@helper
def _list_edges(grammar: Any, filled: Any, symbol: int, start: int, width: int, pool: Any, sums: Any, used: int) -> int:
    """Append all the edges of an item to the pool."""
    starts, children, scores = grammar
    chart, size, narrowest, widest, words = filled
    if used + (starts[symbol + 1] - starts[symbol]) * width >= len(sums):
        return FULL
    if starts[symbol] == starts[symbol + 1]:  # a tag
        pool[used, _RULE], pool[used, _CUT], sums[used] = -1, width, chart[symbol * size + start]
        return used + 1
    for rule in range(starts[symbol], starts[symbol + 1]):
        left, right = children[rule, 0], children[rule, 1]
        least, most = (0, 0) if right < 0 else (narrowest[right], widest[right])
        for cut in range(max(narrowest[left], width - most), min(widest[left], width - least) + 1):
            total = chart[left * size + row_start(cut, words) + start]
            if right >= 0:
                total += chart[right * size + row_start(width - cut, words) + start + cut]
            pool[used, _RULE], pool[used, _CUT], sums[used] = rule, cut, total + scores[rule]
            used += total > -np.inf
    return used


@helper
def _sort_through(item: Any, edge: int, pool: Any, sums: Any) -> None:
    """Sort by selection, and no further than is needed."""
    while item[_SORTED] <= edge and item[_SORTED] < item[_END]:
        place = best = item[_SORTED]
        top = sums[place]
        for other in range(place + 1, item[_END]):
            if sums[other] > top:
                best, top = other, sums[other]
        sums[best], sums[place] = sums[place], top
        for column in (_RULE, _CUT):
            pool[place, column], pool[best, column] = pool[best, column], pool[place, column]
        pool[place, _NUMBER] = -1
        item[_SORTED] += 1


@helper
def _best_place(values: Any, first: int, end: int) -> int:
    best = first
    for place in range(first + 1, end):
        if values[place] > values[best]:
            best = place
    return best


def _derive(
    starts: Any,
    children: Any,
    scores: Any,
    goal: int,
    chart: Any,
    size: int,
    narrowest: Any,
    widest: Any,
    words: int,
    pool: Any,
    sums: Any,
    slots: Any,
    items: Any,
    steps: Any,
    stack: Any,
    losses: Any,
    offers: Any,
    places: Any,
    edges: Any,
    nodes: Any,
    roots: Any,
    totals: Any,
) -> tuple[int, int, int]:
    if widest[goal] < words or chart[goal * size + row_start(words, words)] == -np.inf:
        return 0, 0, 0
    grammar, filled = (starts, children, scores), (chart, size, narrowest, widest, words)
    n_items = n_edges = n_nodes = used = step = 0
    source, changed, total = 0, -1, np.float64(chart[goal * size + row_start(words, words)])
    for tree in range(len(roots)):
        # Down, in pre-order: choose each edge, and note what taking the next one would change in the score.
        first, top = step, 1
        stack[0, 0], stack[0, 1], stack[0, 2] = goal, 0, words
        while top:
            top -= 1
            if step + 2 >= len(steps):
                return FULL, 0, 0
            symbol, start, width = np.int64(stack[top, 0]), np.int64(stack[top, 1]), np.int64(stack[top, 2])
            number = _intern(slots[0], items, n_items, symbol, start, width)
            item = items[number]
            if number == n_items:
                item[_FIRST] = item[_SORTED] = used
                item[_END] = used = _list_edges(grammar, filled, symbol, start, width, pool, sums, used)
                n_items += 1
                if used == FULL:
                    return FULL, 0, 0
            place = step - first
            edge = item[_FIRST] if place > changed else steps[source + place, 0] + (place == changed)
            _sort_through(item, edge + 1, pool, sums)
            open_to_change = place >= changed and edge + 1 < item[_END]
            losses[step] = sums[edge + 1] - sums[edge] if open_to_change else -np.inf
            rule, cut = pool[edge, _RULE], pool[edge, _CUT]
            left, right = (-1, -1) if rule < 0 else (children[rule, 0], children[rule, 1])
            if pool[edge, _NUMBER] < 0:
                pool[edge, _NUMBER], out = n_edges, edges[n_edges]
                out[SYMBOL], out[START], out[SPLIT], out[END] = symbol, start, start + cut, start + width
                out[LEFT_SYMBOL], out[RIGHT_SYMBOL] = left, right
                n_edges += 1
            steps[step, 0], steps[step, 1] = edge, (left >= 0) + (right >= 0)
            step += 1
            if right >= 0:
                stack[top, 0], stack[top, 1], stack[top, 2] = right, start + cut, width - cut
                top += 1
            if left >= 0:
                stack[top, 0], stack[top, 1], stack[top, 2] = left, start, cut
                top += 1

        # Up again: a node is an edge with its children's nodes.
        for back in range(step - 1, first - 1, -1):
            arity = steps[back, 1]
            left, right = stack[top - 1, 0] if arity else -1, stack[top - 2, 0] if arity == 2 else -1
            edge, top = pool[steps[back, 0], _NUMBER], top - arity + 1
            node = stack[top - 1, 0] = _intern(slots[1], nodes, n_nodes, np.int64(edge), left, right)
            below = max(nodes[left, HEIGHT] if arity else -1, nodes[right, HEIGHT] if arity == 2 else -1)
            nodes[node, HEIGHT] = below + 1
            n_nodes += node == n_nodes
        roots[tree], totals[tree] = stack[0, 0], total

        # Each derivation offers its best change that is still unused.
        places[tree, 0], places[tree, 1], places[tree, 2] = first, step, _best_place(losses, first, step)
        offers[tree] = total + losses[places[tree, 2]]
        best = _best_place(offers, 0, tree + 1)
        source, changed, total = places[best, 0], places[best, 2] - places[best, 0], offers[best]
        if total == -np.inf:
            return tree + 1, n_edges, n_nodes
        losses[places[best, 2]] = -np.inf
        places[best, 2] = _best_place(losses, source, places[best, 1])
        offers[best] = totals[best] + losses[places[best, 2]]
    return len(roots), n_edges, n_nodes


@cache
def derive_kernel() -> Any:
    """It returns the numbers of derivations, edges and nodes, or first FULL if the work arrays were too small."""
    whole, doubles = numba.int64, numba.float64[::1]
    given = INTEGERS, TABLE, FLOATS, whole, FLOATS, whole, INTEGERS, INTEGERS, whole
    work = TABLE, FLOATS, TABLE, TABLE, TABLE, TABLE, FLOATS, doubles, TABLE
    signature = numba.types.UniTuple(whole, 3)(*given, *work, TABLE, TABLE, INTEGERS, doubles)
    return compile_function(_derive, signature, "the k-best search")
