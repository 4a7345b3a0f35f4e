"""`rvnn demo`."""

import click

import rvnn_core as rv

from . import options
from .console import note, print_scores
from .demo_treebank import clause, contrast, treebank

_SENTENCE = "The plot is not very good."


@click.command()
@options.threads
def demo() -> None:
    """Train an RNTN on generated sentences, and run the bundled model."""
    example = contrast(clause("acting", "really clever"), clause("plot", "not very good"))
    trees = treebank(2700)
    train, dev, test = trees[:2000], trees[2000:2200], trees[2200:]
    print("These sentences come from a small grammar and are labelled by rule, from 0 (very negative)")
    print("to 4 (very positive). They are much easier than real text.\n", flush=True)
    note(f"training an RNTN on {len(train):,} of them")
    model = rv.TreeClassifier("rntn", dim=16, epochs=10, learning_rate=0.05).fit(train, dev=dev)
    print(f"\nOn {len(test)} held-out sentences:")
    print_scores(model.evaluate(test))
    print(f'\nThe predicted label of each phrase of "{" ".join(example.words)}":')
    rv.plot_trees(example, model).print()
    print(f'\nRaw text needs no training. This is rvnn predict "{_SENTENCE}",')
    print("from the bundled model, which learnt from the Stanford Sentiment Treebank (Socher et al., 2013):")
    rv.plot_phrases(rv.load(rv.pretrained.SENTIMENT).predict_phrases(_SENTENCE), captions=False).print()
