"""Tree-to-tree translation, its files, and FOR to LAMBDA."""

import json
from functools import cache

import numpy as np
import pytest
from decoding import TINY, assert_copies_agree, attentive_step, command, randomised, softmax, through_the_command_line
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import sigmoid
from strategies import forests_up_to

import rvnn_core as rv
from rvnn_core import datasets
from rvnn_core.models.decoders.base import MAX_SIZE, groups_of_like_size
from rvnn_core.models.decoders.symbols import Sources, Targets

pytestmark = pytest.mark.cpu_kernels
SOURCES = rv.parse_expressions(["(+ a (* b c) a)", "a", "(* (+ b b) (+ c a) b)"])
TARGETS = rv.parse_expressions(["(add (mul c b) a a)", "(id a)", "b"])


@cache
def tiny(**options):
    return rv.TreeTranslator(word_dim=2, **TINY, **options).fit(SOURCES, TARGETS)


def naive_loss(w, network, source, target):
    """By recursion on lists of siblings. Memory rows are in reading order."""
    rows, ends, zero = [], [], np.zeros(3)

    def row_of(symbols, tree):
        return symbols.rows[tree.word, tree.label, tree.category]

    def encode(siblings, before=None):
        if not siblings:
            return zero, zero
        own, tree = len(rows), siblings[0]
        rows.append(None)
        ends.append(
            [(own + 1) % source.n_nodes, own + tree.n_nodes, own + sum(t.n_nodes for t in siblings), own + 2, before]
        )
        left, right = encode(tree.children, before), encode(siblings[1:], own)
        x = w["source_table"][row_of(network.source_symbols, tree)]
        gates = w["encoder.W"] @ x + w["encoder.U_left"] @ left[0] + w["encoder.U_right"] @ right[0] + w["encoder.b"]
        i, o, u, f, g = np.split(gates, 5)
        c = sigmoid(i) * np.tanh(u) + sigmoid(f) * left[1] + sigmoid(g) * right[1]
        rows[own] = sigmoid(o) * np.tanh(c)
        return rows[own], c

    def decode(siblings, state, parent, side):
        if not siblings:
            return 0
        state, tree = attentive_step(w, state, w["target_table"][parent], side, np.array(rows), links), siblings[0]
        logits, own = w["head.layers.W.0"] @ state[2] + w["head.layers.b.0"], row_of(network.target_symbols, tree)
        chance = softmax(logits[:-4])[own - 1] * softmax(logits[-4:])[bool(tree.children) + 2 * (len(siblings) > 1)]
        return decode(tree.children, state, own, 0) + decode(siblings[1:], state, own, 1) - np.log(chance)

    start = encode([source])
    links = [[end if end in range(len(rows)) else None for end in link] for link in zip(*ends, strict=True)]
    return decode([target], (*start, zero, np.eye(len(rows))[-1]), 0, 0)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([{}, {"moves": False}, {"attention": False}]))
def test_the_loss_its_gradient_and_decoding_match_a_recursive_oracle(seed, options):
    model = tiny(**options).set_params(max_size=12)
    network, w = randomised(model, seed)
    batch = Sources.of(SOURCES, network.source_symbols), Targets.of(TARGETS, network.target_symbols)
    expected = sum(naive_loss(w, network, *pair) for pair in zip(SOURCES, TARGETS, strict=True))
    assert network.losses(*batch, None).sum().item() == pytest.approx(expected)
    training = network.losses(*batch, np.random.default_rng(0)).sum().item()
    assert (training > expected + 1e-6) == (not options)  # by the cost of firm moves
    assert rv.gradcheck(
        lambda: network.losses(*batch, np.random.default_rng(0)), network.named_parameters(), directions=1
    )
    for source, tree, score, finished in zip(SOURCES, *model.decode(SOURCES), strict=True):
        assert score == pytest.approx(-naive_loss(w, network, source, tree)) if finished else tree.n_nodes == 12


