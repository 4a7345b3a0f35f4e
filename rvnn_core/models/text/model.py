"""What lets a model on trees take raw text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import chain, islice
from typing import Any, ClassVar, cast

import numpy as np

from ...errors import InputError
from ...structure import Cell
from ...trees import Forest, Tree, as_forest
from ...trees.forest import Trees
from ...trees.names import describe
from ..base.cell_choice import resolved
from ..base.estimator import Estimator
from ..encoding.vocabulary import UNKNOWN, Vocabulary
from ..tree_model import TreeModel
from . import builders
from .reader import NO_WORD, TextReader, is_missing
from .results import TextPrediction, TextPredictions, predictions_of
from .tokenizers import Tokenizer, check_tokenizer

Examples = Trees | Iterable[str]
_TREE = re.compile(r"(?!\s*\(\(+[^()]*\)\)+\s*[^\s()])\s*\([^\s()]*\s*\(")


@dataclass(repr=False, eq=False)
class TextModel(TreeModel):
    """Its methods take strings in place of trees. TreeModel lists the other settings.

    tokenizer           Splits raw text into words: english, words, whitespace or characters.
    parser              Builds the trees of raw text: english, balanced, chain, or the file of a trained parser.
    lowercase           Whether raw text is read in lower case; by default it is, unless there are vectors.
    """

    _: KW_ONLY
    tokenizer: str | Tokenizer | None = None
    parser: str | Any | None = None
    lowercase: bool | None = None

    _takes_text: ClassVar[bool] = True

    @property
    def reads_text_(self) -> bool:
        """Whether a way to read text was saved in training."""
        return self.network_ is not None and vars(self).get("reader_") is not None

    def parse(self, texts: str | Iterable[str]) -> Forest:
        """The tree that the model reads for each text."""
        return self._reader().forest(_as_texts(texts))

    def predict_phrases(self, texts: str | Iterable[str]) -> TextPredictions:
        """For each text, every phrase with its character offsets and its prediction."""
        return TextPredictions(self.stream_phrases(texts))

    def stream_phrases(self, texts: str | Iterable[str]) -> Iterator[TextPrediction]:
        """The same, lazily: only a few texts are in memory at a time."""
        network = self.network_
        for parsed in self._reader().stream(_as_texts(texts), refuse_long=False):
            answers = self._answers(parsed.forest, "roots" if network.cell.reads_chains else "nodes")
            yield from predictions_of(parsed, network.vocabulary, *answers)

    def unknown_rate(self, trees: Examples) -> float:
        """The share of the words of these texts or trees that the model does not know."""
        return unknown_rate(self.network_.vocabulary, self._forests(trees))

    def _answers(self, forest: Forest, at: str) -> tuple[np.ndarray, np.ndarray | None, list[Any] | None]:
        """The labels or values; and from a classifier, the probabilities and the names of their columns."""
        raise NotImplementedError

    def _forest(self, trees: Examples) -> Forest:
        forests = list(self._forests(trees))
        return forests[0] if len(forests) == 1 else Forest.concatenate(forests)

    def _forests(self, trees: Examples) -> Iterator[Forest]:
        """At least one. Texts come a few at a time."""
        if isinstance(trees, str) and vars(self).get("reader_"):
            trees = [trees]
        given, is_text = self._sorted_out(trees)
        yield from (parsed.forest for parsed in self._reader().stream(given)) if is_text else [as_forest(given)]

    def _sorted_out(self, given: Any) -> tuple[Any, bool]:
        """The input, still whole if it is an iterator, and whether it holds texts."""
        if isinstance(given, Forest | Tree | str | bytes | os.PathLike) or not self._takes_text:
            return given, False
        given = _only_column(given)
        if not isinstance(given, Iterable) or isinstance(given, Mapping | set | frozenset):
            return given, False
        first = list(islice(given, 1))
        given = chain(first, given) if isinstance(given, Iterator) else given
        if first and isinstance(first[0], str) and not vars(self).get("reader_") and looks_like_a_tree(first[0]):
            return given, self.parser is not None or self.tokenizer is not None
        return given, bool(first) and (isinstance(first[0], str) or is_missing(first[0]))

    def _reader(self) -> TextReader:
        """A model that was trained on trees, with no word on how to read text, takes its present settings."""
        network = self.network_
        if self.reads_text_:
            return self.reader_
        if network.features is not None or not self._takes_text:
            raise InputError("this model reads trees with more than words in them, so it cannot take raw text")
        if self.parser is None and (self.needs_categories_ or hasattr(network.cell, "node")):
            raise InputError(
                "this model was trained on trees that may be unlike those of the bundled parser; "
                "for raw text, give it a parser that builds such trees"
            )
        return self._new_reader(None, lowercase=False)

    def _new_reader(self, older: TextReader | None, lowercase: bool) -> TextReader:
        """From the settings; where they are None, from `older` or the defaults."""
        tokenizer = _first(self.tokenizer, older and older.tokenizer, "english")
        check_tokenizer(tokenizer)
        if not isinstance(self.lowercase, bool | None):
            raise InputError(f"lowercase must be True, False or None, not {self.lowercase!r}")
        parses = tokenizer == "english" and not resolved(self.cell).reads_chains
        parser = _first(self.parser, older and older.parser, "english" if parses else "balanced")
        return TextReader(
            tokenizer, builders.resolved(parser), _first(self.lowercase, older and older.lowercase, lowercase)
        )

    def _parts(self) -> dict[str, Estimator]:
        parser = self.reader_.parser if self.reads_text_ else None
        return {"parser": parser} if isinstance(parser, Estimator) else {}

    def _describe(self) -> dict[str, Any]:
        if not self.reads_text_:
            return super()._describe()
        text = {name: value if isinstance(value, str | bool) else None for name, value in vars(self.reader_).items()}
        return super()._describe() | {"text": text}

    def _rebuild(self, description: dict[str, Any], cell: type[Cell] | Cell | None) -> None:
        super()._rebuild(description, cell)
        self.reader_: Any = None
        if text := description.get("text"):
            text = text | description["parts"] | description["given"]
            for name in ("tokenizer", "parser"):
                if text[name] is None:
                    raise InputError(f"its {name} is a function; load it in Python with rv.load(path, {name}=function)")
                setattr(self, name, text[name])  # so that a further fit reads text in the same way
            check_tokenizer(text["tokenizer"])
            self.reader_ = TextReader(text["tokenizer"], builders.resolved(text["parser"]), text["lowercase"])


def looks_like_a_tree(text: str) -> bool:
    """Whether a string starts like a bracketed tree.

    A bracket, at most one word, and another bracket: prose does not start so, but for "((hugs)) to all".

    >>> looks_like_a_tree("(3 (2 a) (3 b))"), looks_like_a_tree("(5 stars)"), looks_like_a_tree("(a) or (b)")
    (True, False, False)
    """
    return _TREE.match(text) is not None


def trees_for(model: Any, examples: Examples) -> Forest:
    """Trees as they are; or those that the model builds, if it takes texts or jets."""
    if isinstance(model, TextModel) and not isinstance(examples, Forest | Tree):
        return model._forest(examples)
    return as_forest(cast(Trees, examples))


def unknown_rate(vocabulary: Vocabulary, forests: Iterable[Forest]) -> float:
    unknown = total = 0
    for forest in forests:
        is_word = np.array([*(word != NO_WORD for word in forest.lexicon.words), False])[forest.tokens]
        unknown, total = (
            unknown + int((vocabulary.encode(forest)[is_word] == UNKNOWN).sum()),
            total + int(is_word.sum()),
        )
    return unknown / max(total, 1)


def _as_texts(texts: Any) -> Iterable[Any]:
    if isinstance(texts, str):
        return [texts]
    # A set has no order that results could follow.
    if isinstance(texts, Forest | Tree | bytes | Mapping | set | frozenset) or not isinstance(texts, Iterable):
        raise InputError(f"expected a string or a list of strings, not {describe(texts)}")
    return _only_column(texts)


def _only_column(given: Any) -> Any:
    if getattr(given, "ndim", 1) != 2 and not hasattr(given, "columns"):  # a data frame would list its columns' names
        return given
    if given.shape[1] != 1:
        raise InputError(f"expected one column of texts, not a table of {given.shape[1]}; select the column")
    return np.asarray(given, object)[:, 0]


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
