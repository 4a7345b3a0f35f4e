"""The max-margin parser of sentences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...autodiff import Tensor
from ...errors import InputError
from ...structure import Cell
from ...structure.cell import checked_count
from ...structure.merging import Merges, search_merges
from ...training.loop import Task
from ...training.scores.brackets import bracket_scores
from ...trees import Forest, Lexicon, Tree, as_forest, shape
from ...trees.binarizing import unbinarize
from ...trees.forest import Trees, nonempty_forest
from ...trees.inputs.graphs import MAX_LEAVES, Gold, Graphs
from ...trees.inputs.sequences import in_pieces
from ...trees.names import as_list, compact, describe, encode
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe
from ..encoding.encoder import Encoder
from ..encoding.words import WordDropout
from ..text.hyphens import CutsText, unsplit_compounds
from ..text.tokenizers import check_tokenizer
from ..tree_model import TreeModel
from .context import Context, SpanRNN, spelling_rows
from .head import MergeHead, MergeSettings

_WORDS_AT_ONCE = 4096
_RECIPE = Recipe(
    dim=64,
    word_dim=64,
    batch_size=16,
    epochs=15,
    patience=5,
    averaging=0.5,
    optimizer="adam",
    learning_rate=0.003,
    decay=0.88,
    l2=1e-5,
    clip=5.0,
    word_optimizer="adam",
    word_learning_rate=0.004,
    word_std=0.1,
    word_dropout=1.0,
    input_dropout=0.2,
)


class Sentences(NamedTuple):
    lengths: np.ndarray
    tokens: np.ndarray
    lexicon: Lexicon
    origins: list[str | None] | None = None

    @classmethod
    def of_trees(cls, forest: Forest) -> "Sentences":
        tokens = forest.tokens[shape.reading_order(shape.first_leaves(forest.arity))]
        lengths = np.diff(shape.offsets_of(tokens >= 0)[forest.offsets])
        return cls(lengths, tokens[tokens >= 0], forest.lexicon, forest.origins)._checked()

    @classmethod
    def of(cls, given: Any, tokenize: Callable[[str], list[str]]) -> "Sentences":
        items = given if isinstance(given, Forest | Tree) else as_list(given, "sentences")
        if not isinstance(items, list) or (items and all(isinstance(item, Tree) for item in items)):
            return cls.of_trees(as_forest(items))
        rows = [row if type(row) is list else _words(row, number, tokenize) for number, row in enumerate(items)]
        try:
            tokens, words = encode(list(chain.from_iterable(rows)))
            lexicon = Lexicon(words if tokens.min(initial=0) >= 0 else [""])
        except (InputError, TypeError):
            number, word = next((i, w) for i, row in enumerate(rows) for w in row if not (isinstance(w, str) and w))
            raise InputError(f"sentence {number} holds {describe(word)}; a word must be a non-empty string") from None
        return cls(np.fromiter(map(len, rows), np.int64, len(rows)), tokens, lexicon)._checked()

    def _checked(self) -> "Sentences":
        if self.lengths.max(initial=0) > MAX_LEAVES:
            row = int((self.lengths > MAX_LEAVES).argmax())
            origin = f" ({self.origins[row]})" if self.origins and self.origins[row] else ""
            raise InputError(
                f"sentence {row}{origin} has {self.lengths[row]:,} words, and the limit is {MAX_LEAVES:,}; split it"
            )
        return self


@dataclass(repr=False, eq=False)
class SentenceParser(CutsText, MergeSettings, TreeModel):
    """Builds a binary tree by merging neighbouring phrases. TreeModel and MergeSettings list the other settings.

    context             The width of the recurrent sweeps that give each word its context; 0 for none.
    context_layers      How many pairs of sweeps there are.
    tokenizer           Splits raw text into words: english, words, whitespace or characters.

    >>> import rvnn_core as rv
    >>> trees = rv.parse_trees("(S (NP (D a) (N cat)) (V sat))  (S (N cats) (VP (V eat) (N fish)))", categories=True)
    >>> print(SentenceParser(dim=16, verbose=False).fit(trees).predict([["a", "cat", "sat"]])[0])
    (S (NP (D a) (N cat)) (V sat))
    """

    cell: CellChoice = SpanRNN
    _: KW_ONLY
    context: int = 64
    context_layers: int = 2
    tokenizer: str = "english"

    MAX_WORDS: ClassVar[int] = MAX_LEAVES

    def fit(self, trees: Trees, y: None = None, *, dev: Trees | None = None) -> Self:
        """Learn to build these trees, and to name their nodes by their categories or, if they have none, labels.

        Where a node has more than two children, any order of merging them counts as correct.
        """
        self._check_search(self.device)
        check_tokenizer(self.tokenizer)
        if y is not None:
            raise InputError("a parser learns from the trees themselves, so it takes no y")
        forest = _checked_gold(trees)
        if forest.arity.max() < 2:
            raise InputError("every training tree has one word, so there is no merge to learn")
        dev = None if dev is None else _checked_gold(dev)
        sentences = Sentences.of_trees(forest)
        if dev is not None:
            Sentences.of_trees(dev)  # refuses one that is too long, now and not after the first epoch
        as_categories = bool(forest.categories.max() >= 0)
        codes, names = compact(
            *((forest.categories, forest.category_names) if as_categories else (forest.labels, forest.label_names))
        )
        classes = [*names, *[None] * (int(forest.arity.max()) > 2)] if names and self.label_weight else []
        network, rng = self._begin(Forest.from_arrays(forest.offsets, forest.arity, forest.tokens, forest.lexicon))
        self._complete(network, len(classes), rng)
        task = self._task(network, sentences, Gold.of_trees(forest), codes, len(classes), rng)
        task.validate, task.data = None if dev is None else lambda: self.evaluate(dev), [forest, dev]
        self._train(
            network, task, rng, classes_=classes, as_categories_=as_categories, unsplit_=unsplit_compounds(forest)
        )
        return self

    def predict(self, sentences: Any) -> Forest:
        """One tree for each sentence: a list of words, a string, or a tree, of which only the words are read.

        A sentence with no words gives a lone node with no word. One of over 10,000 words is refused.
        """
        self._check_search(self.device)
        given, network = Sentences.of(sentences, self.tokenize), self.network_
        offsets = shape.offsets_of(np.maximum(2 * given.lengths - 1, 1))
        arity, (tokens, codes) = np.zeros(offsets[-1], np.int32), np.full((2, offsets[-1]), -1, np.int32)
        lengths = given.lengths[given.lengths > 0]
        nodes, starts = shape.ranges(offsets[:-1][given.lengths > 0], 2 * lengths - 1), shape.offsets_of(lengths)
        rows, spellings = _rows(network, given)
        for first, end in in_pieces(starts, _WORDS_AT_ONCE):
            words, graphs = slice(starts[first], starts[end]), Graphs.sequences(lengths[first:end])
            inputs = _inputs(network, graphs, rows[words], spellings[:, words], None)
            found = search_merges(network.cell, network.head.score, graphs, inputs, beam=self.beam)
            here = nodes[2 * words.start - first : 2 * words.stop - end]
            arity[here], tokens[here[found.leaves >= 0]] = found.arity, given.tokens[words]
            if self.classes_:
                codes[here] = self._classes_of(found, inputs)
        names = [name for name in self.classes_ if name is not None]
        codes[codes == len(names)] = -1
        kind = ("categories", "category_names") if self.as_categories_ else ("labels", "label_names")
        named: dict[str, Any] = dict(zip(kind, (codes, names), strict=True))
        return Forest.from_arrays(offsets, arity, tokens, given.lexicon, origins=given.origins, **named)

    def evaluate(self, trees: Trees) -> dict[str, float]:
        """Parse these trees' words, and give `rv.bracket_scores`; without categories, only unlabelled F1."""
        gold = _checked_gold(trees)
        predicted = self.predict(gold)
        if None in self.classes_:
            predicted = _without_parts(predicted)
        scores = bracket_scores(gold, predicted)
        labelled = bool(self.classes_) and self.as_categories_ and gold.categories.max() >= 0
        return scores if labelled else {"unlabelled_f1": scores["unlabelled_f1"]}

    def score(self, trees: Trees, y: None = None) -> float:
        """Labelled bracket F1 or, without categories, unlabelled. On `dev`, it picks the epoch."""
        return next(iter(self.evaluate(trees).values()))

    def _classes_of(self, found: Merges, inputs: Tensor) -> np.ndarray:
        logits = found.fold(self.network_.cell, inputs, head=self.network_.head.logits).numpy()
        codes = logits.argmax(1)
        if self.classes_[-1] is None:  # a word, or a whole sentence, is never just a part of a node
            whole = np.append(np.flatnonzero(found.leaves >= 0), found.offsets[1:] - 1)
            codes[whole] = logits[whole, :-1].argmax(1)
        return codes

    def _default_recipe(self, cell: type[Cell], has_vectors: bool) -> Recipe:
        return _RECIPE

    def _complete(self, network: Any, classes: int, rng: np.random.Generator) -> None:
        width = self.context and checked_count("context", self.context)
        layers = checked_count("context_layers", self.context_layers)
        network.context = Context(network.word_dim, width, layers, network.recipe.input_dropout, rng).astype(
            network.dtype
        )
        softmax = network.feed_forward(network.cell.dim, classes, rng) if classes else None
        network.head = MergeHead(network.cell, softmax).astype(network.dtype)

    def _task(
        self,
        network: Encoder,
        sentences: Sentences,
        gold: Gold,
        codes: np.ndarray,
        classes: int,
        rng: np.random.Generator,
    ) -> Task:
        rows, spellings = _rows(network, sentences)
        graphs, hidden = Graphs.sequences(sentences.lengths), WordDropout(rows, network.recipe.word_dropout)
        loss = self._margin_loss(network.cell, network.head)

        def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Graphs, np.ndarray, np.ndarray]]:
            ids = hidden.draw(rng)
            for batch, words in map(graphs.take, groups):
                yield batch, words, ids[words]

        def targets(correct: Merges) -> np.ndarray:
            """A merge of only some of a node's children has the last class."""
            whole = correct.sizes == gold.sizes[correct.gold]
            chosen = np.where(whole, codes[correct.gold], classes - 1)
            return np.column_stack([chosen, np.full(len(chosen), self.label_weight)])

        def losses(batch: tuple[Graphs, np.ndarray, np.ndarray]) -> Tensor:
            some, words, ids = batch
            inputs = _inputs(network, some, ids, spellings[:, words], rng)
            return loss(some, inputs, gold.take(words), targets=targets if classes else None, rng=rng)

        return Task(len(graphs), batches, losses, sizes=2 * sentences.lengths - 1, rows=network.rows_used(rows))

    def _describe(self) -> dict[str, Any]:
        own = {"classes": self.classes_, "as_categories": self.as_categories_}
        return (
            super()._describe() | self._describe_hyphens() | own | {"usual_cell": type(self.network_.cell) is SpanRNN}
        )

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, SpanRNN if cell is None and description["usual_cell"] else cell)
        self.classes_, self.as_categories_ = description["classes"], description["as_categories"]
        self._restore_hyphens(description)
        self._complete(self.network_, len(self.classes_), np.random.default_rng(0))


