import numpy as np
import pandas as pd
import pytest
import reference
from helpers import assert_same_table, blobs, make_adata, refused
from scipy import sparse

import sc_mixtest as smt


def scored(adata, **options):
    smt.tl.within_state_mixing(adata, **options)
    return smt.get.mixing(adata)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n_points", [1, 7])
def test_identical_cells_sorted_by_batch_are_mixed(metric, n_points):
    x = np.random.default_rng(0).normal(size=(n_points, 3))[np.arange(1400) % n_points]
    row = scored(make_adata(x, batch=np.repeat([0, 1], 700), cell_type="a"), metric=metric).iloc[0]
    assert row["mixing"] > 0.98
    assert row["discrepancy"] == pytest.approx(row["discrepancy_expected"], rel=0.1)


def test_missing_labels_take_no_part():
    adata = blobs()
    adata.obs.loc[adata.obs_names[:3], "batch"] = np.nan
    adata.obs.loc[adata.obs_names[3:6], "cell_type"] = np.nan
    adata.obsm["X_pca"][0] = np.nan
    assert_same_table(scored(adata), scored(adata[6:].copy()))
    assert adata.obs["mixing_entropy"].isna().tolist() == [True] * 6 + [False] * 594
    assert smt.get.settings(adata, "mixing")["n_missing"] == 6
    assert set(smt.get.mixing(adata, "batch")["batch"]) == {"b0", "b1", "b2"}


@pytest.mark.parametrize("as_column", [False, True])
def test_mask_is_a_subset(as_column):
    adata = blobs()
    adata.obs["keep"] = mask = (adata.obs["cell_type"] != "s1").to_numpy()
    assert_same_table(scored(adata, mask_obs="keep" if as_column else mask), scored(adata[mask].copy()))
    assert adata.obs["mixing_kl"].notna().tolist() == mask.tolist()


def test_only_observed_levels_count():
    adata = blobs()
    adata = adata[~((adata.obs["cell_type"] == "s0") & (adata.obs["batch"] == "b0"))].copy()
    before = scored(adata)
    for key in ("batch", "cell_type"):
        adata.obs[key] = adata.obs[key].cat.set_categories(["unused", *adata.obs[key].cat.categories])
    assert_same_table(scored(adata), before)
    assert before["n_batches"].tolist() == [2, 3, 3]


@pytest.mark.parametrize("names", [(7, -1), (True, False), ("a/b $x$", "é 1"), pd.array([2, 1], dtype="Int64")])
def test_label_types_give_the_same_result(names):
    adata = blobs(n_states=2, n_batches=2, shift=0.1)
    before = scored(adata)
    for key in ("batch", "cell_type"):
        adata.obs[key] = pd.Series(names).take(adata.obs[key].cat.codes).array
    after = scored(adata).set_index("state").loc[[str(name) for name in names]]
    assert_same_table(after.reset_index(drop=True), before.drop(columns="state"))


@pytest.mark.parametrize("key", ["batch", "cell_type"])
@pytest.mark.parametrize(
    ("column", "match"), [(np.linspace(0, 1, 600), "floats"), (np.arange(600), "600 different labels")]
)
def test_columns_that_are_not_labels(key, column, match):
    adata = blobs()
    adata.obs[key] = column
    refused(adata, lambda: scored(adata), ValueError, f"{key}.*{match}")


@pytest.mark.parametrize("one_in_all", [True, False])
def test_no_state_has_two_batches(one_in_all):
    adata = blobs()
    adata.obs["batch"] = "only" if one_in_all else adata.obs["cell_type"]
    with pytest.warns(UserWarning, match="neither success nor failure") as caught:
        table = scored(adata)
    assert caught[0].filename == __file__
    assert (table["status"] == "single batch").all()
    assert table[["mixing", "entropy", "pvalue"]].isna().all(axis=None)
    assert smt.get.mixing(adata, "summary")["mixing"].isna().all()
    assert adata.obs["mixing_entropy"].isna().all()


