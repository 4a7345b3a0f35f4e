"""Sentences with two entities: the format of SemEval-2010 Task 8, and JSON lines for those already parsed."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

from ..errors import InputError
from ..trees import EntityPair, SpacyParser, Tree, as_forest
from ..trees.converters.spacy_parser import DEFAULT_PIPELINE
from ..trees.inputs.entities import checked_pairs
from ..trees.names import as_list, describe
from ..trees.textfile import FilePath, read_lines
from .wordnet import WordNet

_OFFICIAL_NAMES = (
    "Cause-Effect Component-Whole Content-Container Entity-Destination Entity-Origin Instrument-Agency "
    "Member-Collection Message-Topic Product-Producer Other"
)
_SPELLINGS = {name.lower(): name for name in _OFFICIAL_NAMES.split()}
_MARK = re.compile(r"<(/?e[12])>", re.IGNORECASE)
_NUMBERED = re.compile(r'(\d+)(?:\s*[,;]\s*(?=")|\s*\t\s*|\s+(?="))(.*)')
_LABEL = re.compile(r"([^\s(),;\"]+)\s*(\(\s*e1\s*,\s*e2\s*\)|\(\s*e2\s*,\s*e1\s*\))?", re.IGNORECASE)
_JSON_KEYS = ("words", "heads", "tree", "categories", "first", "second", "label", "features", "id")


class _Marked(NamedTuple):
    text: str
    origin: str
    id: str | None = None
    label: str | None = None


def read_relations(
    path: FilePath,
    encoding: str = "utf-8-sig",
    *,
    pipeline: str = DEFAULT_PIPELINE,
    wordnet: FilePath | None = None,
) -> list[EntityPair]:
    """Reads SemEval's format, which it parses as `parse_relations` does; or JSON lines, which need no spaCy."""
    lines = [(f"{path}, line {number}", line.strip()) for number, line in read_lines(path, encoding)]
    if not lines:
        raise InputError(f"{path} is empty")
    if not lines[0][1].startswith(("{", "[")):
        return _parsed(_marked_sentences(lines), pipeline, wordnet)
    if wordnet is not None:
        raise InputError(f"{path} is already parsed and has its own features, so leave the wordnet option out")
    return checked_pairs([_from_json(line, origin) for origin, line in lines])


def parse_relations(
    texts: Iterable[str], *, pipeline: str = DEFAULT_PIPELINE, wordnet: FilePath | None = None
) -> list[EntityPair]:
    """Parses texts such as "<e1>Smoke</e1> rose from the <e2>fire</e2>." with this spaCy pipeline.

    The pairs have the features tags, relations and entity_types; and with WordNet's folder, hypernyms.
    """
    marked = [_Marked(text, f"sentence {number}") for number, text in enumerate(as_list(texts, "texts"))]
    return _parsed(marked, pipeline, wordnet)


def write_relations(path: FilePath, pairs: Iterable[EntityPair]) -> None:
    """Writes JSON lines for `read_relations`, so that sentences are parsed only once."""
    checked = checked_pairs(pairs)
    with open(path, "w", encoding="utf-8") as file:
        for pair in checked:
            record = vars(pair) | {"words": pair.words}
            if isinstance(tree := pair.sentence, Tree):
                record |= {"words": None, "tree": str(tree), "categories": bool(as_forest(tree).category_names)}
            print(json.dumps({k: record[k] for k in _JSON_KEYS if record.get(k) is not None}, default=int), file=file)


def _marked_sentences(lines: Iterable[tuple[str, str]]) -> list[_Marked]:
    """A record is a sentence, then perhaps its label and a comment."""
    records: list[_Marked] = []
    origins: dict[str | None, str] = {}
    for origin, line in lines:
        if line.lower().startswith("comment:"):
            continue
        numbered, label = _NUMBERED.fullmatch(line), _LABEL.fullmatch(line)
        if _MARK.search(line) or (numbered and numbered[2].startswith('"')):
            number, text = numbered.groups() if numbered else (None, line)
            if number and origins.setdefault(number, origin) != origin:
                raise InputError(f"{origin}: the number {number} was already used at {origins[number]}")
            records.append(_Marked(text[1:-1] if text[0] == text[-1] == '"' else text, origin, number))
        elif label and records and records[-1].label is None:
            name, direction = label[1], "".join((label[2] or "").lower().split())
            records[-1] = records[-1]._replace(label=_SPELLINGS.get(name.lower(), name) + direction)
        else:
            raise InputError(
                f"{origin}: cannot read {describe(line)}. A record is a sentence with <e1>...</e1> and <e2>...</e2>, "
                "then a line with one label, such as Cause-Effect(e1,e2), and perhaps a line that begins Comment:"
            )
    return records


def _pieces(record: _Marked) -> tuple[list[str], bool]:
    """The five texts around the four marks, and whether e2 comes first."""
    if not isinstance(record.text, str):
        raise InputError(f"{record.origin} must be a text, not {describe(record.text)}")
    parts = _MARK.split(record.text)
    pieces, marks = parts[::2], " ".join(parts[1::2]).lower()
    if marks not in ("e1 /e1 e2 /e2", "e2 /e2 e1 /e1") or not (pieces[1].strip() and pieces[3].strip()):
        raise InputError(
            f"{record.origin}: a sentence needs one <e1>...</e1> and one <e2>...</e2>, apart, each around some words"
        )
    return pieces, marks.startswith("e2")


def _parsed(records: Sequence[_Marked], pipeline: str, wordnet: FilePath | None) -> list[EntityPair]:
    split = [_pieces(record) for record in records]  # before the parser loads, which is slow
    lexicon, parser = None if wordnet is None else WordNet(wordnet), SpacyParser(pipeline)
    # Each piece is tokenised alone, so that no word straddles the edge of an entity.
    tokens = [[parser.tokenize(piece) for piece in pieces] for pieces, _ in split]
    sentences, pairs = parser.parse([list(chain(*pieces)) for pieces in tokens]), []
    for record, (_, swapped), pieces, sentence in zip(records, split, tokens, sentences, strict=True):
        a, b, c, d, _ = accumulate(map(len, pieces))
        first, second = ((c, d), (a, b)) if swapped else ((a, b), (c, d))
        features: dict[str, Any] = {name: getattr(sentence, name) for name in ("tags", "relations", "entity_types")}
        if lexicon:
            features["hypernyms"] = [
                lexicon.hypernyms(word) if a <= at < b or c <= at < d else () for at, word in enumerate(sentence.words)
            ]
        details: dict[str, Any] = {"heads": sentence.heads, "id": record.id, "origin": record.origin}
        pairs.append(EntityPair(sentence.words, first, second, record.label, features=features, **details))
    return pairs


def _from_json(line: str, origin: str) -> EntityPair:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} is not JSON ({error}); each line holds one whole object") from None
    keys = record.keys() if isinstance(record, dict) else set()
    if not {"first", "second"} <= keys <= set(_JSON_KEYS) or ("tree" in keys) == ("words" in keys):
        raise InputError(
            f"{origin}: an object has first and second, either tree or words and heads, and may have label, "
            f"features, categories and id; this has {', '.join(keys) or 'none'}"
        )
    if isinstance(record.get("label"), str):
        record["label"] = record["label"].strip() or None
    categories = record.pop("categories", False)
    try:
        sentence = Tree.parse(record.pop("tree"), categories=categories) if "tree" in record else record.pop("words")
    except InputError as error:
        raise InputError(f"{origin}: in its tree, {error}") from None
    return EntityPair(sentence, origin=origin, **record)
