from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvnn_core import InputError
from rvnn_core.models.text.sentences import split_sentences
from rvnn_core.models.text.tokenizers import TOKENIZERS, tokenize

TEXTS = st.text() | st.lists(st.sampled_from([*"ab.!'\"-( \n1é好\u0301", "n't", "nt", "do", "'s"])).map("".join)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I can't, won't and cannot.", "I ca n't , wo n't and can not ."),
        ("It\u2019s O\u2019Neil\u2019s; we DON\u2019T", "It 's O'Neil 's ; we DO n't"),
        ("dont want a pint, isnt Windows NT", "do n't want a pint , is n't Windows NT"),
        ("A \"good\" ('80s) 'film'", "A `` good '' -LRB- '80s -RRB- ` film '"),
        ("\u201cNo\u201d\u2014well\u2026 maybe!!!", "`` No '' -- well ... maybe !"),
        ("Mr. J. Doe of the U.S. paid $1,200.50 (5%)", "Mr. J. Doe of the U.S. paid $ 1,200.50 -LRB- 5 % -RRB-"),
        ("a well-made writer/director piece, 9/10 :)", "a well-made writer / director piece , 9/10 :)"),
        ("see https://example.org/a?b=1, a.b@example.org.", "see https://example.org/a?b=1 , a.b@example.org ."),
        ("the actors' café<br />\ufeffnai\u0308ve", "the actors ' café nai\u0308ve"),
        ("`` It is n't -LRB- so -RRB- . ''", "`` It is n't -LRB- so -RRB- . ''"),
    ],
)
def test_english_follows_the_treebank(text, words):
    assert tokenize(text).words == words.split()


@pytest.mark.parametrize("name", ["english", "words"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("这部电影OK。", "这 部 电 影 OK 。"),
        ("फिल्म अच्छी है।", "फिल्म अच्छी है ।"),
        ("ดีมาก", "ดี ม า ก"),
        ("Фильм неплох, 3,5", "Фильм неплох , 3,5"),
        ("fun👍🏽👩\u200d🚀", "fun 👍🏽 👩\u200d🚀"),
    ],
)
def test_other_scripts_keep_their_marks_and_split_where_they_have_no_spaces(name, text, words):
    assert tokenize(text, name).words == words.split()


def test_whitespace_and_characters():
    assert tokenize(" it's  (so).", "whitespace") == (["it's", "(so)."], [(1, 5), (7, 12)])
    assert tokenize("ne\u0301 e", "characters").words == ["n", "e\u0301", "e"]


@pytest.mark.parametrize("name", TOKENIZERS)
@given(text=TEXTS)
def test_spans_are_in_order_and_cover_every_letter(name, text):
    words, spans = tokenize(text, name)
    assert all(words) and len(words) == len(spans)
    assert all(start < end for start, end in spans) and all(a[1] <= b[0] for a, b in pairwise(spans))
    pieces = [text[start:end] for start, end in spans]
    assert list(filter(str.isalnum, "".join(pieces))) == list(filter(str.isalnum, text))
    assert name == "english" or pieces == words
    assert [span for sentence in split_sentences(text, name) for span in sentence.spans] == spans


def test_a_function_is_a_tokenizer():
    assert tokenize("ab|ab| |c", lambda text: text.split("|")) == (["ab", "ab", "c"], [(0, 2), (3, 5), (8, 9)])
    with pytest.raises(InputError, match="gave 'ab', which is not in the text"):
        tokenize("AB", lambda text: [text.lower()])
    with pytest.raises(InputError, match="tokenizer must be one of english"):
        tokenize("a", "french")


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        ["Dr. Lee paid 3.5 euros, i.e. little. ", "good value!! ", "Really?"],
        ['He said "Go." ', '"Why?" she asks (twice!), at example.org... and goes.'],
        ["Dull.", "But short"],
        ["A title\n\n", "A wrapped\nline<br /><br />", "The end"],
        ["很好。", "「不错」吗\uff1f", "是"],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    starts = [len("".join(sentences[:at])) for at in range(len(sentences))]
    assert [sentence.spans[0][0] for sentence in split_sentences(text)] == starts
