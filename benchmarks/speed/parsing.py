"""Greedy parsing of SST's sentences, against the same models in PyTorch.

    python benchmarks/speed/parsing.py --sst DATA/sst/dev.txt

Both go from the words' rows to the merges, on the same batches of like length, made before the clock starts. The peer
has our weights, its merges are checked against ours, and it gets the better of one thread and all.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from peers import protocol, torch_merging
from tables import table

import rvnn_core as rv
from rvnn_core.models.merging.context import spelling_rows

TARGET, BATCHES, LONE_SENTENCES = 10.0, (1, 25, 256), 200
MODELS: dict[str, tuple[dict[str, Any], type[torch_merging.TreeRNN]]] = {
    "TreeRNN, d=32": ({"cell": "treernn", "dim": 32, "word_dim": 32, "context": 0}, torch_merging.TreeRNN),
    "TreeRNN, d=100": ({"cell": "treernn", "dim": 100, "word_dim": 100, "context": 0}, torch_merging.TreeRNN),
    "SpanRNN with context, d=64": ({}, torch_merging.SpanRNN),
}


class Batch:
    """The same sentences, flat for us and padded for the peer."""

    def __init__(self, sentences: list[list[str]], vocabulary: rv.Vocabulary) -> None:
        words, lengths = [word for sentence in sentences for word in sentence], np.array(list(map(len, sentences)))
        self.graphs, self.lengths = rv.Graphs.sequences(lengths), torch.tensor(lengths)
        self.rows = np.array(list(map(vocabulary.row, words)), np.int32)
        self.spellings = np.array(list(map(spelling_rows, words)), np.int32).T.copy()
        place = np.arange(lengths.max())
        present, padded = place < lengths[:, None], np.zeros((4, len(lengths), len(place)), np.int64)
        padded[:, present] = [self.rows, *self.spellings]
        mirror = np.where(present, lengths[:, None] - 1 - place, place) + len(place) * np.arange(len(lengths))[:, None]
        self.padded = torch.tensor(padded[0]), torch.tensor(padded[1:]), torch.tensor(mirror.ravel())


def split_points(found: rv.Merges) -> list[list[int]]:
    """Our merges in the peer's form."""
    merges = np.flatnonzero(found.leaves < 0)
    tree = found.offsets.searchsorted(merges, "right") - 1
    first_words = (found.offsets[tree] + tree) // 2
    before = np.maximum.accumulate(found.leaves)[merges] - found.sizes[merges - 1] - first_words
    order = np.lexsort((found.steps[merges], tree))
    return [part.tolist() for part in np.split(before[order], np.cumsum(np.bincount(tree))[:-1])]


def rates(model: rv.SentenceParser, kind: type[torch_merging.TreeRNN], batches: list[Batch]) -> tuple[float, float]:
    network = model.network_
    weights = {name: torch.tensor(weight.numpy()) for name, weight in network.named_parameters().items()}
    cell, context, score = kind(weights), torch_merging.Context(weights), network.head.score

    def ours(batch: Batch) -> rv.Merges:
        if not model.context:  # the paper's model: a leaf is its word's vector
            return rv.search_merges(network.cell, score, batch.graphs, network.embedding, batch.rows)
        inputs = network.context(network.embedding, batch.rows, batch.spellings, batch.graphs.offsets, None)
        return rv.search_merges(network.cell, score, batch.graphs, inputs)

    @torch.inference_mode()
    def theirs(batch: Batch) -> Any:
        x = context(*batch.padded) if model.context else torch.embedding(context.table, batch.padded[0])
        return torch_merging.parse(cell, x, batch.lengths)

    # Rounding may swap two merges of nearly equal score.
    same = [
        mine == list(map(int, peers[: len(mine)]))
        for batch in batches
        for mine, peers in zip(split_points(ours(batch)), theirs(batch), strict=True)
    ]
    if np.mean(same) < 0.95:
        sys.exit(f"the peer's merges are ours in only {np.mean(same):.1%} of the sentences")
    seconds = []
    for threads in {1, rv.get_threads()}:
        torch.set_num_threads(threads)
        seconds.append(protocol.best_of(lambda: list(map(theirs, batches)))[0])
    return len(same) / protocol.best_of(lambda: list(map(ours, batches)))[0], len(same) / min(seconds)


def lines(trees: rv.Forest) -> Iterator[list[str]]:
    sentences = sorted((list(tree.words) for tree in trees if len(tree.words) > 1), key=len)
    for name, (settings, kind) in MODELS.items():
        model = rv.SentenceParser(**settings, epochs=1, label_weight=0, verbose=False).fit(trees[:400])
        for size in BATCHES:
            chosen = sentences[:: max(1, len(sentences) // LONE_SENTENCES)] if size == 1 else sentences
            batches = [Batch(chosen[i : i + size], model.network_.vocabulary) for i in range(0, len(chosen), size)]
            ours, peer = rates(model, kind, batches)
            verdict = "met" if ours >= TARGET * peer else "missed"
            yield [
                name,
                f"batch {size}",
                f"{ours:,.0f}",
                f"{peer:,.0f}",
                f"{ours / peer:.1f}x",
                f"{TARGET:g}x",
                verdict,
            ]
        whole = len(sentences) / protocol.best_of(lambda model=model: model.predict(sentences))[0]
        yield [name, "predict, words to trees", f"{whole:,.0f}", *"----"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sst", type=Path, required=True, help="a file of SST's trees")
    rows = list(lines(rv.read_trees(parser.parse_args().sst)))
    print(f"Sentences a second on {rv.get_threads()} threads\n")
    print(table(["model", "work", "rvnn", "PyTorch", "ratio", "target", "result"], rows))


if __name__ == "__main__":
    main()
