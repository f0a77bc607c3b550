"""Hard inputs for the population test, its stored result, and its plots."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_table, refused, round_trip, words
from hypothesis import given, settings
from hypothesis import strategies as st
from population_studies import mice, raised

import sc_mixtest as smt

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")

KEY = "population_test"


@pytest.fixture
def adata():
    study = mice("aaaaabbbb", raised([0] * 5 + [1.2] * 4), age=list(range(9)))
    study.obsm["X_umap"] = study.X[:, :2]
    return study


def run(adata, **options):
    smt.tl.population_test(adata, "group", **{"replicate_key": "mouse"} | options)
    return smt.get.findings(adata, options.get("key_added", KEY))


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_a_result_survives_saving_with_any_labels(adata, kind, tmp_path):
    adata.var_names = ["CD3", "CD20", "frequency", "p/S6 $5", "IFNγ"]
    adata.obs["group"] = adata.obs["group"].map({"a": "wild/type", "b": "-/-"})
    found = run(adata, state_key="cell_type")
    saved = round_trip(adata, tmp_path, kind)
    assert found["feature"][0] == "p/S6 $5"
    for table in (smt.get.findings, smt.get.populations):
        assert_same_table(table(saved), table(adata))
    for text in (smt.get.verdict, smt.get.methods):
        assert text(saved, KEY) == text(adata, KEY)
    assert "frequency (level)" in smt.get.populations(saved)
    for plot in (smt.pl.findings, smt.pl.populations, smt.pl.markers):
        assert "p/S6 $5" in words(plot(saved))


def test_threads_containers_and_scales_change_nothing(adata, tmp_path):
    expected = run(adata.copy(), n_jobs=1)
    assert_same_table(run(adata.copy(), n_jobs=3), expected)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata.write_zarr(tmp_path / "a.zarr")
    for opened in (ad.read_h5ad(tmp_path / "a.h5ad", backed="r"), ad.experimental.read_lazy(tmp_path / "a.zarr")):
        assert_same_table(run(opened), expected)
    for scale, offset in (1e-6, 0), (1e6, 0), (1, 1e5):
        adata.obsm["moved"] = pd.DataFrame(adata.X.astype(float) * scale + offset, adata.obs_names, adata.var_names)
        top = run(adata, use_rep="moved").iloc[0]
        assert (top["feature"], top["pvalue_adj"]) == ("pS6", expected["pvalue_adj"][0])
        assert top["effect"] / scale == pytest.approx(expected["effect"][0], rel=0.02)


def test_members_follow_the_cells_and_a_second_run_leaves_nothing(adata):
    name = run(adata)["population"][0]
    cells = set(adata.obs_names[smt.get.members(adata, name)])
    subset = adata[::-2].copy()
    assert set(subset.obs_names[smt.get.members(subset, name)]) == cells & set(subset.obs_names)
    with pytest.warns(smt.MixtestWarning, match="had then"):
        assert smt.pl.findings(subset).shape[1] == 1
    refused(subset, lambda: smt.pl.markers(subset), ValueError, "have changed")
    refused(adata, lambda: smt.get.members(adata, "CD99+"), KeyError, "CD99")
    smt.tl.overlap_test(adata, "group", replicate_key="mouse", key_added=KEY)
    assert not [name for name in (*adata.obs, *adata.obsm) if name.startswith(KEY)]


def test_missing_labels_and_tiny_replicates_are_counted(adata):
    adata.obs.loc[adata.obs_names[:5], "mouse"] = None
    adata.obs.loc[adata.obs_names[5:9], "mouse"] = "tiny"
    adata.obs.loc[adata.obs_names[-30:], "cell_type"] = None
    assert run(adata, state_key="cell_type")["feature"][0] == "pS6"
    assert smt.get.settings(adata, KEY)["n_missing"] == 5
    assert smt.get.comparisons(adata, KEY)["n_left_out"][0] == 1
    assert adata.obs[f"{KEY}_population"][:9].isna().all()


def test_identical_cells_tie():
    adata = mice("aaaabbbb", sizes=[30] * 8)
    adata.X[:] = 1
    run(adata, use_rep="X")
    assert smt.get.comparisons(adata, KEY)["pvalue"][0] == 1


@pytest.mark.parametrize(
    ("groups", "days", "status"),
    [
        ("ab", "xx", "too few replicates"),
        ("abbb", "xxxx", "too few replicates"),
        ("aabb", "xxyy", "confounded with block"),
    ],
)
def test_a_design_without_a_pvalue_says_why(groups, days, status, tmp_path):
    adata = mice(groups, day=days)
    with pytest.warns(smt.MixtestWarning, match=status):
        found = run(adata, block_key="day")
    assert found["pvalue_adj"].isna().all()
    assert smt.get.verdict(adata, KEY)[0] == f"The groups cannot be tested: {status}."
    assert status in smt.report(round_trip(adata, tmp_path, "h5ad"), tmp_path / "out").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"replicate_key": None}, ValueError, "needs replicate_key"),
        ({"replicate_key": "muose"}, KeyError, "Did you mean 'mouse'"),
        ({"covariates": ["group"]}, ValueError, "leaves nothing to test"),
        ({"covariates": ["cell_type"]}, ValueError, "more than one value"),
        ({"covariates": ["weight"]}, KeyError, "covariates='weight'"),
        ({"trend": True}, ValueError, "numbers"),
        ({"paired": True}, ValueError, "requires pairs"),
        ({"min_cells": 1000}, ValueError, "Lower min_cells"),
        ({"use_rep": "wide"}, ValueError, "the limit is 500"),
        ({"use_rep": "gaps"}, ValueError, "NaN or infinite"),
    ],
)
def test_refusals(adata, options, error, match):
    adata.obsm["wide"], adata.obsm["gaps"] = np.zeros((adata.n_obs, 501)), np.where(adata.X > 5, np.nan, adata.X)
    refused(adata, lambda: run(adata, **options), error, match)


@pytest.mark.filterwarnings("ignore::sc_mixtest.MixtestWarning")
@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.integers(10, 60)), min_size=2, max_size=9))
def test_any_design_gives_coherent_pvalues(units):
    groups, days, sizes = zip(("a", "x", 20), ("b", "x", 20), *units, strict=True)
    adata = mice(groups, sizes=sizes, day=days)
    found, table = run(adata, block_key="day", n_permutations=200), smt.get.comparisons(adata, KEY)
    plan = smt.tl.check_design(adata, "group", replicate_key="mouse", block_key="day", n_permutations=200)
    assert not (table["pvalue"] < table["pvalue_min"]).any()
    if table["status"][0] == "ok":
        assert table["pvalue_min"][0] == plan["headline_pvalue_min"][0]
        lead = found[(found["comparison"] == "pair") == (len(table) == 1)]
        assert lead["pvalue_adj"].min() >= table["pvalue_adj"][0] - 1e-9
        assert ((lead["pvalue_adj"] <= 0.05) == (table["pvalue_adj"][0] <= 0.05)).all()
    assert smt.get.verdict(adata, KEY)


def test_the_findings_plot_shows_each_replicate_and_the_population():
    adata = mice("ab" * 6, raised([0, 1.2] * 6), names=[str(number // 2) for number in range(12)])
    adata.obsm["X_tsne"] = adata.X[:, :2]
    name = run(adata)["population"][0]
    place, dots = smt.pl.findings(adata, n_findings=1)[0]
    assert place.get_xlabel() == "t-SNE"
    assert len(place.collections[1].get_offsets()) == smt.get.members(adata, name).sum()
    values = smt.get.populations(adata).query("population == @name")["pS6"]
    np.testing.assert_allclose(np.sort(dots.collections[-1].get_offsets()[:, 1]), np.sort(values))
    assert len(dots.lines) == 6
    curves = smt.pl.markers(adata, "pS6", population=name)[0, 1].lines
    peaks = {line.get_label(): line.get_xdata()[line.get_ydata().argmax()] for line in curves}
    assert (len(curves), peaks["a"], peaks["b"]) == (14, pytest.approx(0, abs=0.3), pytest.approx(1.2, abs=0.3))
    changes = smt.pl.populations(adata)[1].collections[0].get_array()
    assert changes[0, 3] == pytest.approx(smt.get.findings(adata)["effect"][0])
