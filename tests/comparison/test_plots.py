import numpy as np
import pytest
from helpers import study, texts, words
from matplotlib.colors import to_hex
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

import sc_mixtest as smt

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot show a difference", "ignore:No comparison can be tested")


@pytest.fixture
def adata():
    adata = smt.datasets.simulated_samples(n_cells=100)
    adata.obsm["X_map"] = 3 * adata.X[:, 2:4]
    smt.tl.cross_entropy(adata, "map")
    smt.tl.cross_entropy_test(adata, "condition", replicate_key="sample")
    smt.tl.cross_entropy_test(adata, "sample", replicate_key=None, key_added="samples")
    return adata


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label() == label)
    return found.get_xydata()


def test_cdf_marks_the_gap_between_the_curves_and_names_the_unit(adata):
    ax = smt.pl.cross_entropy_cdf(adata, groups=["sham", "treated"])
    row = smt.get.comparisons(adata).iloc[2]
    heights = []
    for group in ("sham", "treated"):
        values, curve = adata.obs["cross_entropy"][adata.obs["condition"] == group].to_numpy(), line(ax, group)
        np.testing.assert_allclose(curve[:, 1], (values[:, None] <= curve[:, 0]).mean(axis=0))
        heights.append((values <= row["linf_replicates_at"]).mean())
    np.testing.assert_allclose(line(ax, "L∞"), [[row["linf_replicates_at"], height] for height in sorted(heights)])
    assert len(ax.lines) == 12 + 2 + 1
    assert f"p = {row['pvalue_adj']:.2g}, with replicates as the unit" in words(ax)
    assert "cells as the unit" in words(smt.pl.cross_entropy_cdf(adata, key="samples"))


@pytest.mark.parametrize(
    ("design", "n_cells", "text"),
    [
        ("A1 A2 A3 B4 B5 B6", 40, "cannot show a difference"),
        ("A1 B2", 40, "No p-value: too few replicates"),
        ("A1 B2", 4, "too few cells"),
    ],
)
def test_cdf_of_a_weak_design(design, n_cells, text):
    adata = study(design, np.random.default_rng(0), n_cells)
    smt.tl.cross_entropy_test(adata, "group", replicate_key="replicate")
    assert text in words(smt.pl.cross_entropy_cdf(adata))


