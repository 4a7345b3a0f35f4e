"""The beam step, against sorting every continuation."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.structure import beam_step


@given(st.integers(0, 2**32 - 1), st.integers(0, 12), st.integers(1, 5), st.integers(1, 9))
def test_it_keeps_what_a_stable_sort_keeps(seed, count, choices, width):
    rng = np.random.default_rng(seed)
    owners, scores = np.sort(rng.integers(0, 4, count)), rng.integers(0, 3, count)
    gains = rng.choice([0.0, 1.0, 2.5, -np.inf, np.nan], (count, choices))
    allowed = rng.random(gains.shape) < 0.8
    expected = []
    for example in range(4):
        found = [
            (row, choice, scores[row] + gains[row, choice], example)
            for row, choice in np.argwhere(allowed & np.isfinite(gains))
            if owners[row] == example
        ]
        expected += sorted(found, key=lambda one: -one[2])[:width]
    assert list(zip(*beam_step(scores, gains, owners, width, allowed), strict=True)) == expected


@pytest.mark.parametrize(
    ("owners", "width", "message"), [([1, 0], 1, "ascending"), ([0], 1, "a row for each"), ([0, 1], 0, "from 1 to")]
)
def test_bad_arguments_are_refused(owners, width, message):
    with pytest.raises(rv.InputError, match=message):
        beam_step([0, 0], np.zeros((2, 3)), owners, width)


def searched(tables, limit, width):
    """`tables[example, step, last choice]` holds log-probabilities, and choice 0 ends."""
    steps = iter(range(limit + 1))
    return rv.beam_search(
        lambda beam: (tables[beam.owners, next(steps), beam.choices], None), [0] * len(tables), limit, width
    )


@given(st.integers(0, 2**32 - 1), st.integers(0, 3))
def test_a_wide_search_finds_the_best_of_all_sequences(seed, limit):
    tables = np.log(np.random.default_rng(seed).dirichlet([0.2, 1, 1], (3, limit + 1, 3)) + 1e-12)
    found = searched(tables, limit, 30)
    for table, choices, score in zip(tables, found.choices, found.scores, strict=True):
        paths = (path for length in range(limit + 1) for path in product((1, 2), repeat=length))
        totals = {path: table[range(len(path) + 1), (-1, *path), (*path, 0)].sum() for path in paths}
        assert score == pytest.approx(max(totals.values())) == totals[tuple(choices)]
    assert found.finished.all()


def test_a_search_that_never_ends_stops_at_the_limit():
    found = searched(np.broadcast_to([-np.inf, -2.0, -1.0], (2, 5, 3, 3)), 4, 2)
    assert found.choices == [[2] * 4] * 2
    assert found.scores.tolist() == [-4, -4] and not found.finished.any()


@pytest.mark.parametrize("limit", [np.inf, np.nan, None, -1])
def test_a_search_needs_a_limit(limit):
    with pytest.raises(rv.InputError, match="limits"):
        rv.beam_search(lambda beam: ([[0.0, -1.0]], None), [0], limit)
