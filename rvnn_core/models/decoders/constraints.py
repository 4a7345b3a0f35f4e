"""Which positions a pointer may choose next. An input of n items has END at position n."""

from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...trees.inputs.sequences import Runs

NEVER = np.iinfo(np.int16).max  # the step of a position that is not chosen yet


class Constraint(NamedTuple):
    distinct: bool  # no position twice
    complete: bool  # END only after every position
    closed: bool  # but the first position is repeated, just before END
    meaning: str

    def allowed(self, chosen_at: np.ndarray, steps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(rows, width), from each row's step, its input's size, and the step that first chose each position."""
        if not self.distinct:
            return np.arange(chosen_at.shape[1]) <= sizes[:, None]
        visited = chosen_at < steps[:, None]
        count, allowed = visited.sum(1), (np.arange(chosen_at.shape[1]) < sizes[:, None]) & ~visited
        may_end = (count == sizes) | (not self.complete)
        if self.closed:
            allowed |= visited & (chosen_at == 0) & may_end[:, None]
            may_end = steps > count
            allowed[may_end] = False
        allowed[np.arange(len(steps)), sizes] = may_end
        return allowed

    def along(self, targets: Runs, sizes: np.ndarray, width: int) -> np.ndarray:
        """The mask before each choice of targets that end in END."""
        owners, steps = targets.owners(), targets.places().astype(np.int16)
        chosen_at = np.full((len(sizes), width), NEVER, np.int16)
        np.minimum.at(chosen_at.reshape(-1), owners * width + targets.values, steps)
        return self.allowed(chosen_at.take(owners, 0), steps, sizes[owners])


CONSTRAINTS = {
    "none": Constraint(False, False, False, ""),
    "distinct": Constraint(True, False, False, "no position twice"),
    "permutation": Constraint(True, True, False, "every position once"),
    "cycle": Constraint(True, False, True, "no position twice, and then the first again"),
    "tour": Constraint(True, True, True, "every position once, and then the first again"),
}


def constraint_named(name: str) -> Constraint:
    if not (isinstance(name, str) and name in CONSTRAINTS):
        raise InputError(f"constraint must be one of {', '.join(CONSTRAINTS)}, not {name!r}")
    return CONSTRAINTS[name]
