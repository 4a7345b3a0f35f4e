"""The SU-RNN's score of each candidate parse, and its max-margin loss (Socher, Bauer, Manning and Ng, 2013).

A tree's score is the sum of v · p over its nodes, plus a multiple of its log probability under the PCFG.
With a context of 0 this is the paper's network: only a leaf has an input, its word, and v is chosen by the
categories of the node's children. With a wider one, each node's input also sums vectors for its symbol, its length,
and the words around its start, its split and its end; and v has a second term, chosen by the node's own category.
"""

from collections import Counter
from contextvars import Context
from itertools import pairwise

import numpy as np

from rvnn_kernels.chart.kbest import EDGE, END, HEIGHT, LEFT_SYMBOL, RIGHT_SYMBOL, SPLIT, START, SYMBOL

from ...autodiff import Parameter, Tensor, concat, linear, tanh
from ...cells.surnn import ContextSURNN
from ...structure import Cell, dropout, fold, sum_children
from ...structure.step import Step, twigs
from ...trees import Forest
from ..base.network import Network
from ..base.recipes import Recipe
from ..encoding.categories import CategoryPairs
from ..encoding.vocabulary import Vocabulary
from .candidates import Candidates
from .pcfg import PCFG

_NO_CHILD = "(no child)"
_LENGTHS = np.array([1, 2, 3, 4, 5, 7, 10, 15, 20, 30])  # the longest span of each class of length but the last
_ROLES = 3  # of the gap between two words: the start, the split or the end of a span


class _RowSums(Cell):
    def node(self, x: Tensor, children: Tensor) -> Tensor:
        return x + sum_children(children)

    def __call__(self, table: Tensor, rows: np.ndarray) -> Tensor:
        """The sum of the table's rows over each line of `rows`, where -1 is none. As a fold, it is compiled."""
        count, terms = rows.shape
        return fold(self, twigs(count, terms - 1), table, rows.ravel(), at="roots")


def _pairs_of(grammar: PCFG) -> tuple[CategoryPairs, tuple[str, ...], np.ndarray]:
    """The pairs that get weights; and labels, with each symbol's code among them. The symbol -1 is no child."""
    names, labels = (*grammar.label_names, _NO_CHILD), np.append(grammar.labels, len(grammar.label_names))
    counts: Counter[tuple[str, str]] = Counter()
    for (left, right), count in zip(labels[grammar.rules[:, 1:3]].tolist(), grammar.rules[:, 3].tolist(), strict=True):
        counts[names[left], names[right]] += count
    return CategoryPairs.commonest(counts), names, labels


