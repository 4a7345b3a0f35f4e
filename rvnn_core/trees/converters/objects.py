"""Forests from Python objects. Nodes are numbered in the order of a walk: each parent, then its children."""

import ast
import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.converters.parent_arrays import from_parents
from rvnn_core.trees.fields import columns
from rvnn_core.trees.forest import Forest
from rvnn_core.trees.names import as_list, describe

Getter = str | Callable[[Any], Any]
Fields = Sequence[str] | Mapping[str, Getter] | Callable[[Any], Mapping[str, Any] | None]
_NODE_KEYS = ("word", "label", "category", "children")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TUPLES = (tuple, list)
_TOO_MANY_LONE_ROOTS = 50  # a few trees may all be leaves that lack the key; so many mean a misspelt one
_ALIKE = 0.88  # as "Plan Row" is to "Plan Rows", and "Local Hit Blocks" is not to "Local Read Blocks"


def from_objects(
    roots: Iterable[Any],
    children: Getter,
    *,
    word: Getter | None = None,
    label: Getter | None = None,
    category: Getter | None = None,
    fields: Fields | None = None,
    origins: Sequence[str | None] | None = None,
) -> Forest:
    """A tree for each root. Each option is a function of a node, or the name of its key or attribute.

    A node may lack a key, or give None, also as a child.
    `fields` is a list of names, a dict from names to such options, or a
    function that gives a node's dict. An object that occurs twice becomes two nodes.

    >>> plan = {"Node Type": "Sort", "Rows": 7, "Plans": [{"Node Type": "Scan", "Rows": 7}]}
    >>> tree = from_objects([plan], "Plans", word="Node Type", fields=["Rows"])[0]
    >>> str(tree), dict(tree.fields)
    ('(-1 Sort (-1 Scan))', {'Rows': 7.0})
    """
    below, nodes, parents = _getter(children), [], []
    for number, root in enumerate(as_list(roots, "roots")):
        found, above = _walk(root, below, (origins[number] if origins else None) or f"tree {number}")
        nodes += found
        parents.append(above)
    _check_spelling([children], nodes)
    if isinstance(children, str) and len(nodes) >= _TOO_MANY_LONE_ROOTS and not any(map(_has(children), nodes)):
        raise InputError(f"no root has a key or attribute {children!r} for its children")
    return _described(parents, nodes, word, label, category, fields, origins)


def from_nested(trees: Iterable[Any], *, heads: bool = False, origins: Sequence[str | None] | None = None) -> Forest:
    """A tree for each item. A string or a number is a leaf, and a tuple or list is a node above its members.

    With `heads`, the first member is the node's own word, as in ("+", "x", 1). A dict is a node with any of the keys
    word, label, category and children; its other keys are fields.

    >>> print(*from_nested([("not", ("very", "good")), {"label": 1, "children": ["a", "b"]}]), sep="\\n")
    (-1 (-1 not) (-1 (-1 very) (-1 good)))
    (1 (-1 a) (-1 b))
    """
    if isinstance(trees, tuple):
        raise InputError("a tuple could be one tree or several; give a list of trees, such as [tree]")
    roots = as_list(trees, "trees")
    for number in (number for number, root in enumerate(roots) if isinstance(root, list) and hasattr(root, "label")):
        raise InputError(f"item {number} is an NLTK tree, whose tags would be lost; use from_nltk")

    def children(node: Any) -> Any:
        return node[heads:] if isinstance(node, _TUPLES) else key(node, "children")

    def word(node: Any) -> Any:
        own = (node[0] if heads and node else None) if isinstance(node, _TUPLES) else key(node, "word", node)
        return str(own) if isinstance(own, int | float | np.number) else own

    def key(node: Any, name: str, otherwise: Any = None) -> Any:
        return node.get(name) if isinstance(node, Mapping) else otherwise

    def fields(node: Any) -> dict[str, Any] | None:
        return {name: node[name] for name in node if name not in _NODE_KEYS} if isinstance(node, Mapping) else None

    return from_objects(
        roots,
        children,
        word=word,
        label=lambda n: key(n, "label"),
        category=lambda n: key(n, "category"),
        fields=fields,
        origins=origins,
    )


