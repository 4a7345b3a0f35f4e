"""One step of beam search, for a batch of examples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvnn_kernels.decoding.beam import best_continuations

from ..errors import InputError

MAX_BEAM = 1024


class Beam(NamedTuple):
    """The hypotheses that a step keeps: example by example, and within one the best first."""

    rows: np.ndarray  # the hypothesis that each continues
    choices: np.ndarray
    scores: np.ndarray  # float64
    owners: np.ndarray  # its example


def checked_width(width: object, name: str = "beam") -> int:
    if isinstance(width, bool) or not isinstance(width, int | np.integer) or not 1 <= width <= MAX_BEAM:
        raise InputError(f"{name} must be a whole number from 1 to {MAX_BEAM:,}, not {width!r}")
    return int(width)


def beam_step(
    scores: ArrayLike, gains: ArrayLike, owners: ArrayLike, width: int, allowed: ArrayLike | None = None
) -> Beam:
    """Keep the `width` best continuations of each example's hypotheses.

    scores   (hypotheses,), their totals so far
    gains    (hypotheses, choices), what each choice adds, such as its log-probability
    owners   (hypotheses,), each one's example, in ascending order
    allowed  a mask of the shape of `gains`, or one that broadcasts to it

    A choice that is masked, -inf or NaN is never kept, so an example may get fewer than `width`, or none.
    Ties go to the earlier hypothesis, then to the earlier choice.

    >>> beam_step([0, 0], [[-1, -2, -3], [-5, -4, -6]], [0, 1], 2, allowed=[True, False, True]).choices.tolist()
    [0, 2, 0, 2]
    """
    totals, scores, owners = np.array(gains, np.float64, order="C"), np.asarray(scores), np.asarray(owners)
    if totals.ndim != 2 or not scores.shape == owners.shape == totals.shape[:1]:
        raise InputError(
            f"scores, gains and owners need a row for each hypothesis, not shapes {scores.shape}, {totals.shape} "
            f"and {owners.shape}"
        )
    if owners.size and (owners.dtype.kind not in "iu" or (owners[1:] < owners[:-1]).any()):
        raise InputError("owners must be integers in ascending order")
    totals += scores[:, None]
    if allowed is not None:
        np.copyto(totals, -np.inf, where=np.logical_not(allowed))
    owners = np.ascontiguousarray(owners, np.int64)
    rows, choices, kept = best_continuations(totals, owners, checked_width(width, "width"))
    return Beam(rows, choices, kept, owners[rows])
