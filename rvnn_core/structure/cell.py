"""The base class of cells."""

from typing import Any, TypeAlias

import numpy as np

from ..autodiff import Module, Parameter, Tensor
from ..autodiff.arrays import Shape
from ..errors import InputError

Seed: TypeAlias = np.random.Generator | int | None
_LARGEST_COUNT = 1 << 16  # far beyond any memory, and short of sizes that NumPy cannot state


def checked_count(name: str, value: Any) -> int:
    """A cell's option that counts something. It may come straight from a command line."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name} must be a whole number, at least 1, not {value!r}")
    if value > _LARGEST_COUNT:
        raise InputError(f"{name} must be at most {_LARGEST_COUNT:,}, not {value}")
    return int(value)


def checked_rate(name: str, value: Any) -> float:
    """The same for a rate of dropout."""
    if not (isinstance(value, int | float | np.floating) and 0 <= value < 1):
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}")
    return float(value)


class Cell(Module):
    """A function from a node's input and its children's states to its own state, written for one node.

    Define any of these methods. Each returns the state: a tensor, or a tuple of them such as (h, c).

        leaf(self, x)                 a node with no children
        unary(self, child)            add a parameter named `x` to these three to get the node's own input
        binary(self, left, right)
        branch(self, *children)       from one to `max_children` children, in order
        node(self, x, children)       any node that the others do not cover; `children` stands for each child
        child(self, parent, position) for `unfold`
        word(self, x)                 work on the input alone, done once for a batch's repeated words; in `fold`,
                                      the methods above get its result as `x`, or zeros where there is no input
        root_from_sum(self, total, count)
                                      for a cell that ignores structure: the root's state, from the sum of the tree's
                                      inputs and how many are not all zeros. It is a shortcut, and is not inherited

    The methods of a node may add a parameter named `category`, to choose a weight with: `self.W[category]`.
    In a pass with an `rv.Memory`, they may add one named `memory`, to attend to its rows.

    >>> import rvnn_core as rv
    >>> class Plain(rv.Cell):
    ...     def __init__(self, dim, input_dim=None, rng=None):
    ...         super().__init__(dim, input_dim, rng)
    ...         self.W = self.weight(dim, 2 * dim)
    ...     def leaf(self, x):
    ...         return rv.tanh(x)
    ...     def binary(self, left, right):
    ...         return rv.tanh(self.W @ rv.concat(left, right))
    """

    __slots__ = ("_method_cells", "_plans", "_warned")  # outside __dict__: they are neither settings nor to be copied
    _plans: dict[Any, Any]
    _warned: set[str]
    _method_cells: dict[type, Any]

    state_parts = 1
    max_children = 2
    reads_chains = False  # if set, models give the cell each tree's words as a chain

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        self.dim = dim
        self.input_dim = dim if input_dim is None else input_dim
        self.rng = np.random.default_rng(rng)

    def weight(self, *shape: int, std: float | None = None, rate_scale: float = 1.0) -> Parameter:
        """A Gaussian weight. By default a vector starts at zero, and a matrix keeps the size of its input."""
        if std is None:
            std = 0.0 if len(shape) < 2 else 1 / np.sqrt(3 * np.prod(shape[1:]))
        return Parameter(self.rng.normal(0, std, shape), rate_scale=rate_scale)

    def state_shapes(self) -> list[Shape]:
        """The shape of each part of the state. It is asked only of a cell that has no `leaf` to show it."""
        return [(self.dim,)] * self.state_parts

    def output(self, state: Any) -> Tensor:
        """The vector of `dim` numbers that a model's head reads: the state, or its first part."""
        return state if isinstance(state, Tensor) else state[0]

    def word_extras(self, words: int) -> np.ndarray:
        """Further numbers that each word trains for this cell. Models append them to the word's vector."""
        return np.zeros((words, 0), np.float32)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)
