"""What a bracket's *tag*, the first item in it, stands for: a label, or a treebank's category."""

import re
from collections.abc import Iterable, Sequence

from rvnn_core.trees.formats import atoms
from rvnn_core.trees.names import Label

TOP_TAGS = frozenset({"ROOT", "TOP", "VROOT"})
TRACE = "-NONE-"
_THEN_LABEL = "::"  # as in NP::3. Treebanks' own categories use - = | # / ^ and a single colon.
_FUNCTION_TAGS = re.compile(r"(?<=.)[-=].*")
_PENN_NAMES = frozenset(
    {"S", "SBAR", "SBARQ", "SINV", "SQ", "NP", "VP", "ADJP", "ADVP", "WHNP", "FRAG", "INTJ", TRACE}
    | {"DT", "IN", "JJ", "NN", "NNP", "NNS", "PRP", "RB", "UH", "VB", "VBD", "VBP", "VBZ"}
)


def without_function_tags(category: str) -> str:
    """NP for NP-SBJ-1 or NP=2. Names such as -LRB- stay whole."""
    return category if category.startswith("-") else _FUNCTION_TAGS.sub("", category)


def are_penn_names(tags: Iterable[str]) -> bool:
    """One such name might be a class, as VP is for "very positive". Two are a treebank's."""
    return len(set(map(_name, tags)) & _PENN_NAMES) >= 2


def are_numbers(tags: Iterable[str]) -> bool:
    return all(atoms.number(tag) is not None for tag in tags)


def split(tags: Sequence[str]) -> tuple[list[str | None], list[str]]:
    """The category in each tag, and its label as written."""
    halves = [tag.rsplit(_THEN_LABEL, 1) if _THEN_LABEL in tag else [tag, ""] for tag in tags]
    categories = [None if category == atoms.NONE else atoms.unescaped(category) or None for category, _ in halves]
    return categories, [label or atoms.NONE for _, label in halves]


def of_labels(labels: Sequence[Label], special: str) -> list[str]:
    """The tag for each label, such that they do not pass for a treebank's."""
    texts = [label for label in labels if isinstance(label, str)]
    penn = [text for text in texts if _name(text) in _PENN_NAMES] if are_penn_names(texts) else []
    return atoms.written_labels(labels, special, [*TOP_TAGS, *penn])


def joined(category: str | None, label: str, special: str) -> str:
    """The shortest tag that `split` reads as this category and written label, which must have no colon."""
    text = "" if category is None else atoms.NOTHING * (category == atoms.NONE) + atoms.escaped(category, special)
    if label != atoms.NONE or _THEN_LABEL in text or atoms.number(text) is not None:
        return text + _THEN_LABEL + label
    return text or atoms.NONE


def _name(tag: str) -> str:
    return without_function_tags(tag.partition(_THEN_LABEL)[0])
