"""Optimisers, models, files and errors on the GPU: a card with --device cuda, and otherwise its emulation."""

import copy
import pickle
import subprocess
import sys
from types import SimpleNamespace

import devices
import emulation
import numpy as np
import pytest
from click.testing import CliRunner
from devices import MachineThroughGpu
from oracles import DTYPES, assert_close
from strategies import chain, normal, random_forest, strong_cell, word_table

import rvnn_core as rv
from rvnn_core.autodiff.arrays import to_device
from rvnn_core.cli import main
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.structure.plan import MACHINES
from rvnn_core.training.optimizers import clip_factor

pytestmark = pytest.mark.cpu_kernels

TRAIN, DEV = treebank(24, 0), treebank(8, 1)
OPTIMIZERS = {
    "sgd": lambda weights: rv.SGD(weights, l2=0.01),
    "momentum": lambda weights: rv.SGD(weights, momentum=0.9, clip=2),
    "adagrad": lambda weights: rv.AdaGrad(weights, clip=1e6),
    "adam": lambda weights: rv.Adam(weights, 0.1, l2=0.1, clip=0.5),
}


@pytest.fixture
def stand_in(request):
    """For what only the stand-in can count or stage, even where there is a card."""
    with devices.emulated(request.config):
        yield emulation


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimisers_match_and_follow_a_weight_across_devices(gpu, name, dtype):
    shapes = [(50, 7), (), (900,), (3, 4, 5), *[(2,)] * (30 if name == "momentum" else 0)]  # more than a launch takes

    def trained(*route):
        weights = [rv.Parameter(normal(*shape), dtype, rate_scale=1 + i % 2) for i, shape in enumerate(shapes)]
        optimizer = OPTIMIZERS[name](weights)
        for step, device in enumerate(route):
            gradients = {w.to(device): to_device(normal(*w.shape, dtype=dtype, seed=step), device) for w in weights}
            gradients[weights[0]] = rv.RowGradient([4, 9 + step, 4], gradients[weights[0]][:3], (50, 7))
            gradients[weights[3]] = to_device(normal(3, 5, 4, dtype=dtype), device).swapaxes(1, 2)
            optimizer.step(gradients, clip_factor(gradients.values(), 20, 0.9))
        return weights

    for found, expected in zip(trained("cpu", "cuda", "cuda", "cpu"), trained(*["cpu"] * 4), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e30), (np.float64, 1e200), (np.float32, 0)])
def test_clipping_survives_huge_and_zero_gradients(gpu, dtype, size):
    gradient = np.full(9000, size, dtype)
    expected = min(1, 2 / (size * 9000**0.5)) if size else 1
    assert float(clip_factor([to_device(gradient, "cuda")], 2)) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("cell", ["rntn", "treelstm", "surnn"])
def test_fit_predict_save_and_load(gpu, cell, tmp_path):
    settings = {"dim": 6, "epochs": 2, "batch_size": 8, "clip": 1.0, "dropout": 0.1, "averaging": 0.5, "verbose": False}
    cpu, cuda, again = (
        rv.TreeClassifier(cell, device=device, **settings).fit(TRAIN, dev=DEV) for device in ("cpu", "cuda", "cuda")
    )
    assert {weight.device for weight in cuda.network_.parameters()} == {"cuda"}
    found = cuda.predict_proba(DEV)
    np.testing.assert_allclose(found, cpu.predict_proba(DEV), atol=1e-4)
    np.testing.assert_array_equal(found, again.predict_proba(DEV))
    assert [epoch["loss"] for epoch in cuda.history_] == pytest.approx([epoch["loss"] for epoch in cpu.history_], 1e-4)
    for saved, device in ((cuda, "cpu"), (cpu, "cuda")):
        saved.save(tmp_path / "model")
        loaded = rv.load(tmp_path / "model", device=device)
        assert (loaded.device, loaded.network_.embedding.device) == (device, device)
        assert_close(loaded.transform(DEV), saved.transform(DEV))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cuda)).predict_proba(DEV), found)
    assert_close(cuda.set_params(device="cpu").predict_proba(DEV), found)
    assert cuda.network_.embedding.device == "cpu"


def test_the_autoencoder(gpu):
    cpu, cuda = (
        rv.TreeAutoencoder(dim=5, epochs=1, batch_size=8, device=device, verbose=False).fit(DEV)
        for device in ("cpu", "cuda")
    )
    assert cuda.evaluate(DEV) == pytest.approx(cpu.evaluate(DEV), rel=1e-3)


def test_divergence_is_reported(gpu):
    model = rv.TreeClassifier(dim=4, optimizer="sgd", learning_rate=1e38, batch_size=4, device="cuda", verbose=False)
    with pytest.raises(rv.DivergenceError):
        model.fit(TRAIN)
    assert all(np.isfinite(weight.numpy()).all() for weight in model.network_.parameters())


