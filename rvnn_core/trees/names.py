"""Words and labels, and the integer codes that stand for them in a forest. The code -1 stands for none."""

import math
import reprlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, chain, count
from typing import Any, TypeVar

import numpy as np

from rvnn_core.errors import InputError

Label = int | float | str
Name = TypeVar("Name", bound=Hashable)
_FEW_CODES = 64  # up to here, a loop is quicker than NumPy's calls


@dataclass(frozen=True, eq=False, init=False)
class Lexicon:
    """The distinct words that a forest's tokens index.

    Slices share their source's lexicon, and it is hashed by identity, so a model can look its words up
    once and keep the result under a weak reference.
    """

    words: tuple[str, ...]

    def __init__(self, words: Iterable[str]) -> None:
        listed = as_list(words, "words")
        if set(map(type, listed)) != {str} or "" in listed:
            listed = list(map(as_word, listed))
        object.__setattr__(self, "words", distinct(listed, "words"))

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self.words):,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, (self.words,)


def as_list(values: Any, what: str) -> list[Any]:
    """Lists an ordered collection. Strings, sets, mappings and data frames iterate too, but never as was meant."""
    if type(values) in (list, tuple):
        return list(values)
    if hasattr(values, "columns") and hasattr(values, "shape"):
        raise InputError(f"{what} must be a list or another sequence, not a whole data frame; give one of its columns")
    if not isinstance(values, str | bytes | Mapping | Set):
        try:
            iterator = iter(values)
        except TypeError:
            pass
        else:
            return list(iterator)
    raise InputError(f"{what} must be a list or another sequence, not {describe(values)}")


def comma_separated(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def describe(value: object) -> str:
    """A value's type and a short form of it, for a message."""
    return f"{type(value).__name__} {reprlib.repr(value)}"


def as_word(value: object, what: str = "word") -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"a {what} must be a non-empty string, not {describe(value)}")
    return str(value)


def as_label(value: object) -> Label:
    """The plain Python value of a label. Whole floats count as integers, as table readers often make them."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, Label) or (isinstance(value, float) and not math.isfinite(value)):
        raise InputError(f"a label must be a string or a finite number, not {describe(value)}")
    return value


def distinct(names: Sequence[Name], what: str) -> tuple[Name, ...]:
    if len(set(names)) < len(names):
        raise InputError(f"{what} must be distinct, but {Counter(names).most_common(1)[0][0]!r} is repeated")
    return tuple(names)


def encode(values: Sequence[Name | None]) -> tuple[np.ndarray, tuple[Name, ...]]:
    """The code of each value, and the distinct values in order of first use."""
    code_of = defaultdict[Any, int](count().__next__, {None: -1})
    codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    return codes, tuple(code_of)[1:]


def decode(codes: np.ndarray, names: Sequence[Name]) -> list[Name | None]:
    return [names[code] if code >= 0 else None for code in codes.tolist()]


def compact(codes: np.ndarray, names: Sequence[Name | None]) -> tuple[np.ndarray, tuple[Name, ...]]:
    """Recodes without unused or repeated names. Equal content gives equal results, whatever the old codes."""
    if len(codes) <= _FEW_CODES:
        return encode(decode(codes, names))
    if len(names) > 4 * len(codes):  # as for one tree with a large, shared lexicon
        used, codes = np.unique(codes, return_inverse=True)
        names = decode(used, names)
    first_use = np.full(len(names) + 1, len(codes))  # the last entry stands for -1
    np.minimum.at(first_use, codes, np.arange(len(codes)))
    used = np.flatnonzero(first_use[:-1] < len(codes))
    used = used[np.argsort(first_use[used])]
    recoded = np.full(len(names) + 1, -1, np.int32)
    recoded[used], kept = encode(decode(used, names))
    return recoded.take(codes), kept


def merge(codes: Sequence[np.ndarray], tables: Sequence[tuple[Name, ...]]) -> tuple[np.ndarray, tuple[Name, ...]]:
    """Joins runs of codes, each into its own table of names. A table that all of them share is kept as it is."""
    joined = np.concatenate(codes)
    by_identity = {id(table): table for table in tables}
    if len(by_identity) == 1:
        return joined, tables[0]
    starts = dict(zip(by_identity, accumulate(map(len, by_identity.values()), initial=0), strict=False))
    shift = np.repeat([starts[id(table)] for table in tables], [len(run) for run in codes])
    return compact(np.where(joined < 0, -1, joined + shift), list(chain.from_iterable(by_identity.values())))
