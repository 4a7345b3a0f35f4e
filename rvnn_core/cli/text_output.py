"""What `rvnn predict` prints or writes for raw texts. Each form but the picture holds one text at a time."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import rvnn_core as rv

from .console import note, plain, printable, shown

Results = Iterable[rv.TextPrediction]
_REMARKS = {
    "blank": "blank",
    "too long": f"over {rv.MAX_TEXT_CHARACTERS:,} characters, so without a result",
    "cut": f"with a sentence of over {rv.MAX_SENTENCE_WORDS} words, parsed in pieces",
}


class Tally:
    """Counts the results that pass through it."""

    def __init__(self, results: Results) -> None:
        self.results, self.statuses, self.words, self.unknown = results, Counter[str](), 0, 0

    def __iter__(self) -> Iterator[rv.TextPrediction]:
        for result in self.results:
            self.statuses[result.status] += 1
            self.words, self.unknown = self.words + result.n_words, self.unknown + result.n_unknown
            yield result

    def report(self) -> None:
        texts = self.statuses.total()
        remarks = [
            f"{self.statuses[status]:,} {remark}" for status, remark in _REMARKS.items() if self.statuses[status]
        ]
        unknown = f"unknown words: {self.unknown:,} of {self.words:,} ({self.unknown / max(self.words, 1):.1%})"
        note("; ".join([f"{texts:,} text{'s' * (texts != 1)}", *remarks, unknown]))


def print_labels(results: Results) -> None:
    for result in results:
        print(f"({result.status})" if result.label is None else shown(result.label))


def print_trees(results: Results) -> None:
    for number, result in enumerate(results):
        print("\n" * bool(number), end="")
        if result.label is None:
            print(result)
        else:
            rv.plot_phrases(result, captions=False).print()


def print_json(results: Results, model: Any, phrases: bool) -> None:
    classes = _classes(model)

    def answer(label: Any, probabilities: list[float] | None) -> dict[str, Any]:
        if classes is None:
            return {"value": label}
        return {
            "label": plain(label),
            "probabilities": probabilities and dict(zip(classes, probabilities, strict=True)),
        }

    for result in results:
        parts = list(_phrases(result, phrases))
        record = answer(*parts[-1][3:]) if parts else answer(None, None)
        record |= {"status": result.status, "n_words": result.n_words, "n_unknown": result.n_unknown}
        if phrases:
            record["phrases"] = [{"start": a, "end": b, "text": text} | answer(*rest) for a, b, text, *rest in parts]
        print(json.dumps(record))


def write_csv(results: Results, model: Any, phrases: bool, path: str) -> None:
    """A row for each text, or for each phrase. A text without a result still has one."""
    classes = _classes(model)
    if classes is None:
        outputs = model.output_shape_
        columns = [f"value_{number}" for number in range(outputs[0])] if outputs else ["value"]
    else:
        columns = ["label", *(f"p_{label}" for label in classes)]

    def cells(label: Any, probabilities: list[float] | None) -> list[Any]:
        if probabilities is None:
            return [float(f"{value:.7g}") for value in np.ravel(label)]
        label = plain(label)
        return [",".join(map(str, label)) if isinstance(label, list) else label, *(round(p, 5) for p in probabilities)]

    def rows() -> Iterator[list[Any]]:
        for number, result in enumerate(results, 1):
            answers = [([a, b, text], cells(*rest)) for a, b, text, *rest in _phrases(result, phrases)]
            for place, answer in answers or [([None] * 3, [None] * len(columns))]:
                if phrases:
                    yield [number, *place, *answer, result.status]
                else:
                    yield [number, result.text, *answer, result.status, result.n_words, result.n_unknown]

    before, after = (["start", "end", "phrase"], []) if phrases else (["text"], ["n_words", "n_unknown"])
    header, table = ["row", *before, *columns, "status", *after], rows()
    if path == "-" and sys.stdout.isatty():  # which would obey a text's control characters
        header, table = _escaped(header), map(_escaped, table)
    rv.datasets.write_table(path, header, table)


def picture(results: Results) -> rv.Picture:
    """It stops reading where a picture is full, which saving then reports."""
    drawn, nodes = [], 0
    for result in (result for result in results if result.label is not None):
        drawn.append(result)
        if (nodes := nodes + len(result.labels)) > rv.viz.picture.MAX_MARKS:
            break
    return rv.plot_phrases(drawn)


def _escaped(row: list[Any]) -> list[Any]:
    return [printable(cell) if isinstance(cell, str) and cell else cell for cell in row]


def _classes(model: Any) -> list[Any] | None:
    return model.classes_.tolist() if isinstance(model, rv.TreeClassifier) else None


def _phrases(result: rv.TextPrediction, every: bool) -> Iterator[tuple[int, int, str, Any, list[float] | None]]:
    """The start, end, text, label and probabilities of each phrase, or only of the last, which is the whole."""
    rows = slice(None if every else -1, None)
    labels = result.labels[rows].tolist()
    shares = [None] * len(labels) if result.probabilities is None else result.probabilities[rows].tolist()
    for (start, end), label, probabilities in zip(result.offsets[rows].tolist(), labels, shares, strict=True):
        yield start, end, result.text[start:end], label, probabilities