@pytest.mark.parametrize(
    ("batches", "status", "k"),
    [
        ("a", "single batch", None),
        ("ab", "too few cells", None),
        ("abb", "too few cells", None),
        ("aabb", "sparse overlap", 2),
        ("aaabbb", "sparse overlap", 3),
        ("a" * 50 + "b" * 9, "sparse overlap", 29),
        ("a" * 50 + "bc" * 5, "ok", 30),
        ("ab" * 15, "ok", 15),
        ("a" * 99 + "b", "sparse overlap", 30),
        ("ab" * 50 + "c", "ok", 30),
    ],
)
def test_small_states(batches, status, k):
    rest = blobs()
    adata = make_adata(
        np.vstack([rest.obsm["X_pca"], np.random.default_rng(1).normal(size=(len(batches), 5))]),
        batch=[*rest.obs["batch"], *batches],
        cell_type=[*rest.obs["cell_type"], *["small"] * len(batches)],
    )
    table = scored(adata)
    row = table.iloc[-1]
    assert (row["status"], None if pd.isna(row["n_neighbors"]) else row["n_neighbors"]) == (status, k)
    assert (np.isnan(row["mixing"]), np.isnan(row["entropy"])) == (status != "ok", k is None)
    assert_same_table(table.iloc[:-1], scored(rest))


def test_many_batches_and_states():
    rng = np.random.default_rng(0)
    state = np.where(np.arange(30_000) < 10_000, 0, rng.integers(1000, size=30_000))
    adata = make_adata(rng.normal(size=(30_000, 3)), batch=rng.integers(500, size=30_000), cell_type=state)
    table = scored(adata, n_permutations=0)
    assert len(table) == 1000
    assert table["n_batches"][0] == 500
    assert table["mixing"][0] > 0.9
    assert len(smt.get.mixing(adata, "batch")) == len(adata.obs[["batch", "cell_type"]].drop_duplicates())


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_coordinates_that_are_not_finite(value):
    adata = blobs()
    adata.obsm["X_pca"][[17, 400], 2] = value
    refused(adata, lambda: scored(adata), ValueError, "2 of 600 cells have NaN or infinite.*'c17'")


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 3)])
def test_cells_without_a_direction(metric, value):
    adata = blobs()
    adata.obsm["X_pca"][5] = value
    refused(adata, lambda: scored(adata, metric=metric), ValueError, f"no {metric} distance.*'c5'")


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int32,
        np.asfortranarray,
        sparse.csr_matrix,
        sparse.csc_array,
        lambda x: pd.DataFrame(x).rename(columns=str),
        lambda x: x.astype(">f8"),
        lambda x: x + 1e5,
    ],
)
def test_containers_of_coordinates(convert):
    source = blobs(n_states=1)
    x = (source.obsm["X_pca"] * 1e5).round()
    adata = make_adata(convert(x), batch=source.obs["batch"].array, cell_type="a")
    plain = reference.state_mixing(x, source.obs["batch"].to_numpy(), 30)
    assert scored(adata)["islands"][0] == pytest.approx(plain["islands"])
    np.testing.assert_allclose(adata.obs["mixing_kl"], plain["cells"]["kl"], atol=1e-10)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"batch_key": "Bacth"}, KeyError, "batch_key='Bacth'.*Did you mean 'batch'"),
        ({"state_key": "celltype"}, KeyError, "Did you mean 'cell_type'"),
        ({"state_key": None}, ValueError, r"state_key=None.*smt\.tl\.unrestricted_mixing"),
        ({"state_key": ["cell_type", "batch"]}, ValueError, "must be different columns"),
        ({"max_cells": 5}, ValueError, "max_cells=5"),
        ({"use_rep": "pca"}, KeyError, "Did you mean 'X_pca'"),
        ({"n_pcs": 6}, ValueError, "n_pcs=6 is more than the 5"),
        ({"n_neighbors": 1}, ValueError, "n_neighbors=1"),
        ({"n_neighbors": 2.5}, ValueError, "whole number"),
        ({"n_permutations": -1}, ValueError, "n_permutations=-1"),
        ({"metric": "euclid"}, ValueError, "metric='euclid'"),
        ({"search": "fast"}, ValueError, "search='fast'"),
        ({"n_jobs": 0}, ValueError, "n_jobs=0"),
        ({"rng": -1}, ValueError, "rng=-1"),
        ({"mask_obs": np.ones(600)}, ValueError, "True or False"),
        ({"mask_obs": np.zeros(600, bool)}, ValueError, "no cells"),
        ({"key_added": "a/b"}, ValueError, "slashes"),
        ({"key_added": "notes"}, ValueError, "would overwrite"),
    ],
)
def test_bad_arguments(options, error, match):
    adata = blobs()
    adata.uns["notes"] = "mine"
    refused(adata, lambda: scored(adata, **options), error, match)
