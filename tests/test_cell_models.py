"""Each built-in cell through TreeClassifier."""

import numpy as np
import pytest

import rvnn_core as rv

PAIRS = rv.parse_trees(
    "".join(f"({label} (-1 {word}) (-1 {noun}))" for label, word in enumerate(["bad", "good"]) for noun in "abcde")
)
WIDE = "(1 (0 a) (0 b) (0 c))"
BINARY_CELLS = ["treernn", "rntn", "mvrnn", "surnn"]


def classifier(cell, **settings):
    return rv.TreeClassifier(cell, **{"dim": 6, "epochs": 1, "batch_size": 5, "verbose": False} | settings)


def reloaded(model, folder):
    model.save(folder / "model")
    return rv.load(folder / "model")


@pytest.mark.parametrize("cell", rv.CELLS)
def test_each_cell_learns_saves_and_loads(cell, tmp_path):
    model = classifier(cell, word_dim=5, epochs=30, optimizer="adagrad", learning_rate=0.1).fit(PAIRS)
    assert model.score(PAIRS) == 1
    np.testing.assert_array_equal(reloaded(model, tmp_path).predict_proba(PAIRS), model.predict_proba(PAIRS))


@pytest.mark.parametrize(("cell", "heeds_order"), [("rnn", True), ("lstm", True), ("average", False)])
def test_baselines_ignore_the_brackets(cell, heeds_order):
    trees = rv.parse_trees("(0 (0 (0 a) (0 b)) (0 c)) (0 (0 a) (0 (0 b) (0 c))) (0 (0 c) (0 b) (0 a))")
    left, right, backwards = classifier(cell, word_std=1).fit(PAIRS).transform(trees)
    np.testing.assert_allclose(left, right, atol=1e-6)
    assert np.allclose(left, backwards, atol=1e-5) != heeds_order


@pytest.mark.parametrize(
    ("cell", "options"), [("mvrnn", {"rank": 1}), ("treelstm", {"max_children": 4, "update_dropout": 0.25})]
)
def test_cell_options_reach_the_cell_and_its_file(cell, options, tmp_path):
    model = classifier(cell, cell_options=options).fit(PAIRS)
    loaded = reloaded(model, tmp_path)
    assert {name: getattr(loaded.network_.cell, name) for name in options} == options == loaded.cell_options
    np.testing.assert_array_equal(loaded.transform(PAIRS), model.transform(PAIRS))


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("rntn", {"rank": 2}, "'rank', which this cell does not take"),
        ("mvrnn", {"rank": -1}, "rank"),
        ("mvrnn", {"rank": "two"}, "rank"),
        ("treelstm", {"max_children": 0}, "max_children"),
        ("treelstm", {"max_children": 2.5}, "max_children"),
    ],
)
def test_bad_cell_options(cell, options, message):
    with pytest.raises(rv.InputError, match=message):
        classifier(cell, cell_options=options).fit(PAIRS)


def test_the_tree_lstm_takes_its_number_of_children_from_the_training_trees(tmp_path):
    assert classifier("treelstm").fit(PAIRS).network_.cell.max_children == 2
    model = reloaded(classifier("treelstm").fit([*PAIRS, rv.Tree.parse(WIDE)]), tmp_path)
    assert model.network_.cell.max_children == 3
    assert len(model.predict(rv.parse_trees(f"{WIDE} (0 (0 a))"))) == 2
    assert len(model.predict_nodes(rv.parse_trees("(1 (0 a) (0 b) (0 c) (0 d))"))[0].labels) == 5
    assert (
        classifier("treelstm").fit([*PAIRS, rv.Tree(0, children=[rv.Tree(0, "a")] * 9)]).network_.cell.max_children == 2
    )


class Unary(rv.Cell):
    def leaf(self, x):
        return x

    def unary(self, child):
        return child


def test_a_tree_that_no_binarising_can_fit_is_named(tmp_path):
    chains = rv.parse_trees("(0 (0 a)) (1 (1 b))")
    (tmp_path / "trees.txt").write_text(f"(0 (0 a))\n\n{WIDE}\n")
    wrong, model = rv.read_trees(tmp_path / "trees.txt"), classifier(Unary).fit(chains)
    for use in (model.predict, model.evaluate, model.fit, lambda dev: model.fit(chains, dev=dev)):
        with pytest.raises(rv.InputError, match=r"tree 1, node \d \(.*trees.txt, line 3\) has 3 children"):
            use(wrong)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"update_dropout": 2}, "update_dropout must be at least 0 and below 1, not 2"),
        ({"update_dropout": "x"}, "update_dropout must be .* not 'x'"),
        ({"max_children": 10**20}, "max_children must be at most 65,536"),
        ({"dim": 3}, "'dim', which this cell does not take; it takes max_children, update_dropout"),
        ("max_children", "must be a dict"),
    ],
)
def test_cell_options_are_checked_before_the_cell_is_built(options, message):
    with pytest.raises(rv.InputError, match=message):
        classifier("treelstm", cell_options=options).fit(PAIRS)
