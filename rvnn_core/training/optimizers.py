"""SGD, AdaGrad and Adam. A table with a RowGradient is updated, and decayed, in those rows only."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rvnn_kernels.cpu import update as cpu
from rvnn_kernels.cuda import update as cuda
from rvnn_kernels.rule import Rule, Update

from ..autodiff import Parameter, RowGradient, Tensor
from ..autodiff.arrays import Array, beside, check_one_device, contiguous, device_of, on_gpu, zeros_like
from ..autodiff.tensor import storage

Gradients = Mapping[Tensor, Array | RowGradient]
UPDATERS: dict[str, Any] = {"cpu": cpu, "cuda": cuda}
_LEAST_EPSILON = 1e-30  # at zero, a weight with no gradient would become 0 / 0


class Slot(NamedTuple):
    """A weight's storage, with what the optimiser remembers about it."""

    weight: Array
    mean: Array
    square: Array
    place: Any
    kind: tuple[str, np.dtype]  # its device and dtype; weights of one kind are updated together


class Optimizer:
    """`l2` adds l2 · weight to the gradient. `clip` bounds the norm of all this optimiser's gradients together."""

    keeps_mean = keeps_square = False

    def __init__(
        self, parameters: Iterable[Parameter], learning_rate: float, l2: float = 0.0, clip: float | None = None
    ) -> None:
        if not (clip is None or clip > 0):
            raise ValueError(f"clip must be positive, not {clip}")
        self.learning_rate, self.l2, self.clip = _within("learning_rate", learning_rate), _within("l2", l2), clip
        self.overrides: dict[Parameter, tuple[float | None, float | None]] = {}
        self.add(parameters)
        self.steps, self.rate_scale = 0, 1.0  # a schedule can set the latter, which multiplies every rate
        self.slots: dict[Parameter, Slot] = {}

    def add(self, parameters: Iterable[Parameter], learning_rate: float | None = None, l2: float | None = None) -> None:
        """Train these weights too, with a learning rate or l2 of their own if given."""
        for parameter in parameters:
            if not isinstance(parameter, Parameter):
                raise TypeError("an optimiser takes Parameters, such as those of cell.parameters()")
            self.overrides[parameter] = (
                learning_rate and _within("learning_rate", learning_rate),
                l2 and _within("l2", l2),
            )

    @property
    def parameters(self) -> list[Parameter]:
        return list(self.overrides)

    def rule(self, scale: float) -> Rule:
        """The factors of step number `steps`."""
        raise NotImplementedError

    def step(self, gradients: Gradients, scale: float | Array = 1.0) -> None:
        """Move each parameter that has a gradient, after multiplying the gradients by `scale`."""
        self.steps += 1
        by_kind = self.updates(gradients)
        if self.clip is not None:
            scale = clip_factor([one[1] for updates in by_kind.values() for one in updates], self.clip, scale)
        for (device, dtype), updates in by_kind.items():
            UPDATERS[device].update(dtype, self.rule(scale), updates)

    def next_rules(self, steps: int) -> list[Rule]:
        """Count that many steps, which the caller takes with these rules."""
        rules = []
        for _ in range(steps):
            self.steps += 1
            rules.append(self.rule(1.0))
        return rules

    def updates(self, gradients: Gradients) -> dict[tuple[str, np.dtype], list[Update]]:
        """What the kernels need to move each parameter that has a gradient, by device and dtype."""
        by_kind: dict[tuple[str, np.dtype], list[Update]] = defaultdict(list)
        for parameter, (rate, l2) in self.overrides.items():
            if (gradient := gradients.get(parameter)) is None:
                continue
            weight, slot = parameter.overwriting(), self.slots.get(parameter)
            if slot is None or slot.weight is not weight:
                slot = self.slot(parameter)
            rows, shape, dtype = None, gradient.shape, weight.dtype
            if isinstance(gradient, RowGradient):
                rows, gradient = gradient.rows_for_update(), gradient.values
            if type(gradient) is not type(weight):
                check_one_device([weight, gradient], "a weight and its gradient")
            if shape != weight.shape or gradient.dtype != dtype:
                raise ValueError(f"a {dtype} weight of shape {weight.shape} got a {gradient.dtype} gradient of {shape}")
            if gradient.strides[1:] != weight.strides[1:] or (gradient.ndim == 1 and not gradient.flags.c_contiguous):
                is_readable = rows is None and not on_gpu(gradient) and cpu.is_stack(gradient)
                gradient = gradient if is_readable else contiguous(gradient)
            rate, l2 = self.learning_rate if rate is None else rate, self.l2 if l2 is None else l2
            by_kind[slot.kind].append((slot.place, gradient, rows, rate * parameter.rate_scale, l2))
        return by_kind

    def slot(self, parameter: Parameter) -> Slot:
        weight, slot = storage(parameter), self.slots.get(parameter)
        if slot is None or slot.weight is not weight:
            slot = self.slots[parameter] = self._slot(weight, slot)
        return slot

    def _slot(self, weight: Array, old: Slot | None) -> Slot:
        """Moments start at zero, and follow a weight that has been converted or moved."""
        mean, square = (zeros_like(weight) if kept else None for kept in (self.keeps_mean, self.keeps_square))
        for moment, before in zip((mean, square), (old.mean, old.square), strict=True) if old else ():
            if moment is not None:
                moment[...] = beside(before, moment)
        device = device_of(weight)
        return Slot(weight, mean, square, UPDATERS[device].place(weight, mean, square), (device, weight.dtype))

    def __getstate__(self) -> dict[str, Any]:
        """A place holds addresses, which a copy must not keep."""
        slots = {parameter: slot._replace(weight=None, place=None) for parameter, slot in self.slots.items()}
        return vars(self) | {"slots": slots}


