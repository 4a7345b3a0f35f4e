"""A tree as text for the terminal."""

import re
from collections.abc import Sequence

from rvnn_core.errors import InputError
from rvnn_core.trees import Tree

MAX_INDENT = 32

# Characters that would move the cursor, recolour or reorder the line, or that no encoding can print.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def draw(tree: Tree, notes: Sequence[str] | None = None) -> str:
    """One line per node, with its label and word. `notes`, one per node in post-order, replace the labels.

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
    if notes is not None and len(notes) != tree.n_nodes:
        raise InputError(f"there are {len(notes)} notes for {tree.n_nodes} nodes; give one per node, in post-order")
    lines = []
    # Each entry: a node, its post-order index, its depth, its ancestors' lines, and whether it is a last child.
    pending = [(tree, tree.n_nodes - 1, 0, "", True)]
    while pending:
        node, index, depth, indent, is_last = pending.pop()
        caption = _caption(node.label if notes is None else notes[index], node.word)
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


def _caption(note: object, word: str | None) -> str:
    text = " ".join(str(part) for part in (note, word) if part not in (None, "")) or "·"
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)
