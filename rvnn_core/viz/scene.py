"""A parsed scene: the image, the parts of its tree, and the class of each pixel."""

import base64
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.models.merging.scenes import Scene, SceneParser
from rvnn_core.trees import Tree, as_forest, shape
from rvnn_core.trees.inputs.graph import leaf_nodes

from .colors import class_colors, rgb
from .figure import MARGIN, Figure, small_text
from .legend import swatches
from .lettering import shortened
from .picture import Picture

_SIDE, _CAPTION, _MOST_SCENES = 280, 18, 200
_TINT = 0.6  # of a class's colour over the image


class _Parsed(NamedTuple):
    scene: Scene
    tree: Tree
    classes: np.ndarray  # of each region


def plot_scenes(
    images: Sequence[Any],
    model: SceneParser,
    *,
    parts: int = 30,
    classes: Sequence[Any] | None = None,
    title: str | None = None,
) -> Picture:
    """For each image: its superpixels, what the tree has merged when `parts` are left, and the predicted classes.

    `classes` renames the model's, in their order.
    """
    if not isinstance(model, SceneParser):
        raise InputError(f"plot_scenes needs a SceneParser, not a {type(model).__name__}")
    if not isinstance(parts, int) or parts < 1:
        raise InputError(f"parts must be a whole number, at least 1, not {parts!r}")
    names = model.classes_.tolist() if classes is None else list(classes)
    if len(names) != len(model.classes_):
        raise InputError(f"there are {len(names)} names for the model's {len(model.classes_)} classes")
    if hasattr(images, "__len__") and len(images) > _MOST_SCENES:
        raise InputError(f"{len(images):,} scenes are too many for one picture, which holds {_MOST_SCENES}; draw fewer")
    scenes, colors = model.scenes(images), class_colors(names, ordered=False)
    chosen = (rows.argmax(1) for rows in model.predict_proba(scenes))
    parsed = [_Parsed(*found) for found in zip(scenes, model.parse(scenes), chosen, strict=True)]
    palette = np.array([rgb(colors[index]) for index in range(len(names))])

    def figures() -> Iterator[Figure]:
        return (_figure(one, parts, palette, _summary(one, names)) for one in parsed)

    return Picture(
        f"{len(parsed):,} parsed scene{'s' * (len(parsed) != 1)}",
        title,
        lambda color: "\n".join(_summary(one, names) for one in parsed),
        lambda: swatches([(names[index], color) for index, color in colors.items()]),
        figures,
    )


def _summary(parsed: _Parsed, names: Sequence[Any]) -> str:
    pixels = Counter(dict(enumerate(np.bincount(parsed.classes[parsed.scene.segments].ravel()).tolist())))
    shares = (f"{shortened(names[k], 20)} {count / pixels.total():.0%}" for k, count in (+pixels).most_common())
    return (f"{shortened(parsed.scene.origin, 200)}: " if parsed.scene.origin else "") + ", ".join(shares)


def _parts(tree: Tree, count: int) -> np.ndarray:
    """Each region's part, before the last `count` - 1 merges."""
    forest = as_forest(tree)
    leaves, first = leaf_nodes(forest), shape.first_leaves(forest.arity)
    undone = np.flatnonzero(forest.fields["step"].values >= len(leaves) - count)  # a leaf's step is NaN
    starts = np.zeros(forest.n_nodes, int)
    starts[first[undone - 1]] = 1  # undoing a merge cuts before its right child
    parts = np.empty(len(leaves), int)
    parts[leaves] = starts.cumsum()[forest.arity == 0]
    return parts


def _outlined(image: np.ndarray, regions: np.ndarray, color: int, opacity: float) -> np.ndarray:
    edge = np.zeros(regions.shape, bool)
    edge[1:] = regions[1:] != regions[:-1]
    edge[:, 1:] |= regions[:, 1:] != regions[:, :-1]
    return np.where(edge[..., None], image + opacity * (color - image), image)


def _figure(parsed: _Parsed, count: int, palette: np.ndarray, summary: str) -> Figure:
    image, segments = parsed.scene.image.astype(float), parsed.scene.segments
    parts, classes = _parts(parsed.tree, count)[segments], parsed.classes[segments]
    means = np.column_stack([np.bincount(parts.ravel(), plane.ravel()) for plane in image.transpose(2, 0, 1)])
    flat = (means / np.bincount(parts.ravel())[:, None])[parts]
    tinted = _TINT * palette[classes] + (1 - _TINT) * image.mean(2, keepdims=True)
    panels = {
        f"{len(parsed.classes):,} superpixels": _outlined(image, segments, 255, 0.4),
        f"the tree's last {len(means):,} parts": _outlined(0.7 * flat + 0.3 * image, parts, 255, 1),
        "classes": _outlined(tinted, classes, 0, 0.6),
    }
    height, width = (round(_SIDE * side / max(segments.shape)) for side in segments.shape)
    step = max(width, 150) + MARGIN
    figure = Figure(summary, MARGIN + len(panels) * step, _CAPTION + height + MARGIN)
    for x, (caption, pixels) in zip(range(MARGIN, round(figure.width), step), panels.items(), strict=True):
        place = f'x="{x}" y="{_CAPTION}" width="{width}" height="{height}"'
        figure.shapes += [small_text(x, _CAPTION - 5, caption), f'<image {place} href="{_address(pixels)}"/>']
    return figure


def _address(pixels: np.ndarray) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.rint(pixels).astype(np.uint8)).save(file, "JPEG", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
