"""A cell on a forest, with random numbers for all that it reads."""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..autodiff import Parameter, Tensor, concat
from ..errors import InputError
from ..structure import Cell, fold, unfold
from ..structure.recording import Recording
from ..structure.samples import folds, input_width, recordings
from ..trees import Forest


def instance_of(cell: Cell | type[Cell], dim: int = 7) -> Cell:
    """A class is called as a model calls it."""
    made = cell(dim, dim, np.random.default_rng(0)) if isinstance(cell, type) and issubclass(cell, Cell) else cell
    if not isinstance(made, Cell):
        raise InputError(f"the cell must be a subclass or an instance of rv.Cell, not {cell!r}")
    if not hasattr(made, "dim"):
        raise InputError(f"{type(made).__name__}.__init__ must call super().__init__(dim, input_dim, rng)")
    return made


def directions(cell: Cell) -> list[bool]:
    """For each way in which the cell runs, whether that is downward."""
    return [False] * folds(cell) + [True] * hasattr(cell, "child")


def private_copy(cell: Cell | type[Cell], dtype: DTypeLike | None = None, dim: int = 7) -> Cell:
    """A cell whose weights may be changed, in that precision or its own."""
    made = instance_of(cell, dim)
    read = [tensor for way in directions(made) for recording in recordings(made, way) for tensor in recording.tensors]
    constants = [tensor for tensor in read if not isinstance(tensor, Parameter)]
    if made is cell or constants:  # `astype` leaves constants alone
        made = copy.deepcopy(made, {id(t): Tensor(np.array(t, dtype or t.dtype)).to(t.device) for t in constants})
    return made if dtype is None else made.astype(dtype)


class Trial:
    """`recording` is the cell's, for the direction to run in. `tensors` has all that gets a gradient, by name."""

    def __init__(self, cell: Cell, recording: Recording, forest: Forest, rng: np.random.Generator) -> None:
        def drawn(*shape: int) -> Parameter:
            return Parameter(rng.normal(0, 0.5, shape), recording.mode.dtype).to(recording.mode.device)

        self.cell, self.forest, self.downward = cell, forest, recording.mode.roots is not None
        self.categories = rng.integers(max(recording.categories, 1), size=forest.n_nodes, dtype=np.int32)
        self.tensors = {name: weight for name, weight in cell.named_parameters().items() if weight.requires_grad}
        if self.downward:
            self.roots = [drawn(len(forest), *shape) for shape in recording.state_shapes]
            self.inputs = drawn(forest.n_nodes, cell.input_dim)
            self.tensors |= {f"part {part} of the roots' states": root for part, root in enumerate(self.roots)}
        else:
            self.inputs = drawn(len(forest.lexicon.words) + 1, input_width(cell))
            self.inputs.data[:, cell.input_dim :] *= cell.dim**-0.5  # these may be a matrix for each word
        self.tensors["the inputs"] = self.inputs
        self.noise = np.random.default_rng(0)

    def run(self, trees: slice = slice(None), **options: Any) -> Any:
        """`fold` or `unfold` on a run of the trees."""
        forest, (start, stop, _) = self.forest[trees], trees.indices(len(self.forest))
        nodes = slice(*self.forest.offsets[[start, stop]].tolist())
        options = {"categories": self.categories[nodes], "rng": self.noise, **options}
        if not self.downward:
            return fold(self.cell, forest, self.inputs, forest.tokens, **options)
        roots = tuple(root[trees] for root in self.roots)
        return unfold(self.cell, forest, roots if len(roots) > 1 else roots[0], inputs=self.inputs[nodes], **options)

    def states(self, trees: slice = slice(None), **options: Any) -> Tensor:
        """One row for each node, with the parts of its state side by side. Dropout is the same on each call."""
        result = self.run(trees, rng=np.random.default_rng(0), **options)
        parts = [part.reshape(len(part), -1) for part in (result if isinstance(result, tuple) else [result])]
        return concat(*parts) if len(parts) > 1 else parts[0]
