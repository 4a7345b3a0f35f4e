"""What the tests of the decoding models share: plain equations, and checks that hold for every model."""

import json
import pickle

import numpy as np
from click.testing import CliRunner
from oracles import sigmoid
from sklearn.base import clone

import rvnn_core as rv
from rvnn_core.cli import main

TINY = {"dim": 3, "epochs": 1, "verbose": False}


def softmax(x):
    weights = np.exp(x - x.max())
    return weights / weights.sum()


def lstm(w, name, x, h, c):
    f, i, o, u = np.split(w[f"{name}.W"] @ x + w[f"{name}.U"] @ h + w[f"{name}.b"], 4)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(u)
    return sigmoid(o) * np.tanh(c), c


def read(w, vectors):
    """The two LSTMs of a sequence's encoder."""
    for way in "backward", "forward":
        h = c = np.zeros(len(vectors[0]))
        rows = []
        for x in vectors[::-1]:
            h, c = lstm(w, f"reader.{way}.lstm", x, h, c)
            rows.append(h + x)
        vectors = rows
    return np.array(vectors)


def attentive_step(w, state, x, side, memory, links):
    """`links[k][j]` is the row that link k leads to from row j, or None."""
    h, c, e, a = state
    h, c = lstm(w, f"decoder.lstm.{side}", np.concatenate([x, e]), h, c)
    if "decoder.A" not in w:
        return h, c, np.tanh(w["decoder.W"] @ h + w["decoder.b"]), a
    moved = np.ones(len(a))
    if "decoder.G" in w:
        *shares, jump = softmax(w["decoder.G"] @ h + (np.arange(len(links) + 2) == 1 + side))
        moved *= jump / 32
        for share, ends in zip(shares, [range(len(a)), *links], strict=True):
            for weight, end in zip(a, ends, strict=True):
                if end is not None:
                    moved[end] += share * weight
    a = softmax(memory @ w["decoder.A"] @ h + np.log(moved))
    return h, c, np.tanh(w["decoder.W"] @ np.concatenate([h, a @ memory]) + w["decoder.b"]), a


def randomised(model, seed):
    """Its network in float64 with large random weights, and those as arrays."""
    network, rng = model.network_.astype(np.float64), np.random.default_rng(seed)
    for weight in network.parameters():
        weight.data = rng.normal(0, 0.6, weight.shape)
    return network, {name: weight.numpy().copy() for name, weight in network.named_parameters().items()}


def assert_copies_agree(model, inputs, tmp_path):
    model.save(tmp_path / "model.safetensors")
    expected = model.decode(inputs)
    for copy in rv.load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(model)):
        found = copy.decode(inputs)
        assert found.outputs == expected.outputs and copy.get_params() == model.get_params()
        np.testing.assert_array_equal(found.log_probabilities, expected.log_probabilities)
    assert clone(model).get_params() == model.get_params()


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def through_the_command_line(task, path, *options):
    """Train on a file. Gives the model's path, its scores on that file, and its results as JSON."""
    model = path.with_suffix(".safetensors")
    command("train", "--task", task, "--train", path, "--dev", path, "--out", model, *options)
    results = command("predict", "--model", model, "--input", path, "--json").splitlines()
    return model, json.loads(command("evaluate", model, path, "--json")), list(map(json.loads, results))
