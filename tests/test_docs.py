"""The manual's examples run, and its links lead somewhere."""

import inspect
import json
import re
import tomllib
from pathlib import Path

import pytest

import sc_mixtest as smt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert ((ROOT if target.startswith("tutorials/") else page.parent) / target).exists()
    monkeypatch.chdir(tmp_path)
    Path("samples.csv").write_text("file\na.csv\n")
    Path("a.csv").write_text("CD3,CD4\n1,2\n3,4\n")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})


@pytest.mark.parametrize("namespace", ["tl", "pp", "get", "pl", "io", "datasets"])
def test_the_api_page_lists_every_function(namespace):
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    blocks = re.findall(rf"currentmodule:: sc_mixtest\.{namespace}\n(.*?)```", page, re.DOTALL)
    assert sorted(re.findall(r"^   (\w+)$", "".join(blocks), re.MULTILINE)) == getattr(smt, namespace).__all__


def test_notebooks_hold_no_output():
    notebooks = [json.loads(path.read_bytes()) for path in (ROOT / "tutorials").glob("*.ipynb")]
    assert len(notebooks) == 3
    assert not any(cell.get("outputs") for notebook in notebooks for cell in notebook["cells"])


def test_the_citation_and_the_changelog_have_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


NAMESPACES = [smt.tl, smt.pp, smt.get, smt.pl, smt.io, smt.datasets]
PUBLIC = [smt.report, *(getattr(namespace, name) for namespace in NAMESPACES for name in namespace.__all__)]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: f"{function.__module__}.{function.__name__}")
def test_a_docstring_stands_alone(function):
    sections = dict(
        re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", inspect.getdoc(function), re.DOTALL | re.MULTILINE)
    )
    described = re.findall(r"^(\w[\w, ]*)\n    \S", sections["Parameters"], re.MULTILINE)
    assert sorted(", ".join(described).split(", ")) == sorted(inspect.signature(function).parameters)
    assert {"Returns", "Yields"} & set(sections)
    assert ">>>" in sections["Examples"]
