"""Sequences of differing lengths as flat arrays, and the examples of the pointer networks."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest, unchecked_forest
from rvnn_core.trees.integers import INT64, frozen
from rvnn_core.trees.names import Lexicon, as_list, as_word, describe
from rvnn_core.trees.shape import offsets_of, ranges

_NO_WORDS = Lexicon(())
_LARGEST = 1e30  # leaves room to add such numbers up in float32


def bare_forest(offsets: np.ndarray, arity: np.ndarray) -> Forest:
    """A forest of shapes alone, for each batch or step of a decoder. It is not checked, so it must be valid."""
    none, origins = frozen(np.full(len(arity), -1, np.int32)), np.empty(len(offsets) - 1, object)
    return unchecked_forest(frozen(offsets, INT64), frozen(arity), none, _NO_WORDS, none, (), none, (), origins)


def in_pieces(offsets: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """The first sequence and the end of each piece, where a piece has whole sequences and about that many values."""
    return pairwise(sorted({*offsets.searchsorted(range(0, offsets[-1], size)).tolist(), len(offsets) - 1}))


class Runs(NamedTuple):
    """Sequence i is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[np.ndarray]) -> "Runs":
        sizes = np.fromiter(map(len, sequences), np.int64, len(sequences))
        return cls(np.concatenate(sequences) if len(sequences) else np.zeros(0, int), offsets_of(sizes))

    @property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    def owners(self) -> np.ndarray:
        """Each value's sequence."""
        return np.arange(len(self.offsets) - 1).repeat(self.sizes)

    def places(self) -> np.ndarray:
        """Each value's position in its sequence."""
        return np.arange(len(self.values)) - self.offsets[:-1].repeat(self.sizes)

    def mirrored(self) -> np.ndarray:
        """The rows that reverse each sequence."""
        return (self.offsets[:-1] + self.offsets[1:] - 1).repeat(self.sizes) - np.arange(len(self.values))

    def chains(self) -> Forest:
        """A chain for each sequence, whose first value is the leaf. None may be empty."""
        arity = np.ones(len(self.values), np.int32)
        arity[self.offsets[:-1]] = 0
        return bare_forest(self.offsets, arity)

    def take(self, chosen: np.ndarray) -> "Runs":
        starts = self.offsets[chosen]
        sizes = self.offsets[chosen + 1] - starts
        return Runs(self.values.take(ranges(starts, sizes), 0), offsets_of(sizes))

    def ended(self, last: Any) -> "Runs":
        """With one more value after each sequence."""
        offsets = self.offsets + np.arange(len(self.offsets))
        values, inner = np.empty((offsets[-1], *self.values.shape[1:]), self.values.dtype), np.ones(offsets[-1], bool)
        inner[offsets[1:] - 1] = False
        values[inner], values[offsets[1:] - 1] = self.values, last
        return Runs(values, offsets)

    def each(self) -> list[np.ndarray]:
        return [self.values[start:end] for start, end in pairwise(self.offsets.tolist())]


class _Examples(Sized):
    origins: list[str] | None

    def locate(self, example: int) -> str:
        return f"example {example}" if self.origins is None else self.origins[example]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,}>"


