"""Scenes, on drawn landscapes: a blue sky over speckled grass, with a red house."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from test_graph_parser import run

import rvnn_core as rv
from rvnn_core.models.merging import regions
from rvnn_core.viz.scene import _parts

pytestmark = pytest.mark.cpu_kernels
COLOURS = np.array([[110, 160, 240], [60, 140, 50], [190, 60, 50]])


def landscape(seed):
    rng, labels = np.random.default_rng(seed), np.zeros((36, 48), int)
    horizon, left = rng.integers(14, 24), rng.integers(4, 28)
    labels[horizon:] = 1
    labels[horizon - 8 : horizon + 5, left : left + 14] = 2
    return (COLOURS[labels] + rng.integers(-8, 9, (36, 48, 1))).astype(np.uint8), labels


IMAGES, LABELS = zip(*map(landscape, range(9)), strict=True)


@pytest.fixture(scope="module")
def model():
    return rv.SceneParser(superpixels=30, dim=8, hidden=16, epochs=30, decay=1, verbose=False).fit(
        IMAGES[:8], LABELS[:8]
    )


def test_accuracy_is_the_share_of_labelled_pixels(model):
    gold = LABELS[8].copy()
    gold[:5], gold[30:, :9] = -1, 2
    (predicted,) = model.predict(IMAGES[8:])
    assert np.mean(predicted == LABELS[8]) > 0.95
    scores = model.evaluate(IMAGES[8:], [gold])
    assert scores["pixel_accuracy"] == pytest.approx(np.mean((predicted == gold)[gold >= 0]))
    assert scores["class_accuracy"] == pytest.approx(np.mean([np.mean(predicted[gold == k] == k) for k in range(3)]))


def test_a_large_image_is_labelled_at_its_own_size():
    image, labels = (array.repeat(20, 0).repeat(20, 1) for array in landscape(8))
    scene = rv.Scene.of(image, labels, 30, names=["sky", "grass", "house"])
    assert scene.segments.shape == (240, 320) and scene.labels["house"].sum() == (labels == 2).sum()
    commonest = np.argmax(list(scene.labels.values()), 0)
    assert np.mean(scene.painted(commonest) == labels) > 0.98


def test_each_form_of_an_image_gives_the_same_scene(tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "a.png")
    turned = Image.fromarray(np.rot90(IMAGES[0]))
    (exif := turned.getexif())[0x0112] = 6
    turned.save(tmp_path / "turned.png", exif=exif)
    opaque = np.dstack([IMAGES[0], np.full((36, 48), 255, np.uint8)])
    for form in (tmp_path / "a.png", tmp_path / "turned.png", IMAGES[0] / 255, opaque, IMAGES[0] * np.uint16(257)):
        np.testing.assert_array_equal(rv.Scene.of(form, None, 30).features, rv.Scene.of(IMAGES[0], None, 30).features)
    for plain in (np.zeros((8, 8), np.uint8), np.ones((9, 2000)), IMAGES[0][..., 0]):
        assert rv.Scene.of(plain).features.shape[1] == rv.Scene.of(IMAGES[0], None, 2).features.shape[1]


def test_neighbours_touch_and_features_ignore_mirroring():
    segments = np.array([[0, 0, 1], [2, 3, 1], [2, 2, 4]])
    assert regions.neighbours(segments).tolist() == [[0, 1], [0, 2], [0, 3], [1, 3], [1, 4], [2, 3], [2, 4]]
    lab, blocks = np.random.default_rng(0).normal(30, 9, (24, 33, 3)), segments.repeat(8, 0).repeat(11, 1)
    features, mirrored = (regions.region_features(lab[:, ::way], blocks[:, ::way]) for way in (1, -1))
    np.testing.assert_allclose(features[:, 0], np.arcsinh(ndimage.mean(lab[..., 0], blocks, range(5)) / 60), 1e-5)
    assert np.median(abs(features - mirrored)) < 0.01


def test_the_parts_of_a_tree_are_connected_and_the_picture_keeps_names_as_text(model):
    scenes = model.scenes(IMAGES[8:])
    parts = _parts(model.parse(scenes)[0], 3)[scenes[0].segments]
    assert [ndimage.label(parts == part)[1] for part in range(4)] == [1, 1, 1, 0]
    picture = rv.plot_scenes(scenes, model, parts=3, classes=["sky", "<script>", "house"])
    page = ElementTree.fromstring(picture.svg())
    assert len(page.findall(".//{*}image")) == 3 and not page.findall(".//{*}script")
    assert {"<script>", "the tree's last 3 parts"} <= set(page.itertext()) and "house" in picture.text()


def test_bad_images_and_labels_are_refused_by_name(model, tmp_path):
    (tmp_path / "note.jpg").write_text("no image")
    (tmp_path / "ragged.txt").write_text("0 1\n\n0 1 2\n")
    Image.fromarray(IMAGES[0]).save(tmp_path / "colours.png")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    for message, attempt in {
        "image 1: .*note.jpg cannot be read as an image": lambda: model.predict([IMAGES[0], tmp_path / "note.jpg"]),
        "9000 by 9000 pixels; the limit": lambda: model.predict([tmp_path / "huge.png"]),
        "that is one image": lambda: model.predict(IMAGES[0]),
        "float64 runs from 0 to 1": lambda: rv.Scene.of(IMAGES[0].astype(float)),
        "a side needs at least 8": lambda: rv.Scene.of(IMAGES[0][:3]),
        "36 rows of 48, not int64 of shape": lambda: rv.Scene.of(IMAGES[0], LABELS[0].T),
        "ragged.txt, line 3: expected a row of 2": lambda: rv.Scene.of(IMAGES[0], tmp_path / "ragged.txt"),
        "it holds colours": lambda: rv.Scene.of(IMAGES[0], tmp_path / "colours.png"),
        "must hold a folder images": lambda: rv.datasets.find_scenes(tmp_path),
    }.items():
        with pytest.raises(rv.InputError, match=message):
            attempt()


def test_labels_may_be_written_as_floats_if_they_are_whole(tmp_path):
    np.savetxt(tmp_path / "labels.txt", LABELS[0] - 1)
    np.testing.assert_array_equal(rv.datasets.read_pixel_labels(tmp_path / "labels.txt"), LABELS[0] - 1)
    for wrong in "0.5", "nan", "inf", "3e9":
        (tmp_path / "labels.txt").write_text(f"0 1\n1 {wrong}\n")
        with pytest.raises(rv.InputError, match="line 2: expected a row of 2 whole"):
            rv.datasets.read_pixel_labels(tmp_path / "labels.txt")


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("set/Images", "set/labels"):
        Path(folder).mkdir(parents=True)
    for k in range(4):
        Image.fromarray(IMAGES[k]).save(f"set/Images/{k}.PNG")
    np.savetxt("set/labels/0.regions.txt", LABELS[0], "%d")
    np.savetxt("set/labels/1.csv", LABELS[1], "%d", ";", "\r\n", encoding="utf-8-sig")
    Image.fromarray(np.where(LABELS[2] == 0, 255, LABELS[2]).astype(np.uint8)).save("set/labels/2.png")
    train = "train", "--task", "scenes", "--train", "set", "--superpixels", "30", "--epochs", "40", "--out", "m"
    assert "3.PNG has no labels" in run(*train, status=1).stderr
    rv.datasets.write_pixel_labels("set/labels/3.png", LABELS[3])
    run(*train, "--dev", "set", "--decay", "1", "--quiet")
    assert json.loads(run("evaluate", "m", "set", "--json").stdout)["pixel_accuracy"] > 0.9

    predict = "predict", "--model", "m", "--input", "set", "--save-labels", "out"
    records = [json.loads(line) for line in run(*predict, "--save-picture", "a.html", "--json").stdout.splitlines()]
    written = rv.datasets.read_pixel_labels("out/1.png")
    np.testing.assert_array_equal(written, rv.load("m").predict(IMAGES[1:2])[0])
    assert records[1]["shares"]["2"] == np.mean(written == 2) and Path("a.html").read_text().count("<image") == 12
    assert "0.png exists" in run(*predict, status=1).stderr
