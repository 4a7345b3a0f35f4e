"""Add nodes to a forest in post-order, by a rule for each kind of node."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from ..cpu.compiling import compile_function, given, helper

# A rule is a sum of these: a first child takes the node's input; an empty last child; pairs of children are joined.
LOWERED, PADDED, SPLIT = 1, 2, 4
BALANCED, LEFT, RIGHT = range(3)
# The rows of the result. A node has the label of the old node OWN and the input of INPUT, or of none if that is -1.
ARITY, SOURCE, OWN, INPUT = range(4)


@helper
def _joins_after(place: int, total: int, branching: int) -> int:
    """In post-order, the added nodes that follow child number `place`, counted from 1. The last join is the parent."""
    if branching != BALANCED:
        return int(1 < place < total) if branching == LEFT else (total - 2) * (place == total)
    joins, rest = 0, place  # as the carries of a binary counter, and in the end all that is left
    while rest & 1 == 0:
        joins, rest = joins + 1, rest >> 1
    while rest and place == total:
        joins, rest = joins + (rest & 1), rest >> 1
    return joins - 2 * (place == total)


def _add(arity: Any, inputs: Any, rules: Any, branching: int, stack: Any, out: Any, offsets: Any) -> int:
    """Fills `out` from its end, as each parent is met before its children. Returns where it stopped."""
    end, top, last, tree = out.shape[1], -1, len(rules) - 1, len(offsets)
    for node in range(len(arity) - 1, -2, -1):
        while top >= 0:  # the added nodes that come after this one
            parent, rule, total, place = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            if place == 0:
                top -= 1
                continue
            stack[top, 3] = place - 1
            for _ in range(_joins_after(place, total, branching) if rule & SPLIT else 0):
                end -= 1
                out[ARITY, end], out[SOURCE, end], out[OWN, end], out[INPUT, end] = 2, parent, -1, -1
            takes_input = place == 1 and rule & LOWERED != 0
            if not (takes_input or (place == total and rule & PADDED != 0)):
                break
            end -= 1
            out[ARITY, end], out[SOURCE, end], out[OWN, end] = 0, parent, -1
            out[INPUT, end] = parent if takes_input else -1
        if top < 0:  # between two trees
            tree -= 1
            offsets[tree] = end
        if node < 0:
            break
        rule = rules[min(arity[node], last), int(inputs[node])]
        children, end, top = arity[node] + (rule & LOWERED != 0) + (rule & PADDED != 0), end - 1, top + 1
        out[ARITY, end], out[SOURCE, end], out[OWN, end] = 2 if rule & SPLIT else children, node, node
        out[INPUT, end] = -1 if rule & LOWERED else node
        stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = node, rule, children, children
    for tree in range(len(offsets)):
        offsets[tree] -= end
    return end


@cache
def _adder() -> Any:
    table = types.int32[:, ::1]
    signature = types.int64(
        given(types.int32), given(types.boolean), given(types.int32, 2), types.int64, table, table, types.int64[::1]
    )
    return compile_function(_add, signature, "binarising")


def added_nodes(
    arity: np.ndarray, trees: int, inputs: np.ndarray, rules: np.ndarray, branching: int
) -> tuple[Any, ...]:
    """The new trees' offsets, and the four rows.

    `rules[children, has an input]`, whose last row serves all higher numbers. No leaf has a rule.
    """
    out = np.empty((4, 4 * len(arity)), np.int32)  # a node brings at most two leaves, or one and a join
    offsets, stack = np.empty(trees + 1, np.int64), np.empty((len(arity), 4), np.int32)
    end = _adder()(arity, inputs, rules, branching, stack, out, offsets)
    return offsets, out[ARITY, end:], out[SOURCE, end:], out[OWN, end:], out[INPUT, end:]
