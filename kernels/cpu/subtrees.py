"""Find equal subtrees, so that a pass computes each once. Half of a batch of syntax trees may be repeats."""

from typing import Any

from .compiling import helper
from .memory import at

_MIXER = 0x5851F42D4C957F2D


@helper
def merge_subtrees(
    offsets: Any,
    trees: int,
    lane_of: Any,
    lane: int,
    needs: Any,
    start: Any,
    routine_of: Any,
    word_of: Any,
    flags: Any,
    flag: int,
    owner: Any,
    table: Any,
) -> None:
    """Among a lane's nodes whose routine has the flag, the first with some word and children owns all the others.

    Leaves with a word have their owners already. `table` is working memory.
    """
    nodes, slots = 0, 2
    for tree in range(trees):
        nodes += (offsets[tree + 1] - offsets[tree]) * (lane_of[tree] == lane)
    while slots < 2 * nodes:
        slots *= 2
    for slot in range(slots):
        table[slot] = -1
    for tree in range(trees):
        for node in range(offsets[tree], offsets[tree + 1] if lane_of[tree] == lane else 0):
            count, children, word = start[node + 1] - start[node], at(needs, start[node]), word_of[node]
            if (count == 0 and word >= 0) or not flags[routine_of[node]] & flag:
                continue
            key = ((word << 8) + routine_of[node]) * _MIXER
            for child in range(count):
                children[child] = owner[children[child]]
                key = (key + (key >> 32) + children[child]) * _MIXER
            slot = key >> 33 & (slots - 1)
            while table[slot] >= 0:
                other = table[slot]
                same = (
                    (start[other + 1] - start[other] == count)
                    & (word_of[other] == word)
                    & (routine_of[other] == routine_of[node])
                )
                for child in range(count if same else 0):
                    same &= needs[start[other] + child] == children[child]
                if same:
                    break
                slot = (slot + 1) & (slots - 1)
            owner[node] = table[slot] = node if table[slot] < 0 else table[slot]
