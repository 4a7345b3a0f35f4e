"""Saving and loading models."""

import errno
import os

import numpy as np
import pytest
import safetensors.numpy

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.training import model_file

TREES = treebank(40)


class Blend(rv.Cell):
    def __init__(self, dim, input_dim=None, rng=None, share=0.5):
        super().__init__(dim, input_dim, rng)
        self.W, self.share = self.weight(dim, dim), share

    def leaf(self, x):
        return x

    def binary(self, left, right):
        return rv.tanh(self.W @ (self.share * left + (1 - self.share) * right))


def trained(cell="rntn", y=None, **settings):
    return rv.TreeClassifier(cell, dim=6, epochs=2, verbose=False, **settings).fit(TREES, y)


@pytest.fixture
def path(tmp_path):
    trained().save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def reloaded(model, path, cell=None):
    model.save(path)
    loaded = rv.load(path, cell)
    np.testing.assert_array_equal(loaded.predict_proba(TREES), model.predict_proba(TREES), strict=True)
    assert loaded.predict(TREES).tolist() == model.predict(TREES).tolist()
    return loaded


@pytest.mark.parametrize("cell", rv.CELLS)
def test_a_model_comes_back_the_same(cell, path):
    model = trained(cell, word_dim=np.int64(5), dropout=0.2, learning_rates={"head.layers.b.0": 0.1})
    loaded = reloaded(model, path)
    assert (loaded.get_params(), loaded.history_) == (model.get_params(), model.history_)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("labels", [["é", "\x1b"], [1, "one"], ["1", "2"]])
def test_labels_keep_their_types(labels, path):
    assert set(reloaded(trained(y=labels * 20), path).classes_.tolist()) == set(labels)


def test_a_cell_class_of_ones_own(path):
    reloaded(trained(Blend), path, Blend)
    with pytest.raises(rv.InputError, match=r"rv.load\(path, cell=Blend\)"):
        rv.load(path)
    with pytest.raises(rv.InputError, match="is this its cell"):
        rv.load(path, rv.RNTN)


def test_a_cell_instance_is_copied_with_its_settings(path):
    cell = Blend(6, rng=0, share=0.2)
    before = cell.W.data.copy()
    assert reloaded(trained(cell), path, cell).network_.cell.share == 0.2
    assert (before == cell.W.data).all()


class Masked(Blend):
    def __init__(self, dim, input_dim=None, rng=None, share=0.5, squashes=(rv.tanh,)):
        super().__init__(dim, input_dim, rng, share)
        self.mask, self.squashes = self.rng.random(dim, np.float32), squashes

    def leaf(self, x):
        return self.squashes[0](x + 1) * self.mask


def test_a_cells_numbers_and_arrays_come_back_with_its_class(path):
    assert reloaded(trained(Masked(6, rng=5, share=0.2)), path, Masked).network_.cell.share == 0.2


def test_a_cell_that_differs_in_what_cannot_be_saved_is_refused(path):
    reloaded(trained(Masked(6, squashes=[rv.sigmoid])), path, Masked(6, squashes=(rv.sigmoid,)))
    with pytest.raises(rv.InputError, match=r"squashes was .*Sigmoid.* is now .*Tanh"):
        rv.load(path, Masked)


@pytest.mark.parametrize("cell", [rv.TreeLSTM(6, max_children=3), rv.MVRNN(6, rank=2), rv.SURNN(6, categories=5)])
def test_an_instance_of_a_built_in_cell_loads_by_itself(cell, path):
    assert type(reloaded(trained(cell), path).network_.cell) is type(cell)


def test_a_float64_cell_stays_float64(path):
    assert reloaded(trained(rv.RNTN(6, rng=0).astype(np.float64)), path).transform(TREES).dtype == np.float64


def test_the_layout_of_version_2(path):
    description, weights = model_file.read(path)
    assert set(description) == {
        "estimator",
        "settings",
        "history",
        "cell",
        "word_dim",
        "recipe",
        "category_pairs",
        "words",
        "classes",
        "fields",
        "pooling",
        "multilabel",
        "run",
    }
    assert {name: array.shape for name, array in weights.items()} == {
        "embedding": (len(description["words"]) + 1, 6),
        "cell.W": (6, 12),
        "cell.b": (6,),
        "cell.V": (6, 12, 12),
        "head.layers.W.0": (5, 6),
        "head.layers.b.0": (5,),
    }


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    old, model = path.read_bytes(), trained("treernn")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        model.save(path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (old, [path.name])


def test_a_write_that_the_system_cuts_short_leaves_the_old_file_whole(path):
    resource = pytest.importorskip("resource")
    old, model, limits = path.read_bytes(), trained("treernn"), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"too large.*model\.safetensors"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            model.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), os.listdir(path.parent)) == (old, [path.name])


def test_wide_weights_are_the_models_own_after_loading(tmp_path):
    trees, path = rv.parse_trees("(0 (0 a) (1 b)) (1 (1 b) (0 a))"), tmp_path / "wide"
    expected = rv.TreeClassifier("treernn", dim=131, epochs=1, verbose=False).fit(trees)
    expected.save(path)
    changed, kept = rv.load(path), rv.load(path)
    changed.network_.embedding.data[...] = 0
    path.write_bytes(b"")
    np.testing.assert_array_equal(kept.predict_proba(trees), expected.predict_proba(trees))


@pytest.mark.parametrize("length", [0, 4, 100, -1])
def test_a_truncated_file_is_refused(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(rv.InputError, match="truncated"):
        rv.load(path)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [(None, "not a model saved by"), ({"format": "rvnn-core", "version": "3"}, "version 3.*upgrade")],
)
def test_foreign_and_newer_files_are_refused(path, metadata, message):
    safetensors.numpy.save_file({"x": np.zeros(1)}, path, metadata)
    with pytest.raises(rv.InputError, match=message):
        rv.load(path)


@pytest.mark.parametrize(
    ("described", "replaced", "message"),
    [
        ({"estimator": "Oracle"}, {}, "upgrade"),
        ({"cell": None}, {}, "cannot be rebuilt"),
        ({"word_dim": "six"}, {}, "cannot be rebuilt"),
        ({"words": ["a"]}, {}, "the weight embedding"),
        ({}, {"cell.b": np.full(6, np.nan, np.float32)}, "not finite"),
        ({}, {"cell.b": np.zeros(6, np.int32)}, "cannot be rebuilt"),
        ({}, {"cell.b": np.zeros(6, np.float64)}, "precision"),
    ],
)
def test_an_inconsistent_file_is_refused(path, described, replaced, message):
    description, weights = model_file.read(path)
    model_file.write(path, description | described, weights | replaced)
    with pytest.raises(rv.InputError, match=message):
        rv.load(path)
