"""Check that the grid's PyTorch classifiers compute our loss from our weights. Exits with 1 if one does not."""

import sys
from typing import Any

import numpy as np
import torch
from corpora import arrays_of, fitted
from interfaces import HandWritten
from peers.peer_torch import WAYS
from peers.protocol import Job
from peers.workload import examples_of, form_of
from tables import table

import rvnn_core as rv

_DIM, _TOLERANCE = 4, 1e-4
_TREES = {
    "words at the leaves": "(3 (2 a) (4 (1 (2 b) (0 a)) (2 c))) (1 (0 c) (2 d)) (2 b) (0 (1 (2 d) (2 a)) (3 e))",
    "words at all nodes": "(3 a (2 b) (4 c (1 d) (0 a) (2 e)) (2 b)) (1 c (0 d)) (2 b)",
}


def peer_weights(name: str, w: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From the names and layouts of our cell to the peer's."""
    zeros = np.zeros(_DIM)
    match name:
        case "treernn" | "rntn":
            tensor = {"cell.tensor": w["V"].transpose(1, 0, 2).reshape(2 * _DIM, -1)} if name == "rntn" else {}
            return {"cell.linear.weight": w["W"], "cell.linear.bias": w["b"]} | tensor
        case "treelstm":
            names = "from_word.weight", "from_word.bias", "from_children.weight", "from_children.bias"
            return {f"cell.{theirs}": w[ours] for theirs, ours in zip(names, ("W", "b_leaf", "U", "b"), strict=True)}
        case "mvrnn":
            return {"linear.weight": w["W"], "linear.bias": w["b"], "halves": w["W_M"].T.reshape(2, _DIM, _DIM)[::-1]}
        case "surnn":
            return {"W": w["W"][:4], "b": w["b"][:4]}
        case "childsum":
            words = {"from_word.weight": np.vstack([w["W"], w["W_f"]]), "from_word.bias": np.append(w["b"], w["b_f"])}
            return words | {"from_sum.weight": w["U"], "from_child.weight": w["U_f"]}
        case "attention":
            words = {"from_word.weight": np.vstack([w["W"], w["Q"]]), "from_word.bias": np.append(w["b"], zeros)}
            return words | {"from_sum.weight": w["U"], "key.weight": w["K"], "v": w["v"][:, None]}
        case "simple" | "gated":
            return {f"{key[-1]}.{'weight' if key[0] == 'W' else 'bias'}": value for key, value in w.items()}
        case "rnn" | "lstm":
            W, U, b = (_gates_ifuo(w[key], w[f"{key}_f"]) if name == "lstm" else w[key] for key in "WUb")
            parts = {"weight_ih": W, "weight_hh": U, "bias_ih": b, "bias_hh": 0 * b}
            return {f"recurrent.{key}_l0": value for key, value in parts.items()}
    return {}


def _gates_ifuo(iou: np.ndarray, f: np.ndarray) -> np.ndarray:
    i, o, u = np.split(iou, 3)
    return np.concatenate([i, f, u, o])


def losses(name: str, way: Any, trees: rv.Forest) -> tuple[float, float]:
    rng, words = np.random.default_rng(0), len(trees.lexicon.words)
    ours, theirs = HandWritten(Job(name, _DIM, "train", len(trees), "sst"), words), way(words + 1, _DIM)
    for weight in ours.parameters():
        weight.data[...] = rng.normal(0, 0.5, weight.shape)
    weights = peer_weights(name, {key: weight.numpy() for key, weight in ours.cell.named_parameters().items()})
    weights |= {"head.weight": ours.W.numpy(), "head.bias": ours.b.numpy()}
    weights["embed.weight"] = np.pad(ours.words.numpy(), ((0, 1), (0, 0)))  # the empty leaf's
    for key, weight in theirs.named_parameters():
        weight.data.copy_(torch.tensor(weights[key].copy()))
    examples, _ = examples_of(arrays_of(trees, form_of(name)), form_of(name))
    our_loss = ours.losses(ours.prepare(fitted(trees, name))).numpy().sum()
    return float(our_loss), theirs.loss(theirs.prepare(examples)).item()


def main() -> int:
    lines = []
    for name in rv.CELLS:
        for title, way in WAYS[name].items():
            pairs = [losses(name, way, rv.parse_trees(text)) for text in _TREES.values()]
            agree = all(abs(ours - theirs) < _TOLERANCE * ours for ours, theirs in pairs)
            lines.append([name, title, *(f"{a:.4f} / {b:.4f}" for a, b in pairs), "same" if agree else "FAILED"])
    print(table(["cell", "PyTorch's way", *(f"loss, ours / its: {kind}" for kind in _TREES), "result"], lines))
    return 0 if all(line[-1] == "same" for line in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
