"""Colours for classes and for numbers. All of them stay apart under red-green colour blindness."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rvnn_core.errors import InputError

from .lettering import number

# Okabe and Ito's palette, with grey for its black, which a dark page would hide.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#8c8c8c")
DIVERGING = ("#c0362c", "#f2a488", "#e6e6e3", "#92c0e0", "#2268ad")
SEQUENTIAL = ("#f6f4d2", "#b5dfb8", "#58b7bd", "#2a7db5", "#27408b")
GREY = "#8c959f"  # shows on light and dark alike

_SENTIMENT_NUMBERS = (range(5), range(1, 6), range(-1, 2), range(-2, 3))
_SENTIMENT_WORDS = {
    name: share
    for share, names in {
        0.0: "very negative,very neg,--",
        0.25: "negative,neg,somewhat negative,-",
        0.5: "neutral,neu,0",
        0.75: "positive,pos,somewhat positive,+",
        1.0: "very positive,very pos,++",
    }.items()
    for name in names.split(",")
}


def rgb(color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue


def blend(stops: Sequence[str], share: float) -> str:
    """The colour at this share of the way through evenly spaced stops."""
    place = min(max(share, 0.0), 1.0) * (len(stops) - 1)
    below = min(int(place), len(stops) - 2)
    ends = zip(rgb(stops[below]), rgb(stops[below + 1]), strict=True)
    return "#" + bytes(round(a + (b - a) * (place - below)) for a, b in ends).hex()


@lru_cache(maxsize=1024)
def ink_on(color: str) -> str:
    """Black or white, whichever has more contrast with this background."""
    luminance = np.dot((np.array(rgb(color)) / 255) ** 2.2, (0.2126, 0.7152, 0.0722))
    return "#000000" if luminance > 0.22 else "#ffffff"


class Ramp(NamedTuple):
    """Colours for the numbers from `low` to `high`."""

    low: float
    high: float
    stops: Sequence[str] = SEQUENTIAL

    @classmethod
    def covering(cls, values: np.ndarray) -> "Ramp":
        """It diverges from zero if the finite values lie on both sides of it."""
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        return cls(-max(-low, high), max(-low, high), DIVERGING) if low < 0 < high else cls(low, high)

    def label(self, value: float) -> str:
        """With as many decimals as the range calls for, so that the numbers of one picture compare at a glance."""
        largest = max(abs(self.low), abs(self.high))
        if not 0.01 <= largest < 1000:
            return number(value)
        return f"{value:z.{2 - math.floor(math.log10(max(largest, 1) if largest > 0.2 else largest))}f}"

    def color(self, value: float) -> str | None:
        if not np.isfinite(value):
            return None
        extent = self.high / 2 - self.low / 2  # halved, since the whole may overflow
        return blend(self.stops, (value / 2 - self.low / 2) / extent if extent else 0.5)


def class_colors(classes: Sequence[Any], ordered: bool | None = None) -> dict[int, str]:
    """From each class's index to its colour, in the order of the legend.

    `ordered` classes run from red to blue. By default those are the ones that look like grades of sentiment.
    """
    if ordered not in (None, True, False):
        raise InputError(f"ordered must be True, False or None, not {ordered!r}")
    shares = None if ordered is False else _sentiment_shares(classes)
    if shares is None and ordered:
        shares = np.linspace(0, 1, len(classes)).tolist()
    if shares is None:
        return {index: distinct_color(index) for index in range(len(classes))}
    return {index: blend(DIVERGING, shares[index]) for index in np.argsort(shares).tolist()}


def distinct_color(index: int) -> str:
    """The palette, then paler, then darker, and then all over again."""
    lap, place = divmod(index, len(PALETTE))
    return blend(("#000000", PALETTE[place], "#ffffff"), (0.5, 0.8, 0.3)[lap % 3])


def _sentiment_shares(classes: Sequence[Any]) -> list[float] | None:
    names = [str(name).lower().replace("_", " ") for name in classes]
    for grades in _SENTIMENT_NUMBERS:
        if sorted(names) == sorted(map(str, grades)):
            return [grades.index(int(name)) / (len(grades) - 1) for name in names]
    shares = [_SENTIMENT_WORDS[name] for name in names if name in _SENTIMENT_WORDS]
    if len(set(shares)) < max(len(names), 2):
        return None
    reach = max(abs(share - 0.5) for share in shares)
    return [0.5 + (share - 0.5) / (2 * reach) for share in shares]
