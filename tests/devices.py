"""Which GPU the tests use: a card, or the stand-in for CuPy in emulation/. And how CPU tests are sent through it."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import emulation
import numpy as np
import pytest

from rvnn_core.autodiff.arrays import to_host
from rvnn_kernels.cuda import machine, runtime, update


def missing_tool(config, what):
    (pytest.fail if config.getoption("--require-cuda-tools") else pytest.skip)(f"needs {what}")


@contextmanager
def installed_as_cupy(module):
    def forget():
        runtime.cupy.cache_clear()
        runtime.kernel.cache_clear()

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", module)
        forget()
        try:
            yield module
        finally:
            forget()


def emulated(config):
    if not emulation.compiler.AVAILABLE:
        missing_tool(config, "g++ on Linux, to run the CUDA source on the host")
    return installed_as_cupy(emulation)


def model_scope(fixture_name, config):
    """A model shared by a module would be trained before --device takes effect, and so on the CPU."""
    return "module" if config.getoption("--device") == "cpu" else "function"


def _up(array):
    return None if array is None else runtime.copy_to_card(np.asarray(array))


class MachineThroughGpu:
    """Takes and gives NumPy arrays, as the CPU's machine does, but computes on the GPU."""

    align, has_lane_opcodes = machine.Machine.align, machine.Machine.has_lane_opcodes

    def __init__(self, program):
        self.machine = machine.Machine(program)
        self.lanes = self.machine.lanes

    def load(self, weights):
        self.machine.load(list(map(_up, weights)))

    def forward(self, schedule, inputs, *others):
        done = self.machine.forward(schedule, _up(inputs), *others)
        return SimpleNamespace(on_gpu=done, schedule=schedule, output=to_host(done.output))

    def backward(self, done, errors):
        weights, rows = self.machine.backward(done.on_gpu, _up(errors))
        return [None if weight is None else to_host(weight) for weight in weights], to_host(rows)


class UpdateThroughGpu:
    @staticmethod
    def place(*arrays):
        return arrays

    @staticmethod
    def update(dtype, rule, updates):
        for arrays, gradient, *others in updates:
            copies = list(map(_up, arrays))
            update.update(dtype, rule, [(update.place(*copies), _up(gradient), *others)])
            for array, copy in zip(arrays, copies, strict=True):
                if array is not None:
                    array[...] = to_host(copy)
