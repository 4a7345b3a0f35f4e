"""The relation model, and the trees that it runs on."""

from dataclasses import replace
from itertools import product

import numpy as np
import oracles
import pytest

import rvnn_core as rv
from rvnn_core.models.relations.classifier import logits
from rvnn_core.trees.inputs.entities import checked_pairs, path_trees, smallest_constituents

WORDS, HEADS = ["then", "old", "oil", "lamps", "gave", "off", "thick", "smoke", "indoors"], [5, 4, 4, 5, 0, 5, 8, 5, 5]
LAMPS = rv.EntityPair(WORDS, (2, 4), (7, 8), "Cause(e1,e2)", heads=HEADS, features={"size": list("abbaababa")})
SMOKE = rv.EntityPair(
    ["smoke", "from", "oil"], (2, 3), (0, 1), "Other", heads=[0, 1, 2], features={"size": list("bab")}
)
SMALL = {"dim": 6, "word_dim": 5, "hidden": 7, "epochs": 1, "verbose": False}
EAGER = {"word_dim": 16, "hidden": 32, "epochs": 15, "learning_rate": 0.02, "dropout": 0, "averaging": 0}
VERBS = {"makes": "Cause(e1,e2)", "follows": "Cause(e2,e1)", "meets": "Other"}


def generated(nouns):
    return [
        rv.EntityPair(["the", a, verb, b], (1, 2), (3, 4), label, heads=[2, 3, 0, 3])
        for a, b, (verb, label) in product(nouns, nouns, VERBS.items())
    ]


def leaves(found):
    forest, positions = found
    return [" ".join(tree.words) for tree in forest], positions[positions >= 0].tolist()


def test_the_constituent_is_the_smallest_with_both_entities():
    pairs = checked_pairs([LAMPS, replace(LAMPS, first=(4, 5)), replace(LAMPS, first=(6, 7))])
    assert leaves(smallest_constituents(pairs)) == (
        ["old oil lamps gave off thick smoke indoors", "gave off thick smoke", "thick smoke"],
        [*range(1, 9), *range(4, 8), 6, 7],
    )


def test_the_constituent_of_a_given_tree_with_a_word_on_an_inner_node():
    pair = rv.EntityPair(rv.Tree.parse("(S (A so) (B mix (C oil) (D water)))"), (2, 3), (3, 4))
    assert leaves(smallest_constituents(checked_pairs(pair))) == (["mix oil water"], [2, 3, 1])


def test_the_path_keeps_the_entities_and_what_joins_them():
    found = path_trees(checked_pairs([LAMPS, SMOKE]))
    assert leaves(found) == (["oil lamps gave smoke", "smoke from oil"], [2, 3, 4, 7, 0, 1, 2])
    assert [child.words for child in found[0][0].children] == [("oil", "lamps"), ("gave", "smoke")]


def scrambled(cell, **settings):
    model = rv.RelationClassifier(cell, features="size", window=1, **SMALL, **settings).fit([LAMPS, SMOKE])
    rng = np.random.default_rng(0)
    for weight in model.network_.astype(np.float64).parameters():
        weight.data = rng.normal(0, 0.4, weight.shape)
    return model


@pytest.mark.parametrize("cell", ["mvrnn", "treelstm", "lstm"])
def test_probabilities_follow_the_equations(cell):
    model = scrambled(cell, scope="path")
    network, marks = model.network_, model.reading_.marks
    w = {name: np.array(weight) for name, weight in network.named_parameters().items()}
    places = {1: ["before"], 2: ["first"], 3: ["first", "above first"], 4: ["between", "above both"]}
    places |= {5: ["between"], 6: ["between"], 7: ["second", "above second"], 8: ["after"]}
    x = {at: w["embedding"][network.vocabulary.row(WORDS[at])].copy() for at in places}
    for at, row in x.items():
        for mark in [("", place) for place in places[at]] + [("size", LAMPS.features["size"][at])]:
            row[:5] += w["head.marks"][marks[mark]]
    states = []

    def node(at, *children):
        weights = {name.removeprefix("cell."): weight for name, weight in w.items()}
        states.append(getattr(oracles, "childsum" if cell == "lstm" else cell)(weights, x.get(at), children))
        return states[-1]

    if cell == "lstm":
        node(7, node(4, node(3, node(2))))
    else:
        node(None, node(None, node(2), node(3)), node(None, node(4), node(7)))
    regions = [np.mean([x[at][:5] for at in region], 0) for region in ([2, 3], [7], [4, 5, 6], [1], [8])]
    read = np.concatenate([states[-1][0], np.max([state[0] for state in states], 0), *regions])
    hidden = np.maximum(w["head.layers.W.0"] @ read + w["head.layers.b.0"], 0)
    odds = np.exp(w["head.layers.W.1"] @ hidden + w["head.layers.b.1"])
    np.testing.assert_allclose(model.predict_proba([SMOKE, LAMPS])[1], odds / odds.sum(), rtol=1e-9)


@pytest.mark.parametrize(("cell", "scope"), [("mvrnn", "constituent"), ("treelstm", "path")])
def test_gradients(cell, scope):
    model = scrambled(cell, scope=scope)
    network = model.network_
    inputs = model.reading_.encode(checked_pairs([LAMPS, SMOKE]), network)
    assert rv.gradcheck(lambda: logits(network, inputs, np.random.default_rng(1)), network.named_parameters())


