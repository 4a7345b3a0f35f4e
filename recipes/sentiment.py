"""Train the bundled sentiment model and its parser on SST's training split. The dev split picks the epochs.

python recipes/sentiment.py --data SST_FOLDER --out rvnn_core/pretrained/sentiment.safetensors

It needs the extra `spacy`, and the pipeline en_core_web_lg for its word vectors.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rvnn_core as rv

CLASS_NAMES = ["very negative", "negative", "neutral", "positive", "very positive"]
COMMON_WORDS, WORD_DIM = 66_000, 128  # at a byte a number, these fix the size of the file
PARSER_WORDS, PARSER_WORD_DIM = 12_000, 64
REVIEWS = 2000
_PLAIN_WORD = re.compile(r"[a-z]+(-[a-z]+)*|\d{1,4}|'[a-z]+|\S{1,3}")


def respelled(trees: rv.Forest, spell: Callable[[str], str]) -> rv.Forest:
    codes: dict[str, int] = {}
    tokens = np.array([*(codes.setdefault(spell(word), len(codes)) for word in trees.lexicon.words), -1])
    return rv.Forest.from_arrays(
        trees.offsets, trees.arity, tokens[trees.tokens], list(codes), trees.labels, trees.label_names
    )


def read_split(folder: Path, split: str) -> rv.Forest:
    """The tokeniser puts no backslash before a slash or a star."""
    return respelled(rv.datasets.load_sst(split, folder), lambda word: word.replace("\\", ""))


def word_vectors(train: rv.Forest) -> rv.Vectors:
    """Of the commonest words, in that order, and then the training words; in lower case, on their principal axes."""
    import spacy

    pipes = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
    vocab = spacy.load("en_core_web_lg", exclude=pipes).vocab
    cased = {vocab.strings[key]: row for key, row in vocab.vectors.key2row.items()}  # the commonest come first
    rows: dict[str, int] = {}
    for word, row in cased.items():
        rows.setdefault(word.lower(), cased.get(word.lower(), row))
    seen = [word for word in dict.fromkeys(map(str.lower, train.lexicon.words)) if word in rows]
    words = list(dict.fromkeys([*list(filter(_PLAIN_WORD.fullmatch, rows))[:COMMON_WORDS], *seen]))
    matrix, sample = (vocab.vectors.data[[rows[word] for word in some]] for some in (words, seen))
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, ::-1]
    return rv.Vectors(words, (matrix - sample.mean(0)) @ axes[:, :WORD_DIM])


def trained_parser(train: rv.Forest, dev: rv.Forest, vectors: rv.Vectors) -> rv.SentenceParser:
    """Every third sentence is in lower case, as people often type."""
    lowered = np.arange(len(train)) % 3 == 0
    trees = rv.Forest.concatenate([train[~lowered], respelled(train[lowered], str.lower)])
    narrow = rv.Vectors(vectors, vectors.matrix[:, :PARSER_WORD_DIM] / 3)
    return rv.SentenceParser(vectors=narrow, max_vectors=PARSER_WORDS, label_weight=0, epochs=12).fit(trees, dev=dev)


def reparsed(trees: rv.Forest, parser: rv.SentenceParser) -> rv.Forest:
    """The parser's trees. A phrase that the treebank has too keeps its label."""

    def phrases(forest: rv.Forest) -> Iterator[tuple[int, ...]]:
        owners = np.repeat(np.arange(len(forest)), np.diff(forest.offsets))
        return map(tuple, np.column_stack([owners, forest.spans()]).tolist())

    labels = dict(zip(phrases(trees), np.array(trees.label_names)[trees.labels].tolist(), strict=True))
    parsed = parser.predict(trees)
    return parsed.with_labels(map(labels.get, phrases(parsed)))


def reviews(trees: rv.Forest, rng: np.random.Generator) -> rv.Forest:
    """Sentences joined as those of one text are, since SST has no longer texts.

    A join is labelled by rule: with the mean label of its sentences, rounded away from neutral at a half.
    """
    sentences, made = list(trees), []
    labels = np.array([tree.label for tree in sentences])
    for _ in range(REVIEWS):
        leaning = np.exp(-abs(labels - rng.uniform(-0.5, 4.5)))  # the sentences of a review tend to agree
        chosen = rng.choice(len(labels), rng.integers(2, 9), p=leaning / leaning.sum())
        parts = [(sentences[number], [labels[number] - 2]) for number in chosen]
        while len(parts) > 1:
            parts = [_joined(parts[at : at + 2]) for at in range(0, len(parts), 2)]
        made.append(parts[0][0])
    forest = rv.Forest(made)
    # The phrases inside have their turn in the treebank itself.
    is_join = forest.categories >= 0
    labels = np.where(is_join, forest.labels, -1)
    return rv.Forest.from_arrays(
        forest.offsets, forest.arity, forest.tokens, forest.lexicon, labels, forest.label_names
    )


def _joined(parts: list[tuple[rv.Tree, list[int]]]) -> tuple[rv.Tree, list[int]]:
    if len(parts) == 1:
        return parts[0]
    (left, some), (right, others) = parts
    mean = np.mean(some + others)
    label = 2 + int(np.sign(mean) * np.floor(abs(mean) + 0.5))
    return rv.Tree(label, children=[left, right], category="join"), some + others


def trained_model(
    train: rv.Forest, dev: rv.Forest, vectors: rv.Vectors, parser: rv.SentenceParser
) -> rv.TreeClassifier:
    parsed = reparsed(train, parser)
    trees = rv.Forest.concatenate([train, parsed, reviews(parsed, np.random.default_rng(0))])
    model = rv.TreeClassifier(
        "treelstm",
        cell_options={"update_dropout": 0.25},
        dim=128,
        vectors=vectors,
        epochs=7,
        averaging=0.6,
        input_dropout=0.15,
        dropout=0.25,
        l2=3e-5,
        word_learning_rate=0.05,
        parser=parser,
        lowercase=True,
        class_names=CLASS_NAMES,
    )
    return model.fit(respelled(trees, str.lower), dev=rv.Forest.concatenate([dev, reparsed(dev, parser)]))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, help="SST's folder; by default it is downloaded")
    options.add_argument("--out", type=Path, required=True)
    arguments = options.parse_args()
    train, dev = (read_split(arguments.data, split) for split in ("train", "dev"))
    vectors = word_vectors(train)
    trained_model(train, dev, vectors, trained_parser(train, dev, vectors)).save(arguments.out, compact=True)


if __name__ == "__main__":
    main()
