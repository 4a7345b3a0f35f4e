"""Many trees as a few flat, read-only arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.display import Displayed
from rvnn_core.trees.fields import NO_FIELDS, Field, joined, placed
from rvnn_core.trees.integers import INT32, INT64, Selection, checked_integers, frozen, selected_trees
from rvnn_core.trees.names import Label, Lexicon, as_label, as_list, as_word, compact, describe, distinct, encode, merge
from rvnn_core.trees.tree import Tree, how_to_convert


class Forest(Displayed):
    """An immutable sequence of trees, with all their nodes in post-order: children left to right, then the parent.

    >>> forest = Forest([Tree.parse("(3 (2 a) (3 b))"), Tree.parse("(2 a)")])
    >>> forest.offsets.tolist(), forest.arity.tolist(), forest.tokens.tolist()
    ([0, 3, 4], [0, 0, 2, 0], [0, 1, -1, 0])

    Attributes:
        offsets: int64 (trees + 1,). Tree t is the nodes ``offsets[t]:offsets[t + 1]``.
        arity: int32 (nodes,). The number of children, which alone defines the shape.
        tokens: int32 (nodes,). An index into ``lexicon.words``, or -1 for no word.
        labels: int32 (nodes,). An index into ``label_names``, or -1 for no label.
        categories: int32 (nodes,). An index into ``category_names``, or -1 for none. A category, such as NP, is
            an input that a model may read. A label is a target, which it may not.
        lexicon, label_names, category_names: Shared with slices and selections, so they may hold unused entries.
        fields: A `Field` for each name: further inputs on any node.
        numbering: int32 (nodes,), or None. Each node's place in the order in which the caller gave its tree.
    """

    offsets: np.ndarray
    arity: np.ndarray
    tokens: np.ndarray
    lexicon: Lexicon
    labels: np.ndarray
    label_names: tuple[Label, ...]
    categories: np.ndarray
    category_names: tuple[str, ...]
    fields: Mapping[str, Field] = NO_FIELDS
    numbering: np.ndarray | None = None
    _origins: np.ndarray  # Per tree: "file, line N" or None.
    known_binary = False  # True only if every inner node has two children and no word. It spares models a check.

    def __new__(cls, trees: Iterable[Tree] = ()) -> "Forest":
        return as_forest(trees)

    @staticmethod
    def from_arrays(
        offsets: ArrayLike,
        arity: ArrayLike,
        tokens: ArrayLike,
        words: Lexicon | Iterable[str],
        labels: ArrayLike | None = None,
        label_names: Iterable[Label] = (),
        origins: Iterable[str | None] | None = None,
        categories: ArrayLike | None = None,
        category_names: Iterable[str] = (),
        fields: Mapping[str, Any] | None = None,
        numbering: ArrayLike | None = None,
    ) -> "Forest":
        """Copies and validates arrays laid out as the attributes are. `origins` says where each tree came from.

        `fields` has for each name a `Field`, an array with a row for each node, or a list with None for no value.
        """
        lexicon = words if isinstance(words, Lexicon) else Lexicon(words)
        names = distinct([as_label(name) for name in as_list(label_names, "label_names")], "label_names")
        kinds = distinct(
            [as_word(name, "category") for name in as_list(category_names, "category_names")], "category_names"
        )
        arity = checked_integers(arity, "arity", 0, shape.MAX_NODES)
        shape.check_size(len(arity))
        offsets = checked_integers(offsets, "offsets", 0, len(arity), INT64)
        tokens = checked_integers(tokens, "tokens", -1, len(lexicon.words) - 1)
        none = frozen(np.full(len(arity), -1, np.int32))
        labels = none if labels is None else checked_integers(labels, "labels", -1, len(names) - 1)
        categories = none if categories is None else checked_integers(categories, "categories", -1, len(kinds) - 1)
        for what, codes in (("tokens", tokens), ("labels", labels), ("categories", categories)):
            if len(codes) != len(arity):
                raise InputError(f"arity and {what} need one entry per node, but have {len(arity)} and {len(codes)}")
        shape.check_shape(offsets, arity)
        n_trees = len(offsets) - 1
        places = [None] * n_trees if origins is None else as_list(origins, "origins")
        if len(places) != n_trees:
            raise InputError(f"there are {len(places)} origins for {n_trees} trees; give one per tree")
        forest = unchecked_forest(
            offsets, arity, tokens, lexicon, labels, names, categories, kinds, np.fromiter(places, object, n_trees)
        )
        vars(forest)["known_binary"] = bool(((arity == 0) | ((arity == 2) & (tokens < 0))).all())
        if numbering is not None:
            vars(forest)["numbering"] = checked_integers(numbering, "numbering", 0, len(arity))
            shape.check_numbering(offsets, vars(forest)["numbering"])
        return forest._with_columns(fields, None) if fields else forest

    @staticmethod
    def concatenate(forests: Iterable["Forest"]) -> "Forest":
        """The trees of these forests, in order. It is fastest if they share a lexicon."""
        parts = [as_forest(forest) for forest in forests]
        sizes = [np.diff(part.offsets) for part in parts]
        return _join(parts, np.concatenate(sizes) if parts else [])

    @property
    def n_nodes(self) -> int:
        return len(self.arity)

    @property
    def roots(self) -> np.ndarray:
        """The node index of each tree's root."""
        return self.offsets[1:] - 1

    @property
    def origins(self) -> list[str | None]:
        """Where each tree came from, as in "train.txt, line 4", or None."""
        return self._origins.tolist()

    def node_order(self) -> np.ndarray:
        """The node indices in the caller's order, tree by tree. Without a `numbering` that is post-order."""
        order = np.arange(self.n_nodes)
        if self.numbering is not None:
            order[self.numbering + shape.tree_starts(self.offsets)] = np.arange(self.n_nodes)
        return order

    def parents(self) -> np.ndarray:
        """The node index of each node's parent, or -1 for a root."""
        return shape.parents(self.arity)

    def spans(self) -> np.ndarray:
        """(nodes, 2): each node covers ``tree.words[start:end]`` of its tree."""
        return shape.spans(self.offsets, self.arity, self.tokens >= 0)

    def locate(self, node: int) -> str:
        """Names a node for a message, as in "tree 3, node 7 (train.txt, line 4)". Only lines count from 1."""
        if not 0 <= node < self.n_nodes:
            raise IndexError(f"node {node} is out of range for a forest of {self.n_nodes} nodes")
        tree = np.searchsorted(self.offsets, node, side="right") - 1
        origin = self._origins[tree]
        number = node - self.offsets[tree] if self.numbering is None else self.numbering[node]
        return f"tree {tree}, node {number}" + (f" ({origin})" if origin else "")

    def shapes(self, tree_indices: Selection) -> tuple["Forest", np.ndarray]:
        """Those trees with no words, labels or categories, which is all that `fold` needs; and their nodes here."""
        trees = selected_trees(tree_indices, len(self))
        starts, sizes = self._extents(trees)
        nodes, offsets = shape.ranges(starts, sizes), frozen(shape.offsets_of(sizes), INT64)
        none = np.frombuffer(np.int32(-1).tobytes() * len(nodes), INT32)
        arity = frozen(self.arity.take(nodes))
        return unchecked_forest(offsets, arity, none, self.lexicon, none, (), none, (), self._origins[trees]), nodes

    def with_fields(self, fields: Mapping[str, Any], at: str = "nodes") -> "Forest":
        """The same trees with these fields too. Each has a value for every node, in the caller's order.

        With `at="words"` it has one for every word, in that order too (for brackets, that of `Tree.words`); with
        "roots", for every tree. A `Field` for all nodes is in post-order, as those in `fields` are.
        """
        return self._with_columns(fields, self._places(at), at)

    def with_labels(self, labels: Iterable[Any], at: str = "nodes") -> "Forest":
        """The same trees with these labels and no others, placed as in `with_fields`. None is no label."""
        values, nodes = as_list(labels, "labels"), self._places(at)
        if len(values) != len(nodes):
            raise InputError(f"there are {len(values)} labels for {len(nodes)} {at}")
        return self._with_labels(values, nodes, "labels")

    def with_root_labels(self, y: Iterable[Any]) -> "Forest":
        """The same trees with the labels `y` on their roots, and no other labels."""
        values = as_list(y, "y")
        if len(values) != len(self):
            raise InputError(f"y has {len(values)} labels for {len(self)} trees; give one label per tree")
        for index in (index for index, value in enumerate(values) if value is None):
            raise InputError(f"y[{index}]: a label must be a string or a finite number, not None")
        return self._with_labels(values, self.roots, "y")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Tree]:
        return (Tree._of(self._view(index, index + 1)) for index in range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer) -> Tree: ...
    @overload
    def __getitem__(self, key: Selection) -> "Forest": ...
    def __getitem__(self, key: int | np.integer | Selection) -> "Tree | Forest":
        if isinstance(key, slice):
            start, stop, step = key.indices(len(self._origins))
            if step == 1:
                return self._view(start, stop if stop > start else start)
        elif isinstance(key, int | np.integer):
            n_trees = len(self._origins)
            if not -n_trees <= key < n_trees:
                raise IndexError(f"tree {key} is out of range for a forest of {n_trees} trees")
            index = int(key) % n_trees
            return Tree._of(self._view(index, index + 1))
        trees = selected_trees(key, len(self))
        return self._gathered(*self._extents(trees), trees)[0]

    def __eq__(self, other: object) -> bool:
        return self.content() == other.content() if isinstance(other, Forest) else NotImplemented

    def __repr__(self) -> str:
        return f"<Forest of {len(self):,} tree{'s' * (len(self) != 1)}, {self.n_nodes:,} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        tokens, words = compact(self.tokens, self.lexicon.words)
        labels, names = compact(self.labels, self.label_names)
        categories = compact(self.categories, self.category_names)
        arrays = self.offsets, self.arity, tokens, words, labels, names, self.origins, *categories
        return Forest.from_arrays, (*arrays, dict(self.fields), self.numbering)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Forest is immutable, so {name} cannot change; build one with Forest.from_arrays")

    __delattr__ = __setattr__

    def content(self) -> tuple[Any, ...]:
        """A hashable value that is equal for equal trees, whichever lexicon they use."""
        tokens, words = compact(self.tokens, self.lexicon.words)
        labels, names = compact(self.labels, self.label_names)
        categories, kinds = compact(self.categories, self.category_names)
        fields = sorted((name, field.content()) for name, field in self.fields.items() if field.present.any())
        arrays = self.arity, tokens, labels, categories
        return *(array.tobytes() for array in arrays), words, names, kinds, *fields

    def _places(self, at: str) -> np.ndarray:
        """The nodes in the caller's order. Without a `numbering`, words are in that of `Tree.words`."""
        if at == "words":
            if self.numbering is None:
                return shape.in_reading_order(self.arity, self.tokens >= 0)
            order = self.node_order()
            return order[self.tokens[order] >= 0]
        if at not in ("nodes", "roots"):
            raise InputError(f'at must be "nodes", "words" or "roots", not {at!r}')
        return self.node_order() if at == "nodes" else self.roots

    def _replaced(self, **attributes: Any) -> "Forest":
        forest = object.__new__(Forest)
        vars(forest).update(vars(self), **attributes)
        return forest

    def _with_labels(self, values: list[Any], nodes: np.ndarray, what: str) -> "Forest":
        for index, value in enumerate(values):
            try:
                values[index] = None if value is None else as_label(value)
            except InputError as error:
                raise InputError(f"{what}[{index}]: {error}") from None
        labels = np.full(self.n_nodes, -1, np.int32)
        labels[nodes], names = encode(values)
        return self._replaced(labels=frozen(labels), label_names=names)

    def _with_columns(self, given: Mapping[str, Any], nodes: np.ndarray | None, each: str = "nodes") -> "Forest":
        added = placed(given, nodes, self.n_nodes, each, self.locate)
        return self._replaced(fields=MappingProxyType({**self.fields, **added}))

    def _view(self, start: int, stop: int) -> "Forest":
        offsets = self.offsets[start : stop + 1]
        nodes = slice(offsets.item(0), offsets.item(-1))
        if start:
            offsets = frozen(offsets - offsets[0, ...], INT64)  # NumPy subtracts a 0-d array faster than an int.
        view = unchecked_forest(
            offsets,
            self.arity[nodes],
            self.tokens[nodes],
            self.lexicon,
            self.labels[nodes],
            self.label_names,
            self.categories[nodes],
            self.category_names,
            self._origins[start:stop],
        )
        view.__dict__["known_binary"] = self.known_binary
        if self.fields:
            view.__dict__["fields"] = self._fields_of(nodes)
        if self.numbering is not None:
            view.__dict__["numbering"] = self.numbering[nodes]
        return view

    def _fields_of(self, nodes: slice | np.ndarray) -> Mapping[str, Field]:
        return MappingProxyType({name: field[nodes] for name, field in self.fields.items()})

    def _gathered(self, starts: np.ndarray, sizes: np.ndarray, trees: np.ndarray) -> tuple["Forest", np.ndarray]:
        """These runs of nodes as a forest, and the nodes. Each run must be a whole subtree of its entry in `trees`."""
        nodes, offsets = shape.ranges(starts, sizes), shape.offsets_of(sizes)
        arrays = {name: frozen(getattr(self, name).take(nodes)) for name in ("arity", "tokens", "labels", "categories")}
        if self.numbering is not None:
            arrays["numbering"] = frozen(shape.ranks(offsets, self.numbering.take(nodes)))
        rest = {"offsets": frozen(offsets, INT64), "fields": self._fields_of(nodes), "_origins": self._origins[trees]}
        return self._replaced(**arrays, **rest), nodes

    def _extents(self, trees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first node and the size of each of these trees."""
        starts = self.offsets[:-1][trees]
        sizes = self.offsets[1:][trees] - starts
        shape.check_size(sizes.sum())
        return starts, sizes


Trees = Forest | Tree | Iterable[Tree]


def as_forest(trees: Trees) -> Forest:
    """Whatever a user may pass as trees, as a Forest."""
    if isinstance(trees, Forest):
        return trees
    if isinstance(trees, Tree):
        return trees._forest()
    if type(trees) is not list:
        if isinstance(trees, str | bytes | os.PathLike):
            raise InputError(f"expected trees, not {describe(trees)}; {how_to_convert(trees)}")
        trees = as_list(trees, "trees")
    parts: list[Forest] = []
    for tree in trees:
        if not isinstance(tree, Tree):
            raise InputError(f"item {len(parts)} is {describe(tree)}, not a Tree; {how_to_convert(tree)}")
        parts.append(as_forest(tree))
    return parts[0] if len(parts) == 1 else _join(parts, [len(part.arity) for part in parts])


def nonempty_forest(trees: Trees) -> Forest:
    forest = as_forest(trees)
    if not len(forest):
        raise InputError("there are no trees")
    return forest


def _join(parts: list[Forest], sizes: ArrayLike) -> Forest:
    """`sizes` has the number of nodes of each tree."""
    if not parts:
        return Forest.from_arrays([0], [], [], ())
    offsets = shape.offsets_of(np.asarray(sizes))
    shape.check_size(offsets[-1])
    tokens, words = merge([part.tokens for part in parts], [part.lexicon.words for part in parts])
    labels, names = merge([part.labels for part in parts], [part.label_names for part in parts])
    categories, kinds = merge([part.categories for part in parts], [part.category_names for part in parts])
    forest = unchecked_forest(
        frozen(offsets, INT64),
        frozen(np.concatenate([part.arity for part in parts])),
        frozen(tokens),
        parts[0].lexicon if words is parts[0].lexicon.words else Lexicon(words),
        frozen(labels),
        names,
        frozen(categories),
        kinds,
        np.concatenate([part._origins for part in parts]),
    )
    vars(forest)["known_binary"] = all(part.known_binary for part in parts)
    if any(part.fields for part in parts):
        columns = joined([part.fields for part in parts], (part.n_nodes for part in parts))
        vars(forest)["fields"] = MappingProxyType(columns)
    if any(part.numbering is not None for part in parts):
        numbers = [part.node_order() if part.numbering is None else part.numbering for part in parts]
        vars(forest)["numbering"] = frozen(shape.ranks(offsets, np.concatenate(numbers)))
    return forest


def unchecked_forest(
    offsets: np.ndarray,
    arity: np.ndarray,
    tokens: np.ndarray,
    lexicon: Lexicon,
    labels: np.ndarray,
    label_names: tuple[Label, ...],
    categories: np.ndarray,
    category_names: tuple[str, ...],
    origins: np.ndarray,
) -> Forest:
    """A forest of arrays that are already valid and frozen."""
    forest = object.__new__(Forest)
    fields = forest.__dict__
    fields["offsets"] = offsets
    fields["arity"] = arity
    fields["tokens"] = tokens
    fields["lexicon"] = lexicon
    fields["labels"] = labels
    fields["label_names"] = label_names
    fields["categories"] = categories
    fields["category_names"] = category_names
    fields["_origins"] = origins
    return forest
