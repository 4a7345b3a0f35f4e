"""`rvnn nearest`."""

import json

import click

import rvnn_core as rv

from . import options
from .console import printable
from .inputs import requested_trees
from .task import CATEGORIES, Request

_COUNT = click.IntRange(1)


@options.added([CATEGORIES])
@click.command()
@click.argument("typed", metavar="[TREE]...", nargs=-1)
@click.option("--model", "model_path", required=True, metavar="FILE", help="A file from rvnn train.")
@click.option("--phrases", required=True, metavar="FILE", help="The bracketed trees to search.")
@click.option("--input", "path", metavar="FILE", help="A file of query trees, or - for standard input.")
@click.option("-k", type=_COUNT, default=5, show_default=True, metavar="N", help="Phrases for each query.")
@click.option("--metric", type=click.Choice(rv.PhraseIndex.METRICS), default="euclidean", show_default=True)
@click.option("--min-words", type=_COUNT, default=1, metavar="N", help="Leave out shorter phrases.")
@click.option("--max-words", type=_COUNT, metavar="N", help="Leave out longer phrases.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each query, one a line.")
@options.encoding
@options.device
@options.threads
def nearest(
    typed: tuple[str, ...],
    model_path: str,
    phrases: str,
    path: str | None,
    k: int,
    metric: str,
    min_words: int,
    max_words: int | None,
    as_json: bool,
    encoding: str,
    device: str,
    categories: bool | None,
) -> None:
    """Find the phrases whose vectors are nearest to a tree's, such as '((-1 not) (-1 good))'."""
    if bool(typed) == (path is not None):
        raise click.UsageError("give either trees as arguments or --input FILE")
    model = rv.load(model_path, device=device)
    categories = model.needs_categories_ or categories
    queries = requested_trees(Request(typed, path, as_json, encoding), categories)
    trees = rv.read_trees(phrases, encoding, categories=categories)
    index = rv.PhraseIndex(model, trees, min_words=min_words, max_words=max_words)
    for number, (query, found) in enumerate(zip(queries, index.search(queries, k, metric=metric), strict=True)):
        if as_json:
            print(json.dumps({"words": query.words, "nearest": [neighbour._asdict() for neighbour in found]}))
            continue
        print("\n" * bool(number) + printable(" ".join(query.words)))
        for neighbour in found:
            print(printable(f"  {neighbour.distance:.4f}  {' '.join(neighbour.words)}    {neighbour.place}"))
