"""The manual's examples run, and its links lead somewhere."""

import os
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()
    monkeypatch.chdir(tmp_path)
    Path("samples.csv").write_text("file\na.csv\n")
    Path("a.csv").write_text("CD3,CD4\n1,2\n3,4\n")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})


@pytest.mark.parametrize(
    ("name", "figures"), [("mixing", ["mixing_table", "integrations"]), ("comparing_samples", ["enrichment"])]
)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_tutorials(name, figures, tmp_path, capsys):
    drawn = runpy.run_path(str(ROOT / "tutorials" / f"{name}.py"))
    assert "The analysis used sc-mixtest" in capsys.readouterr().out
    for figure in figures:
        np.ravel(drawn[figure])[0].figure.savefig(Path(os.environ.get("SC_MIXTEST_IMAGES", tmp_path), figure), dpi=110)
