import numpy as np
import pytest
from helpers import assert_same_table, blobs, make_adata, refused, search, sheet
from sklearn.neighbors import KNeighborsTransformer

import sc_mixtest as smt
from sc_mixtest._core.runner import threads
from sc_mixtest._core.search import tree_index

SHAPES = {
    "sheet": lambda rng: sheet(20_000, 30),
    "noise": lambda rng: rng.normal(size=(10_000, 30)),
    "flat": lambda rng: rng.random((20_000, 2)),
    "heavy tails": lambda rng: rng.standard_t(2, size=(10_000, 12)),
    "clusters": lambda rng: (
        rng.normal(size=(10_000, 60)) + 2 * rng.normal(size=(80, 60))[rng.integers(80, size=10_000)]
    ),
}


def true_recall(found, exact):
    return (found[:, :, None] == exact[:, None, :]).any(axis=2).mean()


@pytest.mark.parametrize("shape", SHAPES)
def test_stored_recall_is_true_of_all_cells(shape):
    x = SHAPES[shape](np.random.default_rng(0))
    found, effort = search(x, 30, method="approximate")
    recall = true_recall(found, search(x, 30)[0])
    assert effort.method == "approximate"
    assert 0.99 <= recall < 1
    assert effort.recall == pytest.approx(recall, abs=0.004)
    with threads(3) as runner:
        np.testing.assert_array_equal(search(x, 30, method="approximate", runner=runner)[0], found)


def test_it_ends_exact_if_no_shorter_reach_is_enough(monkeypatch):
    monkeypatch.setattr(tree_index, "_REACHES", (0.01,))
    x = sheet(6000, 30)
    found, effort = search(x, 30, method="approximate")
    assert effort == ("exact", 1)
    np.testing.assert_array_equal(found, search(x, 30)[0])


def test_small_states_are_never_approximated():
    assert search(sheet(5000, 30), 30, method="approximate")[1] == ("exact", 1)


def test_auto_is_exact_while_that_is_cheap():
    rng, focal = np.random.default_rng(0), np.arange(5)
    assert search(rng.normal(size=(60_000, 3)), 30, method="auto", focal=focal)[1].method == "exact"
    assert search(rng.normal(size=(40_000, 30)), 30, method="auto", focal=focal)[1].method == "exact"
    clusters = rng.normal(size=(45_000, 100)) + 3 * rng.normal(size=(300, 100))[rng.integers(300, size=45_000)]
    assert search(clusters, 30, method="auto", focal=focal)[1].method == "approximate"
    assert search(rng.normal(size=(60_000, 30)), 30, method="auto", focal=focal)[1].method == "approximate"


@pytest.mark.parametrize("shares", [(1, 1), (100, 100, 1), (1,) * 40], ids=["two", "one rare", "forty"])
@pytest.mark.parametrize("shift", [0.1, 0.4])
def test_mixing_hardly_moves(shares, shift):
    rng = np.random.default_rng(0)
    batch = rng.choice(len(shares), 30_000, p=np.array(shares) / sum(shares))
    adata = make_adata(
        sheet(30_000, 30) + shift * rng.normal(size=(len(shares), 30))[batch], batch=batch, cell_type="a"
    )
    rows = []
    for method in ("exact", "approximate"):
        smt.tl.within_state_mixing(adata, search=method, n_permutations=0)
        rows.append(smt.get.mixing(adata).iloc[0])
        assert rows[-1]["search"] == method
    assert rows[1]["mixing"] == pytest.approx(rows[0]["mixing"], abs=0.005)
    assert f"recall on sampled cells {rows[1]['recall']:.3f}" in smt.get.methods(adata, "mixing")


def test_duplicates_still_mix():
    x = np.repeat(sheet(60, 10), 100, axis=0)
    adata = make_adata(x, batch=np.arange(6000) % 100 < 50, cell_type="a")
    smt.tl.within_state_mixing(adata, search="approximate")
    assert smt.get.mixing(adata)["mixing"][0] > 0.98


def test_the_comparison_tools_use_it_too():
    adata = make_adata(sheet(8000, 30), group=np.arange(8000) % 2)
    adata.obsm["X_map"] = adata.obsm["X_pca"][:, :2]
    smt.tl.cross_entropy(adata, "map", search="exact", key_added="exact")
    smt.tl.cross_entropy(adata, "map", search="approximate")
    smt.tl.overlap_test(adata, "group", replicate_key=None, search="approximate", max_cells=4000, n_permutations=99)
    for key in ("cross_entropy", "overlap_test"):
        assert 0.99 <= smt.get.settings(adata, key)["recall"] < 1
    assert (adata.obs["cross_entropy"] - adata.obs["exact"]).abs().mean() < 0.005


def test_other_metrics_go_to_pynndescent():
    x = sheet(5500, 20)
    found, effort = search(x, 15, "manhattan", "approximate")
    assert effort.method == "approximate"
    assert true_recall(found, search(x, 15, "manhattan")[0]) >= 0.99


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_an_exact_transformer_gives_the_same_result(metric):
    adata, transformer = blobs(), KNeighborsTransformer(n_neighbors=3, metric=metric)
    smt.tl.within_state_mixing(adata, metric=metric, search=transformer)
    smt.tl.within_state_mixing(adata, metric=metric, key_added="ours")
    theirs = smt.get.mixing(adata)
    assert (theirs["search"] == "transformer").all()
    assert_same_table(theirs.drop(columns="search"), smt.get.mixing(adata, key="ours").drop(columns="search"))
    assert transformer.n_neighbors == 3


def test_a_transformer_does_not_break_ties_by_row():
    adata = make_adata(np.tile(sheet(40, 5), (100, 1)), batch=np.arange(4000) < 2000, cell_type="a")
    smt.tl.within_state_mixing(adata, search=KNeighborsTransformer())
    assert smt.get.mixing(adata).loc[0, "search"] == "transformer"
    assert smt.get.mixing(adata).loc[0, "mixing"] > 0.98


class Careless(KNeighborsTransformer):
    def fit_transform(self, x, y=None):
        return super().fit_transform(x[:, :2])


def test_a_poor_transformer_is_measured_and_exposed():
    adata = blobs()
    with pytest.warns(UserWarning, match="found only"):
        smt.tl.within_state_mixing(adata, search=Careless())
    assert smt.get.settings(adata, "mixing")["recall"] < 0.7


@pytest.mark.parametrize(
    ("settings", "match"), [({"metric": "manhattan"}, "Make them agree"), ({"mode": "connectivity"}, "mode='distance'")]
)
def test_unfit_transformers_are_refused(settings, match):
    adata = blobs()
    refused(
        adata, lambda: smt.tl.within_state_mixing(adata, search=KNeighborsTransformer(**settings)), ValueError, match
    )
