"""How training grows: with the vocabulary, with the data, and with a wide node.

python benchmarks/speed/large_runs.py --sst DATA/sst
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import rvnn_core as rv

sys.path.insert(0, str(Path(__file__).parents[1]))
from tables import table

_RUNS, _DIM = 3, 32


def seconds_per_tree(trees: rv.Forest, epochs: int, **settings: Any) -> float:
    """Of the fastest epoch with the default recipe, whose time includes averaging and the check of the weights."""
    model = rv.TreeClassifier("rntn", dim=_DIM, epochs=epochs, verbose=False, **settings).fit(trees)
    return min(epoch["seconds"] for epoch in model.history_) / len(trees)


def ratio(larger: Callable[[], float], smaller: Callable[[], float], runs: int = _RUNS) -> float:
    times = np.array([[larger(), smaller()] for _ in range(runs)]).min(0)
    return float(times[0] / times[1])


def with_vocabulary(trees: rv.Forest, words: int) -> Callable[[], float]:
    """A hand-written loop on a table of that many rows, over which the words are spread at random."""
    rng = np.random.default_rng(0)
    cell, head = rv.RNTN(_DIM, rng=0), rv.Parameter(np.zeros((5, _DIM)))
    embedding = rv.Parameter(rng.random((words, _DIM), np.float32) / 10)
    rows = np.append(rng.choice(words, len(trees.lexicon.words), replace=False), -1).astype(np.int32)
    batches = [(batch, rows[batch.tokens]) for batch in (trees[i : i + 25] for i in range(0, len(trees), 25))]
    optimizer = rv.AdaGrad([*cell.parameters(), head, embedding], 0.01)

    def loss(state: rv.Tensor, label: rv.Tensor) -> rv.Tensor:
        return rv.cross_entropy(head @ state, label)

    def epoch() -> float:
        start = time.perf_counter()
        for batch, ids in batches:
            with rv.Tape() as tape:
                losses = rv.fold(cell, batch, embedding, ids, head=loss, targets=batch.labels)
            optimizer.step(tape.gradients(losses, 1 / 25))
        return time.perf_counter() - start

    return epoch


def pretrained(trees: rv.Forest, words: int) -> Callable[[], float]:
    names = [*trees.lexicon.words, *(f"word{n}" for n in range(words - len(trees.lexicon.words)))]
    vectors = rv.Vectors(names, np.random.default_rng(0).random((words, _DIM), np.float32) / 10)
    return lambda: seconds_per_tree(trees, 3, vectors=vectors, max_vectors=words)


def peak_bytes(trees: rv.Forest) -> int:
    tracemalloc.start()
    rv.TreeClassifier("childsum", epochs=1, batch_size=len(trees), verbose=False).fit(trees, np.arange(len(trees)) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sst", type=Path, required=True, metavar="FOLDER", help="holds train.txt")
    train = rv.read_trees(parser.parse_args().sst / "train.txt")
    seconds_per_tree(train[:100], 1)
    tenfold = rv.Forest.concatenate([train] * 10)
    words = list(map(str, range(7000)))  # all differ, as equal subtrees would take no memory
    twins = rv.from_nested([words[i : i + 2] for i in range(0, len(words), 2)])
    wide = rv.Forest([*twins[:1000], *rv.from_nested([words[2000:]])])
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:  # as workspaces are kept
        peaks = list(pool.map(peak_bytes, [wide, twins[:2667]]))
    rows = [
        (
            "A step with 1,000,000 words against 20,000, own loop",
            1.2,
            ratio(*(with_vocabulary(train, n) for n in (10**6, 20_000))),
        ),
        (
            "The same in `fit`, with pretrained words",
            1.2,
            ratio(*(pretrained(train, n) for n in (10**6, 20_000)), runs=1),
        ),
        (
            "Time per tree at ten times SST",
            1.15,
            ratio(lambda: seconds_per_tree(tenfold, 1), lambda: seconds_per_tree(train, 3), 2),
        ),
        (
            "Peak memory of a batch with a 5,000-child node, against as many nodes in small trees",
            1.5,
            peaks[0] / peaks[1],
        ),
    ]
    lines = [[what, f"{found:.2f}", f"{limit}", "met" if found <= limit else "MISSED"] for what, limit, found in rows]
    print(table(["cost", "ratio", "limit", "result"], lines))
    return 0 if all(line[-1] == "met" for line in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
