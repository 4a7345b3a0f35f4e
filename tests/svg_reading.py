"""What a picture shows, read back by an XML parser."""

from itertools import pairwise
from typing import NamedTuple
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


class Pill(NamedTuple):
    text: str
    color: str
    x: int
    y: int
    width: int


def _shapes(svg):
    return [shape for figure in ElementTree.fromstring(svg) for shape in figure]


def drawn_texts(svg):
    return [shape.text for shape in _shapes(svg) if shape.tag == f"{SVG}text"]


def pills(svg):
    """The nodes that have a text, in post-order."""
    return [
        Pill(text.text, box.get("fill"), *(int(box.get(name)) for name in ("x", "y", "width")))
        for box, text in pairwise(_shapes(svg))
        if box.get("rx") == "10"
    ]


def cards(svg):
    """The texts that each hover shows."""
    hidden = (shape for shape in _shapes(svg) if shape.get("display") == "none")
    return [[text.text for text in card.iter(f"{SVG}text")] for card in hidden]
