"""Find equal words and subtrees, so that a pass computes each once. Half of a batch of syntax trees may be repeats.

A node that repeats another is *owned* by the first, and gets no row of its own.
"""

from typing import Any

from .compiling import helper
from .job import MERGED, SHAREABLE
from .memory import at, pick
from .sections import fill

_MIXER = 0x5851F42D4C957F2D


@helper
def number_words(ids: Any, worded: Any, count: int, most: int, words: Any, word_of: Any, table: Any) -> int:
    """List the distinct ids of the nodes `worded`, at most `most`, and give each node its place in the list.

    Returns its length. The entry -1 of `words` is written too, and `table` has room for 8 most + 16.
    """
    slots, found = 16, 0
    while slots < 4 * most:
        slots *= 2
    fill(table, slots, -1)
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
def share_leaves(
    worded: Any, count: int, kind: Any, routine_of: Any, word_of: Any, flags: Any, owner: Any, first_leaf: Any
) -> None:
    """`first_leaf` holds -1 for each word."""
    for i in range(count):
        node, word = worded[i], word_of[worded[i]]
        if (flags[routine_of[node]] & SHAREABLE != 0) & (kind[node] == 0):
            owner[node] = first_leaf[word] = pick(first_leaf[word] < 0, node, first_leaf[word])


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
    owner: Any,
    table: Any,
) -> None:
    """Among a lane's nodes whose routine is MERGED, the first with some word and children owns all the others.

    Leaves with a word have their owners already. `table` is working memory.
    """
    nodes, slots = 0, 2
    for tree in range(trees):
        nodes += (offsets[tree + 1] - offsets[tree]) * (lane_of[tree] == lane)
    while slots < 2 * nodes:
        slots *= 2
    fill(table, slots, -1)
    for tree in range(trees):
        for node in range(offsets[tree], offsets[tree + 1] if lane_of[tree] == lane else 0):
            count, children, word = start[node + 1] - start[node], at(needs, start[node]), word_of[node]
            if (count == 0 and word >= 0) or not flags[routine_of[node]] & MERGED:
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
