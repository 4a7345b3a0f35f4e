r"""Words and labels as runs of characters in a text file, written so that they read back exactly.

A character that would end the run is written by its code, as in ``New\u{20}York``. Treebanks have tokens such as
``\``, ``\/``, ``"`` and ``-LRB-``, so none of those could serve. ``\u{}`` stands for nothing, and marks a run as text.
"""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache

from rvnn_core.trees.names import Label

NONE = "-1"
NOTHING = r"\u{}"
INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_LONG_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}\.0")
_FRACTION = re.compile(r"[+-]?([0-9]++\.[0-9]*+|\.[0-9]++|[0-9]++(?=[eE]))([eE][+-]?[0-9]{1,3})?")
_ESCAPE = re.compile(r"\\u\{(10[0-9a-f]{4}|[0-9a-f]{0,5})\}")
_ALWAYS_ESCAPED = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff"


def escaped(text: str, special: str) -> str:
    """The text with no control character and none of the `special` ones. It is never blank."""
    if text.isalnum():
        return text
    text = _unsafe(special).sub(lambda found: rf"\u{{{ord(found[0]):x}}}", text)
    return text if text.strip() else NOTHING + text


@cache
def _unsafe(special: str) -> re.Pattern[str]:
    return re.compile(rf"[{_ALWAYS_ESCAPED}{special}]|\\(?=u\{{)")


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[1] and chr(int(found[1], 16)), text) if "\\u{" in text else text


def number(text: str) -> int | float | None:
    """The finite number that a label spells, or None."""
    if INTEGER.fullmatch(text) or _LONG_INTEGER.fullmatch(text):
        return int(text.removesuffix(".0"))
    return value if _FRACTION.fullmatch(text) and math.isfinite(value := float(text)) else None


def read_labels(written: Sequence[str], none: str | None = None) -> list[Label | None]:
    """A file's labels. They are numbers if all are, apart from those with an escape, which are always text."""
    numbers = {text: number(text) for text in dict.fromkeys(written) if text != none and not _ESCAPE.search(text)}
    if None in numbers.values():
        numbers = {}
    return [None if text == none else numbers[text] if text in numbers else unescaped(text) for text in written]


def written_labels(labels: Iterable[Label], special: str, reserved: Iterable[str] = ()) -> list[str]:
    """What `read_labels` reads as these labels, if it gets them all. No result is `NONE` or one of the `reserved`."""
    labels, taken = list(labels), {NONE, *reserved}
    texts = [escaped(label, special) if isinstance(label, str) else _written_number(label) for label in labels]
    plain = {
        text for text, label in zip(texts, labels, strict=True) if isinstance(label, str) and not _ESCAPE.search(text)
    }
    has_numbers = not all(isinstance(label, str) for label in labels)
    marked = plain if has_numbers or all(number(text) is not None for text in plain - taken) else plain & taken
    return [
        NOTHING * (isinstance(label, str) and text in marked) + text for text, label in zip(texts, labels, strict=True)
    ]


def _written_number(label: int | float) -> str:
    if isinstance(label, float):
        return repr(label)
    text = str(int(label))
    return text if INTEGER.fullmatch(text) and text != NONE else text + ".0"