def clip_factor(gradients: Iterable[Array | RowGradient], limit: float, scale: float | Array = 1.0) -> float | Array:
    """What to multiply the gradients by: `scale`, or less, so that their joint norm is at most `limit`.

    For gradients on a GPU it is an array there, which `Optimizer.step` takes without waiting for it.
    """
    arrays = [gradient.values if isinstance(gradient, RowGradient) else gradient for gradient in gradients]
    if any(map(on_gpu, arrays)):
        check_one_device(arrays, "gradients that are clipped together")
        return cuda.clip_factor(list(map(contiguous, arrays)), limit, scale)
    norm = math.sqrt(sum(map(_squared_norm, arrays)))
    if norm == math.inf and (largest := max(float(abs(array).max(initial=0)) for array in arrays)) < math.inf:
        norm = largest * math.sqrt(sum(_squared_norm(array / largest) for array in arrays))  # the squares overflowed
    return min(scale, limit / norm) if norm else scale


def _squared_norm(array: Array) -> float:
    axes = range(array.ndim)
    return float(np.einsum(array, axes, array, axes, []))  # not BLAS, whose threads would spin against the kernels'


def _within(name: str, value: float, low: float = 0, high: float = math.inf) -> float:
    if not low <= value < high:
        raise ValueError(f"{name} must be at least {low} and below {high}, not {value}")
    return value


class SGD(Optimizer):
    """Plain stochastic gradient descent."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        learning_rate: float = 0.1,
        l2: float = 0.0,
        clip: float | None = None,
        momentum: float = 0.0,
    ) -> None:
        super().__init__(parameters, learning_rate, l2, clip)
        self.momentum, self.keeps_mean = _within("momentum", momentum, 0, 1), momentum != 0

    def rule(self, scale: float) -> Rule:
        return Rule(self.rate_scale, scale, mean_keep=self.momentum)


class AdaGrad(Optimizer):
    """Duchi, Hazan and Singer (2011). `epsilon` is added to the root of the summed squares."""

    keeps_square = True

    def __init__(
        self,
        parameters: Iterable[Parameter],
        learning_rate: float = 0.05,
        l2: float = 0.0,
        clip: float | None = None,
        epsilon: float = 1e-3,
    ) -> None:
        super().__init__(parameters, learning_rate, l2, clip)
        self.epsilon = _within("epsilon", epsilon, _LEAST_EPSILON)

    def rule(self, scale: float) -> Rule:
        return Rule(self.rate_scale, scale, epsilon=self.epsilon)


class Adam(Optimizer):
    """Kingma and Ba (2015). The moments of a table's rows stand still while those rows get no gradient."""

    keeps_mean = keeps_square = True

    def __init__(
        self,
        parameters: Iterable[Parameter],
        learning_rate: float = 0.001,
        l2: float = 0.0,
        clip: float | None = None,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(parameters, learning_rate, l2, clip)
        self.betas = [_within("each of betas", beta, 0, 1) for beta in betas]
        self.epsilon = _within("epsilon", epsilon, _LEAST_EPSILON)

    def rule(self, scale: float) -> Rule:
        first, second = self.betas
        unbias = math.sqrt(1 - second**self.steps)
        rate = self.rate_scale * unbias / (1 - first**self.steps)
        return Rule(rate, scale, first, 1 - first, second, 1 - second, self.epsilon * unbias)


OPTIMIZERS: dict[str, type[SGD | AdaGrad | Adam]] = {"sgd": SGD, "adagrad": AdaGrad, "adam": Adam}
