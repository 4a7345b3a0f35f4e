"""SST as plain text: the bundled model, and what `init` gives to a table with root labels only."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from report import Scores, options, report
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import rvnn_core as rv

ROWS = {"bundled": None, "rows-300": 300, "rows-872": 872}
_STARTS = {"from_scratch": None, "init_sentiment": "sentiment"}
_UNDONE = [
    *zip(("-LRB- ?", " ?-RRB-", "`` ?", " ?''", "` ", r"\\", r"\$ "), ("(", ")", '"', '"', "'", "", "$"), strict=True),
    (r" (?=[.,;:!?%]|n't\b|'(s|re|ve|ll|d|m)\b|'(\W|$))", ""),
]


def plain_text(tree: rv.Tree) -> str:
    """The sentence as it was typed: the treebank's spaces, escapes and quotation marks are undone by rule."""
    text = " ".join(tree.words)
    for pattern, replacement in _UNDONE:
        text = re.sub(pattern, replacement, text)
    return text


def polar_texts(trees: rv.Forest) -> tuple[np.ndarray, np.ndarray]:
    """The sentences that are not neutral, labelled pos or neg."""
    rows = [(plain_text(tree), "pos" if tree.label > 2 else "neg") for tree in trees if tree.label != 2]
    texts, labels = np.array(rows, object).T
    return texts, labels


def bundled(trees: rv.Forest) -> Scores:
    model, texts, labels = rv.load(rv.pretrained.SENTIMENT), list(map(plain_text, trees)), [t.label for t in trees]
    inputs = {
        "given_trees": trees,
        "text": texts,
        "lower_case_text": [text.lower() for text in texts],
        "balanced_trees": rv.load(rv.pretrained.SENTIMENT, parser="balanced").parse(texts),
    }
    scores = {name: model.evaluate(given, labels) for name, given in inputs.items()}
    found = {f"{name}_{key}": score for name in scores for key, score in scores[name].items() if "root" in key}
    return found | {"unknown_word_rate": model.unknown_rate(texts), "parser_f1": model.parser.score(trees)}


def from_table(folder: Path, rows: int | None, seed: int) -> Callable[[], Scores]:
    """The table comes from the dev split, since the bundled model has learnt the training split's sentences."""
    texts, labels = polar_texts(rv.datasets.load_sst("dev", folder))
    chosen = np.random.default_rng(seed).permutation(len(texts))[:rows]
    models = {
        name: rv.TreeClassifier(init=init, random_state=seed, verbose=False) for name, init in _STARTS.items()
    } | {"tfidf_regression": make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))}
    for model in models.values():
        model.fit(texts[chosen], labels[chosen])
    test = polar_texts(rv.datasets.load_sst("test", folder))
    return lambda: {name: model.score(*test) for name, model in models.items()}


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    if arguments.row == "bundled":
        report("bundled", [0], lambda _: lambda: bundled(rv.datasets.load_sst("test", arguments.data)))
    else:
        report(arguments.row, arguments.seeds, lambda seed: from_table(arguments.data, ROWS[arguments.row], seed))


if __name__ == "__main__":
    main()
