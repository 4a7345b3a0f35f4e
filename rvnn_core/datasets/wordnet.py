"""The hypernyms of nouns, from the database files of WordNet (Miller, 1995)."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..trees.textfile import FilePath, read_lines

_PLURAL_ENDINGS = {"s": "", "ses": "s", "xes": "x", "zes": "z", "ches": "ch", "shes": "sh", "men": "man", "ies": "y"}


class WordNet:
    """The hypernyms of nouns. `folder` holds index.noun, data.noun and noun.exc."""

    def __init__(self, folder: FilePath) -> None:
        try:
            # An entry of the index ends with its senses, most frequent first, and its third field counts them.
            self._senses = {entry[0]: entry[-int(entry[2])] for entry in _entries(folder, "index.noun")}
            self._singulars = {entry[0]: entry[1] for entry in _entries(folder, "noun.exc")}
            self._synsets = {entry[0]: (entry[4], _parent(entry)) for entry in _entries(folder, "data.noun")}
        except InputError:
            raise
        except (IndexError, ValueError):
            raise InputError(f"the files in {folder} are not in the format of WordNet's database") from None

    def hypernyms(self, noun: str) -> tuple[str, ...]:
        """The noun's most frequent sense and all that are above it, each as a word and the synset's number."""
        word = noun.lower()
        regular = (word.removesuffix(end) + stem for end, stem in _PLURAL_ENDINGS.items() if word.endswith(end))
        forms = (self._singulars.get(word), word, *regular)
        synset = next((self._senses[form] for form in forms if form in self._senses), None)
        found: dict[str, str] = {}
        while synset in self._synsets and synset not in found:
            found[synset], synset = self._synsets[synset]
        return tuple(f"{name}.{number}" for number, name in found.items())


def _entries(folder: FilePath, name: str) -> Iterator[list[str]]:
    lines = read_lines(Path(folder, name), "utf-8-sig")
    # The licence is indented, and a gloss follows a bar.
    return (line.partition("|")[0].split() for _, line in lines if not line.startswith(" "))


def _parent(entry: list[str]) -> str | None:
    return next((entry[at + 1] for at, field in enumerate(entry) if field in ("@", "@i")), None)
