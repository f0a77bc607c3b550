import anndata as ad
import numpy as np
import pytest
import reference
from helpers import assert_same_table, blobs, refused, round_trip, words

import sc_mixtest as smt
from sc_mixtest._core.mixing.ranking import lead, rank

ALL = ["X_noise", "X_merged", "X_pca", "X_corrected"]


@pytest.fixture
def adata():
    return smt.tl.compare_integrations(smt.datasets.simulated_batches(), ALL, copy=True)


def summary(adata):
    return smt.get.integrations(adata).query("weighting == 'states'").set_index("use_rep")


def test_purity_against_the_plain_calculation():
    adata = blobs(500, n_states=3)
    adata.obsm["X_pca"] += 5 * np.random.default_rng(0).normal(size=(500, 5))
    adata.obs["cell_type"] = ["t: lone"] + ["u: small"] * 8 + list(adata.obs["cell_type"][9:])
    smt.tl.compare_integrations(adata, ["X_pca"])
    expected = reference.purity(adata.obsm["X_pca"], adata.obs["cell_type"].to_numpy(), 30)
    np.testing.assert_allclose(smt.get.integrations(adata, "state")["purity"], expected)
    assert summary(adata).loc["X_pca", ["purity", "purity_n_states"]].tolist() == pytest.approx(
        [np.nanmean(expected), 4]
    )


def test_sampled_purity_is_close_even_when_rows_are_sorted():
    adata = blobs(4000, n_states=2)
    adata.obsm["X_pca"] += 7 * np.random.default_rng(0).normal(size=(4000, 5))
    adata = adata[np.argsort(adata.obsm["X_pca"][:, 0])].copy()
    smt.tl.compare_integrations(adata, ["X_pca"])
    expected = reference.purity(adata.obsm["X_pca"], adata.obs["cell_type"].to_numpy(), 30)
    np.testing.assert_allclose(smt.get.integrations(adata, "state")["purity"], expected, atol=0.07)


def test_mixing_is_that_of_the_main_tool(adata):
    smt.tl.within_state_mixing(adata, use_rep="X_corrected", n_permutations=0)
    for level in ("state", "batch"):
        alone, table = (
            smt.get.mixing(adata, level),
            smt.get.integrations(adata, level).query("use_rep == 'X_corrected'"),
        )
        assert_same_table(table[alone.columns].reset_index(drop=True), alone)


def test_noise_and_merged_states_mix_best_but_never_win(adata):
    table = summary(adata)
    assert table["mixing"].nlargest(2).index.tolist() == ["X_noise", "X_merged"]
    assert table.index.tolist() == ALL[::-1]
    assert table["rank"].fillna(0).tolist() == [1, 2, 0, 0]
    lost = smt.get.integrations(adata, "state").query("use_rep == 'X_merged' and lost")
    assert lost[["state", "nearest_other_state"]].to_numpy().tolist() == [
        ["mixed", "slightly shifted"],
        ["slightly shifted", "mixed"],
    ]
    text = " ".join(smt.get.verdict(adata))
    for part in ("X_corrected ranks first", "resampling states", "X_merged is not ranked", "X_noise is not ranked"):
        assert part in text


def test_one_merger_among_sixty_states_is_exposed():
    adata = blobs(12_000, n_states=60, n_dims=12, shift=0.5)
    state, x = adata.obs["cell_type"], adata.obsm["X_pca"].copy()
    for name in state.cat.categories:
        for batch in adata.obs["batch"].cat.categories:
            cells = ((state == name) & (adata.obs["batch"] == batch)).to_numpy()
            centre = adata.obsm["X_pca"][(state == ("s0" if name == "s1" else name)).to_numpy()].mean(axis=0)
            x[cells] += centre - x[cells].mean(axis=0)
    adata.obsm["X_merged"] = x
    smt.tl.compare_integrations(adata, ["X_merged", "X_pca"])
    table = summary(adata)
    assert table.loc["X_merged", "purity"] > 0.97
    assert table.loc["X_merged", ["verdict", "n_states_lost"]].tolist() == ["loses states", 2]
    assert table.index[0] == "X_pca"


def test_without_a_sound_embedding_there_is_no_winner(adata):
    smt.tl.compare_integrations(adata, ["X_noise"])
    assert smt.get.verdict(adata)[0] == "No embedding can be ranked."
    smt.tl.compare_integrations(adata, ["X_noise", "X_merged"])
    assert smt.get.verdict(adata)[0] == "No embedding can be ranked."
    smt.tl.compare_integrations(adata, ["X_noise", "X_merged"], baseline="X_merged")
    assert "“slightly shifted” (purity 0.2" in smt.get.verdict(adata)[1]
    smt.tl.compare_integrations(adata, ["X_noise", "X_pca"], mask_obs=(adata.obs["cell_type"] == "separated"))
    assert summary(adata)["verdict"].tolist() == ["purity not assessed"] * 2


