"""CKY against NLTK's Viterbi parser on the same grammar, and the rate of the whole reranking parser.

    python benchmarks/speed/grammar.py --gum DATA/gum --sst DATA/sst/dev.txt

The grammar is that of GUM's training trees, and the sentences are SST's. NLTK takes most of a minute for one of average
length, so it is stopped after --patience seconds, and the ratio is then a lower bound. Both sides must find the same
probability. The reranker has the default size, but trains only on the shortest sentences, which its speed does not
depend on.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import rvnn_core as rv

sys.path.insert(0, str(Path(__file__).parents[1] / "accuracy"))
sys.path.insert(0, str(Path(__file__).parents[1]))
from accuracy.grammar import documents, read
from peers.nltk_viterbi import terminals, viterbi_parser
from tables import table

RATIO_TARGET, RATE_TARGET = 100, 50
LENGTHS = (5, 10, 19)  # the last is SST's mean


def timed(clock: Callable[[], float], work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def against_nltk(grammar: rv.PCFG, words: list[str], patience: float, clock: Callable[[], float]) -> list[str]:
    ours = min(timed(clock, lambda: grammar.parse([words])) for _ in range(5))
    score, parser = grammar.parse([words]).scores[0], viterbi_parser(grammar, words, patience)
    start, bound = clock(), ""
    try:
        if not math.isclose(math.log(next(parser.parse(terminals(words))).prob()), score, rel_tol=1e-5):
            sys.exit(f"the parsers disagree on {words}")
    except TimeoutError:
        bound = "over "
    theirs = clock() - start
    figures = f"{1000 * ours:.1f} ms", f"{bound}{theirs:.1f} s", f"{bound}{theirs / ours:,.0f}x", f"{RATIO_TARGET}x"
    return [f"CKY, one sentence of {len(words)} words", *figures, "met" if theirs / ours >= RATIO_TARGET else "missed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gum", type=Path, required=True, help="the folder of splits.md and const/")
    parser.add_argument("--sst", type=Path, required=True, help="a file of SST's trees")
    parser.add_argument("--patience", type=float, default=20, help="the most seconds that NLTK gets for a sentence")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; set NUMBA_NUM_THREADS=1 with it")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    trees = read(documents(arguments.gum)["train"])
    sentences = [list(tree.words) for tree in rv.read_trees(arguments.sst)]
    model = rv.GrammarParser(word_dim=300, max_length=3, folds=1, epochs=1, verbose=False).fit(trees)
    model.set_params(max_length=rv.GrammarParser.max_length).parse(sentences[:20])

    chosen = (next(words for words in sentences if len(words) == length) for length in LENGTHS)
    rows = [against_nltk(model.grammar_, words, arguments.patience, clock) for words in chosen]
    rate = len(sentences) / timed(clock, lambda: model.grammar_.parse(sentences))
    rows.append([f"CKY, {len(sentences):,} sentences", f"{rate:.0f} a second", *"----"])
    rate = len(sentences) / timed(clock, lambda: model.parse(sentences))
    verdict = f"{RATE_TARGET} a second", "met" if rate >= RATE_TARGET else "missed"
    rows.append([f"CKY and reranking of the {model.candidates} best", f"{rate:.0f} a second", *"--", *verdict])
    print(f"{model.grammar_}, {rv.get_threads()} threads")
    print(table(["work", "rvnn", "NLTK", "ratio", "target", "result"], rows))


if __name__ == "__main__":
    main()
