import itertools
import math

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import reference
from helpers import refused, study
from hypothesis import given
from hypothesis import strategies as st

import sc_mixtest as smt
from sc_mixtest._core.comparison.arrangements import Design

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot show a difference", "ignore:No comparison can be tested")

TOOLS = {"cross_entropy_test": "linf_replicates", "overlap_test": "overlap"}
BOTH = pytest.mark.parametrize("tool", TOOLS)
TWO_DAYS = "A1x A2x A3x A4x A5x B6x B7x A8y A9y B10y B11y B12y B13y B14y"
FOUR_DOSES = " ".join(f"{'ABCD'[mouse // 4]}{mouse}" for mouse in range(16))


def run(tool, adata, replicate_key="replicate", **options):
    getattr(smt.tl, tool)(adata, "group", replicate_key=replicate_key, **options)
    return smt.get.comparisons(adata, tool)


def plan(design, **options):
    adata = study(design, np.random.default_rng(0), 12)
    return smt.tl.check_design(adata, "group", replicate_key="replicate", **options)


def shifted(adata, shifts):
    adata.obsm["X_pca"][:, 0] += shifts
    adata.obs["cross_entropy"] = adata.obsm["X_pca"][:, 0]
    return adata


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 1)),
        min_size=3,
        max_size=6,
        unique_by=lambda unit: unit[:2],
    )
)
def test_arrangements_and_their_floor_against_all_permutations(table):
    groups, replicates, blocks = np.array(table).T
    subjects = [replicate if (replicates == replicate).sum() > 1 else -1 for replicate in replicates]
    strata = np.array([hash(key) for key in zip(blocks + 2, np.add(subjects, 2), strict=True)])
    orders = (list(order) for order in itertools.permutations(range(len(table))))
    allowed = {tuple(groups[order]) for order in orders if (strata[order] == strata).all()}
    found = Design.of(groups, replicates, blocks).arrangements(9999)
    chunks = np.vstack(list(found.chunks(np.random.default_rng(0))))
    assert sorted(map(tuple, groups[chunks])) == sorted(allowed)
    assert (np.sort(chunks) == np.arange(len(table))).all()
    ties = [labels for labels in allowed if (np.equal.outer(labels, labels) == np.equal.outer(groups, groups)).all()]
    assert found.floor == pytest.approx(len(ties) / len(allowed))


@pytest.mark.parametrize(
    ("design", "n_cells", "spread"),
    [
        (" ".join(f"{'AB'[mouse > 3]}{mouse}" for mouse in range(16)), 60, [0.5] * 4 + [0] * 12),
        (" ".join(f"{'AB'[mouse > 2]}{mouse}" for mouse in range(11)), [30] * 3 + [90] * 8, [0.5] * 3 + [0.29] * 8),
        (TWO_DAYS, [80] * 5 + [12] * 4 + [80] * 5, [0.02] * 14),
    ],
    ids=["4 variable against 12 alike", "3 of one tube against 8 of three", "the rarer group of each block is tiny"],
)
@pytest.mark.filterwarnings("ignore:.*over half of the cells go unused")
def test_unequal_noise_does_not_pass_for_an_effect(design, n_cells, spread):
    rng = np.random.default_rng(101)
    studies = [study(design, rng, n_cells, replicate_sd=0) for _ in range(400)]
    adata = ad.concat(
        [shifted(own, rng.normal(0, spread)[own.obs["unit"]]) for own in studies], label="study", index_unique="-"
    )
    for tool in TOOLS:
        table = run(tool, adata, state_key="study", block_key="block", n_permutations=199)
        assert (table["pvalue"] <= 0.05).mean() <= 0.08


@BOTH
@pytest.mark.parametrize("day_effect", [-2.3, 1, 30])
def test_a_day_neither_hides_an_effect_nor_enters_its_size(tool, day_effect):
    def row(effect, day):
        adata = study(TWO_DAYS, np.random.default_rng(3), 150, effect=effect, replicate_sd=0.03)
        return run(tool, shifted(adata, day * (adata.obs["block"] == "y")), block_key="block").iloc[0]

    real, sham = row(1, day_effect), row(0, day_effect)
    assert real["pvalue"] == real["pvalue_min"] == pytest.approx(1 / 441)
    assert real[TOOLS[tool]] == pytest.approx(row(1, 0)[TOOLS[tool]])
    assert sham[TOOLS[tool]] == pytest.approx(float(tool == "overlap_test"), abs=0.06)


