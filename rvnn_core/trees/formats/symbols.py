"""Bracketed text as arrays of *symbols*: opening brackets, closing brackets and the *atoms* between them."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NoReturn

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.textfile import Text

SPACE, ATOM, OPEN, CLOSE = range(4)
COMMENT = r"(?:#|%|;|//|\*x\*)[^\n]*|<[^\n()]*>"  # *x* heads the Penn Treebank's files; <S ID=1> is the Chinese one's
_COMMENT_START = re.compile(r"\n[ \t]*+(?=[#%;/*<])")
_COMMENT = re.compile(COMMENT)
_KINDS = {"(": OPEN, ")": CLOSE, **dict.fromkeys(" \t\n\r\v\f", SPACE)}
_BYTE_TO_KIND = bytes(_KINDS.get(chr(byte), ATOM) for byte in range(256))
_BRACKETS_TO_SPACES = bytes.maketrans(b"()", b"  ")


class Symbols:
    """The symbols of some texts, one after another, checked to form whole trees.

    Attributes:
        kind, depth: Each symbol's kind, and the number of brackets left open after it.
        atom_codes: Each atom's index into `atoms`.
        tree_starts: The opening bracket of each tree.
    """

    def __init__(self, texts: Sequence[Text]) -> None:
        self._texts = texts
        data = self._scan([text.content for text in texts])
        if len(self._outside):  # Only then can there be comments, and the search for them is slow.
            data = self._scan([_without_comments(text.content) for text in texts])
        characters = np.frombuffer(data, np.uint8)
        self._newlines = np.flatnonzero(characters == ord("\n"))
        self.tree_starts = np.flatnonzero((self.kind == OPEN) & (self.depth == 1))
        atoms, code_of = data.translate(_BRACKETS_TO_SPACES).split(), defaultdict[bytes, int](count().__next__)
        self.atom_codes = np.fromiter(map(code_of.__getitem__, atoms), np.int32, len(atoms))
        self.atoms = b" ".join(code_of).decode(errors="surrogatepass").split(" ")
        if len(self.kind):
            self._check_balance(characters)

    def _scan(self, contents: list[str]) -> bytes:
        """Finds the symbols, and returns the texts as bytes, with a newline before each."""
        # In UTF-8 no other character contains an ASCII byte, and bytes split at ASCII whitespace only.
        parts = [content.encode(errors="surrogatepass") for content in contents]
        data = b"\n".join([b"", *parts])
        byte_kind = np.frombuffer(data.translate(_BYTE_TO_KIND), np.uint8)
        starts_symbol = byte_kind != SPACE
        starts_symbol[1:] &= (byte_kind[1:] != ATOM) | (byte_kind[:-1] != ATOM)
        self._text_starts = np.cumsum([0, *(len(part) + 1 for part in parts)])
        self._position = np.flatnonzero(starts_symbol)
        self.kind = byte_kind.take(self._position)
        self.depth = np.cumsum((self.kind == OPEN).view(np.int8) - (self.kind == CLOSE), dtype=np.int32)
        self._outside = np.flatnonzero((self.depth < 0) | ((self.depth == 0) & (self.kind == ATOM)))
        return data

    def places(self, symbols: np.ndarray) -> list[str]:
        texts = np.searchsorted(self._text_starts, self._position[symbols], "right") - 1
        return [
            self._texts[t].place(line) for t, line in zip(texts.tolist(), self._lines(symbols).tolist(), strict=True)
        ]

    def quote(self, atom: int) -> str:
        return reprlib.repr(self.atoms[self.atom_codes[np.count_nonzero(self.kind[:atom] == ATOM)]])

    def fail(self, symbol: int, cause: str) -> NoReturn:
        raise InputError(f"{self.places(np.array([symbol]))[0]}: {cause}")

    def owners(self, closes: np.ndarray) -> np.ndarray:
        """The bracket that is innermost open after each symbol, or -1. Brackets are numbered as they close.

        Sorted by depth, the symbols fall into one run per bracket: its opening, then its atoms and its children's
        closings. The brackets' own closings sort into the same order as these runs.
        """
        depth = self.depth.astype(np.min_scalar_type(self.depth.max()))  # Narrow keys get a radix sort.
        by_depth = np.argsort(depth, kind="stable")
        bracket_of_run = np.append(-1, np.argsort(depth.take(closes), kind="stable")).astype(np.int32)
        owner = np.empty(len(depth), np.int32)
        owner[by_depth] = bracket_of_run.take(np.cumsum((self.kind == OPEN).take(by_depth), dtype=np.int32))
        return owner

    def _lines(self, symbols: np.ndarray | int) -> np.ndarray:
        position = self._position[symbols]
        text_start = self._text_starts[np.searchsorted(self._text_starts, position, "right") - 1]
        return np.searchsorted(self._newlines, position) - np.searchsorted(self._newlines, text_start)

    def _check_balance(self, characters: np.ndarray) -> None:
        """Raises for the first place where the brackets do not form whole trees."""
        kind, depth, position, tree_starts = self.kind, self.depth, self._position, self.tree_starts
        text_ends = np.searchsorted(position, self._text_starts[1:]) - 1
        unclosed = text_ends[(text_ends >= 0) & (depth[text_ends] > 0)]
        end = min([*self._outside[:1], *unclosed[:1] + 1, len(kind)])

        # A tree that lacks a ")" swallows the trees after it, and a spare ")" further on would hide that. It shows as
        # an unindented "(" after a ")". Trees written with no indentation at all break first after a label instead.
        line_starts = self._newlines[self._newlines + 1 < len(characters)] + 1
        unindented = np.searchsorted(position, line_starts[characters[line_starts] == ord("(")])
        nested = unindented[(depth[unindented] > 1) & (unindented < end)]
        trees, first = np.unique(np.searchsorted(tree_starts, nested) - 1, return_index=True)
        for tree, symbol in zip(trees, nested[first], strict=True):
            if kind[symbol - 1] == CLOSE:
                self.fail(
                    tree_starts[tree],
                    f"the tree that starts here lacks {depth[symbol - 1]} ')' "
                    f"(if line {self._lines(symbol)} continues it, indent that line)",
                )
        if end and depth[end - 1] > 0:
            start = tree_starts[np.searchsorted(tree_starts, end) - 1]
            self.fail(start, f"the tree that starts here lacks {depth[end - 1]} ')'")
        if end < len(kind):
            if kind[end] == CLOSE:
                self.fail(end, "a ')' closes nothing; remove it or add the missing '('")
            self.fail(end, f"{self.quote(end)} is outside any brackets; a tree looks like (3 (2 a) (3 b))")


def _without_comments(text: str) -> str:
    """The text less its comment lines. Inside a tree there are none: # and ; are words there."""
    text, kept, start, counted, depth = "\n" + text, [], 0, 0, 0
    for line in _COMMENT_START.finditer(text):
        depth += text.count("(", counted, line.end()) - text.count(")", counted, line.end())
        counted = line.end()
        if depth == 0 and (comment := _COMMENT.match(text, counted)):
            kept.append(text[start:counted])
            start = counted = comment.end()
    return "".join([*kept, text[start:]])[1:]
