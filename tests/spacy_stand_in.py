"""What the library uses of spaCy, with a parser that follows a rule."""

import re
import sys
from types import SimpleNamespace

from rvnn_core.trees.converters import spacy_parser


class Doc(list):
    def __init__(self, vocab, words, sent_starts=None):
        super().__init__(SimpleNamespace(i=i, text=word) for i, word in enumerate(words))
        self.sent_starts = sent_starts


class Pipeline:
    """Each word hangs from the one before. A word after ";" is left unattached, and a capital marks a name."""

    vocab = None

    def __init__(self, pipe_names):
        self.pipe_names = pipe_names

    def tokenizer(self, text):
        return Doc(None, re.findall(r"\w+|[^\w ]| {2,}", text))

    def pipe(self, docs, batch_size):
        for doc in docs:
            assert doc.sent_starts == [True] + [False] * (len(doc) - 1)
            for token in doc:
                is_root = token.i == 0 or doc[token.i - 1].text == ";"
                token.head, token.dep_ = (token, "ROOT") if is_root else (doc[token.i - 1], "next")
                token.tag_, token.ent_type_ = ("NNP", "PERSON") if token.text.istitle() else ("X", "")
            yield doc


def load(name, exclude):
    if name not in (spacy_parser.DEFAULT_PIPELINE, "tagger_only"):
        raise OSError(f"no pipeline {name}")
    return Pipeline(["tagger"] if name == "tagger_only" else ["tagger", "parser"])


def install(monkeypatch, *, present=True):
    """Puts the stand-in in spaCy's place for one test, or with `present=False`, makes importing spaCy fail."""
    monkeypatch.setitem(sys.modules, "spacy", SimpleNamespace(load=load) if present else None)
    monkeypatch.setitem(sys.modules, "spacy.tokens", SimpleNamespace(Doc=Doc) if present else None)
    monkeypatch.setattr(spacy_parser, "_load", getattr(spacy_parser._load, "__wrapped__", spacy_parser._load))
