"""A tree as text for the terminal."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TextIO

from rvnn_core.errors import InputError
from rvnn_core.trees import Tree

from .colors import ink_on, rgb
from .lettering import visible

MAX_INDENT = 32

_CUBE = (0, 95, 135, 175, 215, 255)  # the levels of each of red, green and blue among a terminal's 256 colours


def draw(tree: Tree, notes: Sequence[str] | None = None, colors: Sequence[str | None] | None = None) -> str:
    """One line per node, with its label and word. `notes`, one per node in post-order, replace the labels.

    `colors` such as "#0072b2", in the same order, go behind the notes as ANSI codes.
    Nodes more than `MAX_INDENT` levels down are indented no further, and show their depth instead.

    >>> print(draw(Tree.parse("(1 (2 not) (3 (2 very) (3 good)))")))
    1
    ├─ 2 not
    └─ 3
       ├─ 2 very
       └─ 3 good
    """
    if not isinstance(tree, Tree):
        raise InputError(f"draw takes one Tree, such as forest[0] or Tree.parse(text), not {type(tree).__name__}")
    for what, given in (("notes", notes), ("colors", colors)):
        if given is not None and len(given) != tree.n_nodes:
            raise InputError(
                f"there are {len(given)} {what} for {tree.n_nodes} nodes; give one per node, in post-order"
            )
    lines = []
    # Each entry: a node, its post-order index, its depth, its ancestors' lines, and whether it is a last child.
    pending = [(tree, tree.n_nodes - 1, 0, "", True)]
    while pending:
        node, index, depth, indent, is_last = pending.pop()
        note = node.label if notes is None else notes[index]
        caption = _caption(note, node.word, None if colors is None else colors[index])
        branch = "└─ " if is_last else "├─ "
        if depth == 0:
            lines.append(caption)
        elif depth <= MAX_INDENT:
            lines.append(indent + branch + caption)
            indent += "   " if is_last else "│  "
        else:
            lines.append(f"{indent}[depth {depth}] {branch}{caption}")
        child_index = index - 1
        for from_right, child in enumerate(reversed(node.children)):
            pending.append((child, child_index, depth + 1, indent, from_right == 0))
            child_index -= child.n_nodes
    return "\n".join(lines)


def takes_color(stream: TextIO) -> bool:
    """Whether this is a terminal, and the user has not set NO_COLOR."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def painted(text: str, color: str | None) -> str:
    """Both the background and the letters are set, so that it reads on light and dark terminals alike."""
    return text if color is None else f"{_codes(color)}{text}\x1b[0m"


@lru_cache(maxsize=1024)
def _codes(color: str) -> str:
    if not (isinstance(color, str) and re.fullmatch("#[0-9a-fA-F]{6}", color)):
        raise InputError(f"a colour is written as #0072b2 is, not {color!r}")
    return f"\x1b[38;5;{_nearest(ink_on(color))};48;5;{_nearest(color)}m"


def _nearest(color: str) -> int:
    """Among the 256 colours, which more terminals have than exact ones."""
    red, green, blue = (min(range(6), key=lambda level: abs(_CUBE[level] - part)) for part in rgb(color))
    return 16 + 36 * red + 6 * green + blue


def _caption(note: object, word: str | None, color: str | None) -> str:
    shown = "" if note is None else visible(note)
    if shown and color is not None:
        shown = painted(f" {shown} ", color)
    return " ".join(part for part in (shown, visible(word or "")) if part) or "·"
