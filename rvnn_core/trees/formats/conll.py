"""Dependency trees in CoNLL-U, the format of Universal Dependencies, and in its forerunner CoNLL-X."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from rvnn_core.errors import InputError
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats import atoms
from rvnn_core.trees.formats.listing import Listing, like
from rvnn_core.trees.names import as_list
from rvnn_core.trees.textfile import Text, names_of

FIRST_ROW = re.compile(r"(1|1-[0-9]+|0\.1)((\t[^\t\n]*){5}\t|( +[^ \t\n]+){5} +)([0-9]+|_)([ \t].*)?")
_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_ID, _FORM, _HEAD, _MISC = map(_COLUMNS.index, ("id", "form", "head", "misc"))
_INDICES = {name: index for index, name in enumerate(_COLUMNS)} | {"cpostag": 3, "postag": 4}
_FIELD_COLUMNS = ("lemma", "upos", "xpos", "feats", "deps", "misc")
_NONE = "_"
_LABEL_KEY, _FIELDS_KEY = "label", "rvnn_fields"
_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")
_OUTER_SPACE = re.compile("^ | $")
_JOINING_ROOT = [_NONE, atoms.NOTHING, *[_NONE] * 4, "0", *[_NONE] * 3]


@dataclass
class _Sentence:
    text: Text
    comments: dict[str, str]
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def rooted(self) -> list[int]:
        """Each row's head, after adding a last row above the roots if there are several."""
        count, heads = len(self.rows), []
        for row, line in zip(self.rows, self.lines, strict=True):
            if not atoms.INTEGER.fullmatch(head := row[_HEAD]) or not 0 <= int(head) <= count:
                raise InputError(
                    f"{self.text.place(line)}: the HEAD is {reprlib.repr(head)}; "
                    f"it must be 0 or the ID of one of the sentence's {count} words"
                )
            heads.append(int(head))
        if heads.count(0) < 2:
            return heads
        self.rows.append(_JOINING_ROOT)
        return [*(head or count + 1 for head in heads), 0]

    def values_of(self, key: str, heads: list[int]) -> Iterator[str]:
        """Each node's value for a key in MISC. The root's may also be in a comment."""
        for row, head in zip(self.rows, heads, strict=True):
            own = ""
            if key in row[_MISC].lower():
                pairs = (entry.partition("=") for entry in row[_MISC].split("|"))
                own = next((value for name, _, value in pairs if name.lower() == key), "")
            yield own or (head == 0 and self.comments.get(key)) or _NONE


def parse_conll(
    texts: Sequence[Text],
    *,
    categories: bool | str | None = None,
    labels: str | None = None,
    fields: Sequence[str] | None = None,
) -> Forest:
    """A tree for each sentence, with its nodes in the order of the words."""
    sentences = [sentence for text in texts for sentence in _sentences(text)]
    if not sentences:
        raise InputError(f"{names_of(texts)} has no sentences; expected a line of ten columns for each word")
    heads = [sentence.rooted() for sentence in sentences]
    rows = [row for sentence in sentences for row in sentence.rows]
    key = str(labels or _LABEL_KEY).lower()
    if not isinstance(categories, str):
        categories = "deprel" if categories or (categories is None and key != "deprel") else None
    if fields is None:
        fields = list(dict.fromkeys(name for s in sentences for name in s.comments.get(_FIELDS_KEY, "").split()))
    fields = [fields] if isinstance(fields, str) else as_list(fields, "fields")

    def inputs(name: str) -> list[str | None]:
        if (index := _INDICES.get(str(name).lower())) is None:
            raise InputError(f"CoNLL has no column {name!r}; it has {', '.join(_COLUMNS)}")
        if index == _INDICES.get(key):
            raise InputError(f"the column {name} gives the labels, so it cannot also be an input")
        return [None if row[index] == _NONE else atoms.unescaped(row[index]) for row in rows]

    if key in _INDICES:
        written = [row[_INDICES[key]] for row in rows]
    else:
        written = list(chain.from_iterable(s.values_of(key, own) for s, own in zip(sentences, heads, strict=True)))
    if labels is not None and set(written) == {_NONE}:
        raise InputError(
            f"{names_of(texts)} has no labels in {labels!r}; name a column that is filled in, such as upos, "
            "a key of MISC, or that of a comment such as '# sentiment = good'"
        )
    return from_parents(
        heads,
        like(heads, [atoms.unescaped(row[_FORM]) or None for row in rows]),
        like(heads, atoms.read_labels(written, _NONE)),
        like(heads, [category or None for category in inputs(categories)]) if categories else None,
        {name: like(heads, inputs(name)) for name in fields},
        first=1,
        origins=[sentence.text.place(sentence.lines[0]) for sentence in sentences],
    )


