"""The examples in docstrings, in the README and in docs/ run, and the pages agree with the code."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import rvnn_core as rv
from rvnn_core.cli.demo_treebank import treebank

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(rv.__path__, "rvnn_core.")]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@each_page
def test_python_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train", "dev", "test")):
        Path(f"{name}.txt").write_text("\n".join(map(str, treebank(60, seed))))
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for snippet in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        padding = "\n" * text.count("\n", 0, snippet.start(1))  # so that a traceback gives the page's line
        exec(compile(padding + snippet[1], page, "exec"), namespace)


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+\.(?:md|py|sql))[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "training.md").read_text("utf-8")
    assert [name for name in rv.TreeClassifier().get_params() if f"`{name}`" not in text] == []


@each_page
def test_the_names_that_a_page_mentions_exist(page):
    names = re.findall(r"\brv\.(datasets\.)?(\w+)", page.read_text("utf-8"))
    assert [name for inner, name in names if not hasattr(rv.datasets if inner else rv, name)] == []
