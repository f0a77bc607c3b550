"""What the score, and the blame, must do with a planted cause. Every state is simulated in 20 dimensions."""

import numpy as np
import pytest
from helpers import assert_same_table, make_adata, refused, round_trip, words

import sc_mixtest as smt

N_DRAWS = 5


def simulated(sizes, shifts=0, scales=1, n_draws=N_DRAWS, **options):
    """Score independent draws of one state. Each batch is moved along the first axis, and scaled."""
    batch = np.tile(np.repeat(range(len(sizes)), sizes), n_draws)
    x = np.random.default_rng(2027).normal(size=(len(batch), 20)) * np.broadcast_to(scales, len(sizes))[batch, None]
    x[:, 0] += np.broadcast_to(shifts, len(sizes))[batch]
    adata = make_adata(x, batch=batch, cell_type=np.repeat(range(n_draws), sum(sizes)))
    smt.tl.within_state_mixing(adata, **options)
    return adata


def mixing(*args, **kwargs):
    return smt.get.mixing(simulated(*args, n_permutations=0, **kwargs))["mixing"]


@pytest.mark.parametrize("sizes", [(1000, 1000), (1900, 100), (2970, 30), (30,) * 100], ids=["50", "95", "99", "100"])
def test_shuffled_labels_score_one_and_show_no_bad_place(sizes):
    adata = simulated(sizes)
    assert smt.get.mixing(adata)["mixing"].min() >= 0.95
    assert adata.obs["mixing_reach"].between(0.9, 1).mean() > 0.99
    assert not smt.get.mixing(adata, "batch")["stray"].any()
    assert smt.get.verdict(adata, "mixing")[0].startswith("No clear separation")


@pytest.mark.parametrize("sizes", [(1000, 1000), (1990, 10), (20,) * 100, (1900, 50, 25, 12, 5, 1)], ids=len)
def test_batches_that_are_apart_score_zero(sizes):
    assert mixing(sizes, 50 * np.arange(len(sizes))).max() <= 0.02


def test_twenty_batches_in_two_halves():
    adata = simulated((150,) * 20, 50 * (np.arange(20) % 2))
    assert smt.get.mixing(adata)["mixing"].between(0.4, 0.55).all()
    assert adata.obs["mixing_reach"].mean() == pytest.approx(0.5, abs=0.02)
    assert "no one batch stands out" in smt.get.verdict(adata, "mixing")[2]


@pytest.mark.parametrize("sizes", [(35,) * 100, (600,) * 5 + (35,), (600,) * 5 + (15,)], ids=["of 100", "35", "15"])
def test_a_stray_batch_hardly_lowers_the_score_and_is_named(sizes):
    last = str(len(sizes) - 1)
    adata = simulated(sizes, [0] * (len(sizes) - 1) + [50])
    table = smt.get.mixing(adata)
    assert table["mixing"].min() >= 0.93
    assert (table["stray_batches"] == last).all()
    assert smt.get.verdict(adata, "mixing")[0] == f"Most cells are well mixed in X_pca, but not those of “{last}”."
    ax = smt.pl.mixing_table(adata)
    assert "Keeps apart" in words(ax)
    assert [text.get_text() for text in ax.texts].count(last) == N_DRAWS
    assert len([box for box in smt.pl.batch_composition(adata, "separation").patches if not box.get_fill()]) == N_DRAWS


def test_a_shift_scores_alike_whatever_the_balance():
    assert abs(mixing((1000, 1000), (0, 2.5)).mean() - mixing((1900, 100), (0, 2.5)).mean()) <= 0.15


@pytest.mark.parametrize("sizes", [(1900, 100), (1000, 1000)])
def test_a_noisy_batch_lowers_the_score(sizes):
    assert mixing(sizes, scales=(1, 2)).max() < 0.7


def test_the_shifted_batch_is_blamed_and_not_the_largest():
    adata = simulated((1700, 100, 200), (0, 0, 3))
    batches = smt.get.mixing(adata, "batch").groupby("batch", observed=True)[["reach", "separation", "stray"]].mean()
    np.testing.assert_allclose(batches, [[0.91, 0.36, 0], [0.91, 0.37, 0], [0.66, 0.72, 1]], atol=0.05)
    assert smt.get.verdict(adata, "mixing")[2].endswith(": “2” keeps apart from the other batches.")


def test_a_stray_batch_does_not_take_the_blame_for_the_rest():
    adata = simulated((300,) * 6 + (100,), (0, 0, 0, 3, 3, 3, 50), n_draws=1)
    assert "“6” keeps apart from the other batches, which do not mix well" in smt.get.verdict(adata, "mixing")[2]


def test_reach_is_the_share_of_the_state_on_a_cells_island():
    adata = simulated((1000, 600, 400), (0, 0, 50), n_draws=1)
    np.testing.assert_allclose(adata.obs["mixing_reach"], np.repeat([0.8, 0.2], [1600, 400]), rtol=0.15)
    floor = 0.5**2 + 0.3**2 + 0.2**2
    rescaled = (adata.obs["mixing_reach"].mean() - floor) / (1 - floor)
    assert smt.get.mixing(adata)["mixing"][0] == pytest.approx(rescaled, abs=0.002)


def test_the_map_shows_where_mixing_fails_even_for_a_few_cells_among_many():
    rng = np.random.default_rng(0)
    batch = np.repeat([0, 1, 2], [40_000, 30_000, 35])
    x = rng.normal(size=(len(batch), 2)) + 50 * (batch == 2)[:, None]
    adata = make_adata(x, batch=batch, cell_type=np.where(np.arange(len(batch)) < 500, "lone", "most"))
    smt.tl.within_state_mixing(adata, n_permutations=0)
    refused(adata, lambda: smt.pl.mixing_map(adata), ValueError, "no UMAP or t-SNE")
    adata.obsm["X_umap"] = -x
    ax = smt.pl.mixing_map(adata)
    cells = ax.collections[1]
    assert (cells.get_offsets()[cells.get_array() < 0.1] < -40).all()
    assert (cells.get_array()[-35:] < 0.1).all()
    assert np.ma.median(cells.get_array()) > 0.95
    for part in ("Scored in X_pca, and drawn on the UMAP", "Not assessed"):
        assert part in words(ax)


