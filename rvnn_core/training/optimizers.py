"""SGD, AdaGrad and Adam. A table with a RowGradient is updated, and decayed, in those rows only."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from rvnn_kernels.cpu.update import update
from rvnn_kernels.rule import Rule, Update

from ..autodiff import Parameter, RowGradient, Tensor
from ..autodiff.arrays import Array, zeros_like

Gradients = Mapping[Tensor, Array | RowGradient]


class Optimizer:
    """`l2` adds l2 · weight to the gradient. `clip` bounds the norm of all this optimiser's gradients together."""

    keeps_mean = keeps_square = False

    def __init__(
        self, parameters: Iterable[Parameter], learning_rate: float, l2: float = 0.0, clip: float | None = None
    ) -> None:
        self.parameters = list(dict.fromkeys(parameters))
        if not all(isinstance(parameter, Parameter) for parameter in self.parameters):
            raise TypeError("an optimiser takes Parameters, such as those of cell.parameters()")
        if not (0 <= learning_rate < math.inf and 0 <= l2 < math.inf and (clip is None or clip > 0)):
            raise ValueError("learning_rate and l2 must be finite and not negative, and clip must be positive")
        self.learning_rate, self.l2, self.clip = learning_rate, l2, clip
        self.steps = 0
        self.moments: dict[Parameter, tuple[Array, Array]] = {}

    def rule(self) -> Rule:
        """The factors of step number `steps`."""
        raise NotImplementedError

    def step(self, gradients: Gradients, scale: float = 1.0) -> None:
        """Move each parameter that has a gradient, after multiplying the gradients by `scale`."""
        chosen = [parameter for parameter in self.parameters if parameter in gradients]
        if self.clip is not None:
            scale *= clip_factor([gradients[parameter] for parameter in chosen], self.clip / scale)
        self.steps += 1
        rate, _, *factors = self.rule()
        by_dtype: dict[np.dtype, list[Update]] = {}
        for parameter in chosen:
            rule = Rule(rate * parameter.rate_scale, scale, *factors)
            by_dtype.setdefault(parameter.dtype, []).append(self._update(parameter, gradients[parameter], rule))
        for updates in by_dtype.values():
            update(updates)

    def _update(self, parameter: Parameter, gradient: Array | RowGradient, rule: Rule) -> Update:
        weight, rows = parameter.overwriting(), None
        shape = weight.shape
        if isinstance(gradient, RowGradient):
            rows, gradient = gradient.checked_rows(len(weight)), gradient.values
            shape = (len(rows), *shape[1:])
        if gradient.shape != shape or gradient.dtype != weight.dtype:
            raise ValueError(
                f"a {weight.dtype} weight of shape {shape} got a {gradient.dtype} gradient of {gradient.shape}"
            )
        if gradient.ndim != 2:
            gradient = gradient.reshape(
                (1, -1) if gradient.ndim < 2 and rows is None else (shape[0], math.prod(shape[1:]))
            )
        if gradient.strides[1] != weight.itemsize:
            gradient = np.ascontiguousarray(gradient)
        moments = self.moments.get(parameter)
        if moments is None:
            mean, square = (zeros_like(weight) if kept else None for kept in (self.keeps_mean, self.keeps_square))
            moments = self.moments[parameter] = mean, square
        if any(moment is not None and moment.nbytes != weight.nbytes for moment in moments):
            raise ValueError("a weight has changed its dtype or size since the last step; make a new optimiser")
        return Update(weight, *moments, gradient, rows, rule)


def clip_factor(gradients: Iterable[Array | RowGradient], limit: float) -> float:
    """What to multiply the gradients by, so that their joint norm is at most `limit`."""
    arrays = (gradient.values if isinstance(gradient, RowGradient) else gradient for gradient in gradients)
    # Not BLAS, whose threads would go on spinning against the kernels' own.
    norm = math.sqrt(sum(float(np.einsum(array, range(array.ndim), array, range(array.ndim), [])) for array in arrays))
    return min(1.0, limit / norm) if norm else 1.0


class SGD(Optimizer):
    def __init__(
        self,
        parameters: Iterable[Parameter],
        learning_rate: float = 0.1,
        l2: float = 0.0,
        clip: float | None = None,
        momentum: float = 0.0,
    ) -> None:
        super().__init__(parameters, learning_rate, l2, clip)
        self.momentum, self.keeps_mean = momentum, momentum != 0

    def rule(self) -> Rule:
        return Rule(self.learning_rate, 1, self.l2, mean_keep=self.momentum)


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
        self.epsilon = epsilon

    def rule(self) -> Rule:
        return Rule(self.learning_rate, 1, self.l2, epsilon=self.epsilon)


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
        self.betas, self.epsilon = betas, epsilon

    def rule(self) -> Rule:
        first, second = self.betas
        unbias = math.sqrt(1 - second**self.steps)
        rate = self.learning_rate * unbias / (1 - first**self.steps)
        return Rule(rate, 1, self.l2, first, 1 - first, second, 1 - second, self.epsilon * unbias)


OPTIMIZERS: dict[str, type[SGD | AdaGrad | Adam]] = {"sgd": SGD, "adagrad": AdaGrad, "adam": Adam}
