"""Compare the tape's gradients with finite differences."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .arrays import to_host
from .tape import Tape
from .tensor import Tensor


def gradcheck(
    function: Callable[[], Tensor],
    tensors: Sequence[Tensor] | Mapping[str, Tensor],
    *,
    step: float = 1e-6,
    rtol: float = 1e-5,
    atol: float = 1e-7,
    directions: int = 3,
    seed: int = 0,
) -> bool:
    """Compare the tape's gradients with finite differences.

    Return True, or raise AssertionError naming the tensor whose gradient is wrong.

    `function` takes no arguments and computes a tensor of any shape from `tensors`, which are float64.
    Each tensor is moved along a few random directions, and is left as it was.

    >>> x = Tensor(np.array([0.5, -1.0]), requires_grad=True)
    >>> gradcheck(lambda: x * x, [x])
    True
    """
    named = tensors if isinstance(tensors, Mapping) else {f"tensor {i}": tensor for i, tensor in enumerate(tensors)}
    if not named:
        raise ValueError("gradcheck was given no tensors to check")
    for name, tensor in named.items():
        if tensor.dtype != np.float64 or not tensor.requires_grad:
            raise ValueError(f"{name} must be float64 (see Module.astype) and have requires_grad=True")
    rng = np.random.default_rng(seed)
    with Tape() as tape:
        output = function()
    mix = rng.normal(size=output.shape)
    gradients = tape.gradients(output, mix)

    def value_at(tensor: Tensor, point: np.ndarray) -> np.ndarray:
        tensor.data = point
        return np.array(function())

    for name, tensor in named.items():
        origin = np.array(tensor)
        for direction in rng.normal(size=(directions, *tensor.shape)):
            try:
                rise = value_at(tensor, origin + step * direction) - value_at(tensor, origin - step * direction)
            finally:
                tensor.data = origin
            measured = float((mix * rise).sum()) / (2 * step)
            claimed = float((to_host(gradients.get(tensor, 0.0)) * direction).sum())
            if not abs(claimed - measured) <= atol + rtol * abs(measured):
                raise AssertionError(
                    f"{name}: the tape gives a slope of {claimed:.9g}, differences give {measured:.9g}"
                )
    return True
