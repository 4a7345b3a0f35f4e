"""A text's words, each with its place in the text."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from ...errors import InputError
from ...trees.names import as_list, describe

Tokenizer = str | Callable[[str], Iterable[str]]
TOKENIZERS = ("english", "words", "whitespace", "characters")

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0003ffff"
)
_INVISIBLE = r"\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
# With what keyboards, Windows-1252 read as Latin-1, and web pages make of it: a missed n't turns a verdict round.
_APOSTROPHE = "(?:['\u2019\u00b4`\x92]|&#0?39;)"
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Dr|Prof|Sr|Jr|St|Mt|Gen|Col|Capt|Lt|Sgt|Sen|Rep|Gov|Rev|Inc|Ltd|Co|Corp|Bros|Ph\\.D|"
    "Jan|Feb|Aug|Sept|Oct|Nov|Dec|[Vv]s|etc|approx|cf|al"
)
_NEGATED = "do|does|did|is|are|was|were|has|have|had|ca|wo|ai|could|would|should"
_TREEBANK_SPELLINGS = {
    **dict(zip("()[]{}", ("-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"), strict=True)),
    **{"\u201c": "``", "\u201d": "''", "\u2018": "`", "\u2019": "'", '"': "''"},
}
# The word that stands for a match of each named group.
_RESPELLINGS: dict[str, Callable[[str], str]] = {
    "negation": lambda _: "n't",
    "ellipsis": lambda _: "...",
    "dash": lambda _: "--",
    "repeated": lambda marks: marks[0],
    "opening": lambda quote: "`" if quote == "'" else "``",
    "word": lambda word: word if word.isalnum() else re.sub(_APOSTROPHE, "'", word),
    "symbol": lambda symbol: _TREEBANK_SPELLINGS.get(symbol, symbol),
}


class Tokens(NamedTuple):
    """`words[i]` stands for ``text[start:end]``, where ``start, end = spans[i]``."""

    words: list[str]
    spans: list[tuple[int, int]]


def tokenize(text: str, tokenizer: Tokenizer = "english") -> Tokens:
    """The words of a text, with their offsets.

    `tokenizer` is a name, or a function that cuts a text into pieces.

    english     As the Penn Treebank: clitics are words, and brackets and quotation marks take its spellings.
    words       Runs of letters and digits, and single symbols. In scripts without spaces, single characters.
    whitespace  What lies between spaces, for text that is already tokenised.
    characters  Each character, with its accents.

    >>> tokenize("It isn't (very) good.").words
    ['It', 'is', "n't", '-LRB-', 'very', '-RRB-', 'good', '.']
    >>> tokenize("So good", "words").spans
    [(0, 2), (3, 7)]
    """
    if not isinstance(text, str):
        raise InputError(f"a text must be a string, not {describe(text)}")
    if callable(tokenizer):
        return _located(text, tokenizer(text))
    check_tokenizer(tokenizer)
    words, spans = [], []
    for match in _pattern(tokenizer, text.isascii()).finditer(text):
        kind = match.lastgroup
        if kind != "markup":
            words.append(_RESPELLINGS[kind](match[0]) if kind else match[0])
            spans.append(match.span())
    return Tokens(words, spans)


def check_tokenizer(tokenizer: object) -> None:
    if not (callable(tokenizer) or tokenizer in TOKENIZERS):
        raise InputError(f"tokenizer must be one of {', '.join(TOKENIZERS)}, or a function, not {tokenizer!r}")


@cache
def _pattern(name: str, ascii_only: bool) -> re.Pattern[str]:
    """The tables of other scripts take time to build, which ASCII text is spared."""
    letter, run, symbol = "[A-Za-z0-9]", "[A-Za-z0-9]++", "[!-~]"
    if not ascii_only:
        # Python's \w leaves out combining marks, which are the vowels of many scripts.
        marks = "".join(mark for mark in map(chr, range(0x300, 0x1F000)) if unicodedata.category(mark)[0] == "M")
        attached = rf"[{marks}\u00ad\u200c\u200d\U0001f3fb-\U0001f3ff]"
        letter = rf"[^\W_{_UNSPACED}]"
        run = rf"(?:{letter}++(?:(?![ -~]){attached})*+)++"
        symbol = rf"[\U0001f1e6-\U0001f1ff]{{2}}|[^{_INVISIBLE}](?:(?![ -~])(?:\u200d[^\w\s]|{attached}))*+"
    number = rf"\d++(?:[.,:/]\d++)++(?:{run})?"
    choices = {
        "english": [*_english(letter, run, number), f"(?P<symbol>{symbol})"],
        "words": [number, run, r"\.{2,}", symbol],
        "whitespace": [r"[^\s\ufeff]+"],
        "characters": [symbol],
    }
    return re.compile("|".join(choices[name]))


def _english(letter: str, run: str, number: str) -> list[str]:
    """The kinds of token. The first that matches wins."""
    end = f"(?!{letter})"
    clitic, negation = f"{_APOSTROPHE}(?i:s|re|ve|ll|d|m){end}", f"(?i:n{_APOSTROPHE}t){end}"
    return [
        r"[A-Za-z]++(?<![tT])(?= )",  # most words, quickly
        r"(?P<markup><br ?/?>)",
        r"(?:https?://|www\.)[^\s<>\"]*[\w/]",
        r"\w[\w.+-]{0,63}+@[\w-]++(?:\.[\w-]++)++",
        r"-[LR][RSC]B-|``|''",
        rf"(?:[A-Za-z]\.){{2,}}|(?:{_ABBREVIATIONS})\.(?!\.)|No\.(?= ?\d)|[A-HJ-Z]\.(?= [A-Z])",
        rf"(?i:can(?=not{end})|(?:{_NEGATED})(?=nt{end}))|{letter}+?(?={negation})",
        rf"(?P<negation>{negation}|(?<={letter})(?i:nt){end})",
        rf"(?P<word>{clitic}|(?<!{letter}){_APOSTROPHE}(?:\d\ds|em|til){end}"
        rf"|(?:{number}|{run})(?:(?:[-&]|(?!{clitic}){_APOSTROPHE})(?:{number}|{run}))*+)",
        r"(?<!\S)[:;]-?[()DP](?![^\s.,!])",
        r"(?P<ellipsis>\.{2,}|\.(?: \.){2,}|\u2026)",
        r"(?P<dash>-{2,}|[\u2013\u2014])",
        r"(?P<repeated>[!?]{2,})",
        r"(?P<opening>(?<![^\s(\[{\u201c\u2014-])[\"'](?=[^\s.,;:!?)]|\.\.))",
    ]


def _located(text: str, pieces: Iterable[str]) -> Tokens:
    """Find a function's pieces in the text, from left to right."""
    words, spans, end = [], [], 0
    for piece in as_list(pieces, "the tokenizer's result"):
        if not isinstance(piece, str):
            raise InputError(f"the tokenizer must return strings, not {describe(piece)}")
        if word := piece.strip():
            start = text.find(word, end)
            if start < 0:
                raise InputError(
                    f"the tokenizer gave {word!r}, which is not in the text after character {end}; "
                    "it must return pieces of the text, unchanged and in order"
                )
            end = start + len(word)
            words.append(word)
            spans.append((start, end))
    return Tokens(words, spans)