@pytest.mark.parametrize("n_first", [105, 80])
def test_hundreds_of_replicates(n_first):
    design = " ".join(f"{'AB'[mouse >= n_first]}{mouse}" for mouse in range(210))
    real, sham = (study(design, np.random.default_rng(0), 10, effect=effect) for effect in (0.5, 0))
    assert run("overlap_test", real, n_permutations=999)["pvalue"][0] == 0.001
    pvalue = run("overlap_test", sham, n_permutations=999)["pvalue"][0]
    assert pvalue > 0.05
    if n_first == 105:
        matrix = reference.overlap_matrix(sham.obsm["X_pca"], sham.obs["unit"].to_numpy(), 30)
        labels, rng = np.arange(210) < 105, np.random.default_rng(1)
        drawn = np.array([reference.overlap(matrix, rng.permutation(labels)) for _ in range(999)])
        assert pvalue == pytest.approx((drawn <= reference.overlap(matrix, labels)).mean(), abs=0.06)


@BOTH
def test_mice_numbered_in_each_group(tool):
    adata = study("A1 A2 A3 A4 B1 B2 B3 B4", np.random.default_rng(0), effect=3)
    with pytest.warns(smt.MixtestWarning, match="cannot show a difference.*paired=False"):
        row = run(tool, adata).iloc[0]
    assert (row["pvalue"], row["n_paired"], smt.get.settings(adata, tool)["pairing"]) == (1 / 8, 4, "paired")
    limit = next(sentence for sentence in smt.get.verdict(adata, tool) if "however large" in sentence)
    assert limit.index("paired=False") < limit.index("more replicates")
    row = run(tool, adata, paired=False).iloc[0]
    assert (row["pvalue"], row["n_paired"], smt.get.settings(adata, tool)["pairing"]) == (2 / 70, 0, "unpaired")
    assert run(tool, adata, paired=True)["n_paired"][0] == 4


@BOTH
@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"paired": True}, "requires pairs, but '3' and '4' are in one group only"),
        ({"paired": "no"}, "paired='no' must be True or False"),
        ({"paired": True, "replicate_key": None}, "needs a replicate_key"),
    ],
)
def test_pairs_that_are_required_and_absent(tool, options, match):
    adata = study("A1 A2 A3 B1 B2 B4", np.random.default_rng(0))
    refused(adata, lambda: run(tool, adata, **options), ValueError, match)
    run(tool, adata)
    assert smt.get.settings(adata, tool)["pairing"] == "partly paired"


@BOTH
def test_a_state_that_one_group_lacks(tool):
    adata = study("A1 A2 B3 B4", np.random.default_rng(0))
    adata.obs["state"] = np.where((adata.obs["group"] == "A") & (np.arange(160) % 2), "red", "white")
    assert run(tool, adata, state_key="state")["status"].tolist() == ["absent from B", "ok"]
    assert any("“red”: these cells are absent from B" in sentence for sentence in smt.get.verdict(adata, tool))


def test_permutations_of_cells_grow_with_the_comparisons():
    adata = study(
        " ".join(f"{group}1" for group in "ABCDEFGHIJKL"), np.random.default_rng(0), 25, effect=8, replicate_sd=0
    )
    table = run("overlap_test", adata, None)
    assert smt.get.settings(adata, "overlap_test")["n_permutations"] == 20 * 66
    has_effect = (table["group1"] == "B") | (table["group2"] == "B")
    assert ((table["pvalue_adj"] <= 0.05) == has_effect).all()
    assert 0.3 < table["pvalue"][~has_effect].median() < 0.7


