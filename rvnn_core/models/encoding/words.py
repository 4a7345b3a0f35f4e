"""The first word vectors of a model, and the training of its unknown word."""

from itertools import islice

import numpy as np

from ...training.progress import Progress
from ...trees import Forest, Vectors
from .vocabulary import UNKNOWN, Vocabulary


def first_vectors(
    forest: Forest,
    vectors: Vectors | None,
    dim: int,
    std: float,
    max_vectors: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Vocabulary, np.ndarray]:
    """Rows for the training words, then for up to `max_vectors` other words of `vectors`, in its order."""
    seen = Vocabulary.of(forest)
    others = list(islice((word for word in vectors or () if word not in seen), max_vectors))
    table = np.empty((len(seen) + len(others), dim), np.float32)
    fresh = rng.random(dtype=np.float32, out=table[: len(seen)])  # uniform: several times faster to draw than normal
    fresh -= 0.5
    fresh *= std * 12**0.5
    if vectors is None:
        return seen, table
    found = np.array([-1, *map(vectors.find, (*seen.words, *others))])
    table[found >= 0] = vectors.matrix[found[found >= 0]]
    ids, covered = seen.encode(forest), found[: len(seen)] >= 0
    share = covered[ids[ids >= 0]].sum() / max(1, (ids >= 0).sum())
    progress.say(
        f"vectors cover {covered.sum():,} of {len(seen.words):,} training words ({share:.1%} of tokens); "
        f"{len(others):,} other words keep theirs"
    )
    return Vocabulary((*seen.words, *others)), table


class WordDropout:
    """Hides a word seen n times with probability a / (a + n), so that the unknown vector learns from rare words."""

    def __init__(self, ids: np.ndarray, strength: float) -> None:
        self.ids, self.places = ids, np.flatnonzero(ids >= 0)
        words = ids[self.places]
        self.chances = (strength / (strength + np.bincount(words)[words])).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        ids = self.ids.copy()
        ids[self.places[rng.random(len(self.places), np.float32) < self.chances]] = UNKNOWN
        return ids
