import itertools

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import reference
from helpers import assert_same_table, make_adata, refused, round_trip, study
from scipy import stats

import sc_mixtest as smt

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot show a difference", "ignore:No comparison can be tested")

BOTH = pytest.mark.parametrize("tool", ["cross_entropy_test", "overlap_test"])
DESIGNS = {
    "unpaired": "A1 A2 A3 A4 B5 B6 B7 B8 B9",
    "paired": "A1 A2 A3 A4 A5 A6 B1 B2 B3 B4 B5 B6",
    "mixed": "A1 A2 A3 A4 A5 B1 B2 B3 B6 B7 B8",
    "blocked": "A1x A2x A3x A4y A5y B6x B7x B8y B9y B10y",
    "pairs and blocks": "A1x A2y A3x A4x A5y A9y B1x B2y B3y B6x B7y B8x",
}


def run(tool, adata, replicate_key="replicate", **options):
    getattr(smt.tl, tool)(adata, "group", replicate_key=replicate_key, **options)
    return smt.get.comparisons(adata, tool)


def welch_ratio(points, strata, labels, caution, size=lambda difference: difference @ difference):
    """Fit strata and group by least squares, and judge the group's effect against each group's residuals."""
    model = np.column_stack([pd.get_dummies(strata), labels]).astype(float)
    fit = np.linalg.pinv(model)
    residuals, free = ((points - model @ fit @ points) ** 2).sum(axis=1), 1 - np.diag(model @ fit)
    own = sum((fit[-1][side] ** 2).sum() * residuals[side].sum() / free[side].sum() for side in (labels, ~labels))
    pooled = (fit[-1] ** 2).sum() * residuals.sum() / free.sum()
    return size(fit[-1] @ points) / own / max(own / pooled, 1) ** caution


def plain_statistics(adata, units):
    """Return each test's statistic for a design of equal units."""
    in_first, blocks = (units["group"] == "A").to_numpy(), units["block"].to_numpy(str)
    strata = (units["block"] + units["replicate"].where(units["replicate"].duplicated(keep=False), "")).to_numpy(str)
    values = adata.obs["cross_entropy"].to_numpy().reshape(len(units), -1)
    values = values - np.array([values[blocks == block].mean() for block in blocks])[:, None]
    matrix = reference.overlap_matrix(adata.obsm["X_pca"], adata.obs["unit"].to_numpy(), 30)
    if all(in_first[strata == own].mean() in {0, 0.5, 1} for own in strata):
        return {
            "overlap_test": lambda labels: -reference.overlap(matrix, labels),
            "cross_entropy_test": lambda labels: reference.mean_cdf_gap(list(values), labels),
        }
    same = strata[:, None] == strata
    centring = np.eye(len(units)) - same / same.sum(axis=1)
    lengths, axes = np.linalg.eigh(centring @ matrix @ centring)
    places, curves = axes * np.sqrt(lengths.clip(min=0)), (values[:, :, None] <= values.ravel()).mean(axis=1)
    return {
        "overlap_test": lambda labels: welch_ratio(places, strata, labels, 1.5),
        "cross_entropy_test": lambda labels: welch_ratio(curves, strata, labels, 0.75, lambda gaps: max(gaps**2)),
    }


EVEN = {
    "equal": "A1 A2 A3 A4 B5 B6 B7 B8",
    "even blocks": "A1x A2x A3y A4y A5y B6x B7x B8y B9y B10y",
    "pairs and one more": "A1 A2 A3 A4 A5 A6 B1 B2 B3 B4 B5",
}


@pytest.mark.parametrize("design", (DESIGNS | EVEN).values(), ids=DESIGNS | EVEN)
def test_both_tests_against_plain_enumeration(design):
    adata = study(design, np.random.default_rng(0), 15, effect=0.4)
    units = adata.obs.drop_duplicates("unit")
    in_first, blocks = (units["group"] == "A").to_numpy(), units["block"].to_numpy(str)
    allowed = list(reference.arrangements(in_first, units["replicate"].to_numpy(), blocks))
    has_mirror = any((labels != in_first).all() for labels in allowed)
    for tool, statistic in plain_statistics(adata, units).items():
        row, observed = run(tool, adata, block_key="block").iloc[0], statistic(in_first)
        assert row["pvalue"] == pytest.approx(np.mean([statistic(labels) >= observed - 1e-9 for labels in allowed]))
        assert row["pvalue_min"] == pytest.approx((1 + has_mirror) / len(allowed))
    values = list(adata.obs["cross_entropy"].to_numpy().reshape(len(units), -1))
    within = [
        stats.ks_2samp(values[a], values[b]).statistic
        for a, b in itertools.combinations(range(len(values)), 2)
        if in_first[a] == in_first[b] and blocks[a] == blocks[b]
    ]
    assert row["linf_within"] == pytest.approx(np.median(within))
    if len(set(blocks)) == 1:
        assert row["linf_replicates"] == pytest.approx(reference.mean_cdf_gap(values, in_first))


