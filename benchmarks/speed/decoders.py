"""Training and decoding of the tree translator and the pointer network, against the same models in PyTorch.

The peers start from our weights, and their losses and outputs are checked against ours. Their batches and schedules
are made before the clock starts, and they get the better of one thread and all. Our times are those of an epoch of
`fit` and of `predict`, with all that those do.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from peers import torch_translator
from peers.protocol import best_of
from peers.torch_pointer import Pointer
from tables import table

import rvnn_core as rv
from rvnn_core.models.decoders.symbols import Sources, Targets

TARGET, DECODED, DECODE_BATCHES = 2.0, 2048, (256, 1024)
LENGTHS = 5, 6, 7, 8, 9, 10, 10, 10  # as in the accuracy benchmark
Row = tuple[str, float, float]  # the work, our examples a second, and the peer's


def peer_rate(count: int, runs: list[Callable[[], Any]]) -> float:
    seconds = []
    for threads in {1, rv.get_threads()}:
        torch.set_num_threads(threads)
        seconds += [best_of(run)[0] for run in runs]
    return count / min(seconds)


def training(name: str, model: Any, count: int, peer: Any, batches: list[Any], our_loss: float) -> Row:
    size = model.network_.recipe.batch_size
    with torch.no_grad():
        np.testing.assert_allclose(float(peer.loss(batches[0])), our_loss, 1e-3, 1e-3)
    weights = [weight for weight in peer.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, 1e-3, fused=True)

    def epoch() -> None:
        for batch in batches:
            optimizer.zero_grad()
            (peer.loss(batch) / size).backward()
            torch.nn.utils.clip_grad_norm_(weights, 5.0, foreach=True)
            optimizer.step()

    ours = count / min(record["seconds"] for record in model.history_)
    return f"{name}, train, batch {size}", ours, peer_rate(size * len(batches), [epoch])


def weights_of(model: Any) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(weight.numpy()) for name, weight in model.network_.named_parameters().items()}


def translation(length: int) -> Iterator[Row]:
    pairs = rv.datasets.generate_for_lambda(DECODED, length)
    model, name = rv.TreeTranslator(epochs=3, verbose=False).fit(pairs), f"translator, length {length}"
    network, peer = model.network_, torch_translator.Translator(weights_of(model))
    sources, targets = Sources.of(pairs.first, network.source_symbols), Targets.of(pairs.second, network.target_symbols)
    by_size, limit = np.argsort(np.diff(pairs.first.offsets)), 2 * network.layout["longest"]

    def decode(batches: list[torch_translator.Source]) -> int:
        return sum(len(ids) for batch in batches for *_, ids in peer.decode(batch, limit))

    runs = [
        partial(decode, [torch_translator.source_batch(sources.take(group)) for group in by_size.reshape(-1, size)])
        for size in DECODE_BATCHES
    ]
    np.testing.assert_allclose(runs[0](), model.predict(pairs.first).n_nodes, 0.02)
    yield f"{name}, decode", DECODED / best_of(lambda: model.predict(pairs.first))[0], peer_rate(DECODED, runs)
    groups = np.arange(12 * network.recipe.batch_size).reshape(12, -1)
    parts = [(sources.take(group), targets.take(group)) for group in groups]
    batches = [(torch_translator.source_batch(a), torch_translator.target_batch(b)) for a, b in parts]
    loss = network.losses(*parts[0], np.random.default_rng(0)).numpy()[parts[0][1].answers[:, 1] >= 0].sum()
    yield training(name, model, len(pairs), peer, batches, loss)


def pointers(sizes: tuple[int, ...]) -> Iterator[Row]:
    hulls = rv.datasets.generate_hulls(2 * DECODED, sizes)
    model, given = rv.PointerNetwork(epochs=3, verbose=False).fit(hulls), hulls[::2]
    name = f"pointer network, {' to '.join(map(str, sorted({min(sizes), max(sizes)})))} points"
    network, sets = model.network_, given.inputs.each()  # these are in order of length
    peer = Pointer(weights_of(model), network.layout["mean"], network.layout["spread"])

    def decode(batches: list[Any], beam: int) -> list[torch.Tensor]:
        return [peer.decode(batch, beam, 2 * max(*sizes, network.layout["longest"])) for batch in batches]

    runs_of_one_length = [list(run) for _, run in groupby(sets, len)]
    batchings = [
        [peer.inputs(run[start : start + count]) for run in runs_of_one_length for start in range(0, len(run), count)]
        for count in DECODE_BATCHES
    ]
    for beam in 1, 4:
        runs = [partial(decode, batches, beam) for batches in batchings]
        seconds, (outputs, *_) = best_of(partial(model.set_params(beam=beam).predict, given))
        theirs = [
            row[row < len(points)].tolist() for row, points in zip(torch.cat(runs[0]()).numpy(), sets, strict=True)
        ]
        assert np.mean(list(map(eq, theirs, outputs))) > 0.97
        yield f"{name}, decode, beam {beam}", DECODED / seconds, peer_rate(DECODED, runs)
    groups = np.random.default_rng(0).permutation(len(hulls)).reshape(-1, network.recipe.batch_size)[:12]
    parts = [(hulls.inputs.take(group), hulls.targets.take(group)) for group in groups]
    batches = [peer.batch(inputs.each(), targets.each()) for inputs, targets in parts]
    yield training(name, model, len(hulls), peer, batches, network.losses(*parts[0], None).sum().item())


def main() -> None:
    lines = [
        [
            work,
            f"{ours:,.0f}",
            f"{peer:,.0f}",
            f"{ours / peer:.2f}x",
            f"{TARGET:g}x",
            "met" if ours >= TARGET * peer else "missed",
        ]
        for rows in (translation(20), translation(50), pointers(LENGTHS), pointers((10,)))
        for work, ours, peer in rows
    ]
    print(f"Examples a second on {rv.get_threads()} threads\n")
    print(table(["work", "rvnn", "PyTorch", "ratio", "target", "result"], lines))


if __name__ == "__main__":
    main()
