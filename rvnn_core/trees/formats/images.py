"""Read images, and the class of each of their pixels. Pillow comes with scikit-image."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.textfile import FilePath, read_lines, replacing

MAX_PIXELS = 64_000_000
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_UNKNOWN_BYTE = 255
_TO_SPACES = str.maketrans(",;", "  ")


@contextmanager
def _opened(path: FilePath) -> Iterator[Any]:
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(f"{path} is {image.width} by {image.height} pixels; the limit is {MAX_PIXELS:,}")
                yield image
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {getattr(error, 'strerror', None) or error}") from None


def read_image(path: FilePath) -> np.ndarray:
    """(height, width, 3) bytes, turned upright as a viewer would show it."""
    from PIL import ImageOps

    with _opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # Pillow would clip 16 bits to 8
            return (np.asarray(upright) >> 8).astype(np.uint8)[..., None].repeat(3, 2)
        if upright.mode == "F":
            raise InputError(f"{path} holds floats of an unknown range; pass it as an array from 0 to 1")
        return np.asarray(upright.convert("RGB"))


def read_pixel_labels(path: FilePath) -> np.ndarray:
    """From text with a row of whole numbers on each line, or from a grey or palette image, where 255 is unknown."""
    suffix = Path(path).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        return _read_matrix(path)
    with _opened(path) as image:
        pixels = np.asarray(image)
        if pixels.ndim != 2 or image.format == "JPEG":
            cause = "JPEG blurs class numbers" if image.format == "JPEG" else "it holds colours"
            raise InputError(f"{path}: {cause}; save the labels as a grey or palette PNG of class numbers")
    return np.where(pixels == _UNKNOWN_BYTE, -1, pixels.astype(np.int32)) if pixels.dtype == np.uint8 else pixels


def write_pixel_labels(path: FilePath, classes: Any) -> None:
    """Write class numbers from 0 to 65,535 as a grey PNG."""
    from PIL import Image

    pixels = np.asarray(classes)
    if pixels.ndim != 2 or pixels.dtype.kind not in "iu" or not 0 <= pixels.min() <= pixels.max() < 1 << 16:
        raise InputError("a PNG of labels holds (height, width) whole numbers from 0 to 65,535")
    with replacing(path) as file:
        Image.fromarray(pixels.astype(np.uint8 if pixels.max() < _UNKNOWN_BYTE else np.uint16)).save(file, "PNG")


def _read_matrix(path: FilePath) -> np.ndarray:
    spaced = ((number, line.translate(_TO_SPACES)) for number, line in read_lines(path, "utf-8-sig"))
    lines = [(number, line) for number, line in spaced if line.strip()]
    if not lines:
        raise InputError(f"{path} is empty; expected a class number for each pixel")
    if (pixels := _whole_numbers([line for _, line in lines])) is not None:
        return pixels
    first = lines[0][1]
    number = next((number for number, line in lines if _whole_numbers([first, line]) is None), lines[0][0])
    raise InputError(f"{path}, line {number}: expected a row of {len(first.split())} whole numbers, one for each pixel")


def _whole_numbers(lines: list[str]) -> np.ndarray | None:
    """They may be written as floats, as `np.savetxt` does by default."""
    try:
        values = np.loadtxt(lines, comments=None, ndmin=2)
    except ValueError:
        return None
    return values.astype(np.int32) if ((abs(values) < 2**31) & (values == np.floor(values))).all() else None
