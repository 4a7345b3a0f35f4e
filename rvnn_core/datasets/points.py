"""Convex hulls and shortest tours in the plane (Vinyals, Fortunato and Jaitly, 2015): files, labels, scores."""

import re
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rvnn_kernels.decoding.geometry import convex_hulls, shortest_tours

from ..errors import InputError
from ..trees.inputs.sequences import PointerExamples, Runs
from ..trees.shape import offsets_of
from ..trees.textfile import FilePath, name_of, read_lines

MAX_CITIES = 20  # an exact tour of that many takes 80 MB and a tenth of a second
_MOST_POINTS = 4096
_DECIMALS = 4  # sets of points that agree to this many count as the same
_SETS_AT_ONCE = 1 << 15
_OUTPUT = re.compile("output", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\d,\d")


def read_pointers(path: FilePath, encoding: str = "utf-8-sig", coordinates: int = 2) -> PointerExamples:
    """Read lines `x1 y1 x2 y2 ... output i1 i2 ...`, where positions count from 1. `coordinates` numbers make a point.

    If no line has `output`, the examples have no targets.
    """
    lines, name = read_lines(path, encoding), name_of(path)
    if not lines:
        raise InputError(f"{name} has no examples")
    return parse_pointers([line for _, line in lines], coordinates, [f"{name}, line {number}" for number, _ in lines])


def parse_pointers(lines: Iterable[str], coordinates: int = 2, origins: Sequence[str] | None = None) -> PointerExamples:
    """Examples from strings, in the format of `read_pointers`."""
    if not (isinstance(coordinates, int | np.integer) and coordinates >= 1):
        raise InputError(f"coordinates must be a whole number, at least 1, not {coordinates!r}")
    inputs = []
    targets: list[list[int] | None] = []
    for number, line in enumerate(lines):
        try:
            points, target = _example(line, coordinates)
            if targets and (target is None) != (targets[0] is None):
                raise InputError(f"it has {'no' if target is None else 'an'} `output`, unlike the first line")
        except InputError as error:
            raise InputError(f"{origins[number] if origins else f'example {number}'}: {error}") from None
        inputs.append(points)
        targets.append(target)
    return PointerExamples(inputs, None if targets and targets[0] is None else targets, origins)


def _example(line: str, coordinates: int) -> tuple[np.ndarray, list[int] | None]:
    if "," in line and "." not in line and _DECIMAL_COMMA.search(line) and re.search(r"\d,\d+[\s;]+-?\d+,\d", line):
        raise InputError("its commas could be decimal marks or separators; write numbers with a decimal point")
    before, *after = _OUTPUT.split(line.replace(",", " ").replace(";", " "), 1)
    numbers = _converted(before, float, "a number")
    if not numbers:
        raise InputError("the input is empty")
    if len(numbers) % coordinates:
        raise InputError(
            f"its {len(numbers)} numbers do not make points of {coordinates}; set coordinates if that is wrong"
        )
    count, target = len(numbers) // coordinates, _converted("".join(after), int, "a position")
    for position in target:
        if not 1 <= position <= count:
            raise InputError(f"the target points to {position}, outside its input, whose points are 1 to {count}")
    return np.array(numbers).reshape(count, coordinates), [position - 1 for position in target] if after else None


def _converted(text: str, kind: Callable[[str], Any], what: str) -> list[Any]:
    values = []
    for field in text.split():
        try:
            values.append(kind(field))
        except ValueError:
            raise InputError(f"{reprlib.repr(field)} is not {what}; a line is `x1 y1 ... output i1 i2 ...`") from None
    return values


def generate_hulls(count: int, points: int | Sequence[int], *, seed: int = 0, exclude: Any = ()) -> PointerExamples:
    """Points drawn evenly from the unit square, and their exact convex hull.

    A target runs counter-clockwise from the hull's first point in the input, and ends by repeating it.
    With several numbers of `points`, each gets an equal share of `count`, in that order.
    No input has the points of one in `exclude`, which is `PointerExamples` or a list of them.

    >>> generate_hulls(1, 3)[0][1].shape
    (4,)
    """
    return _generated(convex_hulls, count, points, _MOST_POINTS, seed, exclude)


def generate_tours(count: int, points: int | Sequence[int], *, seed: int = 0, exclude: Any = ()) -> PointerExamples:
    """Points in the unit square, and their shortest closed tour, counter-clockwise from the first."""
    return _generated(shortest_tours, count, points, MAX_CITIES, seed, exclude)


def with_shortest_tours(examples: PointerExamples) -> PointerExamples:
    """The same points, with their exact shortest tours as targets."""
    tours = []
    for number, (points, _) in enumerate(examples):
        if points.shape[1] != 2 or len(points) > MAX_CITIES:
            raise InputError(f"{examples.locate(number)}: exact tours are for up to {MAX_CITIES} points in the plane")
        tours.append(shortest_tours(points[None].astype(np.float64))[0][0])
    return PointerExamples(examples.inputs, tours, examples.origins)


def _generated(solve: Any, count: int, points: Any, most: int, seed: int, exclude: Any) -> PointerExamples:
    sizes = np.atleast_1d(points)
    if sizes.dtype.kind not in "iu" or not sizes.size or not 3 <= sizes.min() <= sizes.max() <= most:
        raise InputError(f"points must be whole numbers from 3 to {most:,}, not {points!r}")
    if not (isinstance(count, int | np.integer) and count >= 1):
        raise InputError(f"count must be a whole number, at least 1, not {count!r}")
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number, not negative, not {seed!r}")
    others = [exclude] if isinstance(exclude, PointerExamples) else list(exclude)
    if not all(isinstance(other, PointerExamples) and other.inputs.values.shape[1:] == (2,) for other in others):
        raise InputError("exclude must be PointerExamples of points in the plane, or a list of such")
    banned = np.concatenate([np.zeros(0, np.uint64), *(_fingerprints(other.inputs) for other in others)])
    rng, inputs, targets, lengths, target_lengths = np.random.default_rng(seed), [], [], [], []
    for k, size in enumerate(sizes.tolist()):
        wanted = (count + k) // len(sizes)
        while wanted:
            drawn = rng.random((min(wanted, _SETS_AT_ONCE), size, 2), np.float32)
            runs = Runs(drawn.reshape(-1, 2), np.arange(len(drawn) + 1) * size)
            drawn = drawn[~np.isin(_fingerprints(runs), banned)]
            rows, used = solve(drawn.astype(np.float64))
            inputs.append(drawn.reshape(-1, 2))
            targets.append(rows[np.arange(size + 1) < used[:, None]].astype(np.int32))
            lengths.append(np.full(len(drawn), size))
            target_lengths.append(used)
            wanted -= len(drawn)
    columns = (inputs, lengths), (targets, target_lengths)
    sets, answers = (Runs(np.concatenate(a), offsets_of(np.concatenate(b))) for a, b in columns)
    return PointerExamples(sets, answers)


def _fingerprints(inputs: Runs) -> np.ndarray:
    """Equal for equal sets of points, in whatever order."""
    x, y = np.rint(inputs.values.astype(float) * 10**_DECIMALS).astype(np.int64).view(np.uint64).T
    mixed = (x * 1_000_003 + y + 1) * np.uint64(0x9E3779B97F4A7C15)
    return np.add.reduceat(mixed * (mixed >> np.uint64(29)), inputs.offsets[:-1])


def hull_scores(examples: PointerExamples, outputs: Sequence[Sequence[int]]) -> dict[str, float]:
    """The share of outputs that are their target's polygon: closed, from any corner, in either direction."""
    right = [_cycle(output) == _cycle(target) is not None for _, target, output in _rows(examples, outputs)]
    return {"polygon_accuracy": float(np.mean(right))}


def tour_scores(examples: PointerExamples, outputs: Sequence[Sequence[int]]) -> dict[str, float]:
    """The share of outputs that are closed tours of all points, and their mean length against their targets'."""
    rows = _rows(examples, outputs)
    valid = [row for row in rows if sorted(_cycle(row[2]) or ()) == list(range(len(row[0])))]
    scores = {"valid_tours": len(valid) / len(rows)}
    if valid:
        wanted, found = (float(np.mean([_length(row[0][row[k]]) for row in valid])) for k in (1, 2))
        scores |= {"tour_length": found, "target_length": wanted, "excess_length": found / wanted - 1 if wanted else 0}
    return scores


def _rows(examples: PointerExamples, outputs: Sequence[Sequence[int]]) -> list[tuple[np.ndarray, list, list]]:
    if examples.targets is None or len(outputs) != len(examples) or not len(examples):
        raise InputError(f"scores need a target and an output for each of the {len(examples)} examples")
    columns = examples.inputs.each(), examples.targets.each(), outputs
    return [(points, target.tolist(), list(map(int, found))) for points, target, found in zip(*columns, strict=True)]


def _cycle(path: list[int]) -> list[int] | None:
    if len(path) < 2 or path[0] != path[-1]:
        return None
    start = path.index(min(path))
    corners = path[start:-1] + path[:start]
    return min(corners, corners[:1] + corners[:0:-1])


def _length(path: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(path.astype(float), axis=0), axis=1).sum())
