"""What a picture's colours mean."""

from collections.abc import Sequence

from .colors import Ramp, blend
from .figure import MARGIN, SMALL_SIZE, Box, Figure, rect, small_text
from .lettering import shortened, width_of

_MOST_ENTRIES, _WIDEST, _LINE = 24, 640, 20
_STEPS, _STEP_WIDTH = 40, 4  # strips, since a gradient needs an id, and pictures in one page would share it
OUTLINE = 'stroke="currentColor" stroke-opacity=".3"'


def swatches(entries: Sequence[tuple[object, str]]) -> Figure:
    """From names and their colours."""
    figure, x, y = Figure("Legend"), float(MARGIN), MARGIN
    shown: list[tuple[object, str | None]] = list(entries[:_MOST_ENTRIES])
    if len(entries) > _MOST_ENTRIES:
        shown.append((f"and {len(entries) - _MOST_ENTRIES:,} more", None))
    for name, color in shown:
        label = shortened(name, 20)
        width = 17 + width_of(label, SMALL_SIZE) + 14
        if x + width > _WIDEST:
            x, y = MARGIN, y + _LINE
        if color:
            figure.shapes.append(rect(Box(x, y, 12, 12), f'rx="3" fill="{color}" {OUTLINE}'))
        figure.shapes.append(small_text(x + 17 * bool(color), y + 10, label))
        x += width
        figure.width, figure.height = max(figure.width, x), y + _LINE
    return figure


def color_bar(name: str, ramp: Ramp) -> Figure:
    low, high = ramp.label(ramp.low), ramp.label(ramp.high)
    start = round(MARGIN + width_of(name + low, SMALL_SIZE) + 20)
    end = start + _STEPS * _STEP_WIDTH
    strips = [
        rect(Box(x, MARGIN, end - x, 12), f'fill="{blend(ramp.stops, step / (_STEPS - 1))}"')
        for step, x in enumerate(range(start, end, _STEP_WIDTH))
    ]
    y = MARGIN + 10
    labels = [small_text(MARGIN, y, name), small_text(start - 5, y, low, "end"), small_text(end + 5, y, high)]
    return Figure("Legend", end + width_of(high, SMALL_SIZE) + 2 * MARGIN, MARGIN + _LINE, strips + labels)