def from_ast(nodes: Iterable[ast.AST | str], *, names: bool = True) -> Forest:
    """A tree for each node of Python's `ast`, or for each string of source code. A node's word is its type.

    With `names`, each identifier is a further leaf, and so is each constant's type. Load and Store are left out.

    >>> print(from_ast([ast.parse("x + 1", mode="eval").body])[0])
    (-1 BinOp (-1 Name (-1 x)) (-1 Add) (-1 Constant (-1 int)))
    """

    def children(node: ast.AST | str) -> list[Any]:
        if isinstance(node, str):
            return []
        if isinstance(node, ast.Constant):
            return [type(node.value).__name__] * names
        values = (value for name, value in ast.iter_fields(node) if name not in ("ctx", "type_comment"))
        members = (member for value in values for member in (value if isinstance(value, list) else [value]))
        return [m for m in members if isinstance(m, ast.AST) or (names and isinstance(m, str) and m)]

    roots = [_parsed(node, number) for number, node in enumerate(as_list(nodes, "nodes"))]
    return from_objects(roots, children, word=lambda node: node if isinstance(node, str) else type(node).__name__)


def from_nltk(trees: Iterable[Any], *, labels: bool = False) -> Forest:
    """A tree for each `nltk.Tree`. What NLTK calls labels become categories, or with `labels` the targets.

    A node above one word becomes a leaf with that word, as does a (word, tag) pair of a chunker.
    """
    if hasattr(trees, "label"):
        raise InputError("this is one NLTK tree; give a list of them, such as [tree]")
    roots = as_list(trees, "trees")
    for number in (number for number, root in enumerate(roots) if not hasattr(root, "label")):
        raise InputError(f"item {number} is {describe(roots[number])}, not an nltk.Tree")

    def word(node: Any) -> Any:
        if not hasattr(node, "label"):
            return node[0] if isinstance(node, tuple) else node
        return node[0] if len(node) == 1 and isinstance(node[0], str) else None

    def tag(node: Any) -> Any:
        own = node.label() if hasattr(node, "label") else node[1] if isinstance(node, tuple) else ""
        return (str(own) or None) if not (labels and isinstance(own, int | float)) else own

    forest = from_objects(
        roots,
        lambda node: list(node) if word(node) is None else (),
        word=word,
        label=tag if labels else None,
        category=None if labels else tag,
    )
    return _with_integer_labels(forest)


def from_spacy(sentences: Iterable[Any], *, label: Getter | None = None, fields: Fields | None = None) -> Forest:
    """A dependency tree for each parsed spaCy `Doc` or `Span`, with its nodes in the order of the tokens.

    A token's relation is its category. `label` and `fields` are as in `from_objects`: fields=["pos_", "vector"].
    If an item has several roots, as a Doc of several sentences has, an empty node joins them, and comes last.
    """
    if hasattr(sentences, "sents"):
        raise InputError("this is one Doc or Span; give a list of them, such as doc.sents or [doc]")
    tokens: list[Any] = []
    parents = []
    for number, span in enumerate(as_list(sentences, "sentences")):
        if not hasattr(span, "sents") or not len(span) or not span[0].doc.has_annotation("DEP"):
            raise InputError(f"item {number} is {describe(span)}, not a parsed spaCy Doc or Span with tokens")
        heads = [token.head.i - span[0].i for token in span]
        heads = [head if 0 <= head < len(span) and head != own else -1 for own, head in enumerate(heads)]
        joined = heads.count(-1) > 1
        parents.append([*(len(span) if head < 0 else head for head in heads), -1] if joined else heads)
        tokens += [*span, *[None] * joined]
    for name in (name for name in [label, *_named(fields).values()] if isinstance(name, str)):
        if tokens and not hasattr(tokens[0], name):
            raise InputError(f"a token has no attribute {name!r}")
    return _described(parents, tokens, "text", label, lambda token: token.dep_ or None, fields, None)


