"""Dependency trees in CoNLL-U, the format of Universal Dependencies, and in its forerunner CoNLL-X."""

import re
import reprlib
from collections.abc import Iterator, Sequence

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.converters.parent_arrays import Coded, Nodes
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats import atoms
from rvnn_core.trees.formats.conll_table import COLUMNS, FORM, HEAD, ID, MISC, NONE, ConllTable
from rvnn_core.trees.formats.listing import Listing
from rvnn_core.trees.names import as_list, compact, decode
from rvnn_core.trees.textfile import Text, names_of

FIRST_ROW = re.compile(r"(1|1-[0-9]+|0\.1)((\t[^\t\n]*){5}\t|( +[^ \t\n]+){5} +)([0-9]+|_)([ \t].*)?")
_INDICES = {name: index for index, name in enumerate(COLUMNS)} | {"cpostag": 3, "postag": 4}
_FIELD_COLUMNS = ("lemma", "upos", "xpos", "feats", "deps", "misc")
_LABEL_KEY, _FIELDS_KEY = "label", "rvnn_fields"
_OUTER_SPACE = re.compile("^ | $")
_JOINING_ROOT = [NONE, atoms.NOTHING, *[NONE] * 4, "0", *[NONE] * 3]


class _Sentences:
    """The table's rows, and a last row above the roots of each sentence that has several."""

    def __init__(self, table: ConllTable) -> None:
        self.table, sizes = table, np.diff(table.offsets)
        codes, names = table.column(HEAD)
        heads = np.array([int(name) if atoms.INTEGER.fullmatch(name) else -1 for name in names], np.int64)[codes]
        words = np.repeat(sizes, sizes)
        for row in np.flatnonzero((heads < 0) | (heads > words))[:1]:
            raise InputError(
                f"{table.place(row)}: the HEAD is {reprlib.repr(names[codes[row]])}; "
                f"it must be 0 or the ID of one of the sentence's {words[row]} words"
            )
        joined = np.add.reduceat(heads == 0, table.offsets[:-1], dtype=np.int64) > 1
        self.added, self.sizes = table.offsets[1:][joined], sizes + joined
        self.heads = np.insert(np.where((heads == 0) & np.repeat(joined, sizes), words + 1, heads), self.added, 0)

    def column(self, index: int) -> Coded:
        codes, names = self.table.column(index)
        if not len(self.added):
            return codes, names
        return np.insert(codes, self.added, len(names)), (*names, _JOINING_ROOT[index])

    def values_of(self, key: str, comments: dict[int, str]) -> Coded:
        """Each node's value for a key in MISC. The root's may also be in a comment."""
        codes, values = np.zeros(len(self.heads), np.int32), [""]
        if key in self.table.text(MISC).lower():
            codes, cells = self.column(MISC)
            pairs = ((entry.partition("=") for entry in cell.split("|")) for cell in cells)
            values = [next((value for name, _, value in own if name.lower() == key), "") for own in pairs]
        roots = np.flatnonzero(self.heads == 0)
        for root, sentence in zip(
            roots.tolist(), self.sizes.cumsum().searchsorted(roots, "right").tolist(), strict=True
        ):
            if sentence in comments and not values[codes[root]]:
                codes[root] = len(values)
                values.append(comments[sentence])
        return compact(codes, [value or NONE for value in values])


def parse_conll(
    texts: Sequence[Text],
    *,
    categories: bool | str | None = None,
    labels: str | None = None,
    fields: Sequence[str] | None = None,
) -> Forest:
    """A tree for each sentence, with its nodes in the order of the words."""
    table = ConllTable(texts)
    if len(table.offsets) == 1:
        raise InputError(f"{names_of(texts)} has no sentences; expected a line of ten columns for each word")
    sentences, key = _Sentences(table), str(labels or _LABEL_KEY).lower()
    if not isinstance(categories, str):
        categories = "deprel" if categories or (categories is None and key != "deprel") else None
    comments, named_fields = table.comments(key, _FIELDS_KEY)
    if fields is None:
        fields = list(dict.fromkeys(name for names in named_fields.values() for name in names.split()))
    fields = [fields] if isinstance(fields, str) else as_list(fields, "fields")

    def inputs(name: str) -> Coded:
        if (index := _INDICES.get(str(name).lower())) is None:
            raise InputError(f"CoNLL has no column {name!r}; it has {', '.join(COLUMNS)}")
        if index == _INDICES.get(key):
            raise InputError(f"the column {name} gives the labels, so it cannot also be an input")
        codes, cells = sentences.column(index)
        return codes, [None if cell == NONE else atoms.unescaped(cell) for cell in cells]

    label_codes, written = sentences.column(_INDICES[key]) if key in _INDICES else sentences.values_of(key, comments)
    if labels is not None and set(written) == {NONE}:
        raise InputError(
            f"{names_of(texts)} has no labels in {labels!r}; name a column that is filled in, such as upos, "
            "a key of MISC, or that of a comment such as '# sentiment = good'"
        )
    word_codes, forms = sentences.column(FORM)
    kind_codes, kinds = inputs(categories) if categories else (np.full_like(word_codes, -1), ())
    nodes = Nodes(sentences.sizes, 1, table.origins())
    forest = nodes.forest(
        nodes.post_order(nodes.with_one_root(sentences.heads - 1)),
        compact(word_codes, [atoms.unescaped(form) or None for form in forms]),
        compact(label_codes, atoms.read_labels(written, NONE)),
        compact(kind_codes, [kind or None for kind in kinds]),
    )
    return forest.with_fields({name: decode(*inputs(name)) for name in fields})


def conll_lines(forest: Forest) -> Iterator[str]:
    """Categories go into DEPREL, the root's label into a comment, and other labels into MISC."""
    listing = Listing(forest)
    labels = listing.labels(" |", NONE)
    columns = {name: [NONE] * forest.n_nodes for name in COLUMNS}
    columns["form"] = [_OUTER_SPACE.sub(r"\\u{20}", word) for word in listing.words("")]
    columns["deprel"] = listing.texts(forest.categories, forest.category_names, " ", NONE)
    heads = (listing.parents + 1).tolist()
    columns["misc"] = [
        NONE if label == NONE or not head else f"Label={label}" for label, head in zip(labels, heads, strict=True)
    ]
    fields = {name: field for name, field in forest.fields.items() if field.present.any()}
    for name, values in fields.items():
        if name not in _FIELD_COLUMNS or values.names is None or set(columns[name]) != {NONE}:
            raise InputError(f"CoNLL-U has no column for the field {name!r}; write JSON Lines, which holds any tree")
        columns[name] = listing.texts(values.values, values.names, " ", NONE)
    if "misc" in fields and any("label=" in text.lower() for text in columns["misc"]):
        raise InputError("the field 'misc' has the key Label, which would be read as a label; write JSON Lines")
    if fields:
        yield f"# {_FIELDS_KEY} = {' '.join(fields)}"
    trees = map(listing.by_tree, (list(map(list, zip(*columns.values(), strict=True))), heads, labels))
    for rows, own_heads, own_labels in zip(*trees, strict=True):
        if (label := own_labels[own_heads.index(0)]) != NONE:
            yield f"# {_LABEL_KEY} = {label}"
        count = len(rows)
        rows[-1][HEAD] = str(own_heads[-1])
        if rows[-1] == _JOINING_ROOT and own_heads.count(count) > 1:
            rows, own_heads = rows[:-1], [head % count for head in own_heads[:-1]]
        for number, (row, head) in enumerate(zip(rows, own_heads, strict=True), 1):
            row[ID], row[HEAD] = str(number), str(head)
            yield "\t".join(row)
        yield ""
