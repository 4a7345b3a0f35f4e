"""What the parsers and the decoders must have in common: with each other, and with the training loop."""

import json
from pathlib import Path

import numpy as np
import pytest
from decoding import TINY, command
from estimators import CASES

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.cli.options import settings_of
from rvnn_core.cli.tasks import TASKS
from rvnn_core.models.decoders import base
from rvnn_core.structure.dropout import placing
from rvnn_core.training.loop import Loop

pytestmark = pytest.mark.cpu_kernels  # the searches, and compiled attention, run on the CPU only
PARSERS, DECODERS = ["GrammarParser", "SentenceParser"], ["PointerNetwork", "PointerGenerator", "TreeTranslator"]
SPLIT = "(S (NP (J well) (H -) (J known) (N e-mail)) (VP (V sees) (NP (N part) (H -) (N time))))"


def task_of(monkeypatch, fit):
    tasks = []
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "run", lambda loop, task: tasks.append(task))
        fit()
    return tasks[0]


@pytest.mark.parametrize("name", [*PARSERS, *DECODERS, "GraphParser", "SceneParser"])
def test_the_loop_knows_the_data_and_its_sizes(name, tmp_path, monkeypatch):
    case = CASES[name]
    assert len(task_of(monkeypatch, lambda: case.new().fit(case.inputs, case.y)).sizes) == len(case.inputs)
    model = case.new(checkpoint=tmp_path / "run", resume=True, batch_nodes=1).fit(case.inputs, case.y)
    with pytest.raises(rv.InputError, match="data has changed"):
        model.fit(case.inputs[::-1], case.y and case.y[::-1])
    with pytest.raises(rv.InputError, match="data has changed"):
        model.fit(case.inputs, case.y, dev=case.inputs, **({"dev_y": case.y} if case.y else {}))


def test_a_respelt_word_is_changed_data(tmp_path):
    model = rv.PointerGenerator(checkpoint=tmp_path / "run", resume=True, **TINY).fit([("a b", "helo b")])
    with pytest.raises(rv.InputError, match="data has changed"):
        model.fit([("a b", "hello b")])


def test_a_decoders_batch_is_cut_by_its_scores(monkeypatch):
    task = task_of(monkeypatch, lambda: rv.PointerNetwork(**TINY).fit([np.zeros(4000), [0]], [[0] * 4000, [0]]))
    assert task.sizes[0] > base.ADAM.batch_nodes and task.sizes[1] == 2


def test_the_sentence_parser_leaves_spare_vectors_out_of_its_copies(monkeypatch):
    case, vectors = CASES["SentenceParser"], rv.Vectors([f"extra{n}" for n in range(9)], np.ones((9, 4)))
    ((table, used),) = task_of(monkeypatch, lambda: case.new(vectors=vectors).fit(case.inputs)).rows.items()
    assert len(table) - used == 9


def exchanges(losses, rng):
    """How often a process that shares a batch would wait for the others, and where its generator ends."""
    calls, start = [], rng.bit_generator.state
    token = placing.set(lambda rows: calls.append(rows) or (0, 10_000))
    try:
        losses()
        return len(calls), rng.random()
    finally:
        placing.reset(token)
        rng.bit_generator.state = start


def test_processes_agree_however_a_decoder_groups_their_shares(monkeypatch):
    model, rng = rv.PointerNetwork(dropout=0.5, **TINY), np.random.default_rng(0)
    monkeypatch.setattr(model, "_generator", lambda: rng)
    task = task_of(monkeypatch, lambda: model.fit([np.zeros(1100), [0], [1]], [[0], [0], [0]]))
    two, one = task.batches([np.array([0, 1]), np.array([1, 2])])
    assert (len(two), len(one)) == (2, 1)
    assert exchanges(lambda: task.losses(two), rng) == exchanges(lambda: task.losses(one), rng)


class Noisy(rv.Cell):
    def leaf(self, x):
        return x

    def binary(self, left, right):
        return rv.dropout(left + right, 0.5)


def test_processes_agree_whether_or_not_their_shares_have_mistakes():
    loss, rng = rv.MarginLoss(Noisy(1), lambda state: state.sum()), np.random.default_rng(0)
    graphs, gold = rv.Graphs.sequences([3]), rv.Gold.of_trees(rv.from_nested([("a", ("b", "c"))]))
    right, wrong = (np.array(words, np.float32)[:, None] for words in ([0, 0, 9], [9, 0, 0]))
    assert loss(graphs, right, gold).item() == 0 < loss(graphs, wrong, gold).item()
    first, second = (exchanges(lambda x=x: loss(graphs, x, gold, rng=rng), rng) for x in (right, wrong))
    assert first == second


@pytest.mark.parametrize("name", PARSERS)
def test_hyphens_are_cut_as_in_the_treebank(name, tmp_path):
    case, text = CASES[name], "Little-known E-mail sees www.a-b.org"
    case.new().fit(rv.parse_trees(SPLIT * 2, categories=True)).save(tmp_path / "m")
    model = rv.load(tmp_path / "m")
    assert list(model.predict([text])[0].words) == ["Little", "-", "known", "E-mail", "sees", "www.a-b.org"]
    assert " -)" in command("predict", "--model", tmp_path / "m", text)
    assert model.set_params(tokenizer="whitespace").tokenize(text) == text.split()
    assert case.new().fit(case.inputs).tokenize(text) == text.split()


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_reads_trees_and_tables_for_their_words(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CASES[name].new().fit(CASES[name].inputs).save("m")
    Path("text.txt").write_text("the cat eats fish\n")
    Path("trees.txt").write_text("(S (NP (-NONE- *) (D the) (N cat))\n  (VP (V eats) (N fish)))\n")
    Path("table.csv").write_text("id,text\n7,the cat eats fish\n")
    outputs = {command("predict", "--model=m", "--input", file) for file in ("text.txt", "trees.txt", "table.csv")}
    assert outputs == {command("predict", "--model=m", "the cat eats fish")}
    assert "text.txt is a file" in command("predict", "--model=m", "text.txt", status=1)
    record = json.loads(command("predict", "--model=m", "--json", "--lines", "--tokenizer=whitespace", "text.txt"))
    assert " text.txt)" in record["tree"]


def test_a_dev_sentence_that_is_too_long_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(Loop, "run", None)
    with pytest.raises(rv.InputError, match="10,001 words"):
        rv.SentenceParser().fit(CASES["SentenceParser"].inputs, dev=rv.from_nested([("a",) * 10_001]))


def test_a_shared_option_gives_each_tasks_meaning():
    helps = {option.name: getattr(option, "help", None) for option in main.commands["train"].params}
    assert "[copying, pointers] How many hypotheses" in helps["beam"] and "[graphs, parser, scenes]" in helps["beam"]
    assert "[grammar] The lead" in helps["margin"] and helps["context"].startswith("[parser]")
    assert "[" not in helps["epochs"]
    kinds = {(option.name, option.type.name) for task in TASKS.values() for option in settings_of(task.estimator)}
    assert len(kinds) == len(dict(kinds))  # the command has one type for each name
