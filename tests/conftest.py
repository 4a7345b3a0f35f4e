import warnings
from contextlib import nullcontext

import devices
import pytest
from hypothesis import HealthCheck, settings

import rvnn_core as rv
from rvnn_core.structure.plan import MACHINES
from rvnn_core.structure.step import COPY
from rvnn_core.training.optimizers import UPDATERS
from rvnn_kernels.cuda import runtime

# The first example may wait for the kernels to compile.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["cpu", "cuda", "emulated"],
        default="cpu",
        help="cuda runs the kernels of the whole suite on a card; emulated runs their CUDA source on the host",
    )
    parser.addoption("--require-cuda-tools", action="store_true", help="fail, not skip, without g++ or NVRTC")


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_kernels: needs the CPU's own kernels, whatever --device says")
    if config.getoption("--device") == "cuda":
        try:
            runtime.cupy()
        except rv.DeviceError as error:
            raise pytest.UsageError(str(error)) from None


@pytest.fixture
def gpu(request):
    """CuPy with --device cuda, and otherwise its stand-in."""
    on_card = request.config.getoption("--device") == "cuda"
    with nullcontext(runtime.cupy()) if on_card else devices.emulated(request.config) as module:
        yield module


@pytest.fixture(autouse=True)
def _kernels_of_the_chosen_device(request):
    """Most tests use NumPy arrays, so with --device their folds and optimiser steps are sent through the GPU."""
    if request.config.getoption("--device") != "cpu" and not request.node.get_closest_marker("cpu_kernels"):
        request.getfixturevalue("gpu")
        patch = request.getfixturevalue("monkeypatch")
        patch.setitem(MACHINES, "cpu", devices.MachineThroughGpu)
        patch.setitem(UPDATERS, "cpu", devices.UpdateThroughGpu)
        for name, empty in ("_plans", {}), ("_warned", set()):  # this cell outlives the test, with its machines
            patch.setattr(COPY, name, empty, raising=False)
        warnings.filterwarnings("ignore", ".* uses attention over a memory", rv.SlowCellWarning)  # as documented


@pytest.fixture
def set_threads():
    before = rv.get_threads()
    yield rv.set_threads
    rv.set_threads(before)
