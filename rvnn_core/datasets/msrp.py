"""The Microsoft Research Paraphrase Corpus (Dolan, Quirk and Brockett, 2004)."""

import os
from dataclasses import replace

from ..errors import InputError
from ..trees import TreePairs
from ..trees.converters.spacy_parser import DEFAULT_PIPELINE
from ..trees.textfile import FilePath
from .sick import parse_pairs, read_sick
from .table import read_table


def read_msrp(
    path: FilePath,
    encoding: str = "utf-8-sig",
    *,
    parses: FilePath | None = None,
    tree_kind: str = "binarised",
    pipeline: str = DEFAULT_PIPELINE,
) -> TreePairs:
    """Reads a table with the columns "#1 String", "#2 String" and perhaps "Quality", or a treelstm folder.

    Between tabs, quotation marks are part of the text. The sentences get their trees as `parse_pairs` describes.
    """
    if isinstance(path, str | os.PathLike) and os.path.isdir(path):
        pairs = read_sick(path, encoding, tree_kind=tree_kind)
        labels = pairs.scores and [_label(f"{score:g}", pairs.locate(k)) for k, score in enumerate(pairs.scores)]
    else:
        columns, origins = read_table(path, encoding, None, ("#1 String", "#2 String"), literal_quotes=True)
        labels = list(map(_label, columns["quality"], origins)) if "quality" in columns else None
        texts = list(zip(columns["#1_string"], columns["#2_string"], strict=True))
        pairs = parse_pairs(texts, encoding, parses=parses, tree_kind=tree_kind, pipeline=pipeline, origins=origins)
    return replace(pairs, scores=None, labels=labels)


def _label(text: str, place: str) -> int | None:
    if text not in ("0", "1", "0.0", "1.0", ""):
        raise InputError(f"{place}: the label is {text!r}; it must be 1 for a paraphrase, or 0")
    return int(text[0]) if text else None
