"""A model with a cell of the user's own: its file runs no code, and takes back only a cell that matches."""

import json
import subprocess
import sys

import numpy as np
import pytest
from estimators import CASES, TREES

import rvnn_core as rv
from rvnn_core.training import model_file

# A grammar's cell is always a built-in one.
TAKING_A_CELL = [name for name, case in CASES.items() if "cell" in case.new().get_params() and name != "GrammarParser"]


class Own(rv.Cell):
    def __init__(self, dim, input_dim=None, rng=None):
        super().__init__(dim, input_dim, rng)
        self.P, self.W, self.b = self.weight(dim, self.input_dim), self.weight(dim, 2 * dim), self.weight(dim)

    def leaf(self, x):
        return rv.tanh(self.P @ x)

    def unary(self, child):
        return child

    def binary(self, left, right):
        return rv.tanh(self.W @ rv.concat(left, right) + self.b)


def variant(**methods):
    """It has the same name, as after an edit to the source."""
    return type("Own", (Own,), methods)


@pytest.fixture
def path(tmp_path):
    CASES["TreeClassifier"].new(cell=Own).fit(TREES).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("name", TAKING_A_CELL)
def test_each_estimator_takes_its_cell_back_and_no_other(name, tmp_path):
    case = CASES[name]
    model = case.new(cell=Own).fit(case.inputs, case.y)
    model.save(tmp_path / "model")
    np.testing.assert_equal(case.answers(rv.load(tmp_path / "model", cell=Own)), case.answers(model))
    with pytest.raises(rv.InputError, match="another formula"):
        rv.load(tmp_path / "model", cell=variant(leaf=lambda self, x: rv.sigmoid(self.P @ x)))


@pytest.mark.parametrize(
    ("methods", "place"),
    [
        ({"leaf": lambda self, x: self.P @ x}, "a leaf, where it runs `leaf`"),
        ({"unary": lambda self, child: 1.01 * child}, "one child, where it runs `unary`"),
        ({"binary": lambda self, left, right: Own.binary(self, right, left)}, "2 children, where it runs `binary`"),
        ({"binary": lambda self, left, right: rv.tanh(self.W @ rv.concat(left, right))}, "2 children"),
        ({"output": lambda self, state: -state}, "a leaf"),
        ({"word": lambda self, x: rv.relu(x)}, "a leaf"),
    ],
)
def test_the_same_shapes_with_another_formula_are_refused(path, methods, place):
    with pytest.raises(rv.InputError, match=f"model: Own has the shapes .* another formula.* {place}"):
        rv.load(path, cell=variant(**methods))


def test_other_shapes_are_refused(path):
    with pytest.raises(rv.InputError, match=r"the weight cell.P is \(4, 4\) in the file but absent"):
        rv.load(path, cell=rv.TreeRNN)
    with pytest.raises(rv.InputError, match=r"cell.P is \(4, 4\) in the file but \(5, 5\)"):
        rv.load(path, cell=Own(5))


def test_a_cell_that_has_lost_a_method_is_refused(path):
    class Binary(rv.Cell):
        leaf, binary = Own.leaf, Own.binary

        def __init__(self, dim, input_dim=None, rng=None):
            vars(self).update(vars(Own(dim, input_dim, rng)))

    with pytest.raises(rv.InputError, match="the saved cell takes a node with one child, and Binary does not"):
        rv.load(path, cell=Binary)


def test_a_built_in_cells_file_refuses_another_formula_too(tmp_path):
    class Linear(rv.TreeRNN):
        def leaf(self, x):
            return x

    CASES["TreeClassifier"].new(cell="treernn").fit(TREES).save(tmp_path / "model")
    assert rv.load(tmp_path / "model", cell=rv.TreeRNN).cell is rv.TreeRNN
    with pytest.raises(rv.InputError, match="another formula"):
        rv.load(tmp_path / "model", cell=Linear)


def test_a_cell_may_be_renamed_rewritten_and_extended(path):
    class Tidied(Own):
        def binary(self, left, right):
            return 2 * rv.sigmoid(2 * (self.b + self.W[:, : self.dim] @ left + self.W[:, self.dim :] @ right)) - 1

        def node(self, x, children):
            return rv.sum_children(children)

    np.testing.assert_allclose(*(rv.load(path, cell).predict_proba(TREES) for cell in (Tidied, Own)), atol=1e-5)


def test_a_cell_that_is_not_finite_on_the_sample_still_saves_and_loads(tmp_path):
    cell = variant(unary=lambda self, child: rv.log(child - 2))  # the training trees have no such node
    model = CASES["TreeClassifier"].new(cell=cell).fit(TREES)
    model.save(tmp_path / "model")
    json.dumps(model_file.read(tmp_path / "model")[0], allow_nan=False)
    np.testing.assert_array_equal(rv.load(tmp_path / "model", cell).predict_proba(TREES), model.predict_proba(TREES))


def test_a_file_cannot_make_python_import_its_cell(path):
    (path.parent / "cells.py").write_text("open('imported', 'w').close()\nclass Own: pass\n")
    description, weights = model_file.read(path)
    description["cell"]["name"] = "cells.Own"
    model_file.write(path, description, weights)
    script = "import rvnn_core as rv; rv.load('model')"
    done = subprocess.run([sys.executable, "-c", script], cwd=path.parent, capture_output=True, text=True)
    assert "load it in Python with rv.load(path, cell=Own)" in done.stderr
    assert not (path.parent / "imported").exists()


def test_a_file_holds_no_code_and_no_pickle(path, monkeypatch):
    def forbidden(*arguments, **options):
        pytest.fail("loading ran something that can execute a file's content")

    assert b"tanh" not in path.read_bytes().replace(b'"activation": "tanh"', b"")
    with monkeypatch.context() as patch:
        for name in ("pickle.loads", "pickle.load", "marshal.loads", "builtins.eval", "builtins.exec"):
            patch.setattr(name, forbidden)
        model = rv.load(path, cell=Own)
    assert type(model.network_.cell) is Own
