"""The estimator: parse with a PCFG, and rerank its best parses with an SU-RNN."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ...autodiff import Tensor
from ...errors import DeviceError, InputError
from ...structure import Cell
from ...training.loop import Task
from ...training.progress import Progress
from ...training.scores.brackets import WRAPPERS, BracketCounts, bracket_counts
from ...trees import Forest, Vectors, read_vectors
from ...trees.forest import Trees, nonempty_forest
from ...trees.names import as_list
from ..base.cell_choice import CellChoice
from ..base.recipes import Recipe, recipe_for
from ..encoding.vocabulary import Vocabulary
from ..encoding.words import WordDropout, first_vectors
from ..text.hyphens import CutsText, unsplit_compounds
from ..text.tokenizers import TOKENIZERS
from ..tree_model import TreeModel
from . import pcfg
from .candidates import Candidates, Sentence
from .examples import Example, jackknifed, sentences_of
from .pcfg import PCFG, Parses, Sentences
from .reranker import Reranker
from .symbols import Treebank, check_treebank

# Chosen on the dev split of GUM, where pretrained vectors do best frozen.
_RECIPE = Recipe(
    dim=48,
    batch_size=32,
    batch_nodes=1 << 17,
    epochs=6,
    patience=3,
    averaging=0.5,
    optimizer="adam",
    learning_rate=0.002,
    decay=0.9,
    l2=0.0,
    hidden=128,
    activation="relu",
    dropout=0.1,
    input_dropout=0.1,
    word_learning_rate=0.05,
    word_std=0.05,
)
_UNSCORED = (*WRAPPERS, pcfg.FAILED)
_SCORED_AT_ONCE = 64  # sentences; their candidates, as separate trees, are some hundred times larger


@dataclass(repr=False, eq=False)
class GrammarParser(CutsText, TreeModel):
    """A compositional vector grammar. The cell is surnn, or treernn to tie its weights. TreeModel lists more settings.

    vertical            A symbol holds its category and this many less one of its ancestors'.
    horizontal          How many of its siblings a child depends on.
    split_words         This many of the commonest words get tags of their own.
    candidates          How many of the PCFG's best parses are reranked.
    max_length          The most words of a sentence that is parsed.
    folds               Training sentences are parsed in this many runs, each by a PCFG of the others.
    context_words       A node sees this many words on each side of its ends; 0 gives the paper's network.
    margin              The lead that the right tree needs over a rival, for each of the rival's errors.
    grammar_weight      The factor of the PCFG's log probability in a parse's score.
    tokenizer           Splits raw text into words: english, words, whitespace or characters.
    """

    cell: CellChoice = "surnn"
    _: KW_ONLY
    vertical: int = pcfg.VERTICAL
    horizontal: int = pcfg.HORIZONTAL
    split_words: int = pcfg.SPLIT_WORDS
    candidates: int = 200
    max_length: int = pcfg.MAX_LENGTH
    folds: int = 10
    context_words: int = 2
    margin: float = 0.5
    grammar_weight: float = 0.6
    tokenizer: str = "english"

    @property
    def needs_categories_(self) -> bool:
        return True

    def fit(self, trees: Trees, y: None = None, *, dev: Trees | None = None) -> Self:
        """Estimate the PCFG from trees with categories, and train the reranker on its parses of their words.

        With `dev`, training stops early and keeps the weights of the epoch with the best labelled F1 there.
        """
        self._check_settings(y)
        recipe, rng, progress = self._recipe(), self._generator(), Progress(self.verbose)
        forest, dev = nonempty_forest(trees), None if dev is None else check_treebank(nonempty_forest(dev))
        treebank = Treebank(forest, self.vertical, self.horizontal, self.split_words)
        grammar = PCFG.counted(treebank)
        network = self._network(forest, grammar, recipe, rng)
        progress.say(f"the PCFG has {len(grammar.symbols):,} symbols and {len(grammar.rules):,} rules")
        lists = jackknifed(treebank, grammar, self.folds, self.candidates, self.max_length)
        examples = [example for example in progress.bar(lists, len(forest), "parsing") if example]
        if not examples:
            raise InputError(f"every training sentence has more words than max_length, which is {self.max_length}")
        if len(examples) < len(forest):
            progress.say(f"{len(forest) - len(examples):,} sentences are over max_length, and train only the PCFG")
        task = self._task(network, examples, rng)
        task.data = [forest, dev]
        if dev is not None:
            parts = list(self._analysed(grammar, dev))
            task.validate = lambda: _pooled([self._counts(*part, self._scores) for part in parts]).scores()
        self._train(network, task, rng, grammar_=grammar, unsplit_=unsplit_compounds(forest))
        return self

    def parse(self, sentences: Sentences) -> Parses:
        """The tree, the status and the score of each sentence, which is a list of words, a Tree or raw text."""
        self._check_settings()
        given = as_list(sentences, "the sentences")
        words = [self.tokenize(one) if isinstance(one, str) else one for one in given]
        return self.grammar_.choose(words, self.candidates, self.max_length, self._scores)

    def predict(self, sentences: Sentences) -> Forest:
        """The tree of each sentence. One that has no parse gets a flat tree whose root has the category FAILED."""
        return self.parse(sentences).trees

    def evaluate(self, trees: Trees) -> dict[str, float]:
        """`rv.bracket_scores` of the parses of these trees' words; then the labelled F1 of the PCFG alone and of
        each sentence's best candidate, and the number of sentences with no parse, whose brackets count as missed.
        """
        self._check_settings()
        counts: list[list[BracketCounts]] = [[], [], []]
        failed = 0
        for gold, analyses in self._analysed(self.grammar_, check_treebank(nonempty_forest(trees))):
            for found, score in zip(counts, (self._scores, _likelihoods, self._oracle(gold, analyses)), strict=True):
                found.append(self._counts(gold, analyses, score))
            failed += sum(sentence is None for sentence in analyses)
        reranked, alone, oracle = (_pooled(found).scores() for found in counts)
        return reranked | {"pcfg_f1": alone["labelled_f1"], "oracle_f1": oracle["labelled_f1"], "failed": failed}

    def score(self, trees: Trees, y: None = None) -> float:
        """Labelled F1."""
        parts = self._analysed(self.grammar_, check_treebank(nonempty_forest(trees)))
        return _pooled([self._counts(*part, self._scores) for part in parts]).scores()["labelled_f1"]

    def _check_settings(self, y: None = None) -> None:
        pcfg.check_counts(**{name: getattr(self, name) for name in pcfg.LIMITS})
        for name, least in ("margin", "above 0"), ("grammar_weight", "not negative"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) < math.inf and (value or name != "margin")):
                raise InputError(f"{name} must be a finite number, {least}, not {value!r}")
        if self.cell not in ("surnn", "treernn") or self.cell_options:
            raise InputError(f"a grammar's cell is surnn or treernn, with no cell_options, not {self.cell!r}")
        if self.tokenizer not in tuple(TOKENIZERS):
            raise InputError(f"tokenizer must be one of {', '.join(TOKENIZERS)}, not {self.tokenizer!r}")
        if self.device == "cuda":
            raise DeviceError('GrammarParser searches its chart on the CPU only; use device="cpu"')
        if y is not None:
            raise InputError("a parser learns from its trees' categories, so it takes no y")

    def _recipe(self) -> Recipe:
        return recipe_for(_RECIPE if self.vectors is None else replace(_RECIPE, word_learning_rate=0.0), vars(self))

    def _network(self, forest: Forest, grammar: PCFG, recipe: Recipe, rng: np.random.Generator) -> Reranker:
        vectors = self.vectors if isinstance(self.vectors, Vectors | None) else read_vectors(self.vectors)
        width = (recipe.word_dim or recipe.dim) if vectors is None else vectors.dim
        if self.word_dim not in (None, width):
            raise InputError(f"word_dim is {self.word_dim}, but the vectors are {width} wide")
        words = first_vectors(forest, vectors, width, recipe.word_std, recipe.max_vectors, rng, Progress(self.verbose))
        return Reranker(grammar, *words, recipe, self.cell == "treernn", self.context_words, rng)

    def _task(self, network: Reranker, examples: list[Example], rng: np.random.Generator) -> Task:
        rows = [network.word_rows(example.sentence.words) for example in examples]
        words, cuts = WordDropout(np.concatenate(rows), network.recipe.word_dropout), np.cumsum(list(map(len, rows)))

        def batches(groups: Sequence[np.ndarray]) -> Iterator[tuple[Candidates, np.ndarray, np.ndarray]]:
            ids = np.split(words.draw(rng), cuts[:-1])
            for group in groups:
                sentences, errors = zip(*(examples[number] for number in group), strict=True)
                margins = self.margin * np.concatenate(errors)
                yield Candidates(sentences), np.concatenate([ids[number] for number in group]), margins

        def loss(batch: tuple[Candidates, np.ndarray, np.ndarray]) -> Tensor:
            return network.hinge(*batch, self.grammar_weight, rng)

        task = Task(len(examples), batches, loss)
        task.sizes = np.array([len(example.sentence.derivations.nodes) for example in examples])
        task.rows = {network.embedding: int(words.ids.max()) + 1}
        return task

    def _scores(self, candidates: Candidates) -> np.ndarray:
        return self.network_.scores(candidates, self.grammar_weight)

    def _analysed(self, grammar: PCFG, trees: Forest) -> Iterator[tuple[Forest, list[Sentence | None]]]:
        analyses = grammar.analyse(sentences_of(trees), self.candidates, self.max_length)
        for first in range(0, len(trees), _SCORED_AT_ONCE):
            gold = trees[first : first + _SCORED_AT_ONCE]
            yield gold, [next(analyses) for _ in range(len(gold))]

    def _counts(
        self, gold: Forest, analyses: list[Sentence | None], score: Callable[[Candidates], np.ndarray]
    ) -> BracketCounts:
        parses = self.grammar_.chosen(sentences_of(gold), analyses, self.max_length, score)
        return bracket_counts(gold, parses.trees, np.arange(len(gold)), _UNSCORED)

    def _oracle(self, gold: Forest, analyses: list[Sentence | None]) -> Callable[[Candidates], np.ndarray]:
        def f1(candidates: Candidates) -> np.ndarray:
            trees = self.grammar_.trees(candidates, np.arange(len(candidates.roots)))
            parsed = np.flatnonzero([sentence is not None for sentence in analyses])
            counts = bracket_counts(gold, trees, parsed[candidates.owners])
            brackets = counts.gold + counts.predicted
            return np.where(brackets, 2 * counts.labelled / np.maximum(brackets, 1), 1)

        return f1

    def _describe(self) -> dict[str, Any]:
        network = self.network_
        return self._describe_hyphens() | {
            "cell": "treernn" if network.tied else "surnn",
            "context": network.context,
            "grammar": self.grammar_.describe(),
            "recipe": asdict(network.recipe),
            "word_dim": network.embedding.shape[1],
            "words": network.vocabulary.words,
        }

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        self.cell, self.grammar_ = description["cell"], PCFG.described(description["grammar"])
        self._check_settings()
        self._restore_hyphens(description)
        vocabulary, recipe = Vocabulary(description["words"]), Recipe(**description["recipe"])
        table, rng = np.zeros((len(vocabulary), description["word_dim"]), np.float32), np.random.default_rng(0)
        tied, context = self.cell == "treernn", description["context"]
        self.network_ = Reranker(self.grammar_, vocabulary, table, recipe, tied, context, rng)


def _likelihoods(candidates: Candidates) -> np.ndarray:
    return candidates.scores


def _pooled(parts: list[BracketCounts]) -> BracketCounts:
    return BracketCounts(*map(np.concatenate, zip(*parts, strict=True)))
