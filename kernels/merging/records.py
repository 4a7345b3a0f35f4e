"""What a search is told, and what it keeps while it runs.

A lane searches a *bunch* of graphs together, so that the cell gets many rows at a time. Its rows are

    the bunch's leaves | each merge of any hypothesis | TRIALS candidate merges | the score head on those

and the cell's program runs on them through a schedule that the search writes as it goes.
"""

import numpy as np

from ..cpu.memory import record_reader
from ..program import integers

TRIALS = 96  # candidates scored at a time; their states are dropped at once, so they stay in cache


def _record(whole: str, real: str) -> np.dtype:
    return np.dtype(integers(whole).descr + [(name, np.float64) for name in real.split()], align=True)


# Offsets in a lane's memory. The schedule's sections follow its header, as the cell's kernel expects.
SECTIONS = (
    "job schedule task_start tasks read_start source input zeros "
    "scratch states scores parts edges waiting hypotheses choices members"
)
SEARCH = _record(
    "lanes memory count order offsets edge_offsets pairs ids inputs results leaf_groups group_parents group_sizes "
    "only_correct replay template leaf_routine merge_routine head_routine wide lane_scratch child_rows "
    f"beam most_leaves most_edges lane_memory {SECTIONS}",
    "margin",
)
# A leaf or a merge. `group` is the gold node that it may go on to fill, and `joined` the one that it lies in; both
# are -1 if it is in no correct tree. `previous` is its hypothesis's merge before it, and its rival is the best
# wrong merge that a search for the correct tree passed over for it.
PART = _record("size group joined key previous place seen_left seen_right rival_left rival_right", "score rival_gain")
EDGE = np.dtype([("left", np.int32), ("right", np.int32), ("gain", np.float64)], align=True)
# Some merges of one graph. Its key is the sum of theirs, so it does not depend on their order.
HYPOTHESIS = _record("key last edges rival", "total")
CHOICE = _record("key hypothesis edge", "total")
MEMBER = _record("graph leaves first_row first_edge edges hypotheses", "")  # a graph in a bunch
# One node of a finished tree. A root's size stays 0 if its graph ran out of edges.
RESULT = _record("size leaf step gold rival_left rival_right", "score rival_gain")

search_at = record_reader(SEARCH)
part_at = record_reader(PART)
edge_at = record_reader(EDGE)
hypothesis_at = record_reader(HYPOTHESIS)
choice_at = record_reader(CHOICE)
member_at = record_reader(MEMBER)
result_at = record_reader(RESULT)
