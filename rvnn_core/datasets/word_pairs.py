"""Pairs of word sequences: their files, and generated requests that can only be answered by copying."""

import random
import re

from ..errors import InputError
from ..trees.inputs.sequences import WordPairs
from ..trees.textfile import FilePath, Text, read_text

SIDES = ("source", "target")
_HEADERS = (SIDES, ("src", "tgt"), ("input", "output"))
_QUOTED = re.compile(r'"(?:[^"\s](?:[^"]|"")*)"')
# Each letter stands for a name of one to three made-up words.
_REQUESTS = (
    ("please send A to B", "deliver item A recipient B"),
    ("B wants A from C", "transfer item A sender C recipient B"),
    ("book a flight from A to B for C", "ticket passenger C destination B origin A"),
    ("my name is A and I live in B", "hello A , how is the weather in B , A ?"),
    ("tell A that B has moved to C", "dear A : C is the new home of B ."),
    ("forget about A and call B instead", "dial B"),
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_FAMILIAR_NAMES = 2000


def read_word_pairs(path: FilePath, encoding: str = "utf-8-sig", targets: bool = True) -> WordPairs:
    """Read a source, a tab and a target from each line. With `targets=False`, lines need only their sources."""
    text = read_text(path, encoding)
    columns, origins = source_and_target(text, 1 + targets)
    if not origins:
        raise InputError(f"{text.name} has no examples")
    for origin, *fields in zip(origins, *columns, strict=True):
        if targets and not fields[1]:
            raise InputError(f"{origin}: the target is empty; if this line is a title, remove it")
        if any(map(_QUOTED.fullmatch, fields)):
            raise InputError(
                f"{origin}: a whole field is in quotation marks; save the file without them, "
                "or if they are words, put spaces around them"
            )
    return WordPairs(columns[0], columns[1] if targets else None, origins)


def source_and_target(text: Text, count: int) -> tuple[list[list[str]], list[str]]:
    """The first `count` of two columns between tabs, and each row's place. A header that names them is skipped."""
    rows: list[list[str]] = []
    origins = []
    for number, line in text.lines():
        fields = [field.strip() for field in line.split("\t")]
        if not any(fields):
            continue
        if len(fields) < count or any(fields[len(SIDES) :]):
            raise InputError(
                f"{text.place(number)}: expected a source, one tab and a target, not {len(fields) - 1} tabs"
            )
        header = () if rows else tuple(field.lower() for field in fields[: len(SIDES)])
        if header[::-1] in _HEADERS:
            raise InputError(f"{text.place(number)}: the source must be the first column, and the target the second")
        if not any(header in (names, names[:count]) for names in _HEADERS):
            rows.append(fields)
            origins.append(text.place(number))
    return [[row[side] for row in rows] for side in range(count)], origins


def generate_requests(count: int, *, seed: int = 0, new_names: bool = False) -> WordPairs:
    """Requests with made-up names, and replies by rule that repeat some of them in another order.

    Names come from a stock of 2,000 words. With `new_names`, no word of any name is in that stock.

    >>> source, target = next(iter(generate_requests(1)))
    >>> len(set(source) & set(target)) > 0
    True
    """
    rng, stock = random.Random(seed), random.Random(0)
    familiar = ["".join(stock.choices(_SYLLABLES, k=3)).title() for _ in range(_FAMILIAR_NAMES)]

    def word() -> str:
        return "".join(rng.choices(_SYLLABLES, k=4)).title() if new_names else rng.choice(familiar)

    pairs = []
    for _ in range(count):
        names = {letter: [word() for _ in range(rng.randint(1, 3))] for letter in "ABC"}
        pairs.append([[w for part in side.split() for w in names.get(part, [part])] for side in rng.choice(_REQUESTS)])
    return WordPairs.of(pairs)
