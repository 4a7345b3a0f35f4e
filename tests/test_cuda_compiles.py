"""Every kernel compiles with NVRTC as CuPy would compile it. `pytest -s` shows each one's registers."""

import ctypes
import re
from importlib.metadata import PackageNotFoundError, files

import numpy as np
import pytest
from devices import missing_tool

from rvnn_kernels.cuda.source import OPTIONS, source

ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
REPORT = re.compile(r"properties for (\w+)\n.*? (\d+) bytes spill stores, (\d+) bytes spill loads\n.*Used (\d+) reg")


@pytest.fixture(scope="module")
def nvrtc(request):
    for package in ("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"):
        try:
            paths = [file.locate() for file in files(package) if re.match(r"libnvrtc(-builtins)?\.so", file.name)]
        except PackageNotFoundError:
            continue
        if paths:
            # The compiler looks for its builtins by name, and finds them if they are loaded already.
            return [ctypes.CDLL(str(path)) for path in sorted(paths)][-1]
    return missing_tool(request.config, "NVRTC for Linux: pip install -e '.[nvrtc]'")


def compile_log(nvrtc, code, options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernels.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
    return log.value.decode()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_kernels_compile_without_warnings_or_spills(nvrtc, architecture, dtype):
    code = source(np.dtype(dtype))
    log = compile_log(nvrtc, code, (*OPTIONS, *ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"))
    print(log)
    assert "warning" not in log
    spills = {name: int(stores) + int(loads) for name, stores, loads, _ in REPORT.findall(log)}
    assert {name: spills.get(name) for name in re.findall(r"^KERNEL\((\w+)", code, re.MULTILINE)} == dict.fromkeys(
        spills, 0
    )