def _sentences(text: Text) -> list[_Sentence]:
    """A sentence starts at the ID 1, so neither a lost blank line nor a spare one matters."""
    sentences: list[_Sentence] = []
    comments: dict[str, str] = {}
    for number, line in text.lines():
        if not (line := line.strip(" \t")):
            continue
        if line.startswith("#"):
            key, _, value = line[1:].partition("=")
            comments[key.strip().lower()] = value.strip(" \t")
            continue
        row = line.split("\t") if "\t" in line else re.split(" +", line)
        if " " in line or "" in row:
            row = [cell.strip(" ") or _NONE for cell in row]
        if not row[_ID].isdecimal() and _RANGE_OR_EMPTY_NODE.fullmatch(row[_ID]):
            continue
        if not _HEAD < len(row) <= len(_COLUMNS):
            raise InputError(
                f"{text.place(number)} has {len(row)} column{'s' * (len(row) > 1)}; "
                f"CoNLL has {len(_COLUMNS)}, separated by tabs, of which the last three may be left out"
            )
        if row[_ID] == "1":
            sentences.append(_Sentence(text, comments))
            comments = {}
        elif not sentences or row[_ID] != str(len(sentences[-1].rows) + 1):
            raise InputError(f"{text.place(number)}: the ID {reprlib.repr(row[_ID])} breaks the sequence 1, 2, 3, ...")
        sentences[-1].rows.append(row + [_NONE] * (len(_COLUMNS) - len(row)))
        sentences[-1].lines.append(number)
    return sentences


def conll_lines(forest: Forest) -> Iterator[str]:
    """Categories go into DEPREL, the root's label into a comment, and other labels into MISC."""
    listing = Listing(forest)
    labels = listing.labels(" |", _NONE)
    columns = {name: [_NONE] * forest.n_nodes for name in _COLUMNS}
    columns["form"] = [_OUTER_SPACE.sub(r"\\u{20}", word) for word in listing.words("")]
    columns["deprel"] = listing.texts(forest.categories, forest.category_names, " ", _NONE)
    heads = (listing.parents + 1).tolist()
    columns["misc"] = [
        _NONE if label == _NONE or not head else f"Label={label}" for label, head in zip(labels, heads, strict=True)
    ]
    fields = {name: field for name, field in forest.fields.items() if field.present.any()}
    for name, values in fields.items():
        if name not in _FIELD_COLUMNS or values.names is None or set(columns[name]) != {_NONE}:
            raise InputError(f"CoNLL-U has no column for the field {name!r}; write JSON Lines, which holds any tree")
        columns[name] = listing.texts(values.values, values.names, " ", _NONE)
    if "misc" in fields and any("label=" in text.lower() for text in columns["misc"]):
        raise InputError("the field 'misc' has the key Label, which would be read as a label; write JSON Lines")
    if fields:
        yield f"# {_FIELDS_KEY} = {' '.join(fields)}"
    trees = map(listing.by_tree, (list(map(list, zip(*columns.values(), strict=True))), heads, labels))
    for rows, own_heads, own_labels in zip(*trees, strict=True):
        if (label := own_labels[own_heads.index(0)]) != _NONE:
            yield f"# {_LABEL_KEY} = {label}"
        count = len(rows)
        rows[-1][_HEAD] = str(own_heads[-1])
        if rows[-1] == _JOINING_ROOT and own_heads.count(count) > 1:
            rows, own_heads = rows[:-1], [head % count for head in own_heads[:-1]]
        for number, (row, head) in enumerate(zip(rows, own_heads, strict=True), 1):
            row[_ID], row[_HEAD] = str(number), str(head)
            yield "\t".join(row)
        yield ""