def test_dendrogram_is_complete_linkage_with_the_objects_colours(adata):
    adata.uns["condition_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    ax = smt.pl.dendrogram(adata, key="samples", color="condition")
    heights = linkage(squareform(smt.get.distances(adata, "samples")), "complete")[:, 2]
    np.testing.assert_allclose(sorted(line.get_xdata().max() for line in ax.lines), heights)
    colors = dict(zip(["control", "sham", "treated"], adata.uns["condition_colors"], strict=True))
    leaves = [label.get_text().split()[0] for label in ax.get_yticklabels()]
    assert [to_hex(color) for color in ax.collections[0].get_facecolor()] == [colors[leaf] for leaf in leaves]


def test_dendrogram_refuses_missing_pairs_and_changed_cells(adata):
    with pytest.raises(ValueError, match="have changed"), pytest.warns(UserWarning, match="describes"):
        smt.pl.dendrogram(adata[:1000], key="samples", color="condition")
    smt.tl.overlap_test(adata, "condition", replicate_key="sample", reference="control")
    with pytest.raises(ValueError, match="reference=None"):
        smt.pl.dendrogram(adata, key="overlap_test")
    assert "1 − overlap" in words(smt.pl.distances(adata, key="overlap_test"))


def test_heat_map_holds_the_distances(adata):
    ax = smt.pl.distances(adata, key="samples")
    names = [label.get_text() for label in ax.get_yticklabels()]
    np.testing.assert_allclose(
        ax.collections[0].get_array().filled(0), smt.get.distances(adata, "samples").loc[names, names]
    )


def test_embedding_shows_each_groups_own_cells_on_shared_axes(adata):
    panels = smt.pl.embedding(adata, "condition")
    assert len({(ax.get_xlim(), ax.get_ylim(), ax.collections[1].get_clim()) for ax in panels}) == 1
    own = (adata.obs["condition"] == "sham").to_numpy()
    points = panels[1].collections[1]
    drawn, expected = np.argsort(points.get_array()), np.argsort(adata.obs["cross_entropy"].to_numpy()[own])
    np.testing.assert_allclose(points.get_offsets()[drawn], adata.obsm["X_map"][own][expected])


def test_enrichment_shows_where_a_group_is_and_is_not():
    adata = study("A1 B2", np.random.default_rng(0), [200, 2000], effect=30)
    points = smt.pl.embedding(adata, "group", color="enrichment", basis="pca")[0].collections[0]
    is_home = points.get_offsets()[:, 0] < 15
    assert points.get_array()[is_home].min() > 2
    assert points.get_array()[~is_home].max() < -2


@pytest.mark.parametrize("n_second", [100, 500, 10_000])
def test_enrichment_finds_little_in_one_distribution_of_unequal_groups(n_second):
    adata = study("A1 B2", np.random.default_rng(0), [10_000, n_second], replicate_sd=0)
    for ax in smt.pl.embedding(adata, "group", color="enrichment", basis="pca"):
        assert (abs(ax.collections[0].get_array()) > 1).mean() < 0.02


def test_values_are_not_painted_on_a_new_map_nor_described_once_replaced(adata):
    smt.pl.embedding(adata[::-1], "condition")
    adata.obsm["X_map"] = adata.obsm["X_map"][:, ::-1] + 1
    with pytest.raises(ValueError, match="has changed since it was scored"):
        smt.pl.embedding(adata, "condition")
    adata.obs["cross_entropy"] **= 2
    smt.tl.cross_entropy_test(adata, "condition", replicate_key="sample")
    assert "perplexity" not in smt.get.methods(adata, "cross_entropy_test")


@pytest.mark.parametrize("plot", [smt.pl.cross_entropy_cdf, smt.pl.dendrogram, smt.pl.distances, smt.pl.embedding])
def test_labels_are_drawn_as_typed(adata, plot):
    names = ["_a $\\nope{$", "T/NK é", "<b>"]
    adata.obs["condition"] = adata.obs["condition"].cat.rename_categories(names)
    smt.tl.cross_entropy_test(adata, "condition", replicate_key="sample", state_key="cell_type")
    ax = plot(adata, "condition") if plot is smt.pl.embedding else plot(adata, state="T cell")
    assert set(names) <= {text.get_text().split("\n")[0] for text in texts(ax)}


@pytest.mark.parametrize(
    "design", ["A1x A2x A3x A4x B5x B6x B7x B8x A9y A10y A11y A12y", "A1x A2x A3x A4x B5x B6x A7y B8y B9y B10y"]
)
def test_curves_and_distances_are_those_of_the_replicates_that_were_tested(design):
    adata = study(design, np.random.default_rng(0), 200, effect=0.3, replicate_sd=0.02)
    adata.obs["cross_entropy"] += 9 * (adata.obs["block"] == "y")
    smt.tl.cross_entropy_test(adata, "group", replicate_key="replicate", block_key="block")
    ax, row = smt.pl.cross_entropy_cdf(adata), smt.get.comparisons(adata).iloc[0]
    assert len(ax.lines) == row["n_replicates1"] + row["n_replicates2"] + 3
    assert smt.get.distances(adata).loc["A", "B"] == row["linf_replicates"] == pytest.approx(0.12, abs=0.05)
    assert abs(line(ax, "A") - line(ax, "B")).max() == pytest.approx(row["linf_replicates"])


def test_one_panel_gives_each_cell_its_labels_colour(adata):
    adata.uns["condition_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    (ax,) = smt.pl.embedding(adata, "condition", color="group")
    points = ax.collections[0]
    drawn, rows = np.argsort(points.get_offsets()[:, 0]), np.argsort(adata.obsm["X_map"][:, 0])
    expected = np.array(adata.uns["condition_colors"])[adata.obs["condition"].cat.codes.to_numpy()[rows]]
    assert [to_hex(color) for color in points.get_facecolor()[drawn]] == list(expected)


@pytest.mark.parametrize("color", ["cross_entropy", "enrichment"])
def test_many_panels_are_one_image_in_a_pdf(adata, color, tmp_path):
    panels = smt.pl.embedding(adata, "sample", color=color)
    assert [ax.get_title() for ax in panels] == [f"{name}\n100 cells" for name in adata.obs["sample"].cat.categories]
    (limits,) = {ax.get_xlim() for ax in panels}
    assert limits[0] < adata.obsm["X_map"][:, 0].min() < adata.obsm["X_map"][:, 0].max() < limits[1]
    panels[0].figure.savefig(tmp_path / "map.pdf", dpi=30)
    assert (tmp_path / "map.pdf").read_bytes().count(b"/Subtype /Image") <= 4  # With the colour bar's, and masks.
