"""Dropout in passes whose number depends on the examples."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .dropout import placing


@contextmanager
def unshared(rng: np.random.Generator | None) -> Iterator[np.random.Generator | None]:
    """The generator for passes that other processes with a share of the batch may not make.

    Each draw from `rng` waits for all the processes, and must leave their generators alike. This one does neither.
    """
    if rng is None or placing.get(None) is None:
        yield rng
        return
    token = placing.set(lambda rows: (0, rows))
    try:
        yield np.random.default_rng(rng.bit_generator.jumped())  # type: ignore[attr-defined]
    finally:
        placing.reset(token)
