"""Treebanks differ on "well-known": the Penn Treebank has one word, and OntoNotes and GUM have three."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from ...trees import Forest
from .tokenizers import tokenize

_COMPOUND = re.compile(r"[^\W_]+(?:-[^\W_]+)+")


def unsplit_compounds(trees: Forest) -> frozenset[str] | None:
    """The hyphenated words that a treebank keeps whole, if it splits most; otherwise None."""
    words = trees.lexicon.words
    counts = np.bincount(trees.tokens[trees.tokens >= 0], minlength=len(words)).tolist()
    uses = {word: count for word, count in zip(words, counts, strict=True) if count and "-" in word}
    compounds = list(filter(_COMPOUND.fullmatch, uses))
    return frozenset(map(str.lower, compounds)) if uses.get("-", 0) > sum(map(uses.__getitem__, compounds)) else None


class CutsText:
    """For a parser, whose `fit` sets `unsplit_` from its treebank."""

    tokenizer: str
    unsplit_: Collection[str] | None

    def tokenize(self, text: str) -> list[str]:
        """A text's words. The english tokenizer treats hyphens as the training trees do."""
        words, whole = tokenize(text, self.tokenizer).words, self.unsplit_
        if whole is None or self.tokenizer != "english" or "-" not in text:
            return words
        return [
            piece
            for word in words
            for piece in (re.split("(-)", word) if _COMPOUND.fullmatch(word) and word.lower() not in whole else [word])
        ]

    def _describe_hyphens(self) -> dict[str, Any]:
        return {"unsplit": None if self.unsplit_ is None else sorted(self.unsplit_)}

    def _restore_hyphens(self, description: dict[str, Any]) -> None:
        self.unsplit_ = None if description.get("unsplit") is None else frozenset(description["unsplit"])
