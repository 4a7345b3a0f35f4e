"""The sentence parser, on sentences of a small grammar."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.base import clone
from strategies import normal, seeds

import rvnn_core as rv
from rvnn_core.models.merging.context import Context
from rvnn_core.models.merging.sentences import SentenceParser

SMALL = {"dim": 16, "word_dim": 16, "context": 8, "context_layers": 1, "learning_rate": 0.02, "verbose": False}


def sentences(count, seed, flat=False):
    rng = np.random.default_rng(seed)

    def noun_phrase():
        noun = f"(N {rng.choice(['cat', 'dog', 'fish'])})"
        if rng.random() < 0.5:
            return f"(NP (D the) {noun})"
        return f"(NP (D a) (A big) {noun})" if flat else f"(NP (D a) (NB (A big) {noun}))"

    return " ".join(f"(S {noun_phrase()} (VP (V {rng.choice(['saw', 'ate'])}) {noun_phrase()}))" for _ in range(count))


TRAIN, TEST = (rv.parse_trees(sentences(count, seed), categories=True) for count, seed in ((160, 0), (20, 1)))


@pytest.fixture(scope="module")
def parser():
    return SentenceParser(epochs=8, **SMALL).fit(TRAIN)


@pytest.mark.cpu_kernels
def test_it_learns_brackets_and_categories(parser):
    assert parser.predict([tree.words for tree in TEST]) == TEST
    assert parser.evaluate(TEST)["labelled_f1"] == parser.score(TEST) == 1
    assert pickle.loads(pickle.dumps(parser)).predict(TEST) == TEST
    assert clone(parser).set_params(beam=4).fit(TRAIN).predict(TEST) == TEST


@pytest.mark.cpu_kernels
def test_outputs_stay_aligned_across_empty_sentences_and_chunks(parser):
    rows = [[], "The cat saw a big fish", ("fish",), "", *[tree.words for tree in TEST] * 40, []]
    trees = parser.predict(rows)
    assert [list(tree.words) for tree in trees[:4]] == [[], rows[1].split(), ["fish"], []]
    assert trees[4:-1] == rv.Forest.concatenate([TEST] * 40)
    assert parser.predict([TEST[0], TEST[1].words, TEST[2]]) == TEST[:3]
    assert len(parser.predict([])) == 0 and parser.predict([[]]).n_nodes == 1


@pytest.mark.cpu_kernels
def test_flat_nodes_are_learnt_through_any_binarisation():
    flat = rv.parse_trees(sentences(160, 0, flat=True), categories=True)
    model = SentenceParser(epochs=8, **SMALL).fit(flat, dev=flat[:20])
    assert model.history_[-1]["dev_exact_match"] == 1
    model.network_.head.layers.b[0].data[-1] = 1000  # every node looks like a part of another
    assert (model.predict([["a", "big", "cat"]]).categories >= 0).sum() == 4  # the words and the root keep names


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("cell", [SentenceParser.cell, "treelstm", "mvrnn", "surnn", "childsum"])
def test_any_cell_trains_and_survives_saving(cell, tmp_path):
    labelled = rv.parse_trees(sentences(32, 0))
    model = clone(SentenceParser(cell, epochs=3, **SMALL)).fit(labelled)
    assert model.history_[-1]["loss"] < model.history_[0]["loss"]
    model.save(tmp_path / "parser")
    assert rv.load(tmp_path / "parser").predict(TEST) == model.predict(TEST)
    assert set(model.predict(TEST).label_names) == set(labelled.label_names)


@pytest.mark.cpu_kernels
def test_bad_input_is_refused_by_row(parser):
    for message, attempt in {
        "sentence 1 has 10,001 words, and the limit is 10,000": lambda: parser.predict([["a"], ["a"] * 10_001]),
        "sentence 1 holds NoneType": lambda: parser.predict([["a"], ["a", None]]),
        "sentence 0 holds str ''": lambda: parser.predict([[""]]),
        "sentences must be a list": lambda: parser.predict("the cat"),
        "tree 0, node 1 has both children and a word": lambda: clone(parser).fit(rv.parse_trees("(0 a (0 b))")),
        "no merge to learn": lambda: clone(parser).fit(rv.parse_trees("(0 a)")),
        "margin must be": lambda: SentenceParser(margin=-1).fit(TRAIN),
    }.items():
        with pytest.raises(rv.InputError, match=message):
            attempt()
    with pytest.raises(rv.DeviceError, match="CPU only"):
        SentenceParser(device="cuda").fit(TRAIN)


@settings(max_examples=3)
@given(seeds)
def test_context_follows_its_equations_and_has_its_gradients(seed):
    context = Context(3, 2, 1, 0.0, np.random.default_rng(seed)).astype(np.float64)
    table, rows = rv.Parameter(normal(4, 3, seed=seed), np.float64), np.array([1, 0, 3, 1])
    spellings, offsets = np.arange(12).reshape(3, 4), np.array([0, 1, 4])

    def sweep(cell, words):
        h = c = np.zeros(2)
        for x in words:
            i, o, u = np.split(cell.W.numpy() @ x + cell.U.numpy() @ h + cell.b.numpy(), 3)
            c = c + (np.tanh(u) - c) / (1 + np.exp(-i))
            h = np.tanh(c) / (1 + np.exp(-o))
            yield cell.P.numpy() @ h

    forward, backward = context.sweeps[0]
    plain = np.split(table.numpy()[rows] + context.spelling.numpy()[spellings].sum(0), [1])
    expected = [x + list(sweep(forward, x)) + list(sweep(backward, x[::-1]))[::-1] for x in plain]
    np.testing.assert_allclose(context(table, rows, spellings, offsets, None).numpy(), np.concatenate(expected))
    assert rv.gradcheck(lambda: context(table, rows, spellings, offsets, None), [table, *context.parameters()])
