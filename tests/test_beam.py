"""The beam step, against sorting every continuation."""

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
