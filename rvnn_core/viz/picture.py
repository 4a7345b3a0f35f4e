"""One picture, for a terminal, a notebook or a file."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rvnn_core.errors import InputError

from .figure import FONT_SIZE, MARGIN, STYLE, Figure, text
from .lettering import escaped, shortened, width_of
from .terminal import takes_color

MAX_MARKS = 50_000

_LEAST_SCALE = 0.75  # a wide figure shrinks this far to fit a page, and then scrolls
_ROOT = f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT_SIZE}" fill="currentColor" direction="ltr"'
_PAGE = """<!DOCTYPE html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>{title}</title>
<style>:root{{color-scheme:light dark}}body{{margin:16px}}
.rvnn-legend{{position:sticky;top:0;z-index:1;background:Canvas}}</style></head>
<body>{body}</body></html>
"""


def check_marks(count: int, what: str) -> None:
    if count > MAX_MARKS:
        raise InputError(f"{count:,} {what} are too many for one picture, which holds {MAX_MARKS:,}; draw fewer")


@dataclass(repr=False, eq=False)
class Picture:
    """What the `plot_` functions return. Jupyter shows it inline, and nothing is drawn until it is asked for."""

    _subject: str
    _title: str | None
    _text: Callable[[bool], str]  # in colour or not
    _legend: Callable[[], Figure | None]
    _figures: Callable[[], Iterable[Figure]]

    def text(self, color: bool = False) -> str:
        """For a terminal, with ANSI colours if asked."""
        return self._text(color) if self._title is None else f"{shortened(self._title, 80)}\n{self._text(color)}"

    def print(self, file: TextIO | None = None) -> None:
        """Write the text to standard output or `file`, in colour if that is a terminal."""
        stream = sys.stdout if file is None else file
        print(self.text(takes_color(stream)), file=stream)

    def svg(self, hover: bool = True) -> str:
        """One SVG document, on white. Without `hover` it is several times smaller."""
        whole = Figure(self._title or self._subject)
        for _, figure in self._parts(hover):
            whole.shapes += [f'\n<g transform="translate(0 {whole.height:.0f})">', *figure.shapes, "</g>"]
            whole.width, whole.height = max(whole.width, figure.width), whole.height + figure.height
        whole.shapes[:0] = [f"<style>{STYLE}</style>" * hover, '<rect width="100%" height="100%" fill="#fff"/>']
        return _element(whole, 'xmlns="http://www.w3.org/2000/svg" color="#1f2328"') + "\n"

    def html(self) -> str:
        """A whole page, light or dark as the browser is."""
        return _PAGE.format(title=escaped(self._title or self._subject), body=self._fragment())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, whose name ends in .html or .svg."""
        write = {".html": self.html, ".htm": self.html, ".svg": self.svg}.get(Path(path).suffix.lower())
        if write is None:
            raise InputError(f"{path}: the name of a picture must end in .html or .svg")
        Path(path).write_bytes(write().encode())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<Picture: {self._subject}>"

    def _repr_html_(self) -> str:
        try:
            return self._fragment()
        except InputError as error:
            return f"<p>{escaped(error)}</p>"

    def _repr_svg_(self) -> str | None:
        with suppress(InputError):
            return self.svg(hover=False)  # notebooks show this form as an image, where nothing hovers
        return None

    def _parts(self, hover: bool) -> Iterator[tuple[str, Figure]]:
        figures = self._figures()  # first, as it refuses what is too large
        if self._title is not None:
            title = shortened(self._title, 80)
            heading = text(MARGIN, 22, title, 'font-size="16" font-weight="bold"')
            yield "title", Figure(title, width_of(title, 17.5) + 2 * MARGIN, 30, [heading])
        if legend := self._legend():
            yield "legend", legend
        for figure in figures:
            yield "figure", figure.finished(hover)

    def _fragment(self) -> str:
        # The classes stop a notebook from reading the text between two dollar signs as TeX.
        parts = [f'<div class="tex2jax_ignore mathjax_ignore" dir="ltr"><style>{STYLE}</style>']
        for kind, figure in self._parts(hover=True):
            sizes = f"max-width:100%;min-width:{figure.width * _LEAST_SCALE:.0f}px;height:auto"
            element = _element(figure, f'style="display:block;{sizes}"')
            parts.append(f'<div class="rvnn-{kind}" style="overflow-x:auto">{element}</div>')
        return "\n".join([*parts, "</div>"])


def _element(figure: Figure, attributes: str) -> str:
    width, height = max(round(figure.width), 1), max(round(figure.height), 1)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    label = f'role="img" aria-label="{escaped(figure.label)}"'
    return f"<svg {attributes} {size} {label} {_ROOT}>{''.join(figure.shapes)}</svg>"
