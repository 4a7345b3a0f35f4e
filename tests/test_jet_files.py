"""Jets from .npz archives and JSON lines."""

import gzip
import json
from contextlib import suppress

import numpy as np
import pytest

import rvnn_core as rv
from rvnn_core.datasets import parse_jets, read_jets

JETS = [[[3, 0, 4, 5], [1, 0, 0, 1]], [[0, 2, 0, 2]], [[0, 2, 0, 2], [0, 3, 4, 5]]]
ARRAYS = {"momenta": np.concatenate(JETS, dtype=np.float32), "offsets": [0, 2, 3, 5], "label": np.int8([1, 0, 1])}
SUMMED = [json.dumps([np.sum(jet, 0).tolist(), *jet]) for jet in JETS]


def listed(jets):
    return [jet.tolist() for jet in jets]


@pytest.mark.parametrize(
    "arrays", [ARRAYS, {"Momenta": [jet + [[0] * 4] * (3 - len(jet)) for jet in JETS], "labels": [1, 0, 1]}]
)
def test_an_archive(arrays, tmp_path):
    np.savez_compressed(tmp_path / "jets.npz", **arrays)
    jets = read_jets(tmp_path / "jets.npz")
    assert (listed(jets), jets.labels.tolist()) == (JETS, [1, 0, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": np.array([1, None, 1])}, "Python objects, which are never loaded"),
        ({"offsets": None}, "needs the arrays momenta and offsets, but holds momenta, label"),
        ({"offsets": [0, 2, 2, 5]}, "jet 1 has no particles"),
        ({"label": [1, 0]}, "one entry for each of the 3 jets"),
        ({"momenta": np.where(ARRAYS["momenta"] == 2, np.nan, ARRAYS["momenta"])}, "jet 1, particle 0 .* not finite"),
    ],
)
def test_a_bad_archive(change, message, tmp_path):
    np.savez(tmp_path / "jets.npz", **{name: array for name, array in (ARRAYS | change).items() if array is not None})
    with pytest.raises(rv.InputError, match=f"jets.npz.*{message}"):
        read_jets(tmp_path / "jets.npz")


def test_a_truncated_archive(tmp_path):
    np.savez(path := tmp_path / "jets.npz", **ARRAYS)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(rv.InputError, match="truncated or damaged"):
        read_jets(path)


def test_lines_as_people_save_them(tmp_path):
    named = [[dict(zip(("px", "py", "pz", "E"), particle, strict=True)) for particle in jet] for jet in JETS]
    lines = [json.dumps({"Label": label, "Particles": jet}) for label, jet in zip("WQW", named, strict=True)]
    (tmp_path / "jets.gz").write_bytes(gzip.compress("\r\n\r\n".join(lines).encode("utf-8-sig")))
    jets = read_jets(tmp_path / "jets.gz")
    assert (listed(jets), jets.labels.tolist()) == (JETS, list("WQW"))
    assert jets.origins[2].endswith("jets.gz, line 5")


def test_a_first_item_that_is_the_jet_itself_is_left_out():
    assert listed(parse_jets(SUMMED)) == JETS == listed(parse_jets(map(json.dumps, JETS)))
    assert list(map(len, parse_jets(SUMMED, first_is_jet=False))) == [3, 2, 3]
    with pytest.raises(rv.InputError, match=r"input 4: the first item is not the sum.*first_is_jet"):
        parse_jets([*SUMMED, json.dumps(JETS[0])])
    with pytest.raises(rv.InputError, match=r"input 4\) has no particles"):
        parse_jets([*SUMMED, json.dumps(JETS[1])])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[]", "has no particles"),
        ("[[1, NaN, 0, 2]]", "not finite"),
        (f"[[1, 1, 0, {'9' * 400}]]", "not finite"),
        ("[[1, 1, null, 2]]", "must be a list of particles"),
        ('{"label": 1}', "must be a list of particles"),
        ("[[1, 1, 0", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    (tmp_path / "jets.json").write_text(f"{json.dumps(JETS[0])}\n\n{line}\n")
    with pytest.raises(rv.InputError, match=f"jets.json, line 3.*{message}"):
        read_jets(tmp_path / "jets.json")


def test_an_empty_file(tmp_path):
    (tmp_path / "jets.json").write_text("\n")
    with pytest.raises(rv.InputError, match="holds no jets"):
        read_jets(tmp_path / "jets.json")


@pytest.mark.parametrize("label", [[b"W", b"Q", b"W"], [["W"], ["Q"], ["W"]]])
def test_padded_records_and_labels_as_other_tools_save_them(label, tmp_path):
    padded = np.float32([jet + [[0] * 4] * (2 - len(jet)) for jet in JETS])
    records = padded.view([(name, "f4") for name in ("px", "py", "pz", "E")])[..., 0]
    np.savez(tmp_path / "jets.npz", momenta=records, label=label)
    jets = read_jets(tmp_path / "jets.npz")
    assert (listed(jets), jets.labels.tolist()) == (JETS, list("WQW"))


def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    np.savez_compressed(path := tmp_path / "jets.npz", **ARRAYS)
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :])
        with suppress(rv.InputError):
            assert listed(read_jets(path)) == JETS


def test_a_lone_array(tmp_path):
    np.save(tmp_path / "jets.npy", ARRAYS["momenta"])
    with pytest.raises(rv.InputError, match="savez"):
        read_jets(tmp_path / "jets.npy")
