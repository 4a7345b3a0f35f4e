import pytest
from hypothesis import HealthCheck, settings

import rvnn_core as rv

# The first example may wait for the kernels to compile.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture
def set_threads():
    before = rv.get_threads()
    yield rv.set_threads
    rv.set_threads(before)
