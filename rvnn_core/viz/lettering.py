"""A user's text in a picture: made harmless, measured and shortened."""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

# Characters that would move the cursor, recolour or reorder the line, or that no encoding or no XML can hold.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MOST_CHARACTERS = 200  # of a shortened text, since marks and joiners take no room
_MOST_WORDS = 40  # looked at in a phrase

# In ems, a little over those of Helvetica and Arial. The viewer's font is not known.
_EMS = {
    letter: ems
    for ems, letters in {0.3: "ijlftI.,:;'!| /\\[]", 0.36: 'r()-`"{}*', 0.52: "cksvxyzJ", 0.92: "mwMW@%…—"}.items()
    for letter in letters
}


def visible(value: object) -> str:
    """One line, with control characters written as Python writes them."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], str(value))


def escaped(value: object) -> str:
    """For XML or HTML. Right-to-left text is isolated, so that it takes its own direction and moves nothing else."""
    text = visible(value)
    return f"\u2067{html.escape(text)}\u2069" if reads_leftwards([text]) else html.escape(text)


def reads_leftwards(words: Iterable[str]) -> bool:
    """Whether most letters are of a script that runs from right to left."""
    text = "".join(words)
    if text.isascii():
        return False
    kinds = list(map(unicodedata.bidirectional, text))
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")


@lru_cache(maxsize=4096)
def _ems(letter: str) -> float:
    if unicodedata.category(letter) in ("Mn", "Me", "Cf"):
        return 0.0
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.25 if unicodedata.category(letter) == "So" else 1.0  # emoji are wider than ideographs
    return _EMS.get(letter, 0.73 if letter.isupper() else 0.57 if letter.isascii() else 0.64)


def width_of(text: str, size: float) -> float:
    """About how many pixels this takes at a font size."""
    return size * sum(map(_ems, text))


def shortened(value: object, ems: float) -> str:
    """The visible text, cut with an ellipsis to about this width."""
    text, used = visible(str(value)[: _MOST_CHARACTERS + 1]), 0.0
    if len(text) <= _MOST_CHARACTERS and width_of(text, 1) <= ems:
        return text
    for end, letter in enumerate(text):
        used += _ems(letter)
        if used > ems - 1 or end == _MOST_CHARACTERS:
            break
    return text[:end].rstrip() + "…"


def phrase(words: Sequence[str], start: int, end: int, ems: float) -> str:
    """`words[start:end]` in about this width. A long one keeps its last word, as many phrases begin alike."""
    text = " ".join(word[:_MOST_CHARACTERS] for word in words[start : min(end, start + _MOST_WORDS)])
    whole = shortened(text, ems)
    if end - start < 2 or (whole == visible(text) and end - start <= _MOST_WORDS):
        return whole
    last = shortened(words[end - 1], ems / 2)
    first = shortened(text, ems - width_of(last, 1) - 0.6).removesuffix("…")
    return f"{first.rpartition(' ')[0] or first} … {last}"


def number(value: float, digits: int = 3) -> str:
    """So many digits, or all of those before the point up to a million."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.{digits}g}"