class Reranker(Network):
    def __init__(
        self,
        grammar: PCFG,
        vocabulary: Vocabulary,
        table: np.ndarray,
        recipe: Recipe,
        tied: bool,
        context: int,
        rng: np.random.Generator,
    ) -> None:
        self.vocabulary, self.recipe, self.tied, self.context = vocabulary, recipe, tied, context
        pairs, names, self.labels = _pairs_of(grammar)
        pairs = CategoryPairs([]) if tied else pairs
        self.pair_numbers, dim = pairs.table(names), recipe.dim
        self.embedding = Parameter(table)
        self.cell = cell = ContextSURNN(dim, dim, rng, len(pairs))
        self.sums, self.step = _RowSums(dim), Step(cell, "binary")
        self.P = cell.weight(dim, table.shape[1] + len(grammar.tagger.categories) * (context > 0))
        self.v = cell.weight(len(pairs) + len(names) * (context > 0), dim, std=0)  # so it starts as the PCFG alone
        if context:
            self.gaps = self.feed_forward(2 * context * dim, _ROLES * dim, rng)
            self.shapes = cell.weight(len(grammar.symbols) + len(names) + len(_LENGTHS) + 1, dim, std=0)

    def word_tables(self) -> list[Parameter]:
        return [self.embedding]

    def word_rows(self, words: list[str]) -> np.ndarray:
        return np.array([self.vocabulary.row(word) for word in words], np.int32)

    def scores(self, candidates: Candidates, weight: float) -> np.ndarray:
        """Of each candidate. `weight` multiplies its log probability."""
        ids = self.word_rows([word for sentence in candidates.sentences for word in sentence.words])
        return self._shared_scores(candidates, self._features(candidates, ids, None)) + weight * candidates.scores

    def hinge(
        self,
        candidates: Candidates,
        ids: np.ndarray,
        margins: np.ndarray,
        weight: float,
        rng: np.random.Generator | None,
    ) -> Tensor:
        """The sum over sentences of max (score + margin) - max (score of a candidate whose margin is 0).

        All candidates are scored off the tape. Only the two that each sentence's loss names are folded on it.
        """
        features, fixed = self._features(candidates, ids, rng), weight * candidates.scores + margins
        scores = Context().run(self._shared_scores, candidates, features) + fixed
        rivals, targets = candidates.best(scores), candidates.best(np.where(margins == 0, scores, -np.inf))
        violated = rivals != targets
        violated[0] = True  # the tape needs a tree, and this one's two terms cancel if they are the same
        rivals, targets = rivals[violated], targets[violated]
        offsets, arity, edges = candidates.unpack(np.append(rivals, targets), goal=True)
        used, rows = np.unique(edges, return_inverse=True)
        inputs, v, pairs = self._edge_inputs(candidates, features, used, rows)
        trees = Forest.from_arrays(offsets, arity, np.full(len(arity), -1), ())
        states = fold(self.cell, trees, inputs, rows, categories=pairs[rows])
        signs = np.where(np.arange(len(rows)) < offsets[len(rivals)], 1, -1).astype(self.dtype)
        return ((states * v).sum(-1) * signs).sum() + float((fixed[rivals] - fixed[targets]).sum())

    def _shared_scores(self, candidates: Candidates, features: Tensor) -> np.ndarray:
        """A subtree that several candidates share is computed once: level by level, with equal weights together."""
        edges, nodes = np.arange(len(candidates.edges)), candidates.nodes
        inputs, v, pairs = self._edge_inputs(candidates, features, edges, edges)
        keys = nodes[:, HEIGHT] * self.cell.categories + pairs[nodes[:, EDGE]]
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # narrow keys get a radix sort
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        edge, left, right, height = nodes.take(order, 0).T
        left, right, pairs = place[left], place[np.where(right < 0, left, right)], pairs[edge]
        ends = height.searchsorted(np.arange(height[-1] + 1), "right").tolist()
        states, own = np.empty((len(nodes), self.cell.dim), self.dtype), np.empty(len(nodes), self.dtype)
        for first, end in pairwise([0, *ends]):
            level = slice(first, end)
            if first:
                new = self.step(
                    states, left[level], right[level], inputs=inputs, ids=edge[level], categories=pairs[level]
                )
            else:
                new = self.cell.leaf(inputs[edge[level]])
            states[level] = new.data
            own[level] = np.einsum("ij,ij->i", new.data, v.data.take(edge[level], 0))
        return candidates.totals(own[place])

    def _features(self, candidates: Candidates, ids: np.ndarray, rng: np.random.Generator | None) -> Tensor:
        """The rows that nodes' inputs are sums of: words; then, with context, `shapes` and each gap's roles."""
        words = dropout(self.embedding[ids], self.recipe.input_dropout, rng)
        if not self.context:
            return linear(self.P, words)
        tags = np.concatenate([sentence.tag_chances for sentence in candidates.sentences]).astype(self.dtype)
        words = linear(self.P, concat(words, tags))
        # Blanks before each sentence and after the last; then each gap's words are neighbouring rows.
        blanks = np.repeat(candidates.word_starts, self.context)
        padded = tanh(self.sums(words, np.insert(np.arange(len(ids)), blanks, -1)[:, None]))
        count = len(padded) - 2 * self.context + 1
        gaps = self.gaps(concat(*[padded[shift : shift + count] for shift in range(2 * self.context)]), rng)
        return concat(words, self.shapes, gaps.reshape(-1, self.cell.dim), axis=0)

    def _edge_inputs(
        self, candidates: Candidates, features: Tensor, chosen: np.ndarray, scored: np.ndarray
    ) -> tuple[Tensor, Tensor, np.ndarray]:
        """The input of each chosen edge, the v of those at the places `scored` among them, and each one's pair."""
        edges = candidates.edges.take(chosen, 0)
        symbol, start, split, end = (edges[:, column] for column in (SYMBOL, START, SPLIT, END))
        is_leaf, label = edges[:, LEFT_SYMBOL] < 0, self.labels[symbol]
        pairs = self.pair_numbers[self.labels[edges[:, LEFT_SYMBOL]], self.labels[edges[:, RIGHT_SYMBOL]]]
        terms, heads = [np.where(is_leaf, start, -1)], [np.where(is_leaf, -1, pairs)]
        if self.context:
            shapes = candidates.word_starts[-1] + np.cumsum([0, len(self.labels) - 1, len(self.pair_numbers)])
            gap = shapes[0] + len(self.shapes) + _ROLES * self.context * candidates.edge_owners[chosen]
            terms += [shapes[0] + symbol, shapes[1] + label, shapes[2] + _LENGTHS.searchsorted(end - start)]
            terms += [gap + _ROLES * start, np.where(split < end, gap + _ROLES * split + 1, -1), gap + _ROLES * end + 2]
            heads.append(self.cell.categories + label)
        return self.sums(features, np.column_stack(terms)), self.sums(self.v, np.column_stack(heads)[scored]), pairs
