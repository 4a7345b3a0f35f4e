"""SICK (Marelli and others, 2014): its official tables, and the parsed layout of Tai, Socher and Manning's treelstm."""

import html
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..trees import TreePairs
from ..trees.converters.spacy_parser import DEFAULT_PIPELINE, SpacyParser
from ..trees.formats.parents import Pointers, check_tree_kind, from_pointers, read_pointers
from ..trees.textfile import FilePath, read_lines
from ..trees.vectors import unescaped
from .table import read_table

_SIDES = "ab"


def read_sick(
    path: FilePath,
    encoding: str = "utf-8-sig",
    *,
    member: str | None = None,
    parses: FilePath | None = None,
    tree_kind: str = "dependency",
    pipeline: str = DEFAULT_PIPELINE,
) -> TreePairs:
    """Reads a table with the columns sentence_A and sentence_B, or a folder in the treelstm layout.

    A table's sentences get their trees as `parse_pairs` describes.
    """
    check_tree_kind(tree_kind)
    if isinstance(path, str | os.PathLike) and os.path.isdir(path):
        return _read_layout(Path(path), encoding, tree_kind)
    columns, origins = read_table(path, encoding, member, ("sentence_A", "sentence_B"))
    scores, labels = (
        columns.get("relatedness_score"),
        columns.get("entailment_judgment", columns.get("entailment_label")),
    )
    numbers = None if scores is None else list(map(_score, scores, origins))
    texts = list(zip(columns["sentence_a"], columns["sentence_b"], strict=True))
    pairs = parse_pairs(texts, encoding, parses=parses, tree_kind=tree_kind, pipeline=pipeline, origins=origins)
    pairs.scores, pairs.labels = numbers, None if labels is None else [label.upper() or None for label in labels]
    return pairs


def parse_pairs(
    texts: Sequence[tuple[str, str]],
    encoding: str = "utf-8-sig",
    *,
    parses: FilePath | None = None,
    tree_kind: str = "dependency",
    pipeline: str = DEFAULT_PIPELINE,
    origins: list[str] | None = None,
) -> TreePairs:
    """Trees for pairs of raw sentences, of the kind that `tree_kind` names: dependency, binarised or constituency.

    `parses` is a folder in the treelstm layout, or the folder above several, in which each sentence is found by
    its text. Without it, the spaCy `pipeline` parses them.
    """
    origins = origins or [f"pair {number}" for number in range(len(texts))]
    sentences = [text for pair in texts for text in pair]
    places = [f"{origin}, sentence {side.upper()}" for origin in origins for side in _SIDES]
    for place in (place for text, place in zip(sentences, places, strict=True) if not text.strip()):
        raise InputError(f"{place} is empty")
    if parses is None:
        found = _parsed(sentences, places, tree_kind, pipeline)
    else:
        found = _looked_up(sentences, places, Path(parses), encoding, tree_kind)
    return TreePairs(
        from_pointers(found[::2], tree_kind),
        from_pointers(found[1::2], tree_kind),
        origins=origins,
        tree_kind=tree_kind,
    )


def layouts_in(folder: Path) -> list[Path]:
    """The folder and those directly in it, where they have the treelstm layout."""
    return [words.parent for pattern in ("a.toks", "*/a.toks") for words in sorted(folder.glob(pattern))]


def _read_layout(folder: Path, encoding: str, tree_kind: str) -> TreePairs:
    if folder not in layouts_in(folder):
        raise InputError(f"{folder} has no a.toks; name a table of pairs, or the folder of one split, such as train")
    first, second = (from_pointers(_side(folder, side, encoding, tree_kind), tree_kind) for side in _SIDES)
    scores = origins = None
    if (path := folder / "sim.txt").exists():
        lines = read_lines(path, encoding)
        origins = [f"{path}, line {number}" for number, _ in lines]
        scores = [_score(text, origin) for (_, text), origin in zip(lines, origins, strict=True)]
    try:
        return TreePairs(first, second, scores=scores, origins=origins, tree_kind=tree_kind)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None


def _side(folder: Path, side: str, encoding: str, tree_kind: str) -> list[Pointers]:
    suffix = "cparents" if tree_kind == "constituency" else "parents"
    return read_pointers(folder / f"{side}.toks", folder / f"{side}.{suffix}", encoding)


def _looked_up(sentences: list[str], places: list[str], folder: Path, encoding: str, tree_kind: str) -> list[Pointers]:
    if not (layouts := layouts_in(folder)):
        raise InputError(f"there are no parses in {folder}: neither it nor a folder in it has a.toks")
    known = [pointers for layout in layouts for side in _SIDES for pointers in _side(layout, side, encoding, tree_kind)]
    found: dict[str, Pointers] = {}
    for key in (_unspaced, lambda text: _unspaced(text).lower(), _letters_and_digits):
        if missing := set(sentences) - found.keys():
            by_key = {key(" ".join(pointers.words)): pointers for pointers in reversed(known)}
            found |= {text: by_key[form] for text in missing if (form := key(text)) and form in by_key}
    for place in (place for text, place in zip(sentences, places, strict=True) if text not in found):
        raise InputError(f"{place} is in no .toks file under {folder}; add it, or leave parses out to use spaCy")
    return [found[text] for text in sentences]


def _letters_and_digits(text: str) -> str:
    """What is left of a sentence by a tokeniser that rewrites its punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", html.unescape(unescaped(text))).lower()))


def _unspaced(text: str) -> str:
    """What a sentence and its tokens have in common."""
    return unescaped("".join(text.split()))


def _parsed(sentences: list[str], places: list[str], tree_kind: str, pipeline: str) -> list[Pointers]:
    advice = "name a folder of parses with the parses option"
    if tree_kind == "constituency":
        raise InputError(f"spaCy gives no constituency trees; {advice}, or use binarised ones")
    try:
        parser = SpacyParser(pipeline)
    except InputError as error:
        raise InputError(f"{error} (or {advice})") from error
    distinct = list(dict.fromkeys(sentences))
    trees = dict(zip(distinct, parser.parse(distinct), strict=True))
    return [Pointers(trees[t].words, trees[t].heads, place) for t, place in zip(sentences, places, strict=True)]


def _score(text: str, place: str) -> float | None:
    try:
        return float(text.replace(",", ".")) if text else None
    except ValueError:
        raise InputError(f"{place}: the score {text!r} is not a number") from None
