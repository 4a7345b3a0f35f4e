"""JSON Lines, the format that holds any tree: one JSON value a line, with lists of the nodes or with nested nodes."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees.converters.objects import from_nested
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.fields import names_in
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.formats.brackets import parse_brackets
from rvnn_core.trees.formats.listing import Listing
from rvnn_core.trees.names import as_label, decode, describe
from rvnn_core.trees.reshape import renumbered
from rvnn_core.trees.textfile import Text, names_of

_PER_NODE = ("words", "labels", "categories")
_FORMS = {"parents": "has parents", "heads": "has heads", "tree": "has a tree", None: "is a node"}
_DATA = re.compile(r"\s*+(?!#|//|$)")  # neither blank nor a comment


def parse_json_lines(texts: Sequence[Text], *, categories: bool | None = None) -> Forest:
    """A tree for each line. The first line decides the form of all. `categories` is for trees that are bracketed."""
    lines = [(text, number, line) for text in texts for number, line in text.lines() if _DATA.match(line)]
    if not lines:
        raise InputError(f"{names_of(texts)} is empty; expected a JSON object on each line")
    origins = [text.place(number) for text, number, _ in lines]
    records = [_record(line, origin) for (_, _, line), origin in zip(lines, origins, strict=True)]
    form = _form(records[0])
    for record, origin in zip(records, origins, strict=True):
        if _form(record) != form:
            raise InputError(f"{origin} {_FORMS[_form(record)]}, but {origins[0]} {_FORMS[form]}; use one form")
    if form is None:
        return _nested(records, origins)
    if form != "tree":
        forest = _listed(records, form, origins)
    elif all(isinstance(record["tree"], str) for record in records):
        forest = _bracketed([record["tree"] for record in records], origins, categories)
    else:
        forest = _nested([record["tree"] for record in records], origins)
    return _with_root_labels(forest, [record.get("label") for record in records], origins)


def _record(line: str, place: str) -> Any:
    if line.strip() == "[":
        raise InputError(f"{place} starts a JSON array; put each tree on a line, or use json.load and from_nested")
    try:
        record = json.loads(line)
    except RecursionError:
        raise InputError(f"{place} is nested too deeply for JSON; list the nodes' parents instead") from None
    except ValueError as error:
        cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{place} is not JSON ({cause}); each line must hold one whole tree") from None
    if not isinstance(record, dict | list):
        raise InputError(f"{place} holds {describe(record)}; a tree is an object or an array")
    return record


def _form(record: Any) -> str | None:
    return next((key for key in _FORMS if key in record), None) if isinstance(record, dict) else None


def _nested(roots: list[Any], origins: list[str]) -> Forest:
    for root, origin in zip(roots, origins, strict=True):
        if isinstance(root, str):
            raise InputError(f"{origin} has a bracketed tree, and other lines have nested ones; use one form")
        if not isinstance(root, dict | list):
            raise InputError(f"{origin}: the tree is {describe(root)}, not a string, an object or an array")
    if all(isinstance(root, dict) and not root.keys() & {"word", "children"} for root in roots):
        raise InputError(
            f"{origins[0]} has none of the keys parents, heads, tree, children and word, nor has any other line; "
            "for objects with other keys, use json.loads and from_objects"
        )
    return from_nested(roots, origins=origins)


def _bracketed(trees: list[str], origins: list[str], categories: bool | None) -> Forest:
    texts = [_Cell(origin, tree) for origin, tree in zip(origins, trees, strict=True)]
    forest = parse_brackets(texts, categories=categories)
    if (found := forest.origins) != origins:
        odd = next((pair for pair in zip(origins, found, strict=False) if pair[0] != pair[1]), (origins[-1], found[-1]))
        place = odd[1] if found.count(odd[1]) > 1 else odd[0]
        raise InputError(f"{place} has {found.count(place)} bracketed trees; each line must hold one")
    return forest


class _Cell(Text):
    """A string inside one line of a file."""

    def place(self, line: int) -> str:
        return str(self.name)


def _listed(records: list[dict[str, Any]], key: str, origins: list[str]) -> Forest:
    for record, origin in zip(records, origins, strict=True):
        _check_lists(record, key, origin)
    parents, fields = [record[key] for record in records], [record.get("fields") or {} for record in records]

    def column(holders: list[dict[str, Any]], name: str) -> list[list[Any]]:
        found = (holder.get(name) for holder in holders)
        return [[None] * len(own) if values is None else values for values, own in zip(found, parents, strict=True)]

    words, labels, categories = (column(records, name) for name in _PER_NODE)
    columns = {name: column(fields, name) for name in names_in(fields)}
    forest = from_parents(parents, words, labels, categories, columns, first=int(key == "heads"), origins=origins)
    if not any(record.get("numbering") for record in records):
        return forest
    numbers = [number for record in records for number in record.get("numbering") or range(len(record[key]))]
    return renumbered(forest, numbers)


def _check_lists(record: dict[str, Any], key: str, place: str) -> None:
    known, fields = (key, *_PER_NODE, "numbering"), record.get("fields") or {}
    if not isinstance(fields, dict) or "" in fields:
        raise InputError(f"{place}: fields must be an object with a list for each name, not {describe(fields)}")
    for name, value in [*((name, record.get(name)) for name in known), *fields.items()]:
        if not isinstance(value, list) and (value is not None or name == key):
            raise InputError(f"{place}: {name} must be a list with an entry for each node, not {describe(value)}")
    for name in (name for name, value in record.items() if isinstance(value, list) and name not in (*known, "label")):
        raise InputError(f"{place}: the list {name!r} is none of {', '.join(known)}; rename it or put it under fields")
    numbers = record.get("numbering")
    if numbers and (set(map(type, numbers)) != {int} or sorted(numbers) != list(range(len(record[key])))):
        raise InputError(f"{place}: numbering must give the nodes the numbers from 0 up, each once")


def _with_root_labels(forest: Forest, given: list[Any], origins: list[str]) -> Forest:
    if given.count(None) == len(given):
        return forest
    labels = decode(forest.labels, forest.label_names)
    for root, label, origin in zip(forest.roots.tolist(), given, origins, strict=True):
        try:
            labels[root] = labels[root] if label is None else as_label(label)
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
    return forest.with_labels([labels[node] for node in forest.node_order().tolist()])


def json_lines(forest: Forest) -> Iterator[str]:
    listing = Listing(forest)
    lists = {
        "parents": listing.parents.tolist(),
        "words": listing.values(forest.tokens, forest.lexicon.words),
        "labels": listing.values(forest.labels, forest.label_names),
        "categories": listing.values(forest.categories, forest.category_names),
    }
    if forest.numbering is not None and (listing.order != forest.node_order()).any():
        lists["numbering"] = forest.numbering[listing.order].tolist()
    for tree, nodes in enumerate(listing.by_tree(listing.order)):
        own = slice(*forest.offsets[tree : tree + 2].tolist())
        record: dict[str, Any] = _filled({name: values[own] for name, values in lists.items()})
        if fields := _filled({name: field[nodes].tolist() for name, field in forest.fields.items()}):
            record["fields"] = fields
        yield json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=np.ndarray.tolist)


def _filled(lists: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: values for name, values in lists.items() if any(value is not None for value in values)}
