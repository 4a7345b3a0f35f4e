"""Folders of labelled images, and files of graphs."""

import json
import os
from pathlib import Path

from ..errors import InputError
from ..trees.formats.images import IMAGE_SUFFIXES, read_pixel_labels, write_pixel_labels
from ..trees.inputs.graph import Graph
from ..trees.textfile import FilePath, name_of, read_lines

__all__ = [
    "STANFORD_BACKGROUND",
    "find_images",
    "find_scenes",
    "parse_graph",
    "read_graphs",
    "read_pixel_labels",
    "write_pixel_labels",
]

STANFORD_BACKGROUND = ("sky", "tree", "road", "grass", "water", "building", "mountain", "foreground")
_LABEL_ENDINGS = (".regions.txt", ".png", ".txt", ".csv", ".txt.gz", ".tif", ".tiff")
_KEYS = ("features", "edges", "labels", "tree")


def find_images(path: FilePath) -> list[Path]:
    """The images of a folder, or of its folder `images`, in name order; or the one file that is named."""
    if not os.path.isdir(path):
        return [Path(path)]
    folder = _entries(Path(path)).get("images", Path(path))
    found = [file for _, file in sorted(_entries(folder).items()) if file.suffix.lower() in IMAGE_SUFFIXES]
    if not found:
        raise InputError(f"{folder} holds no images; their names end in {', '.join(IMAGE_SUFFIXES)}")
    return found


def find_scenes(folder: FilePath) -> tuple[list[Path], list[Path]]:
    """The files of images/NAME.jpg, and for each its labels: labels/NAME.regions.txt, .png, .txt, .csv or .tif.

    This is the layout of the Stanford Background Dataset (Gould, Fulton and Koller, 2009).
    """
    inside = _entries(Path(folder))
    if not {"images", "labels"} <= inside.keys():
        raise InputError(f"{folder} must hold a folder images, and a folder labels with a file for each image")
    images, available, labels = find_images(folder), _entries(inside["labels"]), []
    for image in images:
        names = [name for ending in _LABEL_ENDINGS if (name := image.stem.lower() + ending) in available]
        if not names:
            raise InputError(f"{image} has no labels; expected {inside['labels'] / image.stem}.png or .regions.txt")
        labels.append(available[names[0]])
    return images, labels


def _entries(folder: Path) -> dict[str, Path]:
    """By lower-case name, without hidden files."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder} cannot be read as a folder: {error.strerror}") from None
    found: dict[str, Path] = {}
    for entry in entries:
        if found.setdefault(entry.name.lower(), entry) is not entry:
            raise InputError(f"{found[entry.name.lower()]} and {entry} differ only in letter case; rename one")
    return found


def read_graphs(path: FilePath, encoding: str = "utf-8-sig") -> list[Graph]:
    """JSON Lines: an object on each line, with the keys features and edges, and perhaps labels and tree."""
    lines = [(number, line) for number, line in read_lines(path, encoding) if not line.lstrip().startswith(("#", "//"))]
    if not lines:
        raise InputError(f"{name_of(path)} is empty; expected a JSON object on each line")
    return [parse_graph(line, f"{name_of(path)}, line {number}") for number, line in lines]


def parse_graph(text: str, origin: str = "the text") -> Graph:
    """A graph from one line of `read_graphs`. Keys other than its four are ignored."""
    try:
        record = json.loads(text)
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply for JSON") from None
    except ValueError as error:
        cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{origin} is not JSON ({cause}); each line must hold one whole graph") from None
    given = {key.strip().lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    if not {"features", "edges"} <= given.keys():
        raise InputError(f"{origin} must be an object with the keys features and edges")
    return Graph(**{key: given.get(key) for key in _KEYS}, origin=origin)
