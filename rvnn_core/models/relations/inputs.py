"""Entity pairs as integer arrays: the trees that the cell runs on, and the words that the model reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...trees import EntityPair, shape
from ...trees.inputs.entities import dependency_path, path_trees, smallest_constituents
from ..encoding.encoded import Encoded
from ..encoding.encoder import Encoder

SCOPES = {"constituent": smallest_constituents, "path": path_trees}
REGIONS = ("first", "second", "between", "before", "after")
_LEAST_USES = 3  # a rarer value of a feature gets no vector

Mark = tuple[str, str]  # a feature's name and value; the name of a word's place is ""


class Words(NamedTuple):
    """The words that the model reads, pair after pair."""

    offsets: np.ndarray  # (pairs + 1,)
    ids: np.ndarray  # rows of the embedding table
    regions: np.ndarray  # numbers in REGIONS, or -1 for a word that only the cell reads
    marks: np.ndarray  # (words, most marks of a word): rows of the table of marks, padded with -1


class RelationInputs(NamedTuple):
    trees: Encoded  # here a node's id is the number of its word among its pair's `words`
    words: Words

    def take(self, pairs: np.ndarray) -> "RelationInputs":
        trees, _ = next(self.trees.batches([pairs]))
        starts = self.words.offsets[pairs]
        sizes = self.words.offsets[pairs + 1] - starts
        rows = shape.ranges(starts, sizes)
        return RelationInputs(trees, Words(shape.offsets_of(sizes), *(array[rows] for array in self.words[1:])))


class Reading:
    """Which words of a pair a model reads, and what it is told about each."""

    def __init__(self, scope: str, window: int, features: Sequence[str], marks: Iterable[Sequence[str]] = ()) -> None:
        self.scope, self.window, self.features = scope, window, tuple(features)
        self.marks = {tuple(mark): row for row, mark in enumerate(marks)}

    def encode(self, pairs: Sequence[EntityPair], network: Encoder, *, learn: bool = False) -> RelationInputs:
        """With `learn`, the marks that are common in these pairs become the known ones."""
        forest, positions = SCOPES[self.scope](pairs)
        trees, placed = network.checked(forest), positions[shape.in_reading_order(forest.arity, positions >= 0)]
        if network.cell.reads_chains:
            positions = placed
        elif trees.own is not None:  # binarising keeps the words' order of reading
            positions = np.full(len(trees.ids), -1)
            positions[shape.in_reading_order(trees.forest.arity, trees.forest.tokens >= 0)] = placed
        local, sizes, ids, regions, marks = [], [], [], [], []
        for pair, own in zip(pairs, np.split(positions, trees.forest.offsets[1:-1]), strict=True):
            region_of, words = self._regions(pair), pair.words
            read = sorted(region_of.keys() | set(own[own >= 0].tolist()))
            local.append(np.where(own >= 0, np.searchsorted(read, own), -1))
            sizes.append(len(read))
            ids += [network.vocabulary.row(words[at]) for at in read]
            regions += [region_of.get(at, -1) for at in read]
            marks += self._marks(pair, read, region_of)
        if learn:
            counts = Counter(mark for of_word in marks for mark in of_word)
            common = sorted(mark for mark, count in counts.items() if count >= _LEAST_USES or not mark[0])
            self.marks = {mark: row for row, mark in enumerate(common)}
        rows = _padded([[self.marks[mark] for mark in of_word if mark in self.marks] for of_word in marks])
        read_words = Words(shape.offsets_of(np.array(sizes)), np.array(ids), np.array(regions), rows)
        return RelationInputs(trees._replace(ids=np.concatenate(local)), read_words)

    def _regions(self, pair: EntityPair) -> dict[int, int]:
        (start, left_end), (right_start, end) = sorted([pair.first, pair.second])
        before, after = (max(start - self.window, 0), start), (end, min(end + self.window, len(pair.words)))
        spans = pair.first, pair.second, (left_end, right_start), before, after
        return {at: region for region, span in enumerate(spans) for at in range(*span)}

    def _marks(self, pair: EntityPair, read: list[int], region_of: dict[int, int]) -> list[list[Mark]]:
        for name in self.features:
            if name not in pair.features:
                present = ", ".join(map(str, pair.features)) or "none"
                cure = "; give the reader WordNet's folder with the wordnet option" if name == "hypernyms" else ""
                raise InputError(f"{pair.origin} lacks the feature {name!r}, and has {present}{cure}")
        marks = {at: [("", REGIONS[region_of[at]])] if at in region_of else [] for at in read}
        if pair.heads is not None:
            left, top, right = dependency_path(pair)
            for place, line in (("above first", left), ("above both", [top]), ("above second", right)):
                for at in marks.keys() & line:
                    marks[at].append(("", place))
        elif ("", "above both") in self.marks:
            raise InputError(f"{pair.origin} is a tree, and the model was trained on words with dependency heads")
        return [
            marks[at] + [(name, value) for name in self.features for value in pair.features[name][at]] for at in read
        ]


def _padded(rows: list[list[int]]) -> np.ndarray:
    sizes = np.array(list(map(len, rows)))
    table = np.full((len(rows), sizes.max()), -1, np.int32)
    table[np.arange(sizes.max()) < sizes[:, None]] = [number for row in rows for number in row]
    return table
