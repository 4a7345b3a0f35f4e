"""Beam search, for a batch of examples."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvnn_kernels.decoding.beam import best_continuations

from ..errors import InputError
from ..trees.integers import checked_integers
from ..trees.shape import MAX_NODES, offsets_of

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


class Found(NamedTuple):
    """Each example's best sequence of choices, without its end."""

    choices: list[list[int]]
    scores: np.ndarray
    finished: np.ndarray  # False where the limit cut it off


Advance = Callable[[Beam], tuple[ArrayLike, ArrayLike | None]]


def beam_search(advance: Advance, ends: ArrayLike, limits: ArrayLike, width: int = 1) -> Found:
    """The likeliest sequence for each example; a `width` of 1 is greedy.

    advance  from the live hypotheses, their log-probabilities (hypotheses, choices) and a mask or None.
             `rows` count in its last result. On the first call they are the examples, and `choices` are -1.
    ends     for each example, the choice that ends its sequence
    limits   for each example, or for all, the most choices before that

    >>> chances = np.log([[0.1, 0.5, 0.4], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]])  # after each choice; 0 ends
    >>> advance = lambda beam: (chances[np.maximum(beam.choices, 0)], None)
    >>> [beam_search(advance, [0], 5, width).choices[0] for width in (1, 2)]
    [[1], [2]]
    """
    ends = np.asarray(ends)
    count, limits = len(ends), checked_integers(np.broadcast_to(limits, ends.shape), "limits", 0, MAX_NODES)
    live = Beam(np.arange(count), np.full(count, -1), np.zeros(count), np.arange(count))
    best, finished = np.full(count, -np.inf), np.zeros(count, bool)
    lengths, last_rows = np.zeros(count, int), np.zeros(count, int)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    while len(live.rows):
        gains, allowed = advance(live)
        kept = beam_step(live.scores, gains, live.owners, width, allowed)
        ended = kept.choices == ends[kept.owners]
        cut = ~ended & (limits[kept.owners] <= len(history))
        for stopped, scores in (ended, kept.scores), (cut, live.scores[kept.rows]):
            if stopped.any():
                open_to = kept.scores > best[kept.owners] if stopped is ended else ~finished[kept.owners]
                places = np.flatnonzero(stopped & open_to)
                places = places[np.diff(kept.owners[places], prepend=-1) > 0]  # an example's first is its best
                owners = kept.owners[places]
                best[owners], finished[owners] = scores[places], stopped is ended
                lengths[owners], last_rows[owners] = len(history), kept.rows[places]
        # Scores only fall, so a hypothesis behind a finished one cannot win.
        going = ~(ended | cut) & (kept.scores > best[kept.owners])
        live = Beam(*(column[going] for column in kept))
        history.append((live.rows, live.choices))
    return Found(_traced(history, last_rows, lengths), best, finished)


def _traced(history: list[tuple[np.ndarray, np.ndarray]], rows: np.ndarray, lengths: np.ndarray) -> list[list[int]]:
    """Follow each example's hypothesis back to the start."""
    offsets = offsets_of(lengths)
    flat = np.empty(offsets[-1], np.int64)
    for step, (before, choices) in reversed(list(enumerate(history))):
        active = np.flatnonzero(lengths > step)
        flat[offsets[active] + step], rows[active] = choices[rows[active]], before[rows[active]]
    listed = flat.tolist()
    return [listed[start:end] for start, end in pairwise(offsets.tolist())]
