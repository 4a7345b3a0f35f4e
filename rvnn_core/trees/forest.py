"""Many trees as a few flat, read-only arrays."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

from rvnn_core.errors import InputError
from rvnn_core.trees import shape
from rvnn_core.trees.names import Label, Lexicon, as_label, as_list, as_word, compact, describe, distinct, encode, merge
from rvnn_core.trees.tree import Tree

Selection = slice | Sequence[int] | np.ndarray
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
_HOW_TO_GET_TREES = "use read_trees(path) for a file, or parse_trees(text) or Tree.parse(text) for bracketed text"


class Forest:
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
    """

    offsets: np.ndarray
    arity: np.ndarray
    tokens: np.ndarray
    lexicon: Lexicon
    labels: np.ndarray
    label_names: tuple[Label, ...]
    categories: np.ndarray
    category_names: tuple[str, ...]
    _origins: np.ndarray  # Per tree: "file, line N" or None.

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
    ) -> "Forest":
        """Copies and validates arrays laid out as the attributes are. `origins` says where each tree came from."""
        lexicon = words if isinstance(words, Lexicon) else Lexicon(words)
        names = distinct([as_label(name) for name in as_list(label_names, "label_names")], "label_names")
        kinds = distinct(
            [as_word(name, "category") for name in as_list(category_names, "category_names")], "category_names"
        )
        arity = checked_integers(arity, "arity", 0, shape.MAX_NODES)
        shape.check_size(len(arity))
        offsets = checked_integers(offsets, "offsets", 0, len(arity), _INT64)
        tokens = checked_integers(tokens, "tokens", -1, len(lexicon.words) - 1)
        none = _frozen(np.full(len(arity), -1, np.int32))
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
        return _trusted(
            offsets, arity, tokens, lexicon, labels, names, categories, kinds, np.fromiter(places, object, n_trees)
        )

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

    def parents(self) -> np.ndarray:
        """The node index of each node's parent, or -1 for a root."""
        return shape.parents(self.arity)

    def spans(self) -> np.ndarray:
        """(nodes, 2): each node covers ``tree.words[start:end]`` of its tree."""
        has_word = self.tokens >= 0
        words_before = shape.offsets_of(has_word)
        first = shape.first_leaves(self.arity)
        order = shape.reading_order(first)
        start = np.empty_like(first)
        start[order] = shape.offsets_of(has_word[order])[:-1]
        start -= np.repeat(words_before[self.offsets[:-1]], np.diff(self.offsets))
        return np.column_stack([start, start + words_before[1:] - words_before[first]])

    def locate(self, node: int) -> str:
        """Names a node for a message, as in "tree 3, node 7 (train.txt, line 4)". Only lines count from 1."""
        if not 0 <= node < self.n_nodes:
            raise IndexError(f"node {node} is out of range for a forest of {self.n_nodes} nodes")
        tree = np.searchsorted(self.offsets, node, side="right") - 1
        origin = self._origins[tree]
        return f"tree {tree}, node {node - self.offsets[tree]}" + (f" ({origin})" if origin else "")

    def shapes(self, tree_indices: Selection) -> tuple["Forest", np.ndarray]:
        """Those trees with no words, labels or categories, which is all that `fold` needs; and their nodes here."""
        trees = self._tree_indices(tree_indices)
        starts, sizes = self._extents(trees)
        nodes, offsets = shape.ranges(starts, sizes), _frozen(shape.offsets_of(sizes), _INT64)
        none = np.frombuffer(np.int32(-1).tobytes() * len(nodes), _INT32)
        arity = _frozen(self.arity.take(nodes))
        return _trusted(offsets, arity, none, self.lexicon, none, (), none, (), self._origins[trees]), nodes

    def with_root_labels(self, y: Iterable[Any]) -> "Forest":
        """The same trees with the labels `y` on their roots, and no other labels."""
        values = as_list(y, "y")
        if len(values) != len(self):
            raise InputError(f"y has {len(values)} labels for {len(self)} trees; give one label per tree")
        for index, value in enumerate(values):
            try:
                values[index] = as_label(value)
            except InputError as error:
                raise InputError(f"y[{index}]: {error}") from None
        labels = np.full(self.n_nodes, -1, np.int32)
        labels[self.roots], names = encode(values)
        labelled = object.__new__(Forest)
        vars(labelled).update(vars(self), labels=_frozen(labels), label_names=names)
        return labelled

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
        return self._take(self._tree_indices(key))

    def __eq__(self, other: object) -> bool:
        return self._content() == other._content() if isinstance(other, Forest) else NotImplemented

    def __repr__(self) -> str:
        return f"<Forest of {len(self):,} tree{'s' * (len(self) != 1)}, {self.n_nodes:,} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        tokens, words = compact(self.tokens, self.lexicon.words)
        labels, names = compact(self.labels, self.label_names)
        categories = compact(self.categories, self.category_names)
        return Forest.from_arrays, (self.offsets, self.arity, tokens, words, labels, names, self.origins, *categories)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Forest is immutable, so {name} cannot change; build one with Forest.from_arrays")

    __delattr__ = __setattr__

    def _content(self) -> tuple[Any, ...]:
        """A hashable value that is equal for equal trees, whichever lexicon they use."""
        tokens, words = compact(self.tokens, self.lexicon.words)
        labels, names = compact(self.labels, self.label_names)
        categories, kinds = compact(self.categories, self.category_names)
        return self.arity.tobytes(), tokens.tobytes(), words, labels.tobytes(), names, categories.tobytes(), kinds

    def _view(self, start: int, stop: int) -> "Forest":
        offsets = self.offsets[start : stop + 1]
        nodes = slice(offsets.item(0), offsets.item(-1))
        if start:
            offsets = _frozen(offsets - offsets[0, ...], _INT64)  # NumPy subtracts a 0-d array faster than an int.
        return _trusted(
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

    def _take(self, trees: np.ndarray) -> "Forest":
        return self._gathered(*self._extents(trees), trees)[0]

    def _gathered(self, starts: np.ndarray, sizes: np.ndarray, trees: np.ndarray) -> tuple["Forest", np.ndarray]:
        """These runs of nodes as a forest, and the nodes. Each run must be a whole subtree of its entry in `trees`."""
        nodes = shape.ranges(starts, sizes)
        arrays = self.arity, self.tokens, self.labels, self.categories
        arity, tokens, labels, categories = (_frozen(array.take(nodes)) for array in arrays)
        offsets = _frozen(shape.offsets_of(sizes), _INT64)
        return _trusted(
            offsets,
            arity,
            tokens,
            self.lexicon,
            labels,
            self.label_names,
            categories,
            self.category_names,
            self._origins[trees],
        ), nodes

    def _extents(self, trees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first node and the size of each of these trees."""
        starts = self.offsets[:-1][trees]
        sizes = self.offsets[1:][trees] - starts
        shape.check_size(sizes.sum())
        return starts, sizes

    def _tree_indices(self, key: Selection) -> np.ndarray:
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        trees = _integers(key, "a selection of trees", kinds="iub")
        if trees.dtype == bool:
            if len(trees) != len(self):
                raise InputError(f"the mask has {len(trees)} entries for {len(self)} trees; give one per tree")
            return np.flatnonzero(trees)
        outside = trees[(trees < -len(self)) | (trees >= len(self))]
        if len(outside):
            raise IndexError(f"tree {outside[0]} is out of range for a forest of {len(self)} trees")
        return trees


Trees = Forest | Tree | Iterable[Tree]


def as_forest(trees: Trees) -> Forest:
    """Whatever a user may pass as trees, as a Forest."""
    if isinstance(trees, Forest):
        return trees
    if isinstance(trees, Tree):
        return trees._forest()
    if type(trees) is not list:
        if isinstance(trees, str | bytes | os.PathLike):
            raise InputError(f"expected trees, not {describe(trees)}; {_HOW_TO_GET_TREES}")
        trees = as_list(trees, "trees")
    parts: list[Forest] = []
    for tree in trees:
        if not isinstance(tree, Tree):
            raise InputError(f"item {len(parts)} is {describe(tree)}, not a Tree; {_HOW_TO_GET_TREES}")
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
    return _trusted(
        _frozen(offsets, _INT64),
        _frozen(np.concatenate([part.arity for part in parts])),
        _frozen(tokens),
        parts[0].lexicon if words is parts[0].lexicon.words else Lexicon(words),
        _frozen(labels),
        names,
        _frozen(categories),
        kinds,
        np.concatenate([part._origins for part in parts]),
    )


def _trusted(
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


def _frozen(array: np.ndarray, dtype: np.dtype = _INT32) -> np.ndarray:
    """A copy backed by `bytes`, which no flag can make writable again."""
    return np.frombuffer(array.astype(dtype, copy=False).tobytes(), dtype)


def _integers(values: ArrayLike, what: str, kinds: str = "iu") -> np.ndarray:
    """A private copy, so that nothing can change between its check and its use."""
    try:
        array = np.array(values)
    except ValueError:
        array = np.array(None)  # Ragged lists.
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise InputError(f"{what} must be a one-dimensional array of integers, not {describe(values)}")
    return array if array.size else np.empty(0, np.int64)


def checked_integers(values: ArrayLike, what: str, lowest: int, highest: int, dtype: np.dtype = _INT32) -> np.ndarray:
    """A read-only copy of integers that all lie in this range."""
    array = _integers(values, what)
    outside = (array < lowest) | (array > highest)
    if outside.any():
        index = outside.argmax()
        raise InputError(f"{what}[{index}] is {array[index]}, but must be from {lowest} to {highest}")
    return _frozen(array, dtype)
