"""An image as a graph of superpixels, each described by its colour, texture, place and surroundings.

Nothing here is learnt, so an image's features can be kept and used with any training set. They hardly change when the
image is mirrored, which spares a model from learning that.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

_LIGHTNESS_EDGES = (10, 20, 32, 45, 60, 75, 90)
_CHROMA_EDGES = (-25, -14, -7, -2, 2, 7, 14, 25)
_SLOPE_EDGES = (0.3, 0.8, 2, 4, 8)
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # clockwise from the top left


def superpixels(lab: np.ndarray, count: int) -> np.ndarray:
    """Each pixel's region, numbered from 0."""
    from skimage.segmentation import slic

    # slic scales its input to a range of one.
    compactness = 12 / max(float(np.ptp(lab)), 1.0)
    return slic(lab, count, compactness, max_num_iter=5, convert2lab=False, start_label=0, min_size_factor=0.25)


def neighbours(segments: np.ndarray) -> np.ndarray:
    """The pairs of regions that touch, each once."""
    count, sides = int(segments.max()) + 1, ((segments[:, 1:], segments[:, :-1]), (segments[1:], segments[:-1]))
    a, b = np.concatenate([np.stack([one[one != other], other[one != other]]) for one, other in sides], 1)
    return np.column_stack(np.divmod(np.unique(np.minimum(a, b) * count + np.maximum(a, b)), count))


