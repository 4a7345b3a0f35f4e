"""Clustering against FastJet, and the jet taggers against batched PyTorch.

    python benchmarks/speed/jet_tagging.py --jets DATA/jets_w_qcd/dev.npz --check DATA/jets/constit.json.gz

Clustering runs on one thread on both sides, and every tree must equal FastJet's. FastJet gets its particles ready as
C++ vectors, uses the fastest of its strategies, and is not asked for its tree; our time includes writing ours out.
PyTorch gets its batches ready in level order, and the better of one thread and all; our times include shuffling and
scheduling. Both networks have the same weights, and must give the same probabilities.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from fastjet import _swig as fastjet

import rvnn_core as rv
from rvnn_core.trees.inputs.jet_trees import TOPOLOGIES
from rvnn_kernels.jets.clustering import cluster

sys.path.insert(0, str(Path(__file__).parents[1]))
import sgemm
from peers.protocol import PASSES, Job, best_of
from peers.torch_jets import Batch, Tagger, batch_of
from tables import table

TARGET, TRAINING_BATCH, PREDICTION_BATCH, SINGLES = 2, 64, 256, 50
SGEMM_TARGET, CLUSTERING_TURNS = 0.7, 4
ALGORITHMS = {"kt": fastjet.kt_algorithm, "cambridge": fastjet.cambridge_algorithm, "anti-kt": fastjet.antikt_algorithm}
STRATEGIES = (fastjet.Best, fastjet.N2Plain)
RADIUS = 1000.0  # the largest, so that all of a jet's particles join one tree


def row(work: str, ours: float, peer: str, theirs: float, share: float | None = None) -> list[str]:
    """`share` is that of the machine's SGEMM rate."""
    verdict = "met" if ours >= TARGET * theirs or (share or 0) >= SGEMM_TARGET else "missed"
    shown, target = ("-", f"{TARGET}x") if share is None else (f"{share:.0%}", f"{TARGET}x or {SGEMM_TARGET:.0%}")
    return [work, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.2f}x", shown, target, verdict]


def pseudojets(jets: rv.Jets) -> list:
    return [fastjet.vectorPJ([fastjet.PseudoJet(*particle) for particle in jet.tolist()]) for jet in jets]


def check_trees(jets: rv.Jets, vectors: list) -> None:
    """Two trees are the same if their nodes hold the same sums."""
    for topology, algorithm in ALGORITHMS.items():
        trees, definition = rv.cluster_jets(jets, topology), fastjet.JetDefinition(algorithm, RADIUS)
        for jet, ours in enumerate(np.split(trees.fields["momentum"].values, trees.offsets[1:-1])):
            sequence = fastjet.ClusterSequence(vectors[jet], definition)
            theirs = sorted((node.px(), node.py()) for node in sequence.jets())
            if sorted(map(tuple, ours[:, :2].tolist())) != theirs:
                sys.exit(f"{jets.locate(jet)}: the {topology} tree differs from FastJet's")
    print(f"all {len(ALGORITHMS)} trees of {len(jets):,} jets equal FastJet's", file=sys.stderr)


def clustering(jets: rv.Jets, vectors: list) -> Iterator[list[str]]:
    def theirs(algorithm: int, strategy: int) -> None:
        definition = fastjet.JetDefinition(algorithm, RADIUS, strategy, fastjet.E_scheme)
        assert definition.strategy() == strategy  # the bindings would take the last two in either order
        for vector in vectors:
            fastjet.ClusterSequence(vector, definition)

    for topology, algorithm in ALGORITHMS.items():
        runs = [partial(cluster, jets.momenta, jets.offsets, TOPOLOGIES[topology])]
        runs += [partial(theirs, algorithm, strategy) for strategy in STRATEGIES]
        ours, *peers = np.min([[best_of(run)[0] for run in runs] for _ in range(CLUSTERING_TURNS)], 0)
        yield row(f"cluster, {topology}", len(jets) / ours, "FastJet", len(jets) / min(peers))


