"""`Memory`: rows that the nodes of a pass attend to, such as the states of another forest."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rvnn_kernels.decoding.attention import MemoryRecord

from ..autodiff import Tensor
from ..autodiff.arrays import Array, beside, check_one_device, combine_at, contiguous, sum_rows
from ..autodiff.tensor import as_tensors, storage
from ..errors import InputError
from ..trees import Forest
from ..trees.integers import checked_integers
from .attention import MemoryShape

MAX_WIDTH = 1 << 20
_LEAST_WIDTH = 8


class Memory:
    """A run of rows for each tree of a `fold` or an `unfold`. Gradients reach `values`.

    values   (rows, columns)
    offsets  tree t has the rows offsets[t]:offsets[t + 1], at least one; or a Forest with a node for each row
    links    (rows, links): where each link leads from each row: another row of the same run, or -1 for nowhere
    width    the length of a vector of scores. By default it is the longest run, rounded up to one of a few
             lengths, as the cell is recorded once for each.

    >>> Memory(np.zeros((12, 4)), [0, 3, 12]).width
    12
    """

    def __init__(
        self,
        values: Tensor | Array,
        offsets: Forest | ArrayLike,
        links: ArrayLike | None = None,
        width: int | None = None,
    ) -> None:
        self.values = values if isinstance(values, Tensor) else Tensor(values)
        if self.values.ndim != 2 or not self.values.size:
            raise InputError(f"a memory's values have the shape (rows, columns), not {self.values.shape}")
        count = len(self.values)
        bounds = offsets.offsets if isinstance(offsets, Forest) else checked_integers(offsets, "offsets", 0, count)
        if len(bounds) < 2 or bounds[0] or bounds[-1] != count:
            raise InputError(f"a memory's offsets must run from 0 to its number of rows, {count}")
        sizes = np.diff(bounds)
        if sizes.min() < 1:
            raise InputError(f"tree {sizes.argmin()} has no rows in the memory; each needs at least one")
        longest = int(sizes.max())
        width = width_for(longest) if width is None else width
        if not (isinstance(width, int | np.integer) and longest <= width <= MAX_WIDTH):
            raise InputError(f"a memory's width is from its longest run, {longest:,}, to {MAX_WIDTH:,}, not {width!r}")
        # Kernels check no bounds, so these are private copies.
        self._width, self._rows = int(width), count
        self._spans = np.column_stack([bounds[:-1], sizes]).astype(np.int32)
        self._links = _local_links(links, np.repeat(self._spans, sizes, 0))

    @property
    def width(self) -> int:
        return self._width

    def __len__(self) -> int:
        return len(self._spans)

    def select(self, runs: ArrayLike) -> "Memory":
        """The same rows for other trees: tree t gets run number `runs[t]`. Runs may repeat, and nothing is copied."""
        chosen = copy.copy(self)
        chosen._spans = self._spans.take(checked_integers(runs, "runs", 0, len(self) - 1), 0)
        return chosen

    @staticmethod
    def shape_for(memory: Any, forest: Forest, inputs: Tensor, taped: bool) -> MemoryShape:
        """Check that what a pass was given is a memory that suits it."""
        if not isinstance(memory, Memory):
            raise TypeError(f"memory must be an rv.Memory, not a {type(memory).__name__}")
        values = memory.values
        if len(memory) != len(forest):
            raise InputError(f"the memory has rows for {len(memory)} trees, and there are {len(forest)}")
        if values.ndim != 2 or len(values) != memory._rows:
            raise InputError("the memory's values have changed their shape; make a new rv.Memory")
        as_tensors(values, inputs)  # refuses two precisions
        check_one_device([storage(values), storage(inputs)], "the memory and the inputs")
        return MemoryShape(values.shape[1], memory.width, len(memory._links), taped and values.requires_grad)


def width_for(longest: int) -> int:
    """The next of 8, 12, 16, 24, 32, 48 and so on."""
    power = max(_LEAST_WIDTH, 1 << (longest - 1).bit_length())
    return power * 3 // 4 if power > _LEAST_WIDTH and longest <= power * 3 // 4 else power


def _local_links(links: ArrayLike | None, spans: np.ndarray) -> np.ndarray:
    """(links, rows), counted from the start of each row's run."""
    given = np.zeros((len(spans), 0), int) if links is None else np.asarray(links)
    if given.ndim != 2 or len(given) != len(spans) or given.dtype.kind != "i":
        raise InputError(f"links must be integers of shape ({len(spans)}, links), not {given.dtype} of {given.shape}")
    local, nowhere = given.T - spans[:, 0], given.T == -1
    outside = ((local < 0) | (local >= spans[:, 1])) & ~nowhere
    if outside.any():
        link, row = np.argwhere(outside)[0]
        raise InputError(f"link {link} leads from row {row} to {given[row, link]}, outside that tree's rows")
    local[nowhere] = -1
    return np.ascontiguousarray(local, np.int32)