def test_the_command_line(gpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trees").write_text("\n".join(map(str, DEV)))

    def run(command):
        result = CliRunner().invoke(main, command.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    run("train rntn --train trees --dim 4 --epochs 1 --device cuda --out model")
    for command in ("evaluate model trees", "predict --model model --input trees"):
        assert run(f"{command} --device cuda") == run(command) != ""


def test_an_edit_in_place_reaches_the_packed_weights(gpu):
    forest = random_forest(3, 4)
    cell, table = strong_cell("treernn", 4).to("cuda"), word_table(forest, 4).to("cuda")
    row = cell.W.data[0]
    before = rv.fold(cell, forest, table, forest.tokens).numpy()
    row[...] = 0
    after = rv.fold(cell, forest, table, forest.tokens).numpy()
    assert not np.allclose(before, after)
    assert_close(after, rv.fold(cell.to("cpu"), forest, table.to("cpu"), forest.tokens))


def test_gradcheck_with_constants_and_targets_on_the_gpu(gpu):
    forest, cell = random_forest(2, 3, words=4), strong_cell("rntn", 3)
    cell.shift = rv.Tensor(np.ones(3))
    cell, table = cell.to("cuda"), word_table(forest, 3).to("cuda")
    targets = to_device(np.arange(forest.n_nodes) % 3, "cuda")

    def head(state, target):
        return rv.cross_entropy(state * cell.shift + 2 * cell.b, target)

    def loss():
        return rv.fold(cell, forest, table, forest.tokens, head=head, targets=targets).sum() + table[[1, 1]].sum()

    assert rv.gradcheck(loss, [cell.V, cell.b, table], directions=1)


def test_mixing_devices_is_refused(gpu):
    forest = random_forest(2, 3)
    cell, table = strong_cell("treernn", 4), word_table(forest, 4)
    moved = copy.deepcopy(table).to("cuda")
    rv.fold(cell, forest, table, forest.tokens)  # a plan that is kept must notice the move too
    for mixed in (
        lambda: table + moved,
        lambda: rv.concat(moved, table),
        lambda: rv.fold(cell, forest, moved, forest.tokens),
        lambda: rv.fold(cell, forest, table, forest.tokens, head=rv.dot, targets=moved.data),
        lambda: rv.fold(cell.to("cuda"), forest, table, forest.tokens),
        lambda: rv.SGD([table]).step({table: moved.data}),
        lambda: rv.SGD([moved]).step({moved: table.data}),
        lambda: clip_factor([table.data, moved.data], 1),
    ):
        with pytest.raises(rv.DeviceError, match=r"\.to\("):
            mixed()


@pytest.mark.parametrize(("name", "dim"), [("rntn", 4), ("treelstm", 130)])
def test_a_step_costs_the_same_calls_at_any_depth_and_never_waits(stand_in, name, dim):
    cell, table = strong_cell(name, dim, 4, np.float32).to("cuda"), word_table(chain(1), 4, np.float32).to("cuda")
    optimizer = rv.AdaGrad([*cell.parameters(), table], clip=1)

    def calls(forest):
        stand_in.counts.clear()
        with rv.Tape() as tape:
            losses = rv.fold(cell, forest, table, forest.tokens, head=head, targets=np.zeros(forest.n_nodes))
        optimizer.step(tape.gradients(losses, 0.1))
        return +stand_in.counts

    def head(state, target):
        return rv.cross_entropy(cell.output(state), target)

    calls(chain(1))
    # pack, replay, replay, outer, total, sum_squares, clip and update; allocating and filling the losses' error
    assert calls(chain(2)) == calls(chain(20)) == {"launches": 8, "uploads": 1, "array_ops": 2}


def test_the_loop_waits_once_in_sixteen_steps(stand_in):
    def syncs(trees):
        stand_in.counts.clear()
        rv.TreeClassifier(dim=2, epochs=1, batch_size=1, clip=1, device="cuda", verbose=False).fit(trees)
        return stand_in.counts["syncs"]

    assert syncs(TRAIN) - syncs(TRAIN[:8]) == 1


def test_running_out_of_memory_names_the_setting(stand_in, monkeypatch):
    monkeypatch.setattr(stand_in.card, "largest_allocation", 40_000)
    with pytest.raises(MemoryError, match="Lower batch_size"):
        rv.TreeClassifier(dim=8, batch_size=500, device="cuda", verbose=False).fit(treebank(300, 0))


def cupy_with(count_devices, version="14.0.0"):
    return SimpleNamespace(
        __version__=version, cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=count_devices))
    )


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (None, r"needs CuPy.*pip install 'rvnn-core\[cuda12\]'"),
        (cupy_with(no_driver, "13.6.0"), "CuPy 14 or later"),
        (cupy_with(no_driver), "cudaErrorInsufficientDriver.*nvidia-smi"),
        (cupy_with(lambda: 0), "no device.*nvidia-smi"),
    ],
)
def test_without_cupy_or_a_card_nothing_falls_back(module, message):
    with devices.installed_as_cupy(module):
        for attempt in (lambda: rv.TreeClassifier(device="cuda").fit(DEV), lambda: rv.RNTN(2).to("cuda")):
            with pytest.raises(rv.DeviceError, match=message):
                attempt()
        result = CliRunner().invoke(main, ["evaluate", "model", "trees", "--device", "cuda"])
        assert result.exit_code == 1 and 'Error: device "cuda"' in result.output


def test_cupy_is_imported_only_when_asked_for(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    script = "import sys; sys.path.insert(0, sys.argv[1]); import rvnn_core.cli, rvnn_core as rv; rv.RNTN(2).to('cpu')"
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0


def test_the_suite_can_send_its_folds_through_the_gpu(gpu, monkeypatch):
    """What --device does to the other tests, so that it is seen to work without that option."""
    forest, table = rv.parse_trees("(0 (0 a) (0 b))"), np.eye(2, 3, dtype=np.float32)
    expected = rv.fold(rv.RNTN(3, rng=0), forest, table, forest.tokens).data
    monkeypatch.setitem(MACHINES, "cpu", MachineThroughGpu)
    np.testing.assert_allclose(rv.fold(rv.RNTN(3, rng=0), forest, table, forest.tokens).data, expected, atol=3e-5)
