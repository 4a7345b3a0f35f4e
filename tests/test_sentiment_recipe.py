"""The recipe of the bundled model, on generated sentences and random word vectors."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank


def test_it_runs_end_to_end(tmp_path, monkeypatch):
    trees = treebank(40)
    for split in ("train", "dev"):
        (tmp_path / f"{split}.txt").write_text("\n".join(map(str, trees)))
    words = trees.lexicon.words
    vectors = SimpleNamespace(
        key2row={row: row for row in range(len(words))}, data=np.random.default_rng(0).normal(size=(len(words), 130))
    )
    pipeline = SimpleNamespace(vocab=SimpleNamespace(strings=words, vectors=vectors))
    monkeypatch.setitem(sys.modules, "spacy", SimpleNamespace(load=lambda name, exclude: pipeline))
    monkeypatch.setattr(sys, "argv", ["sentiment.py", "--data", str(tmp_path), "--out", str(tmp_path / "model")])
    main = runpy.run_path(str(Path(__file__).parents[1] / "recipes" / "sentiment.py"))["main"]
    monkeypatch.setitem(main.__globals__, "REVIEWS", 10)
    main()
    (result,) = rv.load(tmp_path / "model").predict_phrases("The plot is good. Not bad. Very good.")
    assert (result.n_words, result.classes[0]) == (11, "very negative")
