"""All that the loop needs to go on after a step, as JSON and arrays."""

import math
import time
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from rvnn_kernels.cpu.threads import get_threads

from ..autodiff.arrays import Array, beside
from ..autodiff.tensor import storage
from .checkpoint import Saved

if TYPE_CHECKING:
    from .loop import Loop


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


def capture(loop: "Loop") -> tuple[dict[str, Any], dict[str, Array]]:
    loop.at.seconds = time.perf_counter() - loop.start
    state = {
        "position": asdict(loop.at),
        "steps": loop.steps,
        "generator": loop.rng.bit_generator.state,
        "optimizers": [(optimizer.steps, optimizer.rate_scale) for optimizer in loop.optimizers],
    }
    kinds = {"saved": loop.copies.saved, "average": loop.copies.average, **_moments(loop)}
    kinds["unread"] = {f"{number:06}": losses for number, losses in enumerate(loop.unread)}
    return state, loop.copies.live() | {f"{kind}/{name}": own[name] for kind, own in kinds.items() for name in own}


def restore(loop: "Loop", saved: Saved) -> bool:
    """Returns whether the run has finished."""
    state, like = saved.state, storage(next(iter(loop.parameters.values())))

    def of(kind: str) -> dict[str, Array]:
        names = sorted(name for name in saved.arrays if name.startswith(f"{kind}/"))
        return {name.removeprefix(f"{kind}/"): beside(saved.arrays[name], like).copy() for name in names}

    if state is None and not saved.run["finished"]:
        return False
    loop.history += saved.history
    loop.copies.put(saved.arrays)
    if state is None:
        loop.steps = 1
        loop.progress.say("the run had finished already")
        return True
    loop.at, loop.steps, loop.rng.bit_generator.state = (
        Position(**state["position"]),
        state["steps"],
        state["generator"],
    )
    loop.copies.saved, loop.copies.average, loop.unread = of("saved"), of("average"), list(of("unread").values())
    for optimizer, counts in zip(loop.optimizers, state["optimizers"], strict=True):
        optimizer.steps, optimizer.rate_scale = counts
    for kind, moments in _moments(loop).items():
        for name, array in of(kind).items():
            moments[name][...] = array
    loop.progress.say(f"resuming in epoch {loop.at.epoch}, after {loop.steps:,} steps")
    if saved.run["threads"] != (now := [get_threads(), loop.ranks.count]):
        loop.progress.say(f"[threads, processes] were {saved.run['threads']} and are {now}, so rounding will differ")
    return False


def _moments(loop: "Loop") -> dict[str, dict[str, Array]]:
    """Views of what the optimisers remember."""
    moments: dict[str, dict[str, Array]] = {"mean": {}, "square": {}}
    for name, weight in loop.parameters.items():
        slot = next(optimizer.slot(weight) for optimizer in loop.optimizers if weight in optimizer.overrides)
        for kind, arrays in moments.items():
            if (array := getattr(slot, kind)) is not None:
                arrays[name] = array[loop.copies.reach[name]]
    return moments