@BOTH
def test_random_arrangements_agree_with_all_of_them(tool):
    adata = study(
        "A1x A2x A3x A4x A5y A6y A7y A8y A9y B1x B10x B11x B12x B13y B14y B15y B16y", np.random.default_rng(1)
    )
    exact, drawn = (run(tool, adata, block_key="block", n_permutations=n).iloc[0] for n in (9999, 4999))
    assert (exact["pvalue_min"], drawn["pvalue_min"]) == pytest.approx((1 / 5040, 1 / 5000))
    assert drawn["pvalue"] == pytest.approx(exact["pvalue"], abs=0.025)


def null_studies(design, n_cells, replicate_sd):
    """Lay 400 independent studies side by side, as states."""
    rng = np.random.default_rng(0)
    studies = [study(design, rng, n_cells, replicate_sd=replicate_sd) for _ in range(400)]
    return ad.concat(studies, label="study", index_unique="-")


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_replicate_tests_hold_their_level_and_the_cell_test_does_not(design):
    adata = null_studies(design, 60, 0.5)
    for tool in ("overlap_test", "cross_entropy_test"):
        table = run(tool, adata, state_key="study", block_key="block")
        assert (table["pvalue"] <= 0.05).mean() < 0.08
        assert 0.4 < (table["pvalue"] <= 0.5).mean() < 0.58
    assert (table["pvalue_cells"] <= 0.05).mean() > 0.25


@pytest.mark.parametrize("replicate_sd", [0.02, 0.3])
def test_few_small_units_against_many_large_ones(replicate_sd):
    design = " ".join(f"{'A' if unit < 4 else 'B'}{unit}" for unit in range(16))
    adata = null_studies(design, [20] * 4 + [200] * 12, replicate_sd)
    for tool in ("overlap_test", "cross_entropy_test"):
        table = run(tool, adata, state_key="study", n_permutations=399)
        assert table[["n_cells2", "n_cells_used1", "n_cells_used2"]].iloc[0].tolist() == [2400, 80, 240]
        assert (table["pvalue"] <= 0.05).mean() < 0.08


@BOTH
@pytest.mark.parametrize("block_key", [None, "block"])
def test_a_few_tiny_units_in_the_rarer_group(tool, block_key):
    # Thinned to the median alone, this design gave over 12% false positives.
    design = " ".join(f"{'A' if unit < 4 else 'B'}{unit}{'xy'[unit % 2] if block_key else ''}" for unit in range(16))
    adata = null_studies(design, [12, 12, 200, 200] + [100] * 12, 0.02)
    with pytest.warns(smt.MixtestWarning, match="400 of 400 comparisons.*over half of the cells go unused"):
        getattr(smt.tl, tool)(
            adata, "group", replicate_key="replicate", state_key="study", block_key=block_key, n_permutations=399
        )
    table = smt.get.comparisons(adata, tool)
    harmonic_mean = int(2 / (1 / 12 + 1 / 100))
    assert table[["n_cells_used1", "n_cells_used2"]].iloc[0].tolist() == [224, 12 * harmonic_mean]
    assert (table["pvalue"] <= 0.05).mean() < 0.08
    assert "thinned to match" in smt.get.methods(adata, tool)


@BOTH
@pytest.mark.parametrize("first_pool", ["A0x A1x B2x B3x", "A0y A1y B0y B1y"], ids=["an even block", "pairs"])
def test_tiny_units_of_the_rarer_group_in_an_even_pool(tool, first_pool):
    design = f"{first_pool} A4y A5y " + " ".join(f"B{unit}y" for unit in range(6, 16))
    adata = null_studies(design, [12, 12, 100, 100, 200, 200] + [100] * 10, 0.02)
    table = run(tool, adata, state_key="study", block_key="block", n_permutations=399)
    assert table["n_cells_used2"].iloc[0] == 2 * 12 + 10 * 100
    assert (table["pvalue"] <= 0.05).mean() < 0.08


