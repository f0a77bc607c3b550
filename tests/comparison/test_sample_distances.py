import itertools

import numpy as np
import pytest
import reference
from helpers import make_adata, refused, round_trip, study, words
from matplotlib.colors import to_hex
from scipy import stats

import sc_mixtest as smt
from sc_mixtest.get._kinds import describe


@pytest.fixture
def adata():
    adata = study("A1 A2 A3 B4 B5 B6", np.random.default_rng(0), [40, 90, 60, 50, 70, 30], effect=2)
    smt.tl.sample_distances(adata, "replicate", groupby="group")
    return adata


def test_against_the_plain_calculations(adata):
    unit, values = adata.obs["unit"].to_numpy(), adata.obs["cross_entropy"].to_numpy()
    matrix = reference.overlap_matrix(adata.obsm["X_pca"], unit, 15 * 6)
    overlap, linf = (smt.get.distances(adata, "sample_distances", measure=name) for name in ("overlap", "linf"))
    for a, b in itertools.combinations(range(6), 2):
        assert 1 - overlap.iloc[a, b] == pytest.approx(min(2 * matrix[a, b] / (matrix[a, a] + matrix[b, b]), 1))
        assert linf.iloc[b, a] == pytest.approx(stats.ks_2samp(values[unit == a], values[unit == b]).statistic)


@pytest.mark.filterwarnings("ignore:.*describes the")
def test_the_trees_sort_the_groups_even_from_a_saved_subset(adata, tmp_path):
    adata.uns["group_colors"] = ["#ff0000", "#0000ff"]
    subset = round_trip(adata, tmp_path, "h5ad")[::2].copy()
    kind = describe(subset, "sample_distances")
    assert list(kind.tables()["sample_distances"]) == ["sample1", "sample2", "linf", "overlap"]
    assert [figure.name for figure in kind.figures()] == ["dendrogram_overlap", "dendrogram_linf"]
    for figure in kind.figures():
        ax = smt.pl.dendrogram(subset, **figure.options)
        colors = [to_hex(color) for color in ax.collections[0].get_facecolor()]
        assert colors == [adata.uns["group_colors"][int(leaf.get_text()) > 3] for leaf in ax.get_yticklabels()]
        assert len(set(colors[:3])) == 1
    assert "between samples" in words(smt.pl.distances(subset, key="sample_distances", measure="linf"))
    assert smt.get.verdict(subset, "sample_distances")[0].startswith("Two samples of the same group usually overlap")


def test_without_cross_entropy_and_with_a_tiny_sample():
    adata = study("A1 A2 A3 B4", np.random.default_rng(0), [40, 40, 40, 3])
    del adata.obs["cross_entropy"]
    smt.tl.sample_distances(adata, "replicate")
    kind = describe(adata, "sample_distances")
    assert [figure.name for figure in kind.figures()] == ["dendrogram_overlap"]
    assert kind.left_out() == ["There are no distances for 1 sample with under 10 cells: “4”."]
    with pytest.raises(ValueError, match="has only 'overlap'"):
        smt.get.distances(adata, "sample_distances", measure="linf")
    refused(adata, lambda: smt.tl.sample_distances(adata, "group"), ValueError, "has 1 sample with at least")


def test_past_its_limit_it_keeps_the_largest_samples():
    sample = np.repeat(np.arange(1003), [2] * 3 + [3] * 1000)
    adata = make_adata(np.random.default_rng(0).normal(size=(len(sample), 2)), sample=sample)
    with pytest.warns(smt.MixtestWarning, match="1,000 largest of 1,003 samples"):
        smt.tl.sample_distances(adata, "sample", min_cells=2)
    assert smt.get.distances(adata, "sample_distances").notna().sum().tolist() == [1] * 3 + [1000] * 1000
    assert describe(adata, "sample_distances").figures() == []
