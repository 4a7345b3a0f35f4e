"""Public data by name. A loopback server with invented files stands in for every address."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from sick_samples import TABLE, write_samples
from test_cli import refusal, run

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.datasets import public

SST = {split: treebank(20, seed) for seed, split in enumerate(rv.datasets.SPLITS)}
SST_ZIP, GLOVE_ZIP = "trainDevTestTrees_PTB.zip", "glove.840B.300d.zip"
CONTENTS = {
    "sst": {f"trees/{split}.txt": "\n".join(map(str, trees)) for split, trees in SST.items()},
    "glove": {"glove.840B.300d.txt": "good 1 2\nsplendid 3 4\n"},
} | {name: {f"{name}.txt": TABLE, "readme.txt": "Notes"} for name in public.ARCHIVES if name.startswith("SICK")}
TRAIN = ["train", "childsum", "--dim", "4", "--epochs", "1", "--out", "model", "--quiet"]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(name := self.path[1:])
        if name in self.server.files:  # otherwise the connection just closes
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.files[name])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        for key, archive in public.ARCHIVES.items():
            data = server.files[archive.name] = zipped(CONTENTS[key])
            checksum = archive.sha256 and hashlib.sha256(data).hexdigest()
            monkeypatch.setitem(public.ARCHIVES, key, archive._make((f"{server.url}/{archive.name}", checksum)))
        monkeypatch.setenv("RVNN_CACHE", "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("RVNN_MIRROR", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


def test_one_download_serves_every_split(server):
    assert {split: rv.datasets.load_sst(split) for split in SST} == SST
    assert server.asked == [SST_ZIP]


def test_a_mirror(server, monkeypatch):
    monkeypatch.setenv("RVNN_MIRROR", f"{server.url}/copies/")
    server.files = {f"copies/{SST_ZIP}": server.files[SST_ZIP]}
    assert rv.datasets.load_sst("dev") == SST["dev"]


def test_a_wrong_download_is_not_kept(server):
    server.files = {SST_ZIP: zipped({"dev.txt": "(1 other)"}), GLOVE_ZIP: b"<html>Log in</html>"}
    with pytest.raises(rv.InputError, match="checksum"):
        rv.datasets.load_sst("dev")
    with pytest.raises(rv.InputError, match="not a zip"):
        rv.datasets.load_glove()
    assert list(Path("cache").iterdir()) == []


def test_offline_the_advice_works(server):
    data, place = server.files.pop(SST_ZIP), rv.datasets.cache_folder() / SST_ZIP
    assert f"Get {SST_ZIP} from {server.url}/{SST_ZIP} and put it at {place}" in refusal(*TRAIN, "--dataset", "sst")
    place.write_bytes(data[:-1])
    assert f"{place} does not have the official" in refusal(*TRAIN, "--dataset", "sst")
    place.write_bytes(data)
    run(*TRAIN, "--dataset", "sst")


def test_a_local_folder_needs_no_download(server):
    Path("packed").mkdir()
    Path("packed", SST_ZIP).write_bytes(server.files[SST_ZIP])
    with zipfile.ZipFile(Path("packed", SST_ZIP)) as archive:
        archive.extractall("unpacked")
    assert [rv.datasets.load_sst("test", name) for name in ("packed", "unpacked", "unpacked/trees")] == [
        SST["test"]
    ] * 3
    with pytest.raises(rv.InputError, match=r"neither SICK_trial\.txt nor sick_trial\.zip"):
        rv.datasets.load_sick("dev", "packed")
    with pytest.raises(rv.InputError, match="split must be"):
        rv.datasets.load_sst("valid")
    assert server.asked == []


def test_sst_and_glove_on_the_command_line():
    run(*TRAIN, "--dataset", "sst", "--vectors", "glove")
    model = rv.load("model")
    assert "splendid" in model.network_.vocabulary and "dev_root_accuracy" in model.history_[0]
    for split, options in (("test", []), ("dev", ["--split", "dev"])):
        printed = run("evaluate", "model", "--dataset", "sst", "--json", *options).stdout
        assert json.loads(printed) == model.evaluate(SST[split])


def test_sick_on_the_command_line(server):
    write_samples()
    run(*TRAIN, "--dataset", "sick", "--parses", "parses")
    Path("parses/SICK_test_annotated.txt").write_text(TABLE)
    assert run("evaluate", "model", "--dataset", "sick", "--data-folder", "parses").stdout.startswith("pearson")
    assert server.asked == ["sick_train.zip", "sick_trial.zip"]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--dataset sst --train a",
        "--dataset sst --dev a",
        "--train a --data-folder b",
        "--dataset sst --task entailment",
    ],
)
def test_wrong_usage(options):
    assert "--dataset" in run(*TRAIN, *options.split(), status=2).stderr