def test_it_learns_trees_of_any_kind_and_survives_saving(tmp_path):
    sources = rv.parse_trees("(S (NP (DT the) (NN cat)) (VP::1 sat)) (S (NP (NN dogs)) (VP::0 bark))", categories=True)
    targets = rv.parse_trees("(1 (2 le) (2 chat) (0 (3 s'assit))) (0 aboient (2 chiens))")
    model = rv.TreeTranslator(dim=16, epochs=120, decay=1, word_dropout=0, verbose=False).fit(
        zip(sources, targets, strict=True)
    )
    assert model.predict(sources) == targets
    assert model.evaluate(sources, targets) == {"accuracy": 1, "finished": 1}
    assert model.score(sources, targets[::-1]) == 0
    assert len(model.predict([])) == 0 and len(model.predict(SOURCES)) == 3
    assert_copies_agree(model, sources, tmp_path)
    assert model.set_params(max_size=3).evaluate(sources, targets) == {"accuracy": 0.5, "finished": 0.5}


def test_it_learns_to_translate_programs_that_it_has_not_seen():
    pairs = datasets.generate_for_lambda(1600, 8)
    assert rv.TreeTranslator(dim=48, epochs=4, verbose=False).fit(pairs[100:]).score(pairs[:100]) > 0.8


def test_decoding_stops_at_the_limit(capsys):
    model = rv.TreeTranslator(**TINY).fit(SOURCES, TARGETS).set_params(verbose=True)
    model.network_.head.layers.b[0].data[-4:] = 0, 50, 0, 100  # every node asks for more
    assert [tree.n_nodes for tree in model.predict(SOURCES)] == [12, 12, 16]
    assert "3 of 3 outputs were cut off" in capsys.readouterr().err


def test_small_sources_that_may_grow_large_are_decoded_a_few_at_a_time(monkeypatch):
    model, counts = rv.TreeTranslator(**TINY).fit(SOURCES, TARGETS).set_params(max_size=4096), []
    model.network_.head.layers.b[0].data[-4:] = 100, 0, 0, 0
    grow = type(model.network_).grow
    monkeypatch.setattr(type(model.network_), "grow", lambda *given: counts.append(len(given[2])) or grow(*given))
    sources = rv.parse_expressions(["a"] * 100)
    assert len(model.predict(rv.TreePairs(sources, sources))) == sum(counts) == 100 and max(counts) == 32


def test_a_gpu_gives_the_same(gpu):
    with pytest.warns(rv.SlowCellWarning, match="attention"):
        found = rv.TreeTranslator(device="cuda", **TINY).fit(SOURCES, TARGETS).decode(SOURCES)
    expected = rv.TreeTranslator(**TINY).fit(SOURCES, TARGETS).decode(SOURCES)
    np.testing.assert_allclose(found.log_probabilities, expected.log_probabilities, 1e-3)


def test_a_deep_tree_works_and_a_huge_one_is_refused():
    deep, huge = (rv.parse_expressions(["(f " * n + "a" + ")" * n], ["big.txt, line 3"]) for n in (1100, MAX_SIZE))
    assert np.isfinite(rv.TreeTranslator(**TINY).fit(deep, deep).history_[0]["loss"])
    with pytest.raises(rv.InputError, match=r"big\.txt, line 3: the source has 4,097 nodes"):
        tiny().predict(huge)
    with pytest.raises(rv.InputError, match="no pairs"):
        rv.TreeTranslator().fit([])


def test_a_wide_example_does_not_widen_the_others():
    sizes = np.array([10, 4000, 10, 12])
    assert [group.tolist() for group in groups_of_like_size(sizes, sizes)] == [[0, 2, 3], [1]]


@given(forests_up_to(4), st.lists(st.text(min_size=1), min_size=3, max_size=3, unique=True))
@settings(max_examples=30)
def test_expressions_read_back(shapes, words):
    forest = rv.Forest.from_arrays(shapes.offsets, shapes.arity, np.arange(shapes.n_nodes) % 3, words)
    assert rv.parse_expressions(rv.format_expressions(forest)) == forest


