"""Scene parsing: the max-margin parser on an image's superpixels."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ...errors import InputError
from ...training.progress import Progress
from ...trees import Label
from ...trees.formats.images import read_image, read_pixel_labels
from ...trees.inputs.graph import Graph
from ...trees.names import describe
from ..base.recipes import Recipe
from . import regions
from .graphs import GraphParser

_WORKING_SIDE, _LEAST_SIDE, _MOST_SUPERPIXELS, _MOST_CLASSES = 320, 8, 2000, 1000


@dataclass(eq=False, repr=False, kw_only=True)
class Scene(Graph):
    """An image as a graph of regions, from `Scene.of`. Its labels count each region's pixels of each class.

    image     (height, width, 3) bytes, shrunk to at most 320 pixels a side
    segments  the region of each of those pixels
    shape     the height and width that the image had
    """

    image: np.ndarray
    segments: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(
        cls, image: Any, labels: Any = None, superpixels: int = 200, names: Sequence[Label] | None = None
    ) -> "Scene":
        """Cut an image into about that many regions, and describe each. It takes a tenth of a second, so keep it.

        image   a file, or an array: grey, RGB or RGBA; of bytes, or of floats from 0 to 1
        labels  a file or an array with each pixel's class number; a negative one means unknown
        names   what to call the classes 0, 1, 2 and so on
        """
        if not (isinstance(superpixels, Integral) and 2 <= superpixels <= _MOST_SUPERPIXELS):
            raise InputError(f"superpixels must be a whole number from 2 to {_MOST_SUPERPIXELS}, not {superpixels!r}")
        if importlib.util.find_spec("skimage") is None:
            raise InputError("scenes need scikit-image; install it with: pip install 'rvnn-core[scenes]'")
        from PIL import Image
        from skimage.color import rgb2lab

        origin = str(image) if isinstance(image, str | os.PathLike) else None
        rgb = _as_bytes(image) if origin is None else read_image(image)
        height, width = rgb.shape[:2]
        if min(height, width) < _LEAST_SIDE:
            raise InputError(
                f"{origin or 'the image'} is {width} by {height} pixels; a side needs at least {_LEAST_SIDE}"
            )
        if (scale := _WORKING_SIDE / max(height, width)) < 1:
            size = max(_LEAST_SIDE, round(width * scale)), max(_LEAST_SIDE, round(height * scale))
            rgb = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS))
        lab = rgb2lab(rgb.astype(np.float32) / 255)
        segments = regions.superpixels(lab, superpixels)
        features, edges = regions.region_features(lab, segments), regions.neighbours(segments)
        scene = cls(
            features, edges, origin=origin, image=rgb, segments=segments.astype(np.int16), shape=(height, width)
        )
        return scene if labels is None else scene.labelled(labels, names)

    def labelled(self, labels: Any, names: Sequence[Label] | None = None) -> "Scene":
        """The same scene with these pixel labels."""
        is_file = isinstance(labels, str | os.PathLike)
        source, pixels = (labels, read_pixel_labels(labels)) if is_file else ("the labels", np.asarray(labels))
        if pixels.shape != self.shape or pixels.dtype.kind not in "iub":
            raise InputError(
                f"{source} must hold a whole number for each pixel of {self.origin or 'the image'}, "
                f"{self.shape[0]} rows of {self.shape[1]}, not {pixels.dtype} of shape {pixels.shape}"
            )
        known, count = pixels >= 0, len(self.features)
        classes, codes = np.unique(pixels[known].astype(np.int64), return_inverse=True)
        if len(classes) > _MOST_CLASSES or (names is not None and classes.max(initial=-1) >= len(names)):
            limit = f"a scene has at most {_MOST_CLASSES}" if names is None else f"there are {len(names)} names"
            raise InputError(f"{source} has {len(classes):,} classes with numbers up to {classes.max()}, but {limit}")
        counts = np.bincount(codes * count + self.painted(np.arange(count))[known], minlength=len(classes) * count)
        amounts: dict[Label, np.ndarray] = {}
        for number, row in zip(classes.tolist(), counts.reshape(-1, count), strict=True):
            name = number if names is None else names[number]
            amounts[name] = amounts.get(name, 0) + row
        return replace(self, labels=amounts)

    def painted(self, values: np.ndarray) -> np.ndarray:
        """From a value for each region to one for each pixel, at the size that the image had."""
        rows, columns = (
            (2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(self.shape, self.segments.shape, strict=True)
        )
        return values[self.segments[np.ix_(rows, columns)]]


def _as_bytes(image: Any) -> np.ndarray:
    array = np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.dtype.kind not in "iuf" or not array.size:
        raise InputError(
            f"an image is a file, or an array of (height, width) or (height, width, 3), not {describe(image)}"
        )
    white = 1 if array.dtype.kind == "f" else 65535 if array.dtype == np.uint16 else 255
    if not 0 <= array.min() <= array.max() <= white:
        raise InputError(f"an image of {array.dtype} runs from 0 to {white}, not from {array.min()} to {array.max()}")
    rgb = array[..., :3] if white == 255 else np.rint(array[..., :3] * np.float32(255 / white))
    return np.broadcast_to(rgb, (*array.shape[:2], 3)).astype(np.uint8, order="C")


@dataclass(repr=False, eq=False, kw_only=True)
class SceneParser(GraphParser):
    """A class for each pixel, and a tree over the image's regions. GraphParser lists the other settings.

    superpixels         About how many regions an image is cut into.

    In place of graphs it takes images, as files or arrays, with their pixels' labels as `y`; or `rv.Scene`s.
    """

    superpixels: int = 200
    tree_weight: float = 0.3

    _RECIPE: ClassVar[Recipe] = replace(
        GraphParser._RECIPE,
        dim=48,
        hidden=128,
        batch_size=4,
        epochs=12,
        learning_rate=0.002,
        decay=0.85,
        dropout=0.2,
        input_dropout=0.2,
    )
    _UNIT: ClassVar[str] = "pixel"

    def predict(self, images: Sequence[Any]) -> list[np.ndarray]:
        """For each image, (height, width): the class of each pixel."""
        scenes = self._graphs(images)
        return [scene.painted(classes) for scene, classes in zip(scenes, super().predict(scenes), strict=True)]

    def scenes(self, images: Sequence[Any], y: Any = None) -> list[Scene]:
        """The images cut into regions. Passing these in their place saves doing that again."""
        return self._graphs(images, y)

    def _graphs(self, graphs: Any, y: Any = None) -> list[Any]:
        if isinstance(graphs, np.ndarray) and graphs.ndim == 3 and graphs.shape[2] <= 4:
            raise InputError("that is one image; give a list of them, such as [image]")
        given, scenes = self._paired(graphs, y, "images"), []
        slow = sum(not isinstance(image, Scene) for image, _ in given) > 10
        for number, (image, own) in enumerate(Progress(self.verbose and slow).bar(given, len(given), "images")):
            try:
                scene = image if isinstance(image, Scene) else Scene.of(image, None, self.superpixels)
                scenes.append(scene if own is None else scene.labelled(own))
            except InputError as error:
                raise InputError(f"image {number}: {error}") from None
        return scenes