class _Pool:
    """Statistics over each region."""

    def __init__(self, segments: np.ndarray) -> None:
        self.regions = segments.ravel()
        self.areas = np.bincount(self.regions)

    def mean(self, *maps: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self.regions, values.ravel()) / self.areas for values in maps])

    def histogram(self, bins: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Square roots of the shares, which evens out their noise."""
        places, weights = self.regions * count + bins.ravel(), None if weights is None else weights.ravel()
        totals = np.bincount(places, weights, len(self.areas) * count).reshape(-1, count)
        return np.sqrt(totals / self.areas[:, None])

    def binned(self, values: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
        return self.histogram(sum((values > edge).view(np.uint8) for edge in edges), len(edges) + 1)  # type: ignore[arg-type]


def region_features(lab: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(regions, features), from an image in CIE Lab."""
    pool, planes = _Pool(segments), np.ascontiguousarray(lab.transpose(2, 0, 1), np.float32)
    colour = pool.mean(*planes)
    spread = np.sqrt(np.maximum(pool.mean(*planes**2) - colour**2, 0))
    lightness, a, b = planes
    hue = ((np.arctan2(b, a) + np.pi) * (12 / (2 * np.pi))).astype(np.intp) % 12
    colours = [pool.binned(lightness, _LIGHTNESS_EDGES), pool.binned(a, _CHROMA_EDGES), pool.binned(b, _CHROMA_EDGES)]
    colours += [pool.histogram(hue, 12, np.hypot(a, b)), colour[:, 1:] / (colour[:, :1] + 10)]
    summary, details = zip(*_textures(pool, planes), strict=True)
    core = np.hstack([np.arcsinh(colour * (1 / 60, 1 / 5, 1 / 5)), np.log1p(spread), *summary])
    centres, place = _places(pool, *segments.shape)
    around = _surroundings(core, colour, centres, pool.areas)
    return np.hstack([core, *colours, *details, place, *around]).astype(np.float32)


def _textures(pool: _Pool, planes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """At each of three scales: a few numbers that sum up the texture, and then its details."""
    from scipy.ndimage import uniform_filter

    height, width = planes.shape[1:]
    for level in range(3):
        step = 1 << level

        def full(values: np.ndarray, step: int = step) -> np.ndarray:
            return values.repeat(step, 0).repeat(step, 1)[:height, :width] if step > 1 else values

        lightness, blurred = planes[0], _blurred(planes)
        down, across = np.gradient(_blurred(planes[:1], 6)[0])
        slope = np.hypot(down, across)
        tilt = np.rint(np.arctan2(abs(down), abs(across)) * (12 / np.pi)).astype(np.uint8)  # 0 to 6

        # The structure tensor tells long straight edges, as of buildings, from the tangle of leaves.
        products = across**2 - down**2, 2 * across * down, slope**2
        cosine, sine, energy = (uniform_filter(product, 7) for product in products)
        cosine, sine = cosine / (energy + 0.3), sine / (energy + 0.3)
        blobs = planes - blurred
        summary = np.sqrt(slope), np.hypot(cosine, sine), cosine, cosine**2 - sine**2, np.sqrt(np.hypot(*blobs[1:]))
        details = (
            np.sqrt(np.maximum(blobs[0], 0)),
            np.sqrt(np.maximum(-blobs[0], 0)),
            np.arcsinh(down),
            np.log1p(abs(energy)),
        )
        patterns, kinds = _patterns(lightness)
        histograms = (
            pool.histogram(full(tilt), 7, full(np.sqrt(slope))),
            pool.binned(full(slope), _SLOPE_EDGES),
            pool.histogram(full(patterns), kinds),
        )
        yield pool.mean(*map(full, summary)), np.hstack([pool.mean(*map(full, details)), *histograms])
        planes = blurred[:, ::2, ::2]


def _blurred(planes: np.ndarray, centre: int = 2) -> np.ndarray:
    """By the kernel [1, centre, 1] in both directions."""
    wide = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = wide[:, :-2] + centre * wide[:, 1:-1] + wide[:, 2:]
    return (rows[..., :-2] + centre * rows[..., 1:-1] + rows[..., 2:]) / (centre + 2) ** 2


def _patterns(lightness: np.ndarray) -> tuple[np.ndarray, int]:
    """Local binary patterns (Ojala et al., 2002): which of a pixel's neighbours are clearly lighter."""
    (height, width), wide, level = lightness.shape, np.pad(lightness, 1, "edge"), lightness + 0.5
    codes: Any = sum(
        (wide[y : y + height, x : x + width] > level).view(np.uint8) << k for k, (y, x) in enumerate(_RING)
    )
    kinds = _pattern_kinds()
    return kinds.take(codes), int(kinds.max()) + 1


@cache
def _pattern_kinds() -> np.ndarray:
    """A kind for each pattern with one run of ones, shared with its mirror image; and one for all other patterns."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    mirrored = bits[:, [_RING.index((y, 2 - x)) for y, x in _RING]] @ (1 << np.arange(8))
    simple = (bits != np.roll(bits, 1, 1)).sum(1) <= 2
    return np.unique(np.where(simple, np.minimum(np.arange(256), mirrored), -1), return_inverse=True)[1].astype(
        np.uint8
    )


def _places(pool: _Pool, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each region's centre, from 0 to 1 down and across; and the features of its place and shape."""
    y, x = np.meshgrid((np.arange(height) + 0.5) / height, (np.arange(width) + 0.5) / width, indexing="ij")
    centres = pool.mean(y, x)
    extents = np.sqrt(np.maximum(pool.mean(y**2, x**2) - centres**2, 0))
    grid = pool.regions.reshape(height, width)
    outline = np.zeros((height, width), bool)
    outline[1:, 1:] = (grid[1:, 1:] != grid[:-1, 1:]) | (grid[1:, 1:] != grid[1:, :-1])
    borders = [np.isin(np.arange(len(centres)), side) for side in (grid[0], grid[-1], grid[:, [0, -1]])]
    bands = np.exp(-(((centres[:, :1] - np.linspace(0, 1, 8)) * 7) ** 2))
    sizes = np.log(pool.areas / pool.areas.mean()), pool.mean(outline)[:, 0] * np.sqrt(pool.areas)
    return centres, np.column_stack([centres[:, 0], abs(centres[:, 1] - 0.5), bands, extents, *sizes, *borders])


def _surroundings(core: np.ndarray, colour: np.ndarray, centres: np.ndarray, areas: np.ndarray) -> Iterator[np.ndarray]:
    """Means of the core features nearby, above, below, to the sides, and over what looks alike, with its extent."""
    down, across = (axis - axis[:, None] for axis in centres.T)
    looks = np.hstack([colour / (14, 6, 6), core[:, 6::5] / 0.5])
    unlike = (looks**2).sum(1) + (looks**2).sum(1)[:, None] - 2 * looks @ looks.T

    def weights(exponent: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(exponent / 2, 30)) * areas / areas.sum()

    def mean(weight: np.ndarray) -> np.ndarray:
        return weight @ core / weight.sum(1, keepdims=True)

    yield mean(weights((down**2 + across**2) / 0.07**2))
    for shift in (-0.18, 0.18):
        yield mean(weights(((down - shift) / 0.1) ** 2 + (across / 0.09) ** 2))
    yield mean(weights((down / 0.05) ** 2 + (across / 0.4) ** 2))
    for reach in (0.15, 0.6):
        alike = weights((down**2 + across**2) / reach**2 + unlike)
        total = alike.sum(1)
        extent = [(alike * offset).sum(1) / total for offset in (down, abs(down), abs(across))]
        yield np.column_stack([mean(alike), np.log(total), *extent])
