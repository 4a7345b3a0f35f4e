"""SVG shapes, and the cards that appear over them on hover. It takes no script, no id and no outside resource."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .lettering import escaped, shortened, width_of

FONT_SIZE, SMALL_SIZE, MARGIN = 14, 12, 8
CARD_EMS = 24  # the widest heading of a card
MOST_ROWS = 10  # of one kind in a card

# Cards are hidden by an attribute, so they stay so where a style sheet is stripped or ignored.
STYLE = (
    ".rvnn-spot{fill:none;pointer-events:all;outline:none}"
    ".rvnn-spot:hover+g,.rvnn-spot:focus+g{display:inline}"
    ".rvnn-spot+g{pointer-events:none}"
    ".rvnn-card{fill:#f0f3f6;font-size:12px}"
    ".rvnn-card>rect:first-child{fill:#22272e;stroke:#768390}"
)
_LINE, _PADDING, _BAR, _GAP = 17, 9, 64, 8


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Row(NamedTuple):
    """A line of a card. A `share` from 0 to 1 draws a bar."""

    name: object
    value: str
    share: float | None = None
    color: str | None = None


class Spot(NamedTuple):
    """A box that shows a card under the pointer, along with `shapes`."""

    box: Box
    heading: str
    rows: Sequence[Row]
    shapes: str = ""


@dataclass
class Figure:
    """`label` is what a screen reader says of it."""

    label: str
    width: float = 0
    height: float = 0
    shapes: list[str] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)

    def finished(self, hover: bool) -> "Figure":
        """With the cards among the shapes, on top of the others, and with room for each of them."""
        whole = Figure(self.label, self.width, self.height, list(self.shapes))
        for spot in self.spots if hover else ():
            box, (card, width, height) = spot.box, _card(spot.heading, spot.rows)
            x, before = box.x + box.width + _GAP, box.x - _GAP - width
            x = before if x + width >= whole.width and before >= 1 else x
            whole.width, whole.height = max(whole.width, x + width + 1), max(whole.height, height + 2)
            # Above its box where it can be, as what a node covers is drawn below it.
            y = max(1, min(box.y + box.height, whole.height - 1) - height)
            whole.shapes += [
                rect(box, 'class="rvnn-spot" fill="none" tabindex="-1"'),
                f'<g display="none">{spot.shapes}<g class="rvnn-card" transform="translate({x:.0f} {y:.0f})">',
                f"{card}</g></g>",
            ]
        return whole


def _card(heading: str, rows: Sequence[Row]) -> tuple[str, float, float]:
    names = [shortened(row.name, CARD_EMS) for row in rows]
    name_width = max((width_of(name, SMALL_SIZE) for name in names), default=0)
    value_width = max((width_of(row.value, SMALL_SIZE) for row in rows), default=0)
    shares_width = max((width_of(row.value, SMALL_SIZE) for row in rows if row.share is not None), default=0)
    beside = max(value_width, shares_width and _BAR + _GAP + shares_width)
    width = max(1.08 * width_of(heading, SMALL_SIZE), name_width + _GAP + beside) + 2 * _PADDING
    bar_width = width - name_width - shares_width - 2 * (_PADDING + _GAP)
    height = _LINE * (len(rows) + bool(heading)) + _PADDING + 3
    shapes, y = [rect(Box(0, 0, width, height), 'rx="6"')], _PADDING + 10
    if heading:
        shapes.append(text(_PADDING, y, heading, 'font-weight="bold"'))
        y += _LINE
    for name, row in zip(names, rows, strict=True):
        shapes += [text(_PADDING, y, name), text(width - _PADDING, y, row.value, 'text-anchor="end"')]
        if row.share is not None:
            bar = Box(_PADDING + name_width + _GAP, y - 9, max(1, row.share * bar_width), 10)
            shapes.append(rect(bar, f'fill="{row.color}"' if row.color else ""))
        y += _LINE
    return "".join(shapes), width, height


def rect(box: Box, attributes: str) -> str:
    return f'<rect x="{box.x:.0f}" y="{box.y:.0f}" width="{box.width:.0f}" height="{box.height:.0f}" {attributes}/>'


def text(x: float, y: float, content: object, attributes: str = "") -> str:
    """The only way in for a user's text."""
    return f'<text x="{x:.0f}" y="{y:.0f}"{" " * bool(attributes)}{attributes}>{escaped(content)}</text>'


def small_text(x: float, y: float, content: object, anchor: str = "start") -> str:
    return text(x, y, content, f'font-size="{SMALL_SIZE}" text-anchor="{anchor}" opacity=".8"')


def line(path: str, opacity: float, attributes: str = "") -> str:
    """In the colour of the page's text, so that it shows on light and dark alike."""
    return f'<path d="{path}" fill="none" stroke="currentColor" stroke-opacity="{opacity:.2g}" {attributes}/>'


def highlight(box: Box) -> str:
    return rect(box, 'rx="4" opacity=".16"')