def _described(
    parents: list[list[int]],
    nodes: list[Any],
    word: Getter | None,
    label: Getter | None,
    category: Getter | None,
    fields: Fields | None,
    origins: Sequence[str | None] | None,
) -> Forest:
    """`nodes` are the objects of all trees, in the order of their `parents`. None is an empty node."""
    cuts = list(pairwise(accumulate(map(len, parents), initial=0)))

    def values(option: Getter) -> list[Any]:
        get = _getter(option)
        return [None if node is None else get(node) for node in nodes]

    def by_tree(option: Getter | None) -> list[list[Any]] | None:
        flat = None if option is None else values(option)
        return flat and [flat[start:end] for start, end in cuts]

    named = _named(fields)
    _check_spelling([word, label, category, *named.values()], nodes)
    if isinstance(word, str) and nodes and not any(map(_has(word), nodes)):
        raise InputError(f"no node has a key or attribute {word!r}")
    forest = from_parents(parents, by_tree(word), by_tree(label), by_tree(category), origins=origins)
    if not callable(fields):
        return forest.with_fields({name: values(option) for name, option in named.items()})
    dicts = values(fields)
    for node in (node for node, own in enumerate(dicts) if not isinstance(own, Mapping | None)):
        raise InputError(f"{forest.locate(forest.node_order()[node])}: fields gave {describe(dicts[node])}, not a dict")
    return forest.with_fields(columns(dicts))


def _named(fields: Fields | None) -> Mapping[str, Getter]:
    """How to get each field. A function that gives them all names none."""
    if isinstance(fields, Mapping):
        return fields
    return {} if fields is None or callable(fields) else {name: name for name in as_list(fields, "fields")}


def _getter(option: Getter) -> Callable[[Any], Any]:
    if callable(option):
        return option
    if not isinstance(option, str):
        raise InputError(f"expected a function of a node, or the name of its key or attribute, not {describe(option)}")

    def get(node: Any) -> Any:
        value = node.get(option) if isinstance(node, Mapping) else getattr(node, option, None)
        return value() if callable(value) else value

    return get


def _has(name: str) -> Callable[[Any], bool]:
    return lambda node: name in node if isinstance(node, Mapping) else hasattr(node, name)


def _check_spelling(options: list[Getter | None], nodes: list[Any]) -> None:
    """All the nodes of a call may lack a rare key. It is a slip only if they have one that is nearly the same."""
    names = [option for option in options if isinstance(option, str)]
    missing = [name for name in names if not any(map(_has(name), nodes))]
    if not missing:
        return
    keys = set().union(*(node if isinstance(node, Mapping) else getattr(node, "__dict__", ()) for node in nodes))
    others = {key.casefold(): key for key in keys.difference(names) if isinstance(key, str)}
    for name in missing:
        for near in difflib.get_close_matches(name.casefold(), others, cutoff=_ALIKE):
            if re.findall(r"\d+", near) == re.findall(r"\d+", name):
                raise InputError(
                    f"no node has a key or attribute {name!r}, but some have {others[near]!r}; "
                    "if the name is right, give a function of the node in its place"
                )


def _walk(root: Any, children: Callable[[Any], Any], place: str) -> tuple[list[Any], list[int]]:
    """The nodes, each before its children, and their parents."""
    nodes, parents, path, on_path = [], [], [], {}  # type: ignore[var-annotated]
    waiting = [(root, -1)]
    while waiting:
        node, parent = waiting.pop()
        while path and path[-1] != parent:
            del on_path[id(nodes[path.pop()])]
        if id(node) in on_path:
            raise InputError(f"{place}: node {on_path[id(node)]}, {describe(node)}, is its own ancestor: a cycle")
        number = len(nodes)
        nodes.append(node)
        parents.append(parent)
        if (below := children(node)) is not None:
            if type(below) not in _TUPLES:
                below = as_list(below, f"{place}: the children of node {number}")
            if below:
                path.append(number)
                on_path[id(node)] = number
                waiting += [(child, number) for child in reversed(below) if child is not None]
                if number + len(waiting) >= shape.MAX_TREE_NODES:
                    raise InputError(f"{place} has over {shape.MAX_TREE_NODES:,} nodes, the most that a tree may have")
    return nodes, parents


def _parsed(node: Any, number: int) -> ast.AST:
    if not isinstance(node, ast.AST | str):
        raise InputError(f"item {number} is {describe(node)}, not a node of Python's ast or a string of code")
    try:
        return ast.parse(node) if isinstance(node, str) else node
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"item {number} cannot be parsed as Python: {error}") from None


def _with_integer_labels(forest: Forest) -> Forest:
    """NLTK keeps SST's labels as text."""
    names = forest.label_names
    if not names or not all(isinstance(n, str) and _INTEGER.fullmatch(n) for n in names):
        return forest
    return forest._replaced(label_names=tuple(map(int, names)))