class Reading:
    """A memory during one pass: each node's run, and on the way back each lane's part of the gradient."""

    def __init__(self, memory: Memory, forest: Forest) -> None:
        self.table, self.links, self.width = contiguous(storage(memory.values)), memory._links, memory.width
        self.spans = (
            memory._spans if forest.n_nodes == len(forest) else memory._spans.repeat(np.diff(forest.offsets), 0)
        )
        self.requires_grad = memory.values.requires_grad
        self.errors: Array = None
        self.record: MemoryRecord | None = None

    @property
    def address(self) -> int:
        """For the CPU's kernels."""
        self.record = self.record or MemoryRecord(self.table, self.spans, self.links)
        return self.record.address

    def clear_errors(self, lanes: int) -> None:
        if self.requires_grad:
            self.errors = np.zeros_like(self.table, shape=(lanes, *self.table.shape))
            if self.record:
                self.record.add_errors_to(self.errors)

    def take_errors(self) -> Array:
        errors, self.errors = self.errors, None
        if errors is None:
            return None
        for lane in range(1, len(errors)):
            errors[0] += errors[lane]
        return errors[0]


class Window:
    """The rows of some nodes' memories, padded to the width, for the reference runner."""

    def __init__(self, reading: Reading, nodes: np.ndarray) -> None:
        first, count = reading.spans[nodes].T[:, :, None]
        places = np.arange(reading.width)
        self.reading, self.inside, self.rows = reading, places < count, first + np.minimum(places, count - 1)
        self.present = beside(self.inside.astype(reading.table.dtype), reading.table)

    def own(self, numbers: Array) -> Array:
        """With zeros past each node's rows."""
        return np.where(self.present != 0, numbers, 0)

    def columns(self, first: int, count: int) -> Array:
        """(nodes, width, count)."""
        return self.reading.table[:, first : first + count][self.rows] * self.present[:, :, None]

    def add_errors(self, first: int, errors: Array) -> None:
        if self.reading.errors is not None:
            whole = np.zeros_like(errors, shape=(self.rows.size, self.reading.table.shape[1]), order="C")
            whole[:, first : first + errors.shape[2]] = errors.reshape(self.rows.size, -1)
            combine_at(np.add, self.reading.errors[0], self.rows.ravel(), whole)

    def moved(self, link: int, weights: Array) -> Array:
        ends = self._ends(link)
        return sum_rows(weights.reshape(-1, 1), ends.ravel(), ends.size + 1)[:-1].reshape(ends.shape)

    def fetched(self, link: int, weights: Array) -> Array:
        return np.concatenate([weights.reshape(-1), np.zeros_like(weights[0, :1])])[self._ends(link)]

    def _ends(self, link: int) -> np.ndarray:
        """Where the link leads from each entry, in the flattened scores; one past them for nowhere."""
        ends = self.reading.links[link][self.rows]
        starts = np.arange(0, ends.size, self.reading.width)[:, None]
        return np.where(self.inside & (ends >= 0), starts + ends, ends.size)