def test_the_reference_translator_follows_each_rule():
    rules = {
        "(If (Le x 1) (Assign x 2) (Assign y (Plus x 1)))": "(If (Le x 1) (Let x 2 Unit) (Let y (Plus x 1) Unit))",
        "(Seq (Seq (Assign x 1) (Assign y 2)) (Assign z 3))": "(Let _ (Let x 1 (Let y 2 Unit)) (Let z 3 Unit))",
        "(For i 0 (Le i 9) (Plus i 1) (Assign x i))": (
            "(LetRec f i (If (Le i 9) (Let _ (Let x i Unit) (App f (Plus i 1))) Unit) (App f 0))"
        ),
    }
    programs = rv.parse_expressions(list(rules))
    assert rv.format_expressions(datasets.for_to_lambda(programs)) == list(rules.values())
    assert datasets.for_lengths(programs).tolist() == [15, 11, 18]
    for bad in "(Assign 1 x)", "(Seq x y)", "(Plus x y)", "(While x)", "(Assign f 1)":
        with pytest.raises(rv.InputError, match=r"tree 0, node \d.* not part of a FOR program"):
            datasets.for_to_lambda(rv.parse_expressions([bad]))


def test_generated_programs_are_distinct_valid_and_of_the_asked_length():
    test = datasets.generate_for_lambda(300, 20)
    train = datasets.generate_for_lambda(300, 20, exclude=test.first)
    assert len({*rv.format_expressions(train.first), *rv.format_expressions(test.first)}) == 600
    assert datasets.for_to_lambda(train.first) == train.second
    assert datasets.for_lengths(train.first).mean() == pytest.approx(20, abs=1.5)


def test_json_and_plain_files_agree(tmp_path):
    def node(word, *children):
        return {"root": word, "children": list(children)}

    path, record = tmp_path / "pairs", {"source_ast": node("Op +\n", node("a"), node(5)), "target_ast": node("b")}
    for text in json.dumps([record]), '\ufeffSource\tTarget\r\n\r\n("Op +\\n" a (5))\t b \t\r\n':
        path.write_text(text, "utf-8")
        pairs = datasets.read_tree_pairs(path)
        assert [rv.format_expressions(side) for side in (pairs.first, pairs.second)] == [['("Op +\\n" a 5)'], ["b"]]
    path.write_text(json.dumps([{"tag": "Assign", "contents": ["a0", {"tag": "Const", "contents": 0}]}]))
    assert rv.format_expressions(datasets.read_source_trees(path)) == ["(Assign a0 0)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\n(f a\tb", "line 2: the bracket before 'f' is never closed"),
        ("a\tb\n\n\tb", "line 3: expected one tree"),
        ("a b", "line 1: expected a source, one tab"),
        ("a\t((f) b)", "line 1: an opening bracket must"),
        ('"(f a)"\tb', "line 1: a whole tree is in quotation marks"),
        ('[{"source_ast": {"root": "a"}}]', "record 1 has no target_ast"),
        ('[{"source_ast": {"root": "a", "children": [{}]}}]', "record 1: a node needs a word"),
        ('[{"source_ast":\n', "line 2: this is not one JSON array"),
        ("\n", "has no trees"),
    ],
)
def test_bad_files_name_the_record(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(rv.InputError, match=rf"bad\.txt.*{message}"):
        datasets.read_tree_pairs(tmp_path / "bad.txt")


def test_the_command_line(tmp_path):
    (tmp_path / "pairs.tsv").write_text('(+ a b)\t(add a b)\n(- a)\t(neg "\\u001b[2J")\n')
    model, scores, results = through_the_command_line("translation", tmp_path / "pairs.tsv", "--word-dropout", 0)
    assert scores["accuracy"] == 1 and [result["output"] for result in results] == ["(add a b)", '(neg "\\u001b[2J")']
    assert command("predict", "--model", model, "--max-size", 2, "(+ a b)") == "(add a)\n"
    assert "argument 2: a bracket closes" in command("predict", "--model", model, "a", "a)", status=1)