def torch_seconds(run: Callable[[], object]) -> float:
    seconds = []
    for threads in {1, rv.get_threads()}:
        torch.set_num_threads(threads)
        seconds.append(best_of(run)[0])
    return min(seconds)


def networks(jets: rv.Jets, cell: str, topology: str, gflops: float) -> Iterator[list[str]]:
    settings = {"topology": topology, "batch_size": TRAINING_BATCH, "epochs": PASSES + 1, "verbose": False}
    model, count = rv.JetTagger(cell, **settings).fit(jets), len(jets)
    network = model.network_
    trees = network.encode(rv.jet_features(jets, topology))
    singles = [trees.part(jet, jet + 1) for jet in range(SINGLES)]
    predict = partial(network.infer, head=network.head.probabilities, at="roots")
    ours = (
        count / min(epoch["seconds"] for epoch in model.history_[1:]),
        count / best_of(lambda: predict(trees))[0],
        SINGLES / best_of(lambda: list(map(predict, singles)))[0],
    )
    from_particles = count / best_of(lambda: model.predict_proba(jets))[0]

    def batches(size: int, end: int) -> list[Batch]:
        parts = ((trees.part(at, min(at + size, end)), jets.labels[at : at + size]) for at in range(0, end, size))
        return [batch_of(part.forest.arity, part.inputs.numbers, labels) for part, labels in parts]

    peer = Tagger({name: np.array(weight) for name, weight in network.named_parameters().items()})
    together, optimizer = batches(PREDICTION_BATCH, count), torch.optim.Adam(peer.parameters(), 1e-3, fused=True)
    np.testing.assert_allclose(peer.probabilities(together), model.predict_proba(jets), atol=1e-4)
    theirs = (
        count / torch_seconds(partial(peer.train_on, batches(TRAINING_BATCH, count), optimizer)),
        count / torch_seconds(partial(peer.probabilities, together)),
        SINGLES / torch_seconds(partial(peer.probabilities, batches(1, SINGLES))),
    )
    # Inner nodes use all the cell's matrices, and leaves W_u. The backward pass is twice that, but skips the inputs.
    inputs = network.cell.W_u.size * trees.forest.n_nodes / count
    inner = sum(w.size for w in network.cell.parameters() if w.ndim == 2 and w is not network.cell.W_u)
    forward = inputs + inner * (len(jets.momenta) / count - 1)
    multiply_adds = {"train": 3 * forward - inputs, "predict": forward, "predict one": forward}
    for (work, each), our_rate, their_rate in zip(multiply_adds.items(), ours, theirs, strict=True):
        yield row(f"{cell}, {topology}: {work}", our_rate, "PyTorch", their_rate, 2e-9 * each * our_rate / gflops)
    yield [f"{cell}, {topology}: cluster, describe and predict", f"{from_particles:,.0f}", *"------"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jets", type=Path, required=True, help="labelled jets")
    parser.add_argument("--check", type=Path, nargs="*", default=[], help="further jets to check against FastJet")
    parser.add_argument("--sample", type=int, default=1024, help="how many jets of each file to use")
    options = parser.parse_args()
    fastjet.ClusterSequence.set_fastjet_banner_stream(None)
    for path in (*options.check, options.jets):
        jets = rv.datasets.read_jets(path)[: options.sample]
        check_trees(jets, vectors := pseudojets(jets))
    rows = list(clustering(jets, vectors))
    gflops = sgemm.measure(Job("sgemm", 1024, "predict", 1), argparse.Namespace(device="cpu"))["gflops"]
    for cell, topology in product(("simple", "gated"), ("kt", "desc-pt")):
        rows += networks(jets, cell, topology, gflops)
    print(table(["work", "rvnn, jets/s", "peer", "peer, jets/s", "ratio", "of SGEMM", "target", "result"], rows))


if __name__ == "__main__":
    main()