@pytest.fixture
def sites():
    """Four donors at each of three sites, numbered afresh at each. Only the sites differ."""
    rng = np.random.default_rng(0)
    donor = rng.choice(12, 3000, p=np.arange(6, 18) / np.arange(6, 18).sum())
    x = rng.normal(size=(3000, 5)) + 4 * np.eye(5)[donor % 3]
    site = np.array(["north", "east", "west"])[donor % 3]
    return make_adata(x, donor=donor // 3, site=site, cell_type=rng.choice(["B", "T"], 3000, p=[0.3, 0.7]))


def test_donors_within_sites(sites, tmp_path):
    smt.tl.within_state_mixing(sites, "donor", ["cell_type", "site"], key_added="donors")
    smt.tl.within_state_mixing(sites, ["donor", "site"])
    sites = round_trip(sites, tmp_path, "h5ad")
    assert smt.get.mixing(sites, key="donors")["mixing"].min() > 0.9
    assert smt.get.mixing(sites)["mixing"].max() < 0.4
    assert "('donor' and 'site')" in smt.get.methods(sites, "mixing")
    ax = smt.pl.batch_overlap(sites, color="site")
    order = np.array([label.get_text().split(" / ")[1] for label in ax.get_yticklabels()]).reshape(3, 4)
    assert (order == order[:, :1]).all()
    np.testing.assert_allclose(ax.collections[0].get_array(), np.kron(np.eye(3), np.ones((4, 4))), atol=0.2)
    for key in ("mixing", "donors"):
        for plot in (smt.pl.mixing_table, smt.pl.batch_composition, smt.pl.mixing_distribution, smt.pl.batch_overlap):
            assert "in X_pca" in words(plot(sites, key=key))
    refused(sites, lambda: smt.pl.batch_overlap(sites, color="cell_type"), ValueError, "several values in the batch")


def test_the_overlap_plot_of_one_state_holds_the_table(sites):
    smt.tl.within_state_mixing(sites, ["site", "donor"])
    ax = smt.pl.batch_overlap(sites, "B", max_batches=5)
    names = [label.get_text() for label in ax.get_yticklabels()]
    square = smt.get.mixing(sites, "pair").query("state == 'B'").pivot(index="batch", columns="other", values="overlap")
    np.testing.assert_allclose(ax.collections[0].get_array(), square.loc[names, names].fillna(1))
    assert "5 of 12 batches" in words(ax)


def test_max_cells_puts_states_of_different_sizes_on_one_footing():
    rng = np.random.default_rng(0)
    state, batch = np.repeat(["large", "small"], [20_000, 400]), rng.choice(2, 20_400, p=[0.6, 0.4])
    x = rng.random((20_400, 2))
    x[:, 0] = (np.floor(x[:, 0] * 10) + (batch + rng.random(20_400)) / 2) / 10  # Fine stripes of each batch.
    adata = make_adata(x, batch=batch, cell_type=state)
    smt.tl.within_state_mixing(adata)
    assert np.ptp(smt.get.mixing(adata)["mixing"]) > 0.5
    smt.tl.within_state_mixing(adata, max_cells=400)
    table = smt.get.mixing(adata)
    assert np.ptp(table["mixing"]) < 0.1
    assert table[["n_cells", "n_cells_used"]].to_numpy().tolist() == [[20_000, 400], [400, 400]]
    assert "at most 400 of its cells" in smt.get.methods(adata, "mixing")
    alone = smt.tl.within_state_mixing(adata[adata.obs["mixing_reach"].notna()].copy(), copy=True)
    assert_same_table(smt.get.mixing(alone).drop(columns="n_cells"), table.drop(columns="n_cells"))


def test_a_state_too_sparse_for_a_score_keeps_its_islands_and_pvalue():
    with pytest.warns(UserWarning, match="could not be scored"):
        row = smt.get.mixing(simulated((200, 9), (0, 50), n_draws=1)).iloc[0]
    assert row[["status", "pvalue"]].tolist() == ["sparse overlap", 0.005]
    assert row["islands"] == pytest.approx(2, abs=0.01)
    assert np.isnan(row["mixing"])


@pytest.mark.parametrize("shifts", [(50, 50), (50, 50, 50), (50, 100, 150)], ids=["two", "together", "singly"])
def test_small_strays_are_blamed_even_if_they_outnumber_the_large_batches(shifts):
    adata = simulated((1200, 900, *(15, 20, 25)[: len(shifts)]), (0, 0, *shifts), n_draws=2)
    batches = smt.get.mixing(adata, "batch")
    assert (batches["stray"] == (batches["n_cells"] < 100)).all()
    assert "“0”, " not in smt.get.verdict(adata, "mixing")[0]


def test_small_mixed_batches_beside_large_ones_are_not_blamed():
    assert not smt.get.mixing(simulated((1200, 900, 10, 15, 20, 40)), "batch")["stray"].any()


def test_a_clean_verdict_names_the_batch_that_it_could_not_judge():
    verdict = smt.get.verdict(simulated((500, 400, 8), (0, 0, 50), n_draws=1), "mixing")
    assert verdict[0].startswith("No clear separation of batches was found in the only state that")
    assert "There were too few cells to tell whether “2” mixed." in verdict
