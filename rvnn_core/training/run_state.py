"""All that changes during a run, which is what a checkpoint holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..autodiff import Parameter
from ..autodiff.arrays import Array, beside
from ..autodiff.tensor import storage
from .copies import Copies
from .optimizers import Optimizer


@dataclass
class Position:
    epoch: int = 1
    best_epoch: int = 0
    best_score: float = -math.inf
    ceiling: float | None = None  # of the mean loss
    # Within the epoch:
    first_state: Any = None  # of the generator
    batches: int = 0
    loss: float = 0.0
    seconds: float = 0.0


@dataclass
class RunState:
    parameters: Mapping[str, Parameter]  # those of the optimisers
    optimizers: Sequence[Optimizer]
    rng: np.random.Generator
    history: list[dict[str, float]] = field(init=False, default_factory=list)
    steps: int = field(init=False, default=0)

    def begin(self, rows: Mapping[Parameter, int]) -> None:
        """`rows` is as in `Copies`."""
        self.copies, self.at = Copies(self.parameters, rows), Position()
        self.unread: list[Array] = []  # reading a loss waits for a GPU

    def capture(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All but the history, as JSON and arrays."""
        state = {
            "position": asdict(self.at),
            "steps": self.steps,
            "generator": self.rng.bit_generator.state,
            "optimizers": [(optimizer.steps, optimizer.rate_scale) for optimizer in self.optimizers],
        }
        kinds = {"saved": self.copies.saved, "average": self.copies.average, **self._moments()}
        kinds["unread"] = {f"{number:06}": losses for number, losses in enumerate(self.unread)}
        return state, self.copies.live() | {f"{kind}/{name}": own[name] for kind, own in kinds.items() for name in own}

    def restore(self, state: Mapping[str, Any], arrays: dict[str, Array]) -> None:
        """From what `capture` gave."""
        like = storage(next(iter(self.parameters.values())))

        def of(kind: str) -> dict[str, Array]:
            names = sorted(name for name in arrays if name.startswith(f"{kind}/"))
            return {name.removeprefix(f"{kind}/"): beside(arrays[name], like).copy() for name in names}

        self.copies.put(arrays)
        self.at, self.steps = Position(**state["position"]), state["steps"]
        self.rng.bit_generator.state = state["generator"]
        self.copies.saved, self.copies.average, self.unread = of("saved"), of("average"), list(of("unread").values())
        for optimizer, counts in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.steps, optimizer.rate_scale = counts
        for kind, moments in self._moments().items():
            for name, array in of(kind).items():
                moments[name][...] = array

    def _moments(self) -> dict[str, dict[str, Array]]:
        """Views of what the optimisers remember."""
        moments: dict[str, dict[str, Array]] = {"mean": {}, "square": {}}
        for name, weight in self.parameters.items():
            slot = next(optimizer.slot(weight) for optimizer in self.optimizers if weight in optimizer.overrides)
            for kind, arrays in moments.items():
                if (array := getattr(slot, kind)) is not None:
                    arrays[name] = array[self.copies.reach[name]]
        return moments
