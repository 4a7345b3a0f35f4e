"""Pointer networks, the copy gate, and their data."""

import json
from functools import cache
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from decoding import (
    TINY,
    assert_copies_agree,
    attentive_step,
    command,
    lstm,
    randomised,
    read,
    softmax,
    through_the_command_line,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import sigmoid

import rvnn_core as rv
from rvnn_core import datasets

pytestmark = pytest.mark.cpu_kernels
POINTS = [np.random.default_rng(n).random((n, 2)) for n in (3, 1, 2)]
RULES = {
    "none": lambda path, n: True,
    "distinct": lambda path, n: len(set(path)) == len(path),
    "permutation": lambda path, n: sorted(path) == list(range(n)),
    "cycle": lambda path, n: len(path) > 1 and path[0] == path[-1] and len(set(path)) == len(path) - 1,
    "tour": lambda path, n: RULES["cycle"](path, n) and len(set(path)) == n,
}
REQUESTS = [("a b Cy b", "b Cy x Cy"), ("Di a", "Ed"), ("a b", "")]


def outputs_under(constraint, n):
    return [list(path) for k in range(5) for path in product(range(n), repeat=k) if RULES[constraint](path, n)]


@cache
def tiny(constraint):
    targets = [outputs_under(constraint, len(points))[-1] for points in POINTS]
    return rv.PointerNetwork(constraint=constraint, hidden=2, **TINY).fit(POINTS, targets), targets


def naive_log_probability(w, layout, points, path):
    n, constraint, embed = len(points), layout["constraint"], "reader.backward.embed"
    x = np.block([[(points - layout["mean"]) / layout["spread"], np.zeros((n, 1))], [np.array([0, 0, 1])]])
    y = read(w, np.maximum(x @ w[f"{embed}.W.0"].T + w[f"{embed}.b.0"], 0) @ w[f"{embed}.W.1"].T + w[f"{embed}.b.1"])
    keys, h, c, total = y @ w["decoder.K"].T + x @ w["decoder.K_input"].T, np.zeros(3), np.zeros(3), 0
    valid = [[*other, n] for other in outputs_under(constraint, n)]
    for step, (last, chosen) in enumerate(pairwise([n, *path, n])):
        h, c = lstm(w, "decoder.lstm", y[last], h, c)
        scores = 4 * np.tanh(keys - keys[last] + w["decoder.Q"] @ h) @ (w["decoder.V"] @ h + w["decoder.b"])
        allowed = {other[step] for other in valid if other[:step] == path[:step]}
        total += scores[chosen] - np.log(np.exp(scores[list(range(n + 1) if constraint == "none" else allowed)]).sum())
    return total


@pytest.mark.parametrize("constraint", RULES)
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_the_loss_its_gradient_and_the_search_match_an_oracle(constraint, seed):
    model, targets = tiny(constraint)
    (network, w), examples = randomised(model, seed), rv.PointerExamples(POINTS, targets)

    def losses():
        return network.losses(examples.inputs, examples.targets, None)

    expected = sum(naive_log_probability(w, network.layout, *pair) for pair in zip(POINTS, targets, strict=True))
    assert -losses().sum().item() == pytest.approx(expected)
    assert rv.gradcheck(losses, network.named_parameters(), directions=1)
    for points, path, score, _ in zip(POINTS, *model.set_params(beam=400, max_size=4).decode(POINTS), strict=True):
        best = max(naive_log_probability(w, network.layout, points, p) for p in outputs_under(constraint, len(points)))
        assert score == pytest.approx(best) == naive_log_probability(w, network.layout, points, path)


def test_it_learns_to_sort_also_at_a_length_that_it_never_saw(tmp_path):
    rng = np.random.default_rng(0)
    inputs, longer = [rng.random(n) for n in rng.integers(2, 6, 1500)], rng.random((100, 6))
    model = rv.PointerNetwork(dim=16, hidden=16, batch_size=16, epochs=3, constraint="permutation", verbose=False)
    assert model.fit(inputs, list(map(np.argsort, inputs))).score(longer, longer.argsort(1)) > 0.6
    assert_copies_agree(model.set_params(beam=3), longer, tmp_path)
    assert model.predict([]) == []
    outputs, _, finished = model.set_params(max_size=4).decode([inputs[0][:2], longer[0]])
    assert (list(map(len, outputs)), finished.tolist()) == ([2, 4], [True, False])


@pytest.mark.parametrize(
    ("inputs", "targets", "options", "message"),
    [
        ([[1], []], [[0], []], {}, "example 1: the input is empty"),
        ([[1], [1, 2]], [[0], [2]], {}, "example 1: the target points to 2, outside"),
        ([[1]], [[-1]], {}, "example 0: the target points to -1"),
        ([[1], [1, np.nan]], [[0], [0]], {}, "example 1: the input has a number that is not finite"),
        ([[1], [[1, 2]]], [[0], [0]], {}, "example 1: the input has 2 features"),
        ([["a"]], [[0]], {}, "example 0: the input must list numbers"),
        ([[1]], [[0.5]], {}, "example 0: the target must list integer"),
        ([np.zeros(5000)], [[0]], {}, "example 0: the input has 5,000 items"),
        ([[1], [1, 2]], [[0, 0], [1, 1]], {"constraint": "tour"}, "example 1: the target breaks the constraint tour"),
        ([[1]], [], {}, "0 targets for 1 inputs"),
        ([[1]], None, {}, "example 0 has no target"),
        ([[1]], [[0]], {"constraint": "ring"}, "constraint must be one of"),
        ([[1]], [[0]], {"beam": 0}, "beam must be"),
        ([[1]], [[0]], {"max_size": 0}, "max_size must be"),
    ],
)
def test_bad_examples_and_settings_are_refused(inputs, targets, options, message):
    with pytest.raises(rv.InputError, match=message):
        rv.PointerNetwork(**options).fit(inputs, targets)


def naive_copying(w, network, source, target):
    def vector(word):
        return w["table"][1 if word is None else network.rows.get(word, 0)]

    source, total = [*source, None], 0
    memory = read(w, list(map(vector, source)))
    state, links = (memory[-1], memory[-1], np.zeros(3), np.eye(len(source))[-1]), [[*range(1, len(source)), 0]]
    for last, word in pairwise([None, *target, None]):
        h, _, e, a = state = attentive_step(w, state, vector(last), 0, memory, links)
        gate, chances = sigmoid(w["head.gate"] @ [*e, *h, 1]), softmax(w["head.layers.W.0"] @ e + w["head.layers.b.0"])
        generated = dict(zip(("<unk>", None, *network.rows), chances, strict=True)).get(word, 0)
        total += np.log(gate * generated + (1 - gate) * a[[word == other for other in source]].sum())
    return total


@settings(max_examples=5)
@given(st.integers(0, 1000), st.integers(1, 3))
def test_the_copy_gate_matches_an_oracle(seed, beam):
    model, pairs = rv.PointerGenerator(beam=beam, **TINY).fit(REQUESTS), rv.WordPairs.of(REQUESTS)
    network, w = randomised(model, seed)
    assert set(network.rows) == {"a", "x", "Ed"}
    batch = network.choices(pairs.sources, pairs.targets)
    expected = sum(naive_copying(w, network, *pair) for pair in pairs)
    assert -network.losses(batch, None).sum().item() == pytest.approx(expected)
    assert rv.gradcheck(lambda: network.losses(batch, None), network.named_parameters(), directions=1)
    for source, words, score, finished in zip(pairs.sources, *model.decode(pairs), strict=True):
        assert score == pytest.approx(naive_copying(w, network, source, words)) if finished else len(words) == 8


def test_it_copies_words_that_it_has_never_seen(tmp_path):
    train, test = datasets.generate_requests(700), datasets.generate_requests(100, seed=1, new_names=True)
    seen = {word for source, target in train for word in source + target}
    assert all(set(target) - seen for target in test.targets)
    model = rv.PointerGenerator(dim=32, epochs=5, learning_rate=0.01, verbose=False).fit(train)
    assert model.score(test) > 0.8
    assert_copies_agree(model, test, tmp_path)
    assert rv.PointerGenerator(copy=False, **TINY).fit(train).score(test) == 0
    with pytest.raises(rv.InputError, match="example 1: the source is empty"):
        model.predict(["a", " "])


def test_constant_and_far_features_stay_tame():
    model = rv.PointerNetwork(hidden=2, **TINY).fit([[[0.1, 0], [0.1, 1e-20], [0.1, 0]]], [[0]])
    assert model.network_.layout["spread"][0] == 1
    assert np.isfinite(model.decode([[[0.2, 1e29]]]).log_probabilities).all()


def test_examples_may_come_as_a_list_of_pairs():
    examples = rv.PointerExamples(POINTS, [[0]] * 3)
    listed, whole = (rv.PointerNetwork(hidden=2, **TINY).fit(given) for given in (list(examples), examples))
    assert listed.history_[0]["loss"] == whole.history_[0]["loss"]


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"exclude": POINTS}, {"exclude": rv.PointerExamples([[1, 2]])}])
def test_bad_arguments_of_the_generators_are_refused(wrong):
    with pytest.raises(rv.InputError, match=f"{next(iter(wrong))} must be"):
        datasets.generate_hulls(1, 3, **wrong)


