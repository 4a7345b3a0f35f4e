"""The layout of a tree: its words along the bottom, each in a column, and its nodes above them by height."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from rvnn_core.trees import Tree

from .colors import GREY, ink_on
from .figure import CARD_EMS, FONT_SIZE, MARGIN, SMALL_SIZE, Box, Figure, Row, Spot, highlight, line, rect, small_text
from .figure import text as svg_text
from .legend import OUTLINE
from .lettering import phrase, reads_leftwards, shortened, width_of

_LEVEL, _PILL, _GAP, _CORNER, _WORD_LINE = 30, 20, 10, 7, 22
_WORD_EMS, _PILL_EMS = 14, 12


class Mark(NamedTuple):
    """What is shown of one node."""

    text: str
    color: str | None
    detail: str = ""  # follows the text in a terminal, which has no cards
    strength: float | None = None  # of the line to its parent, from 0 to 1


@dataclass(eq=False)
class _Node:
    mark: Mark
    children: list["_Node"]
    rank: int  # its word comes after those of the children with a lower one
    word: str | None  # of its column
    level: int = 0
    x: float = 0
    left: float = 0  # of the columns of its subtree
    right: float = 0
    start: int = 0  # of the words of its subtree
    end: int = 0
    text: str = field(init=False)
    width: float = field(init=False)

    def __post_init__(self) -> None:
        self.level = max((child.level + 1 for child in self.children), default=0)
        self.text = shortened(self.mark.text, _PILL_EMS)
        self.width = max(_PILL, width_of(self.text, SMALL_SIZE) + 12) if self.text or self.mark.color else 8


def diagram(
    tree: Tree, marks: Sequence[Mark], cards: Sequence[Sequence[Row]], ranks: Sequence[int] | None, caption: str | None
) -> Figure:
    """The sequences are in post-order. Without `ranks`, a node's word comes before those of its children."""
    nodes = _linked(tree, marks, ranks)
    # Where heads always come first, as in a syntax tree, the words are no sentence and read best in the empty nodes.
    if not any(node.text or any(child.rank < node.rank for child in node.children) for node in nodes):
        nodes = _linked(tree, marks, ranks, inner_words=True)
    words, root = _arrange(nodes[-1]), nodes[-1]
    if reads_leftwards(words):
        total = root.left + root.right
        for node in nodes:
            node.x, node.left, node.right = total - node.x, total - node.right, total - node.left
    figure, top = Figure(phrase(words, 0, len(words), 80) or "Tree", root.right + MARGIN), MARGIN + 4
    if caption is not None:
        caption = shortened(caption, 80)
        figure.shapes.append(small_text(MARGIN, top + 10, caption))
        figure.width, top = max(figure.width, width_of(caption, SMALL_SIZE) + 2 * MARGIN), top + _WORD_LINE
    floor = top + _PILL / 2 + root.level * _LEVEL  # the middle of the leaves
    word_top = floor + _PILL / 2 + 3
    figure.height = word_top + _WORD_LINE * bool(words) + MARGIN
    figure.shapes += _edges(nodes, floor, word_top)
    for node, rows in zip(nodes, cards, strict=True):
        y = floor - node.level * _LEVEL
        figure.shapes += _pill(node, y)
        if node.word is not None:
            word = shortened(node.word, _WORD_EMS)
            figure.shapes.append(svg_text(node.x, word_top + 16, word, 'text-anchor="middle"'))
        heading, reach = phrase(words, node.start, node.end, CARD_EMS), max(node.width, _PILL) + 4
        box = Box(node.x - reach / 2, y - _LEVEL / 2, reach, _LEVEL)
        if not node.children and heading:
            box = Box(node.left, box.y, node.right - node.left, word_top + _WORD_LINE - box.y)
        if heading or rows:
            span = highlight(Box(node.left, word_top, node.right - node.left, _WORD_LINE)) if heading else ""
            figure.spots.append(Spot(box, heading, rows, span))
    return figure


