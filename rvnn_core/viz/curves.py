"""Training curves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.names import describe

from .colors import distinct_color
from .figure import FONT_SIZE, MARGIN, Box, Figure, Row, Spot, line, small_text, text
from .legend import swatches
from .lettering import number, shortened
from .picture import Picture, check_marks
from .terminal import painted

Curves = dict[str, dict[float, float]]  # for each run, its value at each epoch

_PLOT = Box(58, 34, 250, 150)
_COLUMNS, _MOST_DOTS, _SPARK_WIDTH = 3, 30, 40
_BLOCKS = "▁▂▃▄▅▆▇█"


def plot_history(runs: Any, *, title: str | None = None) -> Picture:
    """The loss and each dev score by epoch, from a trained model, its `history_`, or a dict from names to those.

    >>> print(plot_history([{"epoch": 1, "loss": 0.9}, {"epoch": 2, "loss": 0.5}, {"epoch": 3, "loss": 0.4}]))
    loss  █▂▁  0.9 → 0.4  lowest 0.4 (epoch 3)  highest 0.9 (epoch 1)
    """
    named = {str(name): run for name, run in runs.items()} if isinstance(runs, Mapping) else {"": runs}
    measures: dict[str, Curves] = {}
    for name, run in named.items():
        for measure, epoch, value in _points(run):
            measures.setdefault(measure.replace("_", " "), {}).setdefault(name, {})[epoch] = value
    if not measures:
        raise InputError("there is no finished epoch to draw")
    colors = {name: distinct_color(index) for index, name in enumerate(named)}

    def figures() -> Iterator[Figure]:
        check_marks(sum(len(curve) for curves in measures.values() for curve in curves.values()), "points")
        names, columns = list(measures), 2 if len(measures) == 4 else _COLUMNS
        for first in range(0, len(names), columns):
            row = Figure(", ".join(names[first : first + columns]) + " by epoch")
            for name in names[first : first + columns]:
                _chart(row, name, measures[name], colors)
            yield row

    return Picture(
        "training curves",
        title,
        lambda color: _sparklines(measures, colors if color and len(colors) > 1 else {}),
        lambda: swatches(list(colors.items())) if any(colors) else None,
        figures,
    )


def _points(run: Any) -> Iterator[tuple[str, float, float]]:
    history = run if isinstance(run, Sequence) else run.history_ if hasattr(run, "get_params") else None
    if history is None or not all(isinstance(record, Mapping) for record in history):
        raise InputError(f"expected a trained model, its history_, or a dict from names to those, not {describe(run)}")
    for count, record in enumerate(history, 1):
        numbers = {name: float(x) for name, x in record.items() if isinstance(x, Real) and math.isfinite(x)}
        epoch = numbers.pop("epoch", count)
        yield from ((str(name), epoch, value) for name, value in numbers.items() if name != "seconds")


def _chart(figure: Figure, measure: str, curves: Curves, colors: Mapping[str, str]) -> None:
    """Add it to the right of what the figure holds."""
    plot = _PLOT._replace(x=figure.width + _PLOT.x)
    right, bottom = plot.x + plot.width, plot.y + plot.height
    figure.width, figure.height = right + 2 * MARGIN, bottom + 44
    epochs = sorted({epoch for curve in curves.values() for epoch in curve})
    values = [value for curve in curves.values() for value in curve.values()]
    levels = _ticks(min(values), max(values))
    x_of = dict(zip(epochs, _spread(epochs, epochs[0], epochs[-1], plot.x + 6, right - 6), strict=True))

    figure.shapes += [
        text(plot.x, plot.y - FONT_SIZE, shortened(measure, 17), 'font-weight="bold"'),
        small_text(plot.x + plot.width / 2, bottom + 33, "epoch", "middle"),
    ]
    for level, y in zip(levels, _spread(levels, levels[0], levels[-1], bottom, plot.y), strict=True):
        label = f"{level:z.6g}" if 1e-4 <= abs(level) < 1e5 else f"{level:z.2g}"
        figure.shapes += [line(f"M{plot.x:.0f} {y:.0f}H{right:.0f}", 0.15), small_text(plot.x - 6, y + 4, label, "end")]
    whole = [tick for tick in _ticks(epochs[0], epochs[-1], 6) if tick % 1 == 0 and epochs[0] <= tick <= epochs[-1]]
    for tick, x in zip(whole, _spread(whole, epochs[0], epochs[-1], plot.x + 6, right - 6), strict=True):
        figure.shapes.append(small_text(x, bottom + 17, f"{tick:.0f}", "middle"))

    rows: dict[float, list[Row]] = {epoch: [] for epoch in epochs}
    for name, curve in curves.items():
        heights = _spread(list(curve.values()), levels[0], levels[-1], bottom, plot.y)
        points = [f"{x_of[epoch]:.1f} {y:.1f}" for epoch, y in zip(curve, heights, strict=True)]
        pen = f'fill="none" stroke="{colors[name]}" stroke-linecap="round" stroke-linejoin="round"'
        figure.shapes.append(f'<path d="M{"L".join(points)}" {pen} stroke-width="2"/>')
        if len(points) <= _MOST_DOTS:
            figure.shapes.append(f'<path d="M{"h0M".join(points)}h0" {pen} stroke-width="6"/>')
        for epoch, value in curve.items():
            rows[epoch].append(Row(name or measure, f"{value:.5g}"))

    # Where epochs crowd, each pixel's card is that of one of them.
    at_pixel = {round(x): epoch for epoch, x in x_of.items()}
    pixels = list(at_pixel)
    borders = [round(plot.x), *((a + b + 1) // 2 for a, b in pairwise(pixels)), round(right)]
    for (x, epoch), start, end in zip(at_pixel.items(), borders, borders[1:], strict=False):
        box, rule = Box(start, plot.y, end - start, plot.height), line(f"M{x} {plot.y}V{bottom}", 0.5)
        figure.spots.append(Spot(box, f"epoch {epoch:g}", rows[epoch], rule))


def _spread(values: Sequence[float], low: float, high: float, start: float, end: float) -> list[float]:
    """Where these lie from `start` to `end`, on an axis from `low` to `high`."""
    extent = high / 2 - low / 2  # halved, since the whole may overflow
    return [start + (end - start) * ((value / 2 - low / 2) / extent if extent else 0.5) for value in values]


def _ticks(low: float, high: float, most: int = 5) -> list[float]:
    """Round numbers, evenly spaced, that take in this range."""
    least = high / most - low / most
    if not max(abs(low) * 1e-9, 1e-300) < least < 1e300:
        return sorted({low, high})
    step = next(step for factor in (1, 2, 5, 10) if (step := factor * 10.0 ** math.floor(math.log10(least))) >= least)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _sparklines(measures: Mapping[str, Curves], colors: Mapping[str, str]) -> str:
    table = []
    for measure, curves in measures.items():
        everything = [value for curve in curves.values() for value in curve.values()]
        for name, curve in curves.items():
            values = list(curve.values())
            picked = [values[at] for at in np.linspace(0, len(values) - 1, min(len(values), _SPARK_WIDTH), dtype=int)]
            heights = _spread(picked, min(everything), max(everything), 0, len(_BLOCKS) - 1)
            ends = (("lowest", min(curve, key=curve.__getitem__)), ("highest", max(curve, key=curve.__getitem__)))
            cells = [
                shortened(measure, 24),
                "".join(_BLOCKS[round(height)] for height in heights),
                f"{number(values[0], 4)} → {number(values[-1], 4)}",
                *(f"{which} {number(curve[epoch], 4)} (epoch {epoch:g})" for which, epoch in ends),
            ]
            table.append((name, cells))
    widths = [max(map(len, column)) for column in zip(*(cells for _, cells in table), strict=True)]
    return "\n".join(
        "  ".join([*map(str.ljust, cells, widths), painted(shortened(name, 24), colors.get(name))]).rstrip()
        for name, cells in table
    )