def test_dev_is_read_once():
    model = rv.PointerNetwork(hidden=2, **TINY).fit(POINTS, [[0]] * 3, dev=iter(POINTS), dev_y=iter([[0]] * 3))
    assert model.history_[0]["dev_accuracy"] == model.score(POINTS, y=[[0]] * 3)


def test_word_pairs_are_a_sequence_and_a_pair_is_no_source():
    pairs = rv.WordPairs(*zip(*REQUESTS, strict=True))
    assert pairs[-2] == (["Di", "a"], ["Ed"]) and list(pairs[1:]) == list(pairs)[1:] and not len(pairs[:0])
    with pytest.raises(rv.InputError, match="example 0 looks like a source with its target"):
        rv.PointerGenerator(**TINY).fit(REQUESTS).predict(REQUESTS)


@pytest.mark.parametrize("header", ["Source", "src\ttgt", "Input\tOutput"])
def test_a_file_of_sources_may_have_a_header(tmp_path, header):
    (tmp_path / "sources.tsv").write_text(f"{header}\na b\nsource\n")
    assert datasets.read_word_pairs(tmp_path / "sources.tsv", targets=False).sources == [["a", "b"], ["source"]]


def test_a_gpu_gives_the_same(gpu):
    for kind, examples in (
        (rv.PointerNetwork, datasets.generate_hulls(3, 4)),
        (rv.PointerGenerator, rv.WordPairs.of(REQUESTS)),
    ):
        with pytest.warns(rv.SlowCellWarning, match="attention"):
            found = kind(device="cuda", **TINY).fit(examples).decode(examples)
        expected = kind(**TINY).fit(examples).decode(examples)
        np.testing.assert_allclose(found.log_probabilities, expected.log_probabilities, 1e-3)


