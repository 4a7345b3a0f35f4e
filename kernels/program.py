"""The integer programs that the kernels replay, and the records that describe one pass over a batch.

A *row* is one application of a routine: a node, a word shared by several leaves, or the head on a node.
A *read* is one use of a row's state by another row. Its error comes back as a *message*.

Every value has a row stride that is a multiple of the backend's `align`, so an instruction may read and
write whole vectors past its width. Pieces of one value are therefore written from left to right.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba.extending import register_jitable

Opcode = IntEnum(
    "Opcode",
    [
        # out = f(a, b, c), number by number
        "COPY",
        "ADD",
        "SUBTRACT",
        "MULTIPLY",
        "DIVIDE",
        "NEGATE",
        "MULTIPLY_ADD",  # c + a b
        "MULTIPLY_SUBTRACT",  # c - a b
        "SQUASHED_SLOPE",  # a (c - b b), the derivative of tanh and of the sigmoid
        "MAXIMUM",
        "GREATER",
        "EQUAL",
        "WHERE",
        "ABSOLUTE",
        "SQRT",
        "EXP",
        "TANH",
        "SIGMOID",
        "LOG",
        # between one number and a row of `width`
        "REPEAT",
        "SUM",
        "MAX",
        # to or from outside the routine, starting at column `depth`
        "READ_INPUT",
        "READ_TARGET",
        "READ_SEED",  # the error on the head's output
        "WRITE_OUTPUT",  # a, to the head's row of the output
        "READ_CHILD",  # child number `index`, or each child
        "READ_TABLE",  # of weight `index`, the row of the node's category, or zeros for -1
        "READ_MESSAGES",  # the sum of all messages to this row; if `index` is 1, the head has sent none
        "DROPOUT",  # a where the noise of stream `index` is at least `depth`, else 0
        # between a node and its children
        "SPREAD",
        "SUM_CHILDREN",
        "MAX_CHILDREN",
        # on each row's own matrices; out is (width / index, index), and rows of a matrix are not padded
        "MATMUL",  # a b, summing over `depth`
        "MATMUL_TRANSPOSED",  # aᵀ b
        "TRANSPOSE",
        # with weight `index`, from `depth` numbers to `width`, added to c if there is one
        "LINEAR",
        "LINEAR_TRANSPOSED",
        "QUADRATIC",
        "QUADRATIC_SLOPE",
        # a term of a weight's gradient, summed over all rows of routine `index`
        "OUTER",
        "QUADRATIC_OUTER",
        "SCATTER_ROWS",  # b, into the row of the node's category
        # LANE_OPCODES
        "ACCUMULATE",  # add b to the gradient of weight `index` at once, by category if it is a TABLE
        # on columns index:index + depth of the rows M of a node's memory; a score or a weight belongs to one row
        "MEMORY_PRESENT",  # 1 for each row that the node has
        "MEMORY_DOT",  # M a
        "MEMORY_MIX",  # Mᵀ a
        "MEMORY_ADDITIVE",  # b · tanh(row + a) for each row
        "MEMORY_MOVE",  # each weight of a, added to the row that link `index` leads to
        "MEMORY_FETCH",  # its transpose
        # These add to the memory's gradient.
        "MEMORY_OUTER",  # a bᵀ
        "MEMORY_SLOPE",  # from the error c of MEMORY_ADDITIVE; out is the error of a, then that of b
    ],
    start=0,
)


# For backends whose lanes each run alone on a cache of their own. They keep wide values out of main memory.
LANE_OPCODES = tuple(opcode for opcode in Opcode if opcode >= Opcode.ACCUMULATE)


class Space(IntEnum):
    """Where an operand lives. Scratch lasts for one block of rows; kept values last until the backward pass."""

    NONE = 0
    SCRATCH = 1
    CHILD_SCRATCH = 2
    KEPT = 3
    CHILD_KEPT = 4
    STATES = 5
    MESSAGES = 6
    INPUT_ERRORS = 7
    WEIGHTS = 8


class Form(IntEnum):
    """How a weight is used, which decides how it is packed."""

    ROW = 0
    MATRIX = 1
    QUADRATIC = 2
    TABLE = 3


class Stage(IntEnum):
    """The parts of a pass, in forward order. Within a stage, no lane reads what another lane writes."""

    LEAVES = 0
    BRANCHES = 1
    HEAD = 2


def integers(names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names.split()], align=True)


# Row r of an operand starts at  space + column * (rows in the space) + r * stride + shift.
OPERAND = integers("space column shift stride")
INSTRUCTION = np.dtype(
    integers("opcode per_child width depth index").descr + [(name, OPERAND) for name in ("out", "a", "b", "c")],
    align=True,
)
# Instructions forward:backward run on the way up, backward:end on the way down.
ROUTINE = integers("forward backward end kept child_kept")
# A ROW is (1, columns) and a TABLE (rows, columns); they lie at `shift` in Space.WEIGHTS, with padded rows.
# A MATRIX is (rows, columns), and a QUADRATIC (rows, columns, columns).
# With LANE_OPCODES, a MATRIX may be a stack of `layers`, of which each node takes that of its category.
# Instructions terms:end give its gradient.
WEIGHT = integers("form layers rows columns shift terms end")

# A schedule is one int32 array: this header, then the sections whose positions it gives.
SCHEDULE = np.dtype(
    [
        (name, np.int32)
        for name in (
            "refused",  # the first node that no routine accepts, or -1
            "length",
            "lanes",
            "rows",
            "head_rows",
            "reads",
            "widest",  # the most children of one node
            "touched",  # distinct input rows
            "routine_start",  # [routine] its first row; the head is the last routine
            "routine_reads",  # [routine] its first read
            "node",  # [row] its node in the forest
            "input",  # [row] its row of the input table, or -1; for the head, its row of the output
            "read_start",  # [row] its first read
            "source",  # [read] the row that is read
            "task_start",  # [stage, lane] its first task
            "tasks",  # [task] routine, first row, end row; in an order that puts children first
            "message_start",  # [row] where its reads are listed in `messages`
            "messages",
            "touched_rows",  # [touched] the row of the input table
            "user_start",  # [touched] where the rows that took it are listed in `users`
            "users",
        )
    ],
    align=True,
)

_POSITION = {name: position for position, name in enumerate(SCHEDULE.names or ())}

NOISE_RANGE = 1 << 24


class Schedule:
    """The order in which rows are computed and where each finds its operands. SCHEDULE gives the layout."""

    __slots__ = ("array", "head_rows", "lanes", "length", "reads", "refused", "rows", "touched", "widest")

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.refused, self.length, self.lanes, self.rows, self.head_rows, self.reads, self.widest, self.touched = array[
            :8
        ].tolist()

    def section(self, name: str) -> np.ndarray:
        """The section of that name, and all that follows it."""
        return self.array[self.array[_POSITION[name]] :]

    def kept_size(self, widths: list[tuple[int, int]]) -> int:
        """The numbers kept for the backward pass, given each routine's width per row and per child."""
        count = len(widths) + 1
        starts = self.array[len(_POSITION) : len(_POSITION) + 2 * count].tolist()
        total = 0
        for r, (per_row, per_child) in enumerate(widths):
            total += (starts[r + 1] - starts[r]) * per_row + (starts[count + r + 1] - starts[count + r]) * per_child
        return total


@dataclass(frozen=True)
class Program:
    """A cell and its head, ready to replay. Widths named `*_stride` are padded."""

    dtype: np.dtype
    differentiable: bool
    instructions: np.ndarray
    routines: np.ndarray
    weights: np.ndarray
    state_stride: int
    input_width: int
    input_stride: int  # 0 if the input needs no gradient
    target_width: int
    output_width: int
    scratch: int
    child_scratch: int
    row_weights: int  # the length of Space.WEIGHTS


@register_jitable
def padded(width: int, align: int) -> int:
    return (width + align - 1) // align * align
