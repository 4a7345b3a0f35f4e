"""Build CUDA source for the host with host.h. RVNN_EMULATION_FLAGS adds compiler flags, such as a sanitizer's."""

import ctypes
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

HEADER = Path(__file__).with_name("host.h")
AVAILABLE = sys.platform == "linux" and shutil.which("g++") is not None
_FLAGS = "-std=c++17 -O1 -shared -fPIC -fno-gnu-unique -fno-strict-aliasing -fcf-protection=none -Wl,-Bsymbolic"


@cache
def library(code):
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL\((\w+)", code, re.MULTILINE))
    command = ["g++", *shlex.split(f"{_FLAGS} {os.environ.get('RVNN_EMULATION_FLAGS', '')}"), "-x", "c++", "-"]
    text = f"{HEADER.read_text()}{code}\n{exports}"
    path = HEADER.parent / "__pycache__" / f"{hashlib.sha256(f'{command}{text}'.encode()).hexdigest()[:16]}.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-o", unfinished], input=text.encode(), check=True)
        unfinished.replace(path)
    return ctypes.PyDLL(path)  # it keeps the GIL, so launches from several threads take turns