def test_equal_embeddings_tie(adata):
    smt.tl.compare_integrations(adata, ["X", "X_pca"])
    assert smt.get.verdict(adata)[0] == "X and X_pca tie for first."


def test_beating_needs_higher_mixing_without_losing_purity():
    mixing = np.array([[0.9, 0.9, 0.5, 0.5, 0.7, np.nan], [0.8, 0.8, 0.6, 0.5, 0.9, 0.1]])
    purity = np.array([[0.96, 0.94, 1, 1, 1, 1], [1, 1, 1, 1, 0.9, 1]])
    assert lead(mixing, purity, 0)[:4] == pytest.approx((5, 1, 1, -0.02))


def test_the_order_is_that_of_mean_mixing_with_near_ties():
    mixing = np.array([0.99, 0.90, 0.885, 0.87, 0.5])
    np.testing.assert_array_equal(rank(mixing < 0.95, mixing), [np.nan, 1, 1, 2, 4])


def test_the_interval_is_that_of_a_mean_over_states():
    gain = np.random.default_rng(0).normal(0.1, 0.05, 200)
    found = lead(np.array([gain, 0 * gain]), np.ones((2, 200)), 0)
    expected = gain.mean() + np.array([-1.96, 1.96]) * gain.std() / np.sqrt(200)
    np.testing.assert_allclose([found.resampled_states_low, found.resampled_states_high], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("use_reps", "error", "match"),
    [
        ([], ValueError, "each once"),
        (["X_pca", "X_pca"], ValueError, "each once"),
        (["X_pca", "X_nose"], KeyError, "Did you mean 'X_noise'"),
        (["X_pca", "X_noise"], ValueError, "In 'X_noise', 1 of"),
    ],
)
def test_refusals(use_reps, error, match):
    adata = smt.datasets.simulated_batches()
    adata.obsm["X_noise"][3] = np.nan
    refused(adata, lambda: smt.tl.compare_integrations(adata, use_reps), error, match)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.parametrize("use_reps", [ALL, ["X_pca"]], ids=len)
@pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")
def test_results_survive_saving(adata, use_reps, kind, tmp_path):
    smt.tl.compare_integrations(adata, use_reps)
    loaded = round_trip(adata, tmp_path, kind)
    for level in ("summary", "state", "batch", "pair"):
        assert_same_table(smt.get.integrations(loaded, level), smt.get.integrations(adata, level))
    assert smt.get.methods(loaded, "integrations") == smt.get.methods(adata, "integrations")
    assert words(smt.pl.integrations(loaded)) == words(smt.pl.integrations(adata))


def test_plots_keep_the_scores_of_lost_states_in_view_and_leave_the_verdict_out(adata):
    table, scatter = smt.pl.integrations(adata)
    assert [label.get_text() for label in table.get_xticklabels()][::3] == ["X_corrected (#1)", "X_noise (not ranked)"]
    values, rows = table.collections[0].get_array(), [label.get_text() for label in table.get_yticklabels()]
    assert values[:7].count(axis=0).tolist() == [6, 6, 6, 6]
    np.testing.assert_allclose(values[rows.index("Mean structure")], summary(adata)["structure"])
    framed = {(rows[round(box.get_center()[1])], round(box.get_center()[0])) for box in table.patches}
    assert {row for row, column in framed if column == 2} == {"mixed", "slightly shifted"}
    assert "ranks first" not in words(table)
    means = {line.get_label(): line.get_xydata()[0] for line in scatter.lines if line.get_label() in ALL}
    np.testing.assert_allclose([means[name] for name in ALL], summary(adata).loc[ALL, ["purity", "mixing"]])
    for view in ("table", "scatter"):
        assert "not ranked" in words(smt.pl.integrations(adata, view))


def test_the_corrected_chimera_ranks_above_the_raw_one(shared):
    adata = ad.read_h5ad(shared / "data" / "rna_tal1_chimera.h5ad")
    smt.tl.compare_integrations(adata, ["X_pca", "X_pca_corrected"], "sample")
    assert summary(adata)["rank"].to_dict() == {"X_pca_corrected": 1, "X_pca": 2}