class PointerExamples(_Examples):
    """A sequence of (input, target). An input is (length, features), and a target lists positions in it, from 0.

    `origins` name the examples in messages. Without targets, the examples can only be decoded.

    >>> examples = PointerExamples([[[0.5], [0.1]], [[0.3]]], [[1, 0], [0]])
    >>> len(examples), examples[0][1].tolist(), len(examples[1:])
    (2, [1, 0], 1)
    """

    def __init__(self, inputs: Any, targets: Any = None, origins: Iterable[str] | None = None) -> None:
        self.origins = None if origins is None else as_list(origins, "origins")
        inputs = inputs if isinstance(inputs, Runs | np.ndarray) else as_list(inputs, "inputs")
        targets = targets if isinstance(targets, Runs | None) else as_list(targets, "targets")
        _check_counts(inputs, targets, self.origins)
        self.inputs = self._checked_inputs(inputs)
        self.targets = None if targets is None else self._checked_targets(targets)

    def __len__(self) -> int:
        return _count(self.inputs)

    def __iter__(self) -> Iterator[tuple[np.ndarray, Any]]:
        return zip(self.inputs.each(), self.targets.each() if self.targets else [None] * len(self), strict=True)

    def __getitem__(self, key: Any) -> Any:
        chosen = np.array([range(len(self))[key]]) if isinstance(key, int | np.integer) else np.arange(len(self))[key]
        inputs, targets = self.inputs.take(chosen), self.targets and self.targets.take(chosen)
        if isinstance(key, int | np.integer):
            return inputs.values, targets and targets.values
        return PointerExamples(inputs, targets, self.origins and [self.origins[row] for row in chosen])

    def _checked_inputs(self, given: Any) -> Runs:
        if isinstance(given, np.ndarray) and given.ndim == 3 and given.size and given.dtype.kind in "fiub":
            given = Runs(given.reshape(-1, given.shape[2]), np.arange(len(given) + 1) * given.shape[1])
        if not isinstance(given, Runs):
            arrays = [self._array(number, one, "input", "fiub", 2) for number, one in enumerate(given)]
            arrays = [array if array.ndim == 2 else array[:, None] for array in arrays]
            for number, array in enumerate(arrays):
                if not array.size:
                    raise InputError(f"{self.locate(number)}: the input is empty")
                if array.shape[1] != arrays[0].shape[1]:
                    raise InputError(
                        f"{self.locate(number)}: the input has {array.shape[1]} features, "
                        f"and the first has {arrays[0].shape[1]}"
                    )
            given = Runs.of(arrays)
        values = given.values if given.values.dtype.kind == "f" else given.values.astype(float)
        if values.size and not -_LARGEST < float(values.min()) <= float(values.max()) < _LARGEST:
            example = given.owners()[(abs(values.astype(float)) < _LARGEST).all(1).argmin()]
            raise InputError(f"{self.locate(example)}: the input has a number that is not finite, or beyond {_LARGEST}")
        return Runs(values, given.offsets)

    def _checked_targets(self, given: Any) -> Runs:
        if not isinstance(given, Runs):
            given = Runs.of([self._array(n, one, "target", "iu", 1).astype(np.int64) for n, one in enumerate(given)])
        sizes = self.inputs.sizes.astype(np.int32).repeat(given.sizes)
        for row in np.flatnonzero((given.values < 0) | (given.values >= sizes))[:1]:
            raise InputError(
                f"{self.locate(given.owners()[row])}: the target points to {given.values[row]}, "
                f"outside its input, whose positions run from 0 to {sizes[row] - 1}"
            )
        return Runs(given.values.astype(np.int32, copy=False), given.offsets)

    def _array(self, number: int, given: Any, what: str, kinds: str, most_axes: int) -> np.ndarray:
        try:
            array = np.asarray(given)
        except ValueError:
            array = np.array(None)
        if not 1 <= array.ndim <= most_axes or (array.size and array.dtype.kind not in kinds):
            wanted = "numbers, or vectors of one length" if most_axes == 2 else "integer positions"
            raise InputError(f"{self.locate(number)}: the {what} must list {wanted}, not {describe(given)}")
        return array


def _count(column: Any) -> int:
    return len(column.offsets) - 1 if isinstance(column, Runs) else len(column)


def _check_counts(inputs: Any, targets: Any, origins: list[str] | None) -> None:
    for name, column in ("targets", targets), ("origins", origins):
        if column is not None and _count(column) != _count(inputs):
            raise InputError(f"there are {_count(column)} {name} for {_count(inputs)} inputs; give one for each")


class WordPairs(_Examples):
    """A sequence of (source, target), each a list of words. A string is cut at white space.

    Without targets, which are then an empty list, the sources can only be decoded.
    """

    def __init__(self, sources: Any, targets: Any = None, origins: Iterable[str] | None = None) -> None:
        self.origins = None if origins is None else as_list(origins, "origins")
        sources, given = as_list(sources, "sources"), None if targets is None else as_list(targets, "targets")
        _check_counts(sources, given, self.origins)
        self.sources, self.targets = (list(map(self._words, range(len(side)), side)) for side in (sources, given or []))

    @classmethod
    def of(cls, pairs: Any) -> "WordPairs":
        if isinstance(pairs, WordPairs):
            return pairs
        listed = as_list(pairs, "pairs")
        for number, pair in enumerate(listed):
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise InputError(f"example {number} is {describe(pair)}; give (source, target) for each, or pass y")
        return cls([pair[0] for pair in listed], [pair[1] for pair in listed])

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[tuple[list[str], list[str]]]:
        return zip(self.sources, self.targets or [[]] * len(self), strict=True)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            return self.sources[key], self.targets[key] if self.targets else []
        rows = np.arange(len(self))[key].tolist()
        sources, targets = [self.sources[row] for row in rows], self.targets and [self.targets[row] for row in rows]
        return WordPairs(sources, targets or None, self.origins and [self.origins[row] for row in rows])

    def _words(self, number: int, given: Any) -> list[str]:
        if isinstance(given, tuple) and len(given) == 2 and any(isinstance(s, str) and " " in s for s in given):
            raise InputError(f"{self.locate(number)} looks like a source with its target; give one string, or a list")
        try:
            return given.split() if isinstance(given, str) else list(map(as_word, as_list(given, "a source or target")))
        except InputError as error:
            raise InputError(f"{self.locate(number)}: {error}") from None
