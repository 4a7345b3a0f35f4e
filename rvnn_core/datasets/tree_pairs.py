"""Files of trees and their translations: plain text, and the JSON of the CoffeeScript and For2Lam sets."""

import json
import re
from typing import Any

from ..errors import InputError
from ..trees import Forest, TreePairs
from ..trees.converters.objects import from_objects
from ..trees.formats.expressions import parse_expressions
from ..trees.names import describe
from ..trees.textfile import FilePath, Text, read_text
from .word_pairs import SIDES, source_and_target

_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*")')
_QUOTED_TREE = re.compile(r'"\(.*\)"')


def read_tree_pairs(path: FilePath, encoding: str = "utf-8-sig") -> TreePairs:
    """Read a source and a target from each line, such as `(+ a b)`, a tab, and `(add a b)`.

    Or read a JSON array of objects with `source_ast` and `target_ast`, whose nodes have `root` and `children`.
    """
    (sources, targets), origins = _read(read_text(path, encoding), 2)
    return TreePairs(sources, targets, origins=origins)


def read_source_trees(path: FilePath, encoding: str = "utf-8-sig") -> Forest:
    """The sources of a file of tree pairs, which need not have targets; or For2Lam's `{tag, contents}` trees."""
    return _read(read_text(path, encoding), 1)[0][0]


def _read(text: Text, sides: int) -> tuple[list[Forest], list[str]]:
    forests, origins = (_from_json if _JSON.match(text.content) else _from_lines)(text, SIDES[:sides])
    if not origins:
        raise InputError(f"{text.name} has no trees")
    return forests, origins


def _from_lines(text: Text, sides: tuple[str, ...]) -> tuple[list[Forest], list[str]]:
    columns, origins = source_and_target(text, len(sides))
    for column in columns:
        for origin in (origin for origin, field in zip(origins, column, strict=True) if _QUOTED_TREE.fullmatch(field)):
            raise InputError(f"{origin}: a whole tree is in quotation marks; save the file without them")
    return [parse_expressions(column, origins) for column in columns], origins


def _from_json(text: Text, sides: tuple[str, ...]) -> tuple[list[Forest], list[str]]:
    try:
        records = json.loads(text.content)
    except json.JSONDecodeError as error:
        raise InputError(f"{text.place(error.lineno)}: this is not one JSON array ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError(f"{text.name} nests too deeply, or has too long a number, for JSON; use plain text") from None
    records = records if isinstance(records, list) else [records]
    origins = [f"{text.name}, record {number}" for number in range(1, len(records) + 1)]
    forests = []
    for side in sides:
        roots = [_root(record, side, origin) for record, origin in zip(records, origins, strict=True)]
        forests.append(from_objects(roots, _children, word=lambda node: node[0], origins=origins))
    return forests, origins


_Node = tuple[str, list[Any], str]  # its word, its children as they are in the file, and its record


def _root(record: Any, side: str, origin: str) -> _Node:
    if isinstance(record, dict) and f"{side}_ast" in record:
        return _node(record[f"{side}_ast"], origin)
    if isinstance(record, dict) and "tag" in record and side == "source":
        return _node(record, origin)
    raise InputError(f"{origin} has no {side}_ast")


def _children(node: _Node) -> list[_Node]:
    return [_node(child, node[2]) for child in node[1]]


def _node(value: Any, origin: str) -> _Node:
    word: Any = value
    children: Any = []
    if isinstance(value, dict) and value.get("tag") in ("Var", "Const"):  # these only wrap a name or a number
        word = value.get("contents")
    elif isinstance(value, dict):
        word, children = (value.get(key) for key in (("tag", "contents") if "tag" in value else ("root", "children")))
    if not isinstance(word, str | int | float) or word == "" or not isinstance(children, list | None):
        raise InputError(f"{origin}: a node needs a word under root and a list under children, not {describe(value)}")
    return str(word), children or [], origin