def area(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def test_hulls_have_every_point_on_their_left():
    for points, hull in datasets.generate_hulls(60, [3, 5, 12]):
        assert hull[0] == hull[-1] == min(hull) and len(set(hull)) == len(hull) - 1 >= 3
        assert all(area(points[a], points[b], point) >= 0 for a, b in pairwise(hull) for point in points)


def test_tours_are_the_shortest_of_all():
    def length(points, path):
        return np.linalg.norm(np.diff(points[list(path)], axis=0), axis=1).sum()

    tours = datasets.generate_tours(12, [3, 4, 6])
    for points, tour in tours:
        assert tour[0] == 0 and RULES["tour"](tour.tolist(), len(points))
        paths = ((0, *rest, 0) for rest in permutations(range(1, len(points))))
        assert length(points, tour) == pytest.approx(min(length(points, path) for path in paths))
    solved = datasets.with_shortest_tours(rv.PointerExamples(tours.inputs))
    assert solved.targets.values.tolist() == tours.targets.values.tolist()


def test_excluded_points_are_not_drawn_in_any_order():
    first = datasets.generate_hulls(5, 4)
    others = datasets.generate_hulls(5, 4, exclude=rv.PointerExamples([points[::-1] for points, _ in first]))
    assert len(others) == 5 and not np.isin(others.inputs.values, first.inputs.values).any()


def test_scores():
    square = rv.PointerExamples([[[0, 0], [1, 0], [1, 1], [0, 1]]] * 4, [[0, 1, 2, 3, 0]] * 4)
    outputs = [[2, 1, 0, 3, 2], [0, 2, 1, 3, 0], [0, 1, 2, 3], [0, 1, 2, 0]]
    assert datasets.hull_scores(square, outputs) == {"polygon_accuracy": 0.25}
    mean = 3 + 2**0.5
    expected = {"valid_tours": 0.5, "tour_length": mean, "target_length": 4, "excess_length": mean / 4 - 1}
    assert datasets.tour_scores(square, outputs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("output 1", "the input is empty"),
        ("0 0 1 1 output 1 3", "the target points to 3, outside"),
        ("0 0 1 1 output 0", "the target points to 0, outside"),
        ("0 0 1 output 1", "its 3 numbers do not make points of 2"),
        ("0 nan output 1", "the input has a number that is not finite"),
        ("0 x output 1", "'x' is not a number"),
        ("0,5 0,25 output 1", "its commas could be decimal marks"),
        ("0 0", "it has no `output`"),
    ],
)
def test_bad_files_name_the_line(tmp_path, line, message):
    (tmp_path / "bad.txt").write_text(f"\ufeff0.5,1\t2;3 OUTPUT 2 1 \r\n\r\n{line}", "utf-8")
    with pytest.raises(rv.InputError, match=rf"bad\.txt, line 3: {message}"):
        datasets.read_pointers(tmp_path / "bad.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [("A title\t\na\tb", "the target is empty"), ('"a, b"\tc', "a whole field"), ("Target\tSource", "the source must")],
)
def test_word_files_that_could_be_misread_are_refused(tmp_path, text, message):
    (tmp_path / "bad.tsv").write_text(text)
    with pytest.raises(rv.InputError, match=rf"bad\.tsv, line 1: {message}"):
        datasets.read_word_pairs(tmp_path / "bad.tsv")


