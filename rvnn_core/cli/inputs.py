"""Bracketed trees from the arguments of `rvnn predict`, a file or standard input."""

import reprlib
import sys

import rvnn_core as rv

from .task import Request


def requested_trees(request: Request, categories: bool = False) -> rv.Forest:
    if request.path is not None:
        return _read(request.path, request.encoding, categories)
    return rv.Forest([_typed(text, number, categories) for number, text in enumerate(request.typed, 1)])


def _typed(text: str, number: int, categories: bool) -> rv.Tree:
    if not text.lstrip().startswith("("):
        raise rv.InputError(
            f"{reprlib.repr(text)} is not a bracketed tree, and this model cannot parse raw text. "
            "Give a tree in quotes, such as '((-1 not) (-1 good))', or a file of trees with --input"
        )
    try:
        return rv.Tree.parse(text, categories=categories)
    except rv.InputError as error:
        raise rv.InputError(f"argument {number}: {error}") from None


def _read(path: str, encoding: str, categories: bool) -> rv.Forest:
    if path != "-":
        return rv.read_trees(path, encoding, categories=categories)
    try:
        return rv.parse_trees(sys.stdin.buffer.read().decode(encoding), categories=categories)
    except (UnicodeError, LookupError) as error:
        raise rv.InputError(f"standard input: {error}; name its encoding with --encoding") from None
    except rv.InputError as error:
        raise rv.InputError(f"standard input: {error}") from None
