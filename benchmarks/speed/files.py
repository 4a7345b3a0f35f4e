"""Reading trees against NLTK, and word vectors against gensim.

    python benchmarks/speed/files.py --sst DATA/sst/train.txt --treebank DATA/gum/const \\
        --vectors DATA/vectors/en300.txt.gz

Both sides read the same files on one thread, as neither uses more, and must agree on the result. NLTK is given its text
already read and cut into trees, and keeps none of them, which spares it the garbage collector.
"""

import argparse
import gzip
import re
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import nltk
import numpy as np
from gensim.models import KeyedVectors

import rvnn_core as rv

sys.path.insert(0, str(Path(__file__).parents[1]))
from tables import table

TREE_TARGET, VECTOR_TARGET = 5, 3


def row(
    name: str, peer: str, theirs: Callable[[], object], ours: Callable[[], object], target: int, runs: int
) -> list[str]:
    """The best CPU time of each, in turns."""
    seconds = np.empty((runs, 2))
    for run, side in np.ndindex(seconds.shape):
        start = time.process_time()
        (theirs, ours)[side]()
        seconds[run, side] = time.process_time() - start
    their_time, our_time = seconds.min(axis=0)
    ratio = their_time / our_time
    verdict = "met" if ratio >= target else "missed"
    return [name, f"{our_time:.3f}", peer, f"{their_time:.3f}", f"{ratio:.1f}x", f"{target}x", verdict]


def trees(path: Path, runs: int) -> list[str]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    texts = [tree for file in files for tree in re.split(r"\n(?=\()", file.read_text("utf-8-sig")) if tree.strip()]
    forest = rv.read_trees(path)
    if len(forest) != len(texts) or tuple(nltk.Tree.fromstring(texts[0]).leaves()) != forest[0].words:
        sys.exit(f"the readers disagree on {path}")

    def theirs() -> None:
        for text in texts:
            nltk.Tree.fromstring(text)

    name = f"{path.parent.name}/{path.name}, {len(forest):,} trees"
    return row(name, "NLTK", theirs, lambda: rv.read_trees(path), TREE_TARGET, runs)


def vectors(path: Path, n_rows: int, runs: int) -> list[list[str]]:
    """With a header, which saves gensim a pass over the file."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        lines = list(islice(file, n_rows))
    content = b"%d %d\n" % (len(lines), lines[0].count(b" ")) + b"".join(lines)
    rows, found = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for kind, data in (("txt", content), ("txt.gz", gzip.compress(content, 1))):
            copy = Path(folder, f"vectors.{kind}")
            copy.write_bytes(data)

            def theirs(copy: Path = copy) -> None:
                found["theirs"] = KeyedVectors.load_word2vec_format(str(copy)).vectors

            def ours(copy: Path = copy) -> None:
                found["ours"] = rv.read_vectors(copy).matrix

            rows.append(row(f"{len(lines):,} vectors, .{kind}", "gensim", theirs, ours, VECTOR_TARGET, runs))
            np.testing.assert_array_equal(found["ours"], found["theirs"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sst", type=Path, required=True, help="a file of bracketed trees")
    parser.add_argument("--treebank", type=Path, nargs="*", default=[], help="folders of them")
    parser.add_argument("--vectors", type=Path, required=True, help="GloVe text")
    parser.add_argument("--rows", type=int, default=15_000, help="how many of the vectors to read")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    rows = [trees(path, options.runs) for path in (options.sst, *options.treebank)]
    rows += vectors(options.vectors, options.rows, options.runs)
    print(table(["input", "rvnn, s", "peer", "peer, s", "ratio", "target", "result"], rows))


if __name__ == "__main__":
    main()