@BOTH
def test_a_tiny_unit_costs_equal_groups_no_other_cells(tool):
    adata = study("A1 A2 A3 A4 B5 B6 B7 B8", np.random.default_rng(0), [12] + [100] * 7)
    assert run(tool, adata).loc[0, ["n_cells_used1", "n_cells_used2"]].tolist() == [312, 400]


@pytest.mark.parametrize("seed", range(4))
def test_the_level_holds_under_each_seed(seed):
    # Thinning by rank under a fixed seed repeats one error in every study, so its rate is far from the level.
    adata = null_studies("A1 A2 A3 A4 B5 B6 B7 B8 B9", [600] * 4 + [15] * 5, 0)
    pvalues = run("cross_entropy_test", adata, state_key="study", rng=seed)["pvalue"]
    assert 0.015 < (pvalues <= 0.05).mean() < 0.085
    assert 0.42 < (pvalues <= 0.5).mean() < 0.58


@BOTH
def test_a_real_effect_is_found(tool):
    row = run(tool, study(DESIGNS["unpaired"], np.random.default_rng(0), effect=3)).iloc[0]
    assert row["pvalue"] == row["pvalue_min"] == pytest.approx(1 / 126)
    assert (row["unit"], row["status"], row["note"]) == ("replicates", "ok", "")


@BOTH
@pytest.mark.parametrize(
    ("design", "status", "floor"),
    [
        ("A1 B2", "too few replicates", np.nan),
        ("A1 B2 B3 B4", "too few replicates", np.nan),
        ("A1x A2x A3x B4y B5y B6y", "confounded with block", np.nan),
        ("A1x A2x A3x B1y B2y B3y", "confounded with block", np.nan),
        ("A1 A2 A3 B4 B5 B6", "ok", 0.1),
        ("A1 A2 A3 A4 B1 B2 B3", "ok", 1 / 8),
    ],
)
def test_weak_designs_say_so(tool, design, status, floor):
    adata = study(design, np.random.default_rng(0), effect=5)
    with pytest.warns(UserWarning, match="cannot show a difference" if status == "ok" else status):
        row = run(tool, adata, block_key="block").iloc[0]
    assert (row["status"], "cannot show a difference" in row["note"]) == (status, status == "ok")
    np.testing.assert_allclose(row[["pvalue", "pvalue_min", "pvalue_adj_min"]].astype(float), floor)
    assert np.isfinite(smt.get.distances(adata, tool)).all(axis=None)


def test_eight_pairs_in_seven_states_cannot_reach_significance_with_holm():
    adata = study(" ".join(f"A{n} B{n}" for n in range(8)), np.random.default_rng(0), 70)
    adata.obs["state"] = np.arange(adata.n_obs) % 7
    assert run("cross_entropy_test", adata, state_key="state")["pvalue_adj_min"].tolist() == [7 / 128] * 7
    assert "could not give an adjusted p-value of 0.05" in smt.get.methods(adata, "cross_entropy_test")
    assert run("cross_entropy_test", adata, state_key="state", correction="bh")["pvalue_adj_min"].max() == 1 / 128


@BOTH
def test_names_and_the_order_of_categories_change_nothing(tool):
    adata = study(DESIGNS["mixed"], np.random.default_rng(0), np.arange(11) % 4 * 20 + 30)
    columns = [name for name in run(tool, adata) if name.startswith(("linf", "overlap", "pvalue"))]
    before = run(tool, adata, n_permutations=99)[columns]
    adata.obs["group"], adata.obs["replicate"] = adata.obs["group"] == "A", -adata.obs["replicate"].astype(int)
    if tool == "cross_entropy_test":
        adata = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    assert_same_table(run(tool, adata, n_permutations=99)[columns], before)


