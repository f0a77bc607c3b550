"""The report, from Python."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from commands import page, table
from helpers import contents, round_trip, texts
from matplotlib import font_manager

import sc_mixtest as smt
from sc_mixtest._core import runner
from sc_mixtest.cli import main
from sc_mixtest.pl import _fonts


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_notebook_gets_what_the_command_gets_and_nothing_is_computed_again(tmp_path, monkeypatch):
    adata = smt.datasets.simulated_samples(n_cells=40)
    adata.obsm["X_flat"] = adata.X[:, :2]
    adata.write_h5ad("a.h5ad")
    options = ["--group", "condition", "--replicate", "sample", "--basis", "flat", "--rep", "X"]
    assert main(["compare", "a.h5ad", *options, "--out", "command"]) == 0

    smt.tl.cross_entropy(adata, "flat", use_rep="X")
    adata = smt.pp.prepare(adata, sample_key="sample")
    for tool in (smt.tl.population_test, smt.tl.overlap_test, smt.tl.cross_entropy_test, smt.tl.enrichment):
        tool(adata, "condition", replicate_key="sample")
    smt.tl.check_samples(adata, "sample", groupby="condition", replicate_key="sample")
    smt.tl.sample_distances(adata, "sample", groupby="condition")
    adata = round_trip(adata, tmp_path, "h5ad")
    before = contents(adata)
    monkeypatch.setattr(runner, "ThreadPoolExecutor", None)  # Every tool needs it.
    assert smt.report(adata, "out") == Path("out/report.html").resolve()
    assert (contents(adata), plt.get_fignums()) == (before, [])
    assert {path.name for path in Path("out").iterdir()} == {path.name for path in Path("command").iterdir()}
    for name in ("findings", "populations", "overlap_test", "cross_entropy_test", "sample_checks", "sample_distances"):
        assert table(name).equals(table(name, "command"))
    assert f"<h1>{smt.get.verdict(adata, 'population_test')[0]}</h1>" in page()


def test_the_backend_is_left_alone():
    script = """
import sys, matplotlib, sc_mixtest as smt
matplotlib.rcParams["backend"] = "svg"
adata = smt.datasets.simulated_batches()
smt.tl.within_state_mixing(adata)
smt.report(adata, "out")
print(matplotlib.rcParams["backend"], "matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["svg", "False"]


def test_keys_choose_results_and_each_question_has_its_own_headline():
    adata = smt.datasets.simulated_samples(n_cells=40)
    with pytest.raises(ValueError, match="no result"):
        smt.report(adata, "out")
    adata.obs["cage"] = adata.obs["sample"].cat.codes % 2
    smt.tl.overlap_test(adata, "condition", replicate_key="sample", reference="control")
    smt.tl.overlap_test(adata, "cage", replicate_key="sample", key_added="cages")
    with pytest.raises(KeyError, match="Did you mean 'cages'"):
        smt.report(adata, "out", keys=["cage"])
    assert not Path("out").exists()
    smt.report(adata, "out")
    assert page().count("<h1>") == 2
    assert (len(table("overlap_test")), len(table("overlap_test_2"))) == (1, 2)
    smt.report(adata[:100].copy(), "out", keys=["cages"], overwrite=True)
    assert page().count("<h1>") == 1
    assert "of the 720 cells that the data had then" in page()
    assert "overlap_test" not in json.loads(Path("out/settings.json").read_text("utf-8"))


@pytest.fixture
def japanese():
    adata = smt.datasets.simulated_batches()
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories({"mixed": "単球"})
    smt.tl.within_state_mixing(adata)
    _fonts._fallbacks.cache_clear()
    yield adata
    _fonts._fallbacks.cache_clear()


def test_a_label_that_no_font_has_gets_a_message(japanese, monkeypatch):
    usual = [entry for entry in font_manager.fontManager.ttflist if entry.name.startswith(("DejaVu", "Last"))]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", usual)
    with pytest.warns(smt.MixtestWarning, match="No installed font can draw '単' and '球'"):
        smt.pl.mixing_table(japanese)


def test_a_label_is_drawn_in_an_installed_font_that_has_it(japanese):
    if _fonts._fallbacks(frozenset("単球"))[1]:
        pytest.skip("no installed font has Japanese")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # matplotlib warns of each box that it draws.
        assert "単球" in [text.get_text() for text in texts(smt.pl.mixing_table(japanese))]
