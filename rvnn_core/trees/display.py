"""Jupyter's hooks. Drawing builds on trees, so `viz` hands its function down, and nothing here imports it."""

from collections.abc import Callable
from typing import Any, ClassVar


class Displayed:
    __slots__ = ()

    _preview: ClassVar[Callable[[Any], Any]]  # gives a picture, or None

    def _repr_html_(self) -> str | None:
        picture = Displayed._preview(self)
        return picture and picture._repr_html_()

    def _repr_svg_(self) -> str | None:
        picture = Displayed._preview(self)
        return picture and picture._repr_svg_()