@BOTH
def test_a_block_of_one_group_cannot_hide_an_effect(tool):
    adata = study("A1x A2x A3x A4x A5x B6x B7x B8x B9x B10x A11y A12y B13z B14z", np.random.default_rng(0), effect=-2)
    offset = 9.0 * (adata.obs["block"] == "z").to_numpy()
    adata.obs["cross_entropy"] += offset
    adata.obsm["X_pca"][:, 0] += offset
    row = run(tool, adata, block_key="block").iloc[0]
    assert (row["pvalue"], row["n_confounded"], row["n_replicates1"]) == (pytest.approx(2 / 252), 4, 5)


def test_every_arrangement_ties():
    adata = study(DESIGNS["unpaired"], np.random.default_rng(0))
    adata.obs["cross_entropy"] = np.arange(adata.n_obs) % 40 / 7
    for n_permutations in (99, 9999):
        assert run("cross_entropy_test", adata, n_permutations=n_permutations)["pvalue"][0] == 1


@BOTH
def test_small_units_and_missing_labels_are_left_out_and_counted(tool):
    adata = study("A1 A2 A3 B1 B2 B3 C4", np.random.default_rng(0), [40, 40, 40, 40, 40, 9, 5])
    adata.obs.loc["c0", "replicate"] = None
    adata.obs["group"] = pd.Categorical(adata.obs["group"], ["unused", "A", "B", "C"])
    table = run(tool, adata)
    counts = ["n_cells1", "n_cells2", "n_cells_used2", "n_replicates2", "n_paired", "n_left_out"]
    assert table.loc[0, counts].tolist() == [119, 89, 80, 2, 2, 1]
    assert table["status"].tolist() == ["ok", "too few cells", "too few cells"]
    assert table["pvalue_adj"][0] == table["pvalue"][0]
    assert smt.get.settings(adata, tool)["n_missing"] == 1


@BOTH
def test_states_are_subsets_with_their_frequencies(tool):
    adata = smt.datasets.simulated_samples(n_cells=150)
    adata.obs = adata.obs.rename(columns={"condition": "group", "sample": "replicate"}).assign(
        cross_entropy=adata.X[:, 4]
    )
    adata = adata[~((adata.obs["replicate"] == "sham 1") & (adata.obs["cell_type"] == "B cell"))].copy()
    table = run(tool, adata, state_key="cell_type", reference="control")
    assert table["group2"].tolist() == ["control"] * 6
    shares = pd.crosstab([adata.obs["group"], adata.obs["replicate"]], adata.obs["cell_type"], normalize="index")
    means = shares.groupby("group", observed=True).mean()
    assert table["frequency1"].tolist() == pytest.approx(
        [means.loc[g, s] for g, s in table[["group1", "state"]].to_numpy()]
    )
    alone = run(tool, adata[adata.obs["cell_type"] == "monocyte"].copy(), reference="control")
    same = [name for name in alone if "adj" not in name]
    assert_same_table(table.query("state == 'monocyte'")[same].reset_index(drop=True), alone[same])
    with pytest.raises(ValueError, match="pass `state`"):
        smt.get.distances(adata, tool)
    assert smt.get.distances(adata, tool, state="monocyte").isna().sum().tolist() == [0, 1, 1]


def test_overlap_of_equal_groups_against_the_plain_calculation():
    adata = study("A1 A2 B3 B4", np.random.default_rng(0), 100, effect=1.5)
    matrix = reference.overlap_matrix(adata.obsm["X_pca"], adata.obs["group"].to_numpy(), 30)
    expected = reference.overlap(matrix, np.array([True, False]))
    for replicate_key in ("replicate", None):
        assert run("overlap_test", adata, replicate_key)["overlap"][0] == pytest.approx(expected)
    assert smt.get.distances(adata, "overlap_test").loc["B", "A"] == pytest.approx(1 - expected)


def test_reported_overlap_does_not_depend_on_the_groups_sizes():
    def overlap(n_second):
        design = "A1 A2 " + " ".join(f"B{n}" for n in range(3, 3 + n_second))
        return run("overlap_test", study(design, np.random.default_rng(0), 700, 1, 0))["overlap"][0]

    assert overlap(38) == pytest.approx(overlap(2), abs=0.04)


def test_overlap_on_cells_holds_its_level_and_caps_its_cells():
    table = run("overlap_test", null_studies("A1 B2", [30, 50], 0), None, state_key="study", n_permutations=99)
    assert 0.02 < (table["pvalue"] <= 0.05).mean() < 0.08
    assert table["overlap"].max() == 1
    row = run("overlap_test", study("A1 B2", np.random.default_rng(0), 1500, effect=1), None).iloc[0]
    assert (row["n_cells_used1"], row["pvalue"], row["unit"]) == (1000, 0.001, "cells")


