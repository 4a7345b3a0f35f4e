"""Run the scripts that time single tasks. A line of each one's docstring gives its arguments."""

import ast
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
SCRIPTS = {path.stem: path for path in (_HERE / "agreement.py", _HERE / "costs.py", *sorted(_HERE.glob("speed/*.py")))}
_BAD_CELL = re.compile(r"\| *(missed|failed)\b", re.IGNORECASE)


def arguments(script: Path, data: Path) -> list[str]:
    """Those of the first line such as `python benchmarks/speed/files.py --sst DATA/sst`, less any in [ ]."""
    docstring = (ast.get_docstring(ast.parse(script.read_bytes())) or "").replace("\\\n", " ")
    usage = re.search(rf"^\s*python \S*{re.escape(script.name)}(.*)", docstring, re.MULTILINE)
    words = shlex.split(re.sub(r"\[.*?\]", "", usage[1]) if usage else "")
    return [re.sub(r"^DATA\b", lambda _: str(data), word) for word in words]


def run_script(name: str, data: Path) -> dict[str, Any]:
    start, script = time.perf_counter(), SCRIPTS[name]
    done = subprocess.run([sys.executable, script, *arguments(script, data)], stdout=subprocess.PIPE, text=True)
    missed = [line for line in done.stdout.splitlines() if _BAD_CELL.search(line)]
    return {
        "script": name,
        "output": done.stdout,
        "code": done.returncode,
        "missed": missed,
        "seconds": time.perf_counter() - start,
        "passed": not (done.returncode or missed),
    }
