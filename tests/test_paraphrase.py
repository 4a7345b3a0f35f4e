"""The paraphrase detector: distances, pooling and features against plain loops, and the estimator."""

import numpy as np
import pytest
from devices import model_scope
from hypothesis import given
from hypothesis import strategies as st

import rvnn_core as rv
from rvnn_core.models.paraphrase import similarity
from rvnn_core.models.paraphrase.features import PairFeatures, number_features
from rvnn_core.models.paraphrase.similarity import Sentence, min_pool

SMALL = {"dim": 8, "pool_size": 3, "epochs": 5, "autoencoder_epochs": 1, "verbose": False}


def chains(texts):
    words = [text.split() for text in texts]
    return rv.from_dependencies(words, [range(len(sentence)) for sentence in words], binary=True)[0]


def generated(count, seed):
    """A paraphrase changes one word of six, and any other pair four."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    first = rng.integers(30, size=(count, 6))
    second = np.where(rng.random(first.shape).argsort(1) < np.where(labels, 1, 4)[:, None], first + 30, first)
    return rv.TreePairs(
        *(chains(" ".join("w" * (k + 1) for k in row) for row in side) for side in (first, second)), labels=labels
    )


TRAIN, TEST = generated(60, 0), generated(20, 1)


@pytest.fixture(scope=model_scope)
def model():
    return rv.ParaphraseDetector(**SMALL | {"epochs": 20}).fit(TRAIN)


def cells(length, size):
    if length < size:
        return [[cell * length // size] for cell in range(size)]
    return [length - 1 - part for part in np.array_split(np.arange(length), size)][::-1]


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 6))
def test_pooling_takes_the_least_of_each_cell(rows, columns, size):
    matrix = np.random.default_rng(0).random((rows, columns))
    expected = [[matrix[np.ix_(r, c)].min() for c in cells(columns, size)] for r in cells(rows, size)]
    assert min_pool(matrix, size).tolist() == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("no digits", "none", [True, False, False]),
        ("1,200 of 3.5", "3.5 and $1200", [True, True, False]),
        ("in 1998", "in 1998 for 2.5", [False, True, True]),
        ("1 2", "2 3", [False, True, False]),
        ("2.5", "25", [False, False, False]),
        ("none", "7", [False, False, True]),
    ],
)
def test_number_features(first, second, expected):
    assert number_features(first.split(), second.split()) == expected


def test_features_of_a_worked_example():
    """(a (b c)) against (a d). The words lie at 0, 1, 3 and 7 on a line, and a phrase at the sum of its words."""
    spans = np.array([[0, 1], [1, 2], [2, 3], [1, 3], [0, 3]]), np.array([[0, 1], [1, 2], [0, 2]])
    first = Sentence(list("abc"), np.array([1, 2, 3]), spans[0], np.array([[0], [1], [3], [4], [4]]))
    second = Sentence(list("ad"), np.array([1, 0]), spans[1], np.array([[0], [7], [7]]))

    def group(name):
        return PairFeatures([name], "euclidean", 2).of(first, second)

    def sides(features):
        mean, gap = np.split(features, 2)
        return np.column_stack([mean - gap / 2, mean + gap / 2])

    assert group("pooling").tolist() == [0, (6 + 3) / 2, 3]
    b, c, d, a = np.log([3, 4, 2001, 2])
    minima = [
        [4 / 3, 3, 3, 3, 3, 3, 4, 6, 3, b + 3 * c, b + c, (b + 3 * c) / (a + b + c), (b + c) / (a + b + c), a, 4, 4, 2],
        [3 / 2, 3, 3, 3, 3, 3, 3, 3, 3, 3 * d, d, 3 * d / (a + d), d / (a + d), a, 3, 3, 1],
    ]
    np.testing.assert_allclose(sides(group("minima")), np.sort(minima, 0).T)
    of_words, of_letters = map(sides, np.split(group("overlap"), 2))
    np.testing.assert_allclose(of_words, [[2, 3], [1 / 3, 1 / 2], [0, 0], [0, 0], [0, 0]])
    np.testing.assert_allclose(of_letters, [[5, 7], [4 / 7, 4 / 5], [2 / 6, 2 / 4], [1 / 5, 1 / 3], [0, 0]])
    assert (sides(group("edits")[:-1]).tolist(), group("edits")[-1]) == ([[0, 0], [1, 2], [0, 0], [1, 2]], 1)
    assert np.flatnonzero(group("words")).tolist() == [1, 2, 500]


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_similarity_compares_the_autoencoders_vectors_of_the_phrases(distance, monkeypatch):
    monkeypatch.setattr(similarity, "_PAIRS_AT_ONCE", 2)
    autoencoder = rv.TreeAutoencoder(dim=5, epochs=1, verbose=False).fit(TRAIN.first)
    detector = rv.ParaphraseDetector(epochs=1, distance=distance, verbose=False).fit(TRAIN, pretraining=autoencoder)
    pair = rv.Tree.parse("(0 (0 (0 w) (0 ww)) (0 Ada))"), rv.Tree.parse("(0 (0 Ada) (0 Bo))")
    found = detector.similarity([*TEST[:2], pair])[2]
    left, last = pair[0].children
    rows, columns = map(autoencoder.transform, ([*left.children, last, left, pair[0]], [*pair[1].children, pair[1]]))
    norm = np.linalg.norm
    expected = [[1 - a @ b / norm(a) / norm(b) if distance == "cosine" else norm(a - b) for b in columns] for a in rows]
    np.testing.assert_allclose(found.distances, expected, atol=1e-5)
    assert found.first_spans.tolist() == [[0, 1], [1, 2], [2, 3], [0, 2], [0, 3]]
    assert found.distances[2, 0] < 1e-6 < 0.05 < found.distances[2, 1], "two unknown words differ"
    with pytest.raises(rv.InputError, match="dim is a setting of the autoencoder, which is trained already"):
        detector.set_params(dim=9).fit(TRAIN, pretraining=autoencoder)


def test_it_learns_and_ignores_the_order_of_a_pair(model):
    assert model.evaluate(TEST) == {"accuracy": 1.0, "f1": 1.0}
    np.testing.assert_allclose(model.predict_proba((b, a) for a, b in TEST), model.predict_proba(TEST), atol=1e-6)
    assert model.evaluate(TEST[:4], [1, 1, 1, 1]) == {"accuracy": 0.5, "f1": 2 / 3}
    assert model.predict_proba([]).shape == (0, 2)
    assert model.predict([(rv.Tree(word="."), rv.Tree(word="."))]).shape == (1,)


def test_the_classifier_matches_its_formula_and_its_gradients_are_right(model):
    features, head = model.transform(TEST), model.network_.head
    logits = (features - head.mean.data) * head.scale.data @ head.layers.W[0].data.T + head.layers.b[0].data
    np.testing.assert_allclose(model.predict_proba(TEST)[:, 1], 1 / (1 + np.exp(logits @ [1, -1])), atol=1e-5)
    small = rv.ParaphraseDetector(**SMALL, features="pooling", hidden=2).fit(TRAIN)
    features, head = small.transform(TEST), small.network_.head.astype(np.float64)
    assert rv.gradcheck(lambda: rv.cross_entropy(head.logits(features), TEST.labels), head.layers.named_parameters())


def test_one_file_holds_all_of_it(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = rv.load(tmp_path / "model")
    unseen = [*TEST, tuple(chains(["wholly new words", "new words"]))]
    assert (loaded.predict_proba(unseen) == model.predict_proba(unseen)).all()
    assert loaded.get_params() == model.get_params()


def test_the_autoencoder_sees_only_its_pretraining_text():
    detector = rv.ParaphraseDetector(**SMALL).fit(TRAIN, dev=TEST, pretraining=chains(["some other text"]))
    assert set(detector.network_.vocabulary.words) == {"some", "other", "text"}
    assert detector.score(TEST) == max(epoch["dev_accuracy"] for epoch in detector.history_)


@pytest.mark.parametrize(
    ("pairs", "y", "settings", "message"),
    [
        (TRAIN[:2], [0, 2], {}, "pair 1 has the label 2; it must be 1"),
        (TRAIN[:2], [1, 1], {}, "needs both 0 and 1"),
        (list(TRAIN[:2]), None, {}, "have no labels"),
        ([], [], {}, "there are no pairs"),
        ([TRAIN[0], (TRAIN[0][0], rv.Tree.parse("(0 saw (0 I) (0 it))"))], [0, 1], {}, "tree 1, node 2.*binary=True"),
        (TRAIN[:2], None, {"cell": "lstm"}, "reads the words as a chain"),
        (TRAIN, None, {"features": "pooling,letters"}, "features must be some of"),
        (TRAIN, None, {"distance": "far"}, "cosine or euclidean"),
        (TRAIN, None, {"pool_size": 0}, "pool_size must be"),
    ],
)
def test_refusals(pairs, y, settings, message):
    with pytest.raises(rv.InputError, match=message):
        rv.ParaphraseDetector(**SMALL | settings).fit(pairs, y)


def test_the_gpu_trains_the_same_model(gpu):
    settings = SMALL | {"features": "pooling,minima", "epochs": 1}
    on_cpu, on_gpu = (rv.ParaphraseDetector(**settings, device=device).fit(TRAIN[:6]) for device in ("cpu", "cuda"))
    assert on_gpu.network_.cell.W.device == "cuda"
    np.testing.assert_allclose(on_gpu.predict_proba(TEST[:2]), on_cpu.predict_proba(TEST[:2]), atol=1e-3)
