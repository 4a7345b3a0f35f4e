"""Writes api.md, beside this file, from the signatures and docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rvnn_core as rv
from rvnn_core.autodiff.elementwise import Elementwise
from rvnn_core.models.base.estimator import Estimator
from rvnn_core.models.predictors.predictor import Predictor

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Every public name, after `import rvnn_core as rv`. Python's `help` gives the types and the whole docstring.

`**settings` stands for the [settings that models share](training.md#settings). A default of `None` leaves the choice
to the cell and the task. Every model also has `save`, `get_params` and `set_params`.

<!-- Written by make_api.py. To change it, edit the docstrings and run: python docs/make_api.py -->
"""
# A topic's pages, and the modules and names that it holds. A name wins, and otherwise the longest module.
TOPICS = {
    "Models of trees": ("training own-trees listops phrases", "models models.analysis.phrases"),
    "Raw text": ("text", "models.text TOKENIZERS MAX_SENTENCE_WORDS MAX_TEXT_CHARACTERS"),
    "Trees and forests": ("data own-trees", "trees"),
    "Files": ("files", "trees.formats trees.vectors trees.textfile trees.formats.expressions"),
    "Pairs and relations": (
        "pairs paraphrase relations",
        "models.pairs models.paraphrase models.relations trees.inputs training.scores",
    ),
    "Parsers": (
        "parsing grammar scenes",
        "models.merging models.grammar structure.merging structure.margin trees.inputs.graph bracket_scores",
    ),
    "Decoders": ("translation pointers", "models.decoders trees.inputs.sequences"),
    "Jets": ("jets", "JetTagger trees.inputs.jet"),
    "Pictures": ("pictures", "viz models.analysis"),
    "Built-in cells": ("cells", "cells CELLS"),
    "Writing a cell": ("cells", "structure"),
    "Ops": ("cells", "autodiff training.losses"),
    "Gradients and optimisers": (
        "cells how-it-works",
        "autodiff.tape autodiff.tensor autodiff.module autodiff.sparse autodiff.gradcheck training",
    ),
    "Threads and errors": ("how-it-works gpu", "errors rvnn_kernels"),
    "`rv.datasets`": ("datasets files", "rv.datasets"),
    "`rv.testing`": ("testing", "rv.testing"),
}
_SHARED_SETTINGS = set(inspect.signature(Predictor).parameters) - {"cell"}
_POINTER_TO_A_BASE = re.compile(r" [\w ]+ (lists?|has) (the other|more) settings\.")


def topic_of(package: Any, name: str) -> str:
    module = getattr(getattr(package, name), "__module__", "").removeprefix("rvnn_core.")
    place = module if package is rv else package.__name__.replace("rvnn_core", "rv")
    matches = {start: topic for topic, (_, starts) in TOPICS.items() for start in starts.split()}
    return (package is rv and matches.get(name)) or matches[max(filter(place.startswith, matches), key=len)]


def arguments(thing: Any) -> str:
    """Without annotations, whose text differs among versions of Python and NumPy."""
    if isinstance(op := getattr(thing, "__self__", None), Elementwise):
        return f"({', '.join(list(inspect.signature(op.backward).parameters)[2:]).replace('inputs', 'x')})"
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(thing).parameters.values()
        if not (one.name.startswith("_") or (is_model(thing) and one.name in _SHARED_SETTINGS))
    ]
    parameters += [inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD)] * is_model(thing)
    written = str(inspect.Signature(parameters)).replace("<factory>", "...")
    return re.sub(r"<class '(?:rvnn_core[\w.]*\.)?([\w.]+)'>", r"\1", written)


def is_model(thing: Any) -> bool:
    return inspect.isclass(thing) and issubclass(thing, Estimator)


def summary(thing: Any) -> str:
    first_line = (getattr(thing, "__self__", thing).__doc__ or "").strip().partition("\n")[0]
    first_line = re.sub(r"(</?\w+>)", r"`\1`", first_line)  # or Markdown would take it for HTML
    if not is_model(thing):
        return first_line
    methods = [name for name, _ in inspect.getmembers(thing, inspect.isfunction) if not hasattr(Estimator, name)]
    listed = ", ".join(f"`{name}`" for name in methods if not name.startswith("_"))
    return f"{_POINTER_TO_A_BASE.sub('', first_line)} Methods: {listed}."


def row(name: str, thing: Any) -> str:
    if callable(thing):
        cells = f"`{name}{arguments(thing)}`", summary(thing)
    else:
        cells = f"`{name}`", f"{thing:,}" if isinstance(thing, int) else ", ".join(f'`"{one}"`' for one in thing)
    return "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in cells))


def lines() -> Iterator[str]:
    rows: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    for package in (rv, rv.datasets, rv.testing):
        for name in sorted(package.__all__):
            if not inspect.ismodule(thing := getattr(package, name)):
                rows[topic_of(package, name)].append(row(name, thing))
    yield INTRODUCTION
    yield " · ".join(f"[{topic}](#{re.sub('[`.]', '', topic).lower().replace(' ', '-')})" for topic in TOPICS)
    for topic, (pages, _) in TOPICS.items():
        yield f"\n## {topic}\n\nSee {', '.join(f'[{page}.md]({page}.md)' for page in pages.split())}.\n"
        yield from ("| Name | Summary |", "|---|---|", *rows[topic])


def reference() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
