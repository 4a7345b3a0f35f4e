import pytest
import spacy_stand_in

from rvnn_core.errors import InputError
from rvnn_core.trees import ParsedSentence, SpacyParser


@pytest.fixture
def parser(monkeypatch):
    spacy_stand_in.install(monkeypatch)
    return SpacyParser()


def test_texts_are_tokenised_and_lists_of_words_are_kept(parser):
    text, words = parser.parse([" Ann\tsings.\n", ["do n't", "go."]])
    assert text == ParsedSentence(
        ("Ann", "sings", "."), (0, 1, 2), ("ROOT", "next", "next"), ("NNP", "X", "X"), ("PERSON", "", "")
    )
    assert words.words == ("do n't", "go.")


def test_a_second_root_goes_under_the_first(parser):
    (sentence,) = parser.parse(["come ; go now"])
    assert sentence.heads == (0, 1, 1, 3)
    assert sentence.relations == ("ROOT", "next", "dep", "next")


@pytest.mark.parametrize("sentence", [" ", [], ["a", ""], [1], None])
def test_a_bad_sentence_is_named(parser, sentence):
    with pytest.raises(InputError, match="notes, line 7"):
        parser.parse(["fine", sentence], ["notes, line 6", "notes, line 7"])


@pytest.mark.parametrize(
    ("present", "pipeline", "cure"),
    [(False, "any", r"rvnn-core\[spacy\]"), (True, "absent", "download absent"), (True, "tagger_only", "no depend")],
)
def test_what_is_missing_is_named(monkeypatch, present, pipeline, cure):
    spacy_stand_in.install(monkeypatch, present=present)
    with pytest.raises(InputError, match=cure):
        SpacyParser(pipeline)
