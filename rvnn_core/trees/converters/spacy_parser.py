"""Dependency parses of raw sentences from spaCy, which is an extra and is imported only when used."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rvnn_core.errors import InputError
from rvnn_core.trees.names import as_list, describe

DEFAULT_PIPELINE = "en_core_web_lg"


@dataclass(frozen=True)
class ParsedSentence:
    """A dependency tree, with one entry for each word in every field.

    `heads` count from 1, with 0 for the one root, as `from_dependencies` takes them. `tags` are fine-grained parts
    of speech. A word outside every named entity has the entity type "".
    """

    words: tuple[str, ...]
    heads: tuple[int, ...]
    relations: tuple[str, ...]
    tags: tuple[str, ...]
    entity_types: tuple[str, ...]


class SpacyParser:
    """Parses sentences with the spaCy pipeline of this name or folder. A sentence is never split in two."""

    def __init__(self, pipeline: str = DEFAULT_PIPELINE) -> None:
        self._nlp = _load(pipeline)

    def tokenize(self, text: str) -> list[str]:
        """The words of a text, without its white space."""
        return [token.text for token in self._nlp.tokenizer(" ".join(text.split()))]

    def parse(
        self, sentences: Iterable[str | Sequence[str]], origins: Sequence[str] | None = None
    ) -> list[ParsedSentence]:
        """One tree for each sentence: a text, or a list of words that are kept as they are.

        `origins` say where each sentence came from, for error messages.
        """
        docs = [
            self._unparsed(sentence, origins[number] if origins else f"sentence {number}")
            for number, sentence in enumerate(as_list(sentences, "sentences"))
        ]
        return [_parsed(doc) for doc in self._nlp.pipe(docs, batch_size=64)]

    def _unparsed(self, sentence: str | Sequence[str], place: str) -> Any:
        from spacy.tokens import Doc

        words = self.tokenize(sentence) if isinstance(sentence, str) else sentence
        if not isinstance(words, list | tuple) or not all(isinstance(word, str) and word for word in words):
            raise InputError(f"{place} must be a text or a list of words, not {describe(sentence)}")
        if not words:
            raise InputError(f"{place} has no words to parse")
        return Doc(self._nlp.vocab, words=list(words), sent_starts=[True] + [False] * (len(words) - 1))


@functools.lru_cache(maxsize=1)
def _load(pipeline: str) -> Any:
    try:
        import spacy
    except ImportError as error:
        raise InputError(
            f"parsing raw text needs spaCy ({error}); run: pip install 'rvnn-core[spacy]' "
            f"&& python -m spacy download {pipeline}"
        ) from error
    try:
        nlp = spacy.load(pipeline, exclude=["lemmatizer"])
    except OSError as error:
        raise InputError(
            f"spaCy cannot load the pipeline {pipeline!r}; install it with: python -m spacy download {pipeline}"
        ) from error
    if "parser" not in nlp.pipe_names:
        raise InputError(f"the spaCy pipeline {pipeline!r} has no dependency parser; {DEFAULT_PIPELINE} has one")
    return nlp


def _parsed(doc: Any) -> ParsedSentence:
    # A word that the parser leaves unattached is its own head, like the root, so it is put under the first root.
    root = next(token.i for token in doc if token.head.i == token.i)
    heads = [0 if token.i == root else 1 + (root if token.head.i == token.i else token.head.i) for token in doc]
    return ParsedSentence(
        words=tuple(token.text for token in doc),
        heads=tuple(heads),
        relations=tuple("dep" if token.head.i == token.i != root else token.dep_ for token in doc),
        tags=tuple(token.tag_ for token in doc),
        entity_types=tuple(token.ent_type_ for token in doc),
    )