@pytest.mark.parametrize("cell", rv.CELLS)
def test_every_cell_learns_relations_of_unseen_nouns(cell):
    model = rv.RelationClassifier(cell, **SMALL | EAGER).fit(generated("abcd"), dev=generated("ef"))
    assert model.score(generated("ghijk")) == 1


def test_a_feature_decides_where_the_words_cannot_and_survives_saving(tmp_path):
    tree = rv.Tree.parse("(S (A x) (B y))")
    pairs = [rv.EntityPair(tree, (0, 1), (1, 2), features={"kind": [["noun", kind], ""]}) for kind in "pq" * 10]
    model = rv.RelationClassifier("treernn", features=["kind"], **SMALL | EAGER).fit(pairs, [3, 4] * 10)
    assert model.predict(pairs).tolist() == [3, 4] * 10
    model.save(tmp_path / "model")
    loaded = rv.load(tmp_path / "model")
    assert loaded.features == "kind"
    assert (loaded.predict_proba(pairs) == model.predict_proba(pairs)).all()
    assert loaded.predict([]).shape == (0,)


def test_the_gpu_trains_the_same_model(gpu):
    pairs = [LAMPS, SMOKE] * 2
    on_cpu, on_gpu = (rv.RelationClassifier(**SMALL, features="size", device=d).fit(pairs) for d in ("cpu", "cuda"))
    assert on_gpu.network_.head.marks.device == "cuda"
    np.testing.assert_allclose(on_gpu.predict_proba(pairs), on_cpu.predict_proba(pairs), atol=1e-4)


@pytest.fixture(scope="module")
def model():
    return rv.RelationClassifier(scope="path", features="size", **SMALL).fit([LAMPS, SMOKE])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"second": (8, 10)}, "outside its sentence of 9 words"),
        ({"first": (-1, 1)}, "outside its sentence"),
        ({"first": (2, 2)}, "is empty"),
        ({"first": (1.5, 3)}, "two integers"),
        ({"second": (3, 5)}, "overlap"),
        ({"heads": [5, 4, 4, 3, 0, 5, 8, 5, 5]}, "cycle"),
        ({"heads": [0]}, "9 words and 1 heads"),
        ({"heads": None}, "either a Tree"),
        ({"sentence": " ".join(WORDS)}, "must be a list"),
        ({"sentence": rv.Tree(children=[rv.Tree(word=word) for word in WORDS]), "heads": None}, "in one form"),
        ({"features": {}}, "lacks the feature 'size'"),
        ({"features": {"size": ["a"]}}, "1 entries for 9 words"),
        ({"features": {"size": [0.5] * 9}}, "must be a text"),
        ({"label": None}, "no label"),
        ({"label": "Part(e1,e2)"}, "training never saw"),
    ],
)
def test_a_bad_record_is_named(model, change, cause):
    with pytest.raises(rv.InputError, match=f"^notes, line 5.*{cause}"):
        model.evaluate([SMOKE, replace(LAMPS, origin="notes, line 5", **change)])


def test_flat_trees_are_binarised_and_missing_heads_are_named():
    flat, binary = (rv.EntityPair(rv.Tree.parse(f"(S (A a) {b} (C c))"), (0, 1), (1, 2)) for b in ("(B b)", ""))
    model = rv.RelationClassifier(**SMALL).fit([binary, flat], [0, 1])
    flat = replace(flat, second=(2, 3))  # so that both trees have the same smallest constituent
    joined = replace(flat, sentence=rv.binarize(flat.sentence).forest[0])
    np.testing.assert_array_equal(model.predict_proba(flat), model.predict_proba(joined))
    with pytest.raises(rv.InputError, match="pair 0 has no dependency heads"):
        rv.RelationClassifier(scope="path", **SMALL).fit([binary, binary], [0, 1])
    with pytest.raises(rv.InputError, match="pair 0 is a tree, and the model was trained on words"):
        rv.RelationClassifier(**SMALL).fit([LAMPS, SMOKE]).predict(binary)


@pytest.mark.parametrize("setting", [{"scope": "all"}, {"window": -1}, {"features": 3}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(rv.InputError, match=f"^{next(iter(setting))} must be"):
        rv.RelationClassifier(**setting).fit([LAMPS, SMOKE])


def test_official_score():
    gold = ["A(e1,e2)", "A(e1,e2)", "A(e2,e1)", "A(e2,e1)", "B(e1,e2)", "B(e1,e2)", "C", "Other", "Other"]
    answers = ["A(e1,e2)", "A(e2,e1)", "A(e2,e1)", None, "B(e1,e2)", "D(e1,e2)", "Other", "B(e2,e1)", "Other"]
    # A: 2 right of 3 claimed and 4 actual. B: 1 of 2 and 2. C: never claimed. D is not in the key.
    assert rv.relation_scores(gold, answers) == pytest.approx(
        {
            "macro_f1": (4 / 7 + 1 / 2) / 3,
            "macro_precision": (2 / 3 + 1 / 2) / 3,
            "macro_recall": 1 / 3,
            "accuracy": 4 / 9,
        }
    )
    assert rv.relation_scores(["none", "A"], ["A", "A"], no_relation="none")["macro_f1"] == 2 / 3
    with pytest.raises(rv.InputError, match="1 answers for 9 labels"):
        rv.relation_scores(gold, answers[:1])