@pytest.mark.parametrize(
    ("design", "options", "floor"),
    [
        ("A1 A2 A3 A4 B5 B6 B7 B8", {}, 2 / 70),
        (" ".join(f"A{donor} B{donor}" for donor in range(6)), {}, 2 / 64),
        ("A1 A2 A3 A4 A5 A6 B1 B2 B3 B4 B5", {}, 2 / 32),
        ("A1 A2 A3 B4 B5 B6 C7 C8 C9", {}, 6 / 1680),
        ("A1 A2 A3 B1 B2 B3 C1 C2 C3", {}, 6 / 6**3),
        ("A1 A2 A3 B1 B2 B3 C1 C2 C3", {"paired": False}, 6 / 1680),
        ("A1 A2 A3 A4 B5 B6 B7 B8", {"state_key": "unit"}, 2 / 70),
        ("A1 B2 C3", {}, math.nan),
    ],
)
def test_the_floor_of_the_headline(design, options, floor):
    np.testing.assert_allclose(plan(design, **options)["headline_pvalue_min"], floor)
    np.testing.assert_allclose(plan(design, overall=True, **options)["pvalue_adj_min"][0], floor)


def test_four_doses_of_four_mice_can_show_a_difference():
    pairs, whole = plan(FOUR_DOSES), plan(FOUR_DOSES, overall=True)
    assert pairs["pvalue_adj_min"].tolist() == pytest.approx([6 * 2 / 70] * 6)
    assert (whole["group1"][0], whole["n_replicates1"][0], whole["note"][0]) == ("all groups", 16, "")
    assert pd.isna(whole["group2"][0])
    assert not whole["note"].str.contains("cannot show").any()


@pytest.mark.parametrize(
    ("doses", "floor"),
    [([0.0, 0.5, 1.0], 2 / 90), (["0", "1", "10"], 1 / 90), (["none", "low", "high"], 2 / 90)],
)
def test_a_trend_takes_numbers_or_an_order(doses, floor):
    adata = study("A1 A2 B3 B4 C5 C6", np.random.default_rng(0))
    adata.obs["dose"] = np.repeat(doses, 80)
    if "low" in doses:
        with pytest.raises(ValueError, match="numbers, or that have an order"):
            smt.tl.check_design(adata, "dose", replicate_key="replicate", trend=True)
        adata.obs["dose"] = pd.Categorical(adata.obs["dose"], doses, ordered=True)
    row = smt.tl.check_design(adata, "dose", replicate_key="replicate", trend=True).iloc[0]
    assert (row["group1"], row["pvalue_min"]) == ("trend", pytest.approx(floor))


def test_the_yardstick_against_the_plain_calculation():
    adata = study("A1 A2 A3 B4 B5 B6", np.random.default_rng(0), 50, effect=1, replicate_sd=0.8)
    units, groups = (
        reference.overlap_matrix(adata.obsm["X_pca"], adata.obs[key].to_numpy(), 30) for key in ("unit", "group")
    )
    across = np.mean([units[a, b] for a, b in itertools.permutations(range(6), 2) if a // 3 == b // 3])
    row = run("overlap_test", adata).iloc[0]
    assert row["overlap_within"] == pytest.approx(across / np.diag(groups).mean())
    assert row["overlap_two_replicates"] == pytest.approx(across / np.diag(units).mean())


@pytest.mark.parametrize("n_cells", [20, 200])
def test_the_yardstick_is_the_overlap_of_sham_groups_at_any_number_of_cells(n_cells):
    rng = np.random.default_rng(0)
    studies = [study("A1 A2 A3 B4 B5 B6 B7 B8", rng, n_cells, replicate_sd=1) for _ in range(60)]
    table = run("overlap_test", ad.concat(studies, label="study", index_unique="-"), state_key="study")
    assert table["overlap"].mean() < 0.92
    assert table["overlap_within"].mean() == pytest.approx(table["overlap"].mean(), abs=0.04)


def test_replicates_that_lie_apart_leave_overlap_no_power():
    adata = study("A1 A2 A3 A4 B5 B6 B7 B8", np.random.default_rng(0), 60)
    shifted(adata, 20.0 * adata.obs["unit"].to_numpy())
    with pytest.warns(smt.MixtestWarning, match="share almost no neighbourhoods"):
        run("overlap_test", adata)
    assert "almost no power" in smt.get.verdict(adata, "overlap_test")[1]
