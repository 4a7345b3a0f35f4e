"""The scripts in examples/ run as a user runs them, and learn."""

import ast
import importlib
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda script: runpy.run_path(str(EXAMPLES / script), run_name="__main__")


def test_query_plans_beat_the_planners_cost_on_unseen_templates(run, monkeypatch):
    result = run("query_plans/train.py")
    held_out, times, templates = result["held_out"], result["times"], result["templates"]
    assert "Actual" not in json.dumps(result["records"])
    assert len(set(templates[held_out]) - set(templates[~held_out])) == 12

    monkeypatch.syspath_prepend(EXAMPLES / "query_plans")
    compare = importlib.import_module("compare")
    costs = compare.calibrated_costs(~held_out, held_out).values()
    assert 1 < result["error"] < min(np.median(compare.q_errors(cost, times[held_out])) for cost in costs)


def test_the_recorded_queries_are_those_that_the_script_draws():
    recording = runpy.run_path(str(EXAMPLES / "query_plans" / "record.py"))
    records = runpy.run_path(str(EXAMPLES / "query_plans" / "train.py"))["records"]
    drawn = recording["queries"](recording["random"].Random(0))
    assert drawn == [{key: record[key] for key in ("template", "query")} for record in records]


def test_functions_are_classified_from_their_structure_alone(run):
    result = run("functions.py")
    files, held_out, accuracy = result["files"], result["held_out"], result["accuracy"]
    assert not set(files[held_out]) & set(files[~held_out])
    assert all(issubclass(getattr(ast, word), ast.AST) for word in result["trees"].lexicon.words)
    assert min(accuracy["Child-Sum Tree-LSTM"], accuracy["counts of node types"]) > accuracy["always init"] + 0.15


def test_the_new_cell_passes_its_checks_and_evaluates_deeper_formulas(run):
    result = run("new_cell.py")
    assert result["own_accuracy"] > 0.9 and result["accuracy"] > 0.9
