"""What the CPU kernels are told about one pass: addresses and sizes, as records of integers."""

from typing import Any

import numpy as np

from ..program import INSTRUCTION, ROUTINE, SCHEDULE, WEIGHT, integers, padded
from .compiling import helper
from .memory import pointer, record_reader

JOB = integers(
    # These change with every pass.
    "board crew lanes scratch lane_scratch schedule inputs targets categories output seed child_rows "
    "states kept memory "
    # These are set for the backward pass.
    "output_errors messages input_errors partials gradients row_gradients "
    # These are fixed.
    "instructions routines weights places weight_count packed spare_scratch spare_rows partial_size weighted "
    "state_stride input_width input_stride target_width output_width node_scratch block_rows"
)
# Where a weight is: its address, and the offsets of its packed forms, its gradient, and each lane's part of that.
# A crew shares the products of a `crewed` weight. The gradient of a `divided` one is shared out by its numbers.
# The packed layers of a stack are `layer_size` apart. First comes one of zeros, for the category -1.
PLACE = integers("source panels transposed_panels layer_size gradient partial crewed divided")
# The opcodes on a memory have a kernel of their own, compiled only for cells that use them. `job.memory` leads to a
# record that starts with that kernel's address, and the kernel is given these integers.
MEMORY_CALL = integers("job instruction nodes out a b c")
# What the scheduler is asked.
REQUEST = integers(
    "offsets arity ids choice flags out memory own_kinds categories "
    "trees lanes kinds routines table_rows scored backward top_down"
)
# A routine's flags. A shareable one gives the same state for the same input and children, so equal leaves have one row.
# If it is also merged, so have the equal subtrees of a lane.
READS_INPUT, SHAREABLE, MERGED = 1, 2, 4
NODES, ROOTS, LEAVES = range(3)  # where the head runs

request_at = record_reader(REQUEST)
job_at = record_reader(JOB)
place_at = record_reader(PLACE)
instruction_at = record_reader(INSTRUCTION)
routine_at = record_reader(ROUTINE)
weight_at = record_reader(WEIGHT)
schedule_at = record_reader(SCHEDULE)


@helper
def section(job: Any, position: int) -> Any:
    return pointer(job.schedule + 4 * position, np.int32(0))


@helper
def share(total: int, unit: int, lane: int, lanes: int) -> tuple[int, int]:
    """The part of 0:total that is this lane's, cut at multiples of `unit`."""
    units = padded(total, unit) // unit
    return units * lane // lanes * unit, min(total, units * (lane + 1) // lanes * unit)
