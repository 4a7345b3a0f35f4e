"""The CUDA source as one text: declarations generated from the Python records, then the files of this folder."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from .. import program
from . import records

OPTIONS = ("--std=c++17",)

_TYPES = {"int32": "int", "int64": "Index", "float32": "float", "float64": "double"}
_STRUCTS = {
    name.title(): getattr(module, name)
    for module, names in (
        (program, "OPERAND INSTRUCTION ROUTINE WEIGHT SCHEDULE"),
        (records, "JOB PLACE ENTRY RULE BATCH CLIP SEGMENTS"),
    )
    for name in names.split()
}


def _field(name: str, dtype: np.dtype) -> str:
    kind = _TYPES.get(dtype.base.name) or next(struct for struct, known in _STRUCTS.items() if known == dtype.base)
    return f"{kind} {name}{''.join(f'[{length}]' for length in dtype.shape)};"


def _declarations(dtype: np.dtype) -> list[str]:
    lines = [f"using Real = {_TYPES[dtype.name]};", "using Index = long long;"]
    lines += [f"constexpr int {name} = {value};" for name, value in vars(records).items() if isinstance(value, int)]
    lines += [f"constexpr int STAGES = {len(program.Stage)};"]
    for enum in (program.Opcode, program.Space, program.Form):
        members = ", ".join(f"{name} = {member.value}" for name, member in enum.__members__.items())
        lines.append(f"struct {enum.__name__} {{ enum {{ {members} }}; }};")
    for struct, layout in _STRUCTS.items():
        lines.append(f"struct {struct} {{ {' '.join(_field(name, layout[name]) for name in layout.names)} }};")
        lines.append(f'static_assert(sizeof({struct}) == {layout.itemsize}, "{struct} differs from its dtype");')
    return lines


def _inlined(name: str, seen: set[str]) -> list[str]:
    """CuPy's cache would miss an edit to an included file, so the compiler is given none."""
    if name in seen:
        return []
    seen.add(name)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate((Path(__file__).parent / name).read_text(encoding="utf-8").splitlines(), 1):
        included = re.fullmatch(r'#include "(.+)"', line)
        lines += [*_inlined(included[1], seen), f'#line {number + 1} "{name}"'] if included else [line]
    return lines


@cache
def source(dtype: np.dtype) -> str:
    seen: set[str] = set()
    files = sorted(path.name for path in Path(__file__).parent.glob("*.cu"))
    return "\n".join([*_declarations(dtype), *(line for name in files for line in _inlined(name, seen)), ""])