def _words(sentence: Any, number: int, tokenize: Callable[[str], list[str]]) -> list[str]:
    if isinstance(sentence, str):
        return tokenize(sentence)
    return list(sentence.words) if isinstance(sentence, Tree) else as_list(sentence, f"sentence {number}")


def _checked_gold(trees: Trees) -> Forest:
    forest = nonempty_forest(trees)
    for node in np.flatnonzero((forest.arity == 0) != (forest.tokens >= 0))[:1]:
        problem = "both children and a word" if forest.arity[node] else "no word"
        raise InputError(f"{forest.locate(node)} has {problem}; a parser's trees have their words at the leaves")
    return forest


def _rows(network: Encoder, sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
    """Each word's row of the embedding table, and in three rows, its rows of the spelling table."""
    tokens, words = sentences.tokens, sentences.lexicon.words
    if len(words) > len(tokens):  # a slice of a treebank keeps all of its lexicon
        tokens, words = compact(tokens, words)
    rows = np.fromiter(map(network.vocabulary.row, words), np.int32, len(words))
    spellings = np.fromiter(chain.from_iterable(map(spelling_rows, words)), np.int32, 3 * len(words))
    return rows.take(tokens), spellings.reshape(-1, 3).T.take(tokens, 1)


def _inputs(
    network: Any, graphs: Graphs, rows: np.ndarray, spellings: np.ndarray, rng: np.random.Generator | None
) -> Tensor:
    return network.context(network.embedding, rows, spellings, graphs.offsets, rng)


def _without_parts(forest: Forest) -> Forest:
    """Take out the merges that have no name, as they stand for only some of a node's children."""
    is_part = (forest.arity > 0) & (forest.labels < 0) & (forest.categories < 0)
    is_part[forest.roots] = False
    return unbinarize(forest, is_part)