def test_pointers_on_the_command_line(tmp_path):
    (tmp_path / "tours.txt").write_text("0 0 1 0 0 1 output 1 2 3 1\n0 0 0 1 1 1 1 0 output 1 4 3 2 1\n")
    model, scores, results = through_the_command_line("pointers", tmp_path / "tours.txt", "--constraint", "tour")
    assert (scores["accuracy"], scores["excess_length"], results[1]["output"]) == (1, 0, [1, 4, 3, 2, 1])
    assert command("predict", "--model", model, "--beam", 3, "0 0 1 0 0 1") == "1 2 3 1\n"
    evaluate = "evaluate", model, tmp_path / "tours.txt", "--json"
    assert json.loads(command(*evaluate, "--beam", 3))["accuracy"] == 1
    assert "beam must be a whole number" in command(*evaluate, "--beam", 0, status=1)


def test_copying_on_the_command_line(tmp_path):
    (tmp_path / "pairs.tsv").write_text("".join(f"I am {name}\thello {name}\n" for name in "ABCDEF"))
    model, scores, results = through_the_command_line("copying", tmp_path / "pairs.tsv")
    assert (scores["accuracy"], results[0]["output"]) == (1, ["hello", "A"])
    assert "pass it with --input" in command("predict", "--model", model, tmp_path / "pairs.tsv", status=1)
    shown = command("predict", "--model", model, "I am \x1b[2J")
    assert shown.startswith("hello ") and "[2J" in shown and "\x1b" not in shown
