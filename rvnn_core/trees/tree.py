"""One tree, to build by hand or to look at."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.display import Displayed
from rvnn_core.trees.fields import NO_FIELDS, Value, columns, node_fields
from rvnn_core.trees.names import Label, as_label, as_list, as_word, decode, describe, encode

if TYPE_CHECKING:
    from rvnn_core.trees.forest import Forest

_REPR_LENGTH = 200
_CONVERTERS = {"nltk": "from_nltk", "spacy": "from_spacy", "ast": "from_ast"}
_ANY_CONVERTER = "convert objects with from_objects, from_nested or from_parents, or use read_trees(path) for a file"


class Tree(Displayed):
    """An immutable node with any number of children, and optionally a label, a word, a category and fields.

    >>> tree = Tree(3, children=[Tree(2, "a"), Tree(3, "b")])
    >>> str(tree), tree.words, tree == Tree.parse("(3 (2 a) (3 b))")
    ('(3 (2 a) (3 b))', ('a', 'b'), True)
    """

    # A tree starts either as linked nodes (`_children`) or as a forest of one tree (`_flat`), and makes the
    # other form once, when first needed. So neither building upwards nor walking downwards copies subtrees.
    __slots__ = ("_category", "_children", "_fields", "_flat", "_label", "_n_nodes", "_word")

    def __init__(
        self,
        label: Label | None = None,
        word: str | None = None,
        children: Iterable["Tree"] = (),
        category: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        self._label = None if label is None else as_label(label)
        self._word = None if word is None else as_word(word)
        self._category = None if category is None else as_word(category, "category")
        self._fields: Mapping[str, Value] | None = NO_FIELDS if fields is None else node_fields(fields)
        self._children: tuple[Tree, ...] | None = tuple(as_list(children, "children"))
        self._flat: Forest | None = None
        self._n_nodes = 1
        for child in self._children:
            if not isinstance(child, Tree):
                raise InputError(f"a child must be a Tree, not {describe(child)}; a leaf is Tree(label, word)")
            self._n_nodes += child._n_nodes
        shape.check_size(self._n_nodes)

    @staticmethod
    def parse(text: str, **options: Any) -> "Tree":
        """Reads exactly one bracketed tree, by the rules and options of `read_trees`."""
        from rvnn_core.trees.formats.brackets import parse_trees  # The reader itself builds on this module.

        forest = parse_trees(text, **options)
        if len(forest) != 1:
            raise InputError(f"the text holds {len(forest)} trees; use parse_trees(text) to read several")
        return forest[0]

    @property
    def label(self) -> Label | None:
        return self._label

    @property
    def word(self) -> str | None:
        """The word on this node itself."""
        return self._word

    @property
    def category(self) -> str | None:
        """What kind of node this is, such as NP. Unlike the label, it is an input."""
        return self._category

    @property
    def fields(self) -> Mapping[str, Value]:
        """This node's further inputs by name: text, numbers and vectors."""
        if self._fields is None:
            fields = self._forest().fields
            self._fields = node_fields({name: field[-1:].tolist()[0] for name, field in fields.items()})
        return self._fields

    @property
    def n_nodes(self) -> int:
        return self._n_nodes

    @property
    def children(self) -> tuple["Tree", ...]:
        if self._children is None:
            self._children = _linked(self._forest()).children
        return self._children

    @property
    def words(self) -> tuple[str, ...]:
        """All words from left to right. The word of an inner node comes before those of its children."""
        flat = self._forest()
        tokens = flat.tokens[shape.in_reading_order(flat.arity, flat.tokens >= 0)]
        return tuple(flat.lexicon.words[token] for token in tokens.tolist())

    def __str__(self) -> str:
        from rvnn_core.trees.formats.brackets import format_tree

        return format_tree(self._forest())

    def __repr__(self) -> str:
        text = str(self)
        if len(text) <= _REPR_LENGTH and not self._forest().fields:
            return f"Tree.parse({text!r}{', categories=True' if self._forest().categories.max() >= 0 else ''})"
        return f"<Tree of {self._n_nodes:,} nodes: {text[:_REPR_LENGTH]!r}{'...' * (len(text) > _REPR_LENGTH)}>"

    def __eq__(self, other: object) -> bool:
        return self._forest() == other._forest() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._forest().content())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree._of, (self._forest(),)

    @staticmethod
    def _of(flat: "Forest") -> "Tree":
        """The tree of a forest that has one."""
        tree = object.__new__(Tree)
        label, token, category = flat.labels.item(-1), flat.tokens.item(-1), flat.categories.item(-1)
        tree._label = flat.label_names[label] if label >= 0 else None
        tree._word = flat.lexicon.words[token] if token >= 0 else None
        tree._category = flat.category_names[category] if category >= 0 else None
        tree._children = tree._fields = None
        tree._flat = flat
        tree._n_nodes = len(flat.arity)
        return tree

    def _forest(self) -> "Forest":
        if self._flat is None:
            self._flat = _flattened(self)
        return self._flat


def how_to_convert(value: object) -> str:
    """Advice for one who passed this in place of a Tree."""
    if isinstance(value, str | bytes | os.PathLike):
        return "use read_trees(path) for a file, or parse_trees(text) or Tree.parse(text) for bracketed text"
    package = type(value).__module__.partition(".")[0]
    return f"convert {package}'s objects with {_CONVERTERS[package]}" if package in _CONVERTERS else _ANY_CONVERTER


def _linked(flat: "Forest") -> Tree:
    labels, words = decode(flat.labels, flat.label_names), decode(flat.tokens, flat.lexicon.words)
    categories = decode(flat.categories, flat.category_names)
    values = [field.tolist() for field in flat.fields.values()]
    stack: list[Tree] = []
    for label, word, category, arity, *own in zip(labels, words, categories, flat.arity.tolist(), *values, strict=True):
        fields = dict(zip(flat.fields, own, strict=True)) if own else None
        first_child = len(stack) - arity
        stack[first_child:] = [Tree(label, word, stack[first_child:], category, fields)]
    return stack[0]


def _flattened(root: Tree) -> "Forest":
    from rvnn_core.trees.forest import Forest  # A forest hands out trees, so it imports this module.

    nodes, pending = [], [root]
    while pending:
        nodes.append(pending.pop())
        pending.extend(nodes[-1].children)
    nodes.reverse()  # Parent first and right to left is post-order backwards.
    arity = np.array([len(node.children) for node in nodes])
    tokens, words = encode([node.word for node in nodes])
    labels, label_names = encode([node.label for node in nodes])
    categories = encode([node.category for node in nodes])
    fields = columns([node.fields for node in nodes])
    return Forest.from_arrays([0, len(nodes)], arity, tokens, words, labels, label_names, None, *categories, fields)