def phrases(tree: Tree, ranks: Sequence[int] | None, ems: float) -> list[str]:
    """For each node in post-order, the words under it in the diagram."""
    nodes = _linked(tree, [Mark("", None)] * tree.n_nodes, ranks)
    words = _arrange(nodes[-1])
    return [phrase(words, node.start, node.end, ems) for node in nodes]


def _linked(tree: Tree, marks: Sequence[Mark], ranks: Sequence[int] | None, inner_words: bool = False) -> list[_Node]:
    subtrees, pending = [], [tree]
    while pending:
        subtrees.append(pending.pop())
        pending += subtrees[-1].children
    nodes: list[_Node] = []
    waiting: list[_Node] = []
    for subtree, mark, rank in zip(reversed(subtrees), marks, ranks or [0] * len(marks), strict=True):
        first = len(waiting) - len(subtree.children)
        word = subtree.word
        if inner_words and word and subtree.children:
            mark, word = mark._replace(text=word), None
        nodes.append(_Node(mark, waiting[first:], rank, word))
        waiting[first:] = nodes[-1:]
    return nodes


def _arrange(root: _Node) -> list[str]:
    """Give each node its place from left to right, and return the words in that order.

    A node stays within the columns of its subtree, and lines run along or straight down, so nothing crosses.
    """
    words: list[str] = []
    x, pending = float(MARGIN), [("open", root)]
    while pending:
        action, node = pending.pop()
        word, children = node.word, node.children
        if action == "open":
            node.left, node.start = x, len(words)
            steps = [("open", child) for child in children]
            if word is not None or not children:
                steps.insert(sum(child.rank < node.rank for child in children), ("column", node))
            if len(steps) == 1 and children:  # the child will be as wide as this, so that one is over the other
                children[0].right = max(node.right, node.width)
            pending += [("close", node), *reversed(steps)]
        elif action == "column":
            width = max(node.width, node.right, width_of(shortened(word or "", _WORD_EMS), FONT_SIZE)) + _GAP
            node.x, x = round(x + width / 2), x + width
            words += [] if word is None else [word]
        else:
            half = (node.width + _GAP) / 2
            node.right, node.end = max(x, node.left + 2 * half), len(words)
            if word is None and children:
                middle = median(child.x for child in children)
                node.x = round(min(max(middle, node.left + half), node.right - half))
            x = node.right
    return words


def _edges(nodes: Sequence[_Node], floor: float, word_top: float) -> list[str]:
    plain, weighted, stems = [], [], []
    for node in nodes:
        y = floor - node.level * _LEVEL
        if node.children and node.word is not None:
            stems.append(f"M{node.x:.0f} {y:.0f}V{word_top:.0f}")
        for child in node.children:
            turn = child.x - min(max(child.x - node.x, -_CORNER), _CORNER)
            path = (
                f"M{node.x:.0f} {y:.0f}H{turn:.0f}Q{child.x:.0f} {y:.0f} {child.x:.0f} {y + _CORNER:.0f}"
                f"V{floor - child.level * _LEVEL:.0f}"
            )
            if (strength := child.mark.strength) is None:
                plain.append(path)
            else:
                width = 0.6 + 7 * strength**2  # opaque, as siblings' lines overlap
                weighted.append(f'<path d="{path}" fill="none" stroke="{GREY}" stroke-width="{width:.1f}"/>')
    styles = ((plain, 'stroke-width="1.3"'), (stems, 'stroke-dasharray="2 3"'))
    return [line("".join(paths), 0.45, style) for paths, style in styles if paths] + weighted


def _pill(node: _Node, y: float) -> list[str]:
    if not (node.text or node.mark.color):
        return [f'<circle cx="{node.x:.0f}" cy="{y:.0f}" r="3.5" fill="{GREY}"/>']
    box, color = Box(node.x - node.width / 2, y - _PILL / 2, node.width, _PILL), node.mark.color or "#f6f8fa"
    letters = f'font-size="{SMALL_SIZE}" text-anchor="middle" fill="{ink_on(color)}"'
    return [rect(box, f'rx="{_PILL // 2}" fill="{color}" {OUTLINE}'), svg_text(node.x, y + 4, node.text, letters)]
