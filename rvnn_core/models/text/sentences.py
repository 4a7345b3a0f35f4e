"""Where a text's sentences end."""

import re
from itertools import pairwise

from .tokenizers import Tokenizer, Tokens, tokenize

# With those of Chinese and Japanese, Devanagari, Arabic, Urdu, Armenian, Ethiopic, Myanmar and Khmer.
_STOPS = frozenset(".!?\u3002\uff01\uff1f\uff61\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4")
_CLOSERS = frozenset(["''", "-RRB-", "-RSB-", "-RCB-", *"\"')]}\u2019\u201d\u00bb\u300d\u300f\uff09"])
_CONTINUERS = frozenset([*",;:", "--", "..."])
_PARAGRAPH = re.compile(r"\n[^\S\n]*\n|\u2029|<br ?/?>")


def split_sentences(text: str, tokenizer: Tokenizer = "english") -> list[Tokens]:
    """The tokens of each sentence, with spans in the whole text. A blank text has none.

    A sentence ends at a full stop, question mark or exclamation mark, with the quotation marks and brackets that
    close there, and at a blank line.

    >>> [sentence.words for sentence in split_sentences("Dr. No is fun. See it!")]
    [['Dr.', 'No', 'is', 'fun', '.'], ['See', 'it', '!']]
    """
    words, spans = tokens = tokenize(text, tokenizer)
    starts = {_next_sentence(tokens, at) for at, word in enumerate(words) if word in _STOPS}
    if _PARAGRAPH.search(text):
        starts |= {at for at, (a, b) in enumerate(pairwise(spans), 1) if _PARAGRAPH.search(text, a[1], b[0])}
    return [Tokens(words[a:b], spans[a:b]) for a, b in pairwise(sorted({0, *starts, len(words)}))]


def _next_sentence(tokens: Tokens, stop: int) -> int:
    """The word that starts a sentence after this stop, or 0 if the sentence goes on."""
    words, spans = tokens
    at = stop + 1
    # A straight quotation mark closes if it touches the stop.
    while at < len(words) and words[at] in _CLOSERS and (words[at] != '"' or spans[at - 1][1] == spans[at][0]):
        at += 1
    if at == len(words) or words[at] in _STOPS or words[at] in _CONTINUERS:
        return 0
    first = words[at][0]
    quoted = at > stop + 1 and first.islower()  # "Why?" she asks
    inside_word = words[stop].isascii() and spans[at - 1][1] == spans[at][0] and not first.isupper()  # example.com
    return 0 if quoted or inside_word else at
