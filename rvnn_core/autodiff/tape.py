"""The tape: remember each op as it runs, then walk back through them. It names no op."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .arrays import Array, beside, check_one_device
from .sparse import RowGradient
from .tensor import Tensor, storage

# A bare array is one that the op made for this purpose, so it is handed on without a copy.
Gradient: TypeAlias = Tensor | RowGradient | Array


class Op:
    """A function of arrays with its derivative. Call an instance on tensors to apply it."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Array:
        """Compute the result. Inside a cell the inputs have one more leading axis, for the nodes."""
        raise NotImplementedError

    def backward(self, grad: Tensor, out: Tensor, *inputs: Any, **kwargs: Any) -> Sequence[Gradient | None]:
        """Give the gradient of each input, written in ops so that one rule serves the tape and the kernels."""
        raise NotImplementedError(f"{type(self).__name__} has no derivative")

    def __call__(self, *inputs: Tensor) -> Tensor:
        return active_tape().apply(self, inputs)


class Entry(NamedTuple):
    op: Op
    inputs: Sequence[Tensor]
    output: Tensor


class Tape:
    """Remembers the ops that run inside its `with` block.

    >>> w = Tensor([1.0, 2.0], requires_grad=True)
    >>> with Tape() as tape:
    ...     loss = (w * w).sum()
    >>> tape.gradients(loss)[w]
    array([2., 4.])
    """

    is_open = True
    symbolic = False

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def __enter__(self) -> Self:
        self._outer = _active.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _active.reset(self._outer)
        del self._outer  # it holds the outer tape, which a cell's recording would keep alive with all its batch

    def apply(self, op: Op, inputs: Sequence[Tensor]) -> Tensor:
        arrays = [tensor.data for tensor in inputs]
        if len(arrays) > 1 and len(set(map(type, arrays))) > 1:
            check_one_device(arrays, "an op's tensors")
        output = Tensor(op.forward(*arrays))
        if self.is_open and any(tensor.requires_grad for tensor in inputs):
            self.remember(op, inputs, output)
        return output

    def constant(self, array: Array) -> Tensor:
        return Tensor(array)

    def remember(self, op: Op, inputs: Sequence[Tensor], output: Tensor) -> None:
        output.requires_grad = True
        self.entries.append(Entry(op, inputs, output))

    def gradients(self, output: Tensor, seed: Array = None) -> dict[Tensor, Array | RowGradient]:
        """The gradient of a scalar `output`, or of `(seed * output).sum()`, for each tensor it depends on."""
        if seed is None and output.size != 1:
            raise ValueError(f"the output has shape {output.shape}; sum it to one number, or pass a seed")
        if output not in {entry.output for entry in self.entries}:
            raise ValueError("this tape did not see the output computed from a Parameter; compute it in the with block")
        error = np.empty_like(storage(output))
        error[...] = 1 if seed is None else beside(seed, error)
        outer = _active.set(_NO_TAPE)  # the derivatives' own ops are not to be remembered
        try:
            found = backpropagate(self.entries, {output: Tensor(error)})
        finally:
            _active.reset(outer)
        return {source: grad.data.copy() if isinstance(grad, Tensor) else grad for source, grad in found.items()}


def backpropagate(entries: Sequence[Entry], grads: dict[Tensor, Gradient]) -> dict[Tensor, Gradient]:
    """Turn `grads`, the errors of some outputs, into those of the tensors that no entry produced."""
    for op, inputs, output in reversed(entries):
        if output not in grads:
            continue
        shares = op.backward(_dense(grads.pop(output)), output, *inputs)
        for source, share in zip(inputs, shares, strict=True):
            if share is not None and source.requires_grad:
                grads[source] = _total(grads[source], share) if source in grads else share
    return grads


def _dense(grad: Gradient) -> Tensor:
    if isinstance(grad, Tensor):
        return grad
    return Tensor(grad.whole() if isinstance(grad, RowGradient) else grad)


def _total(a: Gradient, b: Gradient) -> Gradient:
    if isinstance(a, RowGradient) and isinstance(b, RowGradient):
        return RowGradient(np.concatenate([a.rows, b.rows]), np.concatenate([a.values, b.values]), a.shape)
    return _dense(a) + _dense(b)


_NO_TAPE = Tape()
_NO_TAPE.is_open = False
_active: ContextVar[Tape] = ContextVar("tape", default=_NO_TAPE)
active_tape = _active.get
