"""The examples in docstrings, in the README and in docs/ run, and the pages agree with the code."""

import doctest
import gzip
import importlib
import json
import pkgutil
import re
import runpy
import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rvnn_core as rv
from rvnn_core.cli import main
from rvnn_core.cli.demo_treebank import treebank
from rvnn_core.cli.tasks import TASKS

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(rv.__path__, "rvnn_core.")]
# A command that names one of these needs a download, spaCy or a card, so it is only parsed.
NEEDS_MORE = re.compile(r"--dataset|--device cuda|SICK_|msr_|_FILE|iccv09Data")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page, language):
    return re.finditer(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


@pytest.fixture
def _files_of_trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "dev", "test")):
        rv.write_trees(f"{name}.txt", treebank(60, seed))


def sample_files():
    """The content of each other file that the pages' commands read, by a pattern for its name."""
    momenta = [[90, 5, 2, 90.2], [40, -20, 3, 44.9], [30, 1, 9, 31.4]]
    return {
        r"glove\.txt.*": "good 0.1 0.2\nbad 0.3 0.1\nrice 0.5 0.4\n",
        r"(lines|sentences)\.txt": "The plot is good.\nWe eat rice.\n",
        r"(reviews|more)\.csv": "text,label,stars\nA fine film.,pos,5\nA dull film.,neg,1\n",
        r"\w+\.mrg": "(S (NP (PRP We)) (VP (VBP eat) (NP (NN rice))))\n" * 20,
        r"lists-\w+\.tsv": "[MAX 2 [MIN 4 7] 0]\n[MIN 2 3]\n",
        r"programs-\w+\.tsv": "(Assign a0 (Plus a1 1))\t(Let a0 (Plus a1 1) Unit)\n",
        r"tours-\w+\.txt": "0.1 0.2 0.9 0.4 0.5 0.8 output 1 2 3 1\n",
        r"jets\.json\.gz": json.dumps(momenta),
        r"\w+\.npz": {"momenta": np.array([momenta, momenta[::-1]]) * [[[1]], [[2]]], "label": [0, 1]},
    }


def write_if_a_sample(name):
    for pattern, content in sample_files().items():
        if not re.fullmatch(pattern, name):
            continue
        if isinstance(content, dict):
            np.savez(name, **content)
        else:
            Path(name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@each_page
@pytest.mark.usefixtures("_files_of_trees")
def test_python_snippets(page):
    namespace = {"__name__": "__main__"}
    for snippet in blocks(page, "python"):
        padding = "\n" * snippet.string.count("\n", 0, snippet.start(1))  # so that a traceback gives the page's line
        exec(compile(padding + snippet[1], page, "exec"), namespace)


@each_page
@pytest.mark.usefixtures("_files_of_trees")
def test_commands(page):
    """They run in the page's order, so none may replace another's file. Training is cut to one epoch."""
    unmade = set()
    for line in (line for block in blocks(page, "sh") for line in block[1].splitlines()):
        if line.startswith("printf "):
            subprocess.run(["sh", "-c", line], check=True)
        if not (command := re.match(r"(?:mpiexec -n \d+ )?rvnn (.*?)(?: > \S+)?$", line)):
            continue
        name, *arguments = shlex.split(command[1], comments=True)
        outputs = {path for option, path in pairwise(arguments) if option == "--out"}
        assert not outputs & unmade, line
        if NEEDS_MORE.search(line) or unmade.intersection(arguments):
            main.commands[name].make_context(name, arguments)
            unmade |= outputs
            continue
        for argument in set(arguments) - outputs:
            write_if_a_sample(argument)
        result = CliRunner().invoke(main, [name, *arguments, *["--epochs", "1"] * (name == "train")])
        assert result.exit_code == 0 and result.stdout, f"{line}\n{result.output}{result.exception!r}"


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    text = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in text] == []


def test_the_api_reference_is_current():
    script = runpy.run_path(ROOT / "docs" / "make_api.py")
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "run: python docs/make_api.py"


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "training.md").read_text("utf-8")
    assert [name for name in rv.TreeClassifier().get_params() if f"`{name}`" not in text] == []


def test_every_command_and_task_is_documented():
    text = (ROOT / "docs" / "cli.md").read_text("utf-8")
    assert [name for name in (*main.commands, *TASKS) if f"`{name}`" not in text] == []


def test_the_options_in_the_commands_page_exist():
    options = [option for command in (main, *main.commands.values()) for option in command.params]
    known = {flag for option in options for flag in option.opts + option.secondary_opts}
    assert set(re.findall(r"--[a-z][a-z-]*", prose(ROOT / "docs" / "cli.md"))) - known == {"--help"}


@each_page
def test_the_names_that_a_page_mentions_exist(page):
    names = re.findall(r"\brv\.(?:(datasets|testing)\.)?([A-Za-z_]\w*)", page.read_text("utf-8"))
    assert [name for inner, name in names if not hasattr(getattr(rv, inner, rv), name)] == []


def test_the_chart_draws_the_headline_rows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    chart, rows = map(importlib.import_module, ("chart", "rows"))
    path, measured = tmp_path / "run.json", [job._asdict() | {"ratio": 1.99} for job in rows.TARGETS["cpu"]]
    path.write_text(json.dumps({"rows": measured}))
    assert chart.chart(chart.read_ratios(path)).count(">1.9x<") == 12
    path.write_text(json.dumps({"rows": measured[1:]}))
    with pytest.raises(SystemExit, match="no ratio for"):
        chart.read_ratios(path)
