"""`rvnn predict`."""

import json
import reprlib
import sys
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

import rvnn_core as rv

from . import options
from .console import print_tree, printable


@click.command()
@click.argument("typed", metavar="[TREE]...", nargs=-1)
@click.option("--model", "model_path", required=True, metavar="FILE", help="A file from rvnn train.")
@click.option("--input", "path", metavar="FILE", help="A file of trees, or - for standard input.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, with probabilities.")
@click.option("--nodes", is_flag=True, help="Give every node's prediction, not only the root's.")
@options.encoding
@options.threads
def predict(
    typed: tuple[str, ...], model_path: str, path: str | None, as_json: bool, nodes: bool, encoding: str
) -> None:
    """Label bracketed trees, such as '((-1 not) (-1 good))'.

    Labels in the input are ignored. Typed trees are drawn; a file gets one label a line.
    """
    if bool(typed) == (path is not None):
        raise click.UsageError("give either trees as arguments or --input FILE")
    model = rv.load(model_path)
    trees = rv.Forest([_typed(text, n) for n, text in enumerate(typed, 1)]) if path is None else _read(path, encoding)
    if as_json:
        for record in _node_records(model, trees) if nodes else _records(model, model.predict_proba(trees)):
            print(json.dumps(record))
    elif nodes or typed:
        for number, (tree, predictions) in enumerate(zip(trees, model.predict_nodes(trees), strict=True)):
            if number:
                print()
            print_tree(tree, predictions)
    else:
        shown = {label: printable(label) for label in model.classes_.tolist()}
        for label in model.predict(trees).tolist():
            print(shown[label])


def _typed(text: str, number: int) -> rv.Tree:
    if not text.lstrip().startswith("("):
        raise rv.InputError(
            f"{reprlib.repr(text)} is not a bracketed tree, and this model cannot parse raw text. "
            "Give a tree in quotes, such as '((-1 not) (-1 good))', or a file of trees with --input"
        )
    try:
        return rv.Tree.parse(text)
    except rv.InputError as error:
        raise rv.InputError(f"argument {number}: {error}") from None


def _read(path: str, encoding: str) -> rv.Forest:
    if path != "-":
        return rv.read_trees(path, encoding)
    try:
        return rv.parse_trees(sys.stdin.buffer.read().decode(encoding))
    except (UnicodeError, LookupError) as error:
        raise rv.InputError(f"standard input: {error}; name its encoding with --encoding") from None
    except rv.InputError as error:
        raise rv.InputError(f"standard input: {error}") from None


def _records(model: rv.TreeClassifier, probabilities: np.ndarray) -> Iterator[dict[str, Any]]:
    classes = model.classes_.tolist()
    for row in probabilities:
        yield {"label": classes[row.argmax()], "probabilities": dict(zip(classes, row.tolist(), strict=True))}


def _node_records(model: rv.TreeClassifier, trees: rv.Forest) -> Iterator[dict[str, Any]]:
    for tree, nodes in zip(trees, model.predict_nodes(trees), strict=True):
        records = list(_records(model, nodes.probabilities))
        spanned = [{"span": span} | record for span, record in zip(nodes.spans.tolist(), records, strict=True)]
        yield records[-1] | {"words": tree.words, "nodes": spanned}