def test_overlap_sees_a_moved_copy_that_cross_entropy_cannot():
    x = np.random.default_rng(0).normal(size=(400, 4))
    adata = make_adata(np.vstack([x, x + 100]), group=np.repeat(["here", "there"], 400))
    adata.obsm["X_map"] = adata.obsm["X_pca"][:, :2]
    smt.tl.cross_entropy(adata, "map")
    assert run("cross_entropy_test", adata, None)["pvalue"][0] > 0.9
    assert run("overlap_test", adata, None).loc[0, ["overlap", "pvalue"]].tolist() == [0, 0.001]


def test_identical_cells_sorted_by_group_overlap():
    adata = study(DESIGNS["unpaired"], np.random.default_rng(0), 100)
    adata.obsm["X_pca"][:] = 1
    assert run("overlap_test", adata)["overlap"][0] > 0.98


@BOTH
@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"reference": "a"}, KeyError, "Did you mean 'A'"),
        ({"replicate_key": "replicat"}, KeyError, "Did you mean 'replicate'"),
        ({"replicate_key": "cross_entropy"}, ValueError, "floats"),
        ({"replicate_key": None, "block_key": "block"}, ValueError, "needs a replicate_key"),
        ({"block_key": "day"}, ValueError, "'1' of the group 'A' has cells in several blocks"),
        ({"correction": "none"}, ValueError, "correction='none'"),
        ({"n_permutations": 0}, ValueError, "n_permutations=0"),
        ({"mask_obs": np.arange(360) < 80}, ValueError, "only the group 'A'"),
    ],
)
def test_refusals(tool, options, error, match):
    adata = study(DESIGNS["unpaired"], np.random.default_rng(0))
    adata.obs["day"] = np.arange(360) % 2
    refused(adata, lambda: run(tool, adata, **options), error, match)


@BOTH
def test_replicates_must_be_stated(tool):
    with pytest.raises(TypeError, match="replicate_key"):
        getattr(smt.tl, tool)(study("A1 B2", np.random.default_rng(0)), "group")


@BOTH
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore:Writing zarr v2", "ignore:Consolidated metadata")
def test_results_survive_saving_and_lazy_objects_give_the_same(tool, kind, tmp_path):
    adata = study("A1 A2 A3 B4 B5 C6 C7", np.random.default_rng(0), [700] * 3 + [900] * 4)
    adata.obs["group"] = adata.obs["group"].map({"A": "a/b", "B": "$é$", "C": "01"})
    adata.obsm["X_map"] = 2 * adata.obsm["X_pca"]
    smt.tl.cross_entropy(adata, "map")
    table = run(tool, adata, n_jobs=1)
    loaded = round_trip(adata, tmp_path, kind)
    assert_same_table(smt.get.comparisons(loaded, tool), table)
    assert smt.get.methods(loaded, tool) == smt.get.methods(adata, tool)
    lazy = ad.experimental.read_lazy(tmp_path / f"saved.{kind}")
    smt.tl.cross_entropy(lazy, "map")
    assert_same_table(run(tool, lazy, n_jobs=3), table)


def test_reference_values(shared):
    for expected in pd.read_csv(shared / "expected" / "replicate_tests.csv").itertuples():
        adata = ad.read_h5ad(shared / "expected" / f"{expected.dataset}.h5ad")
        adata.obs["group"] = adata.obs[expected.groupby]
        smt.tl.cross_entropy(adata, "tsne", perplexity=30)
        row = run("cross_entropy_test", adata, expected.replicate_key).iloc[0]
        assert (row["linf"], row["linf_replicates"]) == pytest.approx(
            (expected.linf, expected.linf_replicates), abs=2e-3
        )
        assert row["pvalue"] == pytest.approx(expected.cross_entropy_pvalue, abs=0.005, rel=0.1)
        row = run("overlap_test", adata, expected.replicate_key).iloc[0]
        assert row["overlap"] == pytest.approx(expected.overlap, abs=2e-3)
        assert row["pvalue"] == pytest.approx(expected.overlap_pvalue, rel=1e-5)
        assert row["pvalue_min"] == 2 / expected.arrangements
